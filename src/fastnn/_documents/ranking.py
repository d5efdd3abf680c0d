"""Ranking a collection's documents for queries that have been counted."""

import functools

import numpy as np

from fastnn._base.types import Array, Ints
from fastnn._contract.csr import Csr
from fastnn._contract.metric import as_metric
from fastnn._contract.results import NO_ROW, NeighborLists
from fastnn._documents.weighting import Weighting
from fastnn._search.exact_index import ExactIndex


class Ranking:
    """A collection under one weighting and metric.

    TF-IDF gives no weight to a word that at most one document lacks, which in a small collection is
    almost any word. A query that has nothing else to match on is ranked by counts instead.
    """

    def __init__(self, counts: Csr, weighting: str, metric: str) -> None:
        self._counts = counts
        self._metric = metric
        self.weighting = Weighting(weighting, counts)
        self.all_columns = np.arange(counts.width, dtype=np.int64)
        self.index = ExactIndex(
            self.weighting.vectors(counts, self.all_columns),
            as_metric(metric),
            reused=True,
            overlapping_only=metric == "cosine",
        )

    def nearest(
        self, counts: Csr, columns: Ints, k: int, skip: Ints | None = None
    ) -> tuple[NeighborLists, Ints]:
        """Each query's list, padded with NO_ROW, and the queries that were ranked by counts.

        `columns` gives the collection's column, or ABSENT, for each column of `counts`.
        """
        vectors = self.weighting.vectors(counts, columns)
        lists = self.index.nearest(vectors, k, skip=skip)
        unmatched: Array = (np.diff(vectors.starts) == 0) | (lists.rows[:, 0] == NO_ROW)
        by_counts = np.flatnonzero(unmatched).astype(np.int64, copy=False)
        if len(by_counts):
            by_counts = by_counts[self.weighting.ignores_a_word(counts[by_counts], columns)]
        if len(by_counts):
            skip = None if skip is None else skip[by_counts]
            found, _ = self._by_counts.nearest(counts[by_counts], columns, k, skip)
            lists.keys[by_counts], lists.rows[by_counts] = found.keys, found.rows
        return lists, by_counts

    @functools.cached_property
    def _by_counts(self) -> "Ranking":
        return Ranking(self._counts, "counts", self._metric)
