"""Sparse search in NumPy: dot products through an inverted index, then exact keys."""

import functools

import numpy as np

from fastnn._backends.numpy import screen
from fastnn._backends.numpy.collector import Block, Collector
from fastnn._base.types import Floats, Ints
from fastnn._contract.backend import NeighborLists, Request
from fastnn._contract.csr import Csr, expand_ranges
from fastnn._inputs.features import slices

_SCORES_A_BLOCK = 2**18
_ENTRIES_AT_ONCE = 2**20


class SparseSearcher:
    def __init__(self, rows: Csr, overlapping_only: bool) -> None:
        self._rows = rows
        self._overlapping_only = overlapping_only
        by_column = np.argsort(rows.columns, kind="stable")
        self._columns = rows.columns[by_column]
        self._posted_rows = rows.entry_rows()[by_column]
        self._posted_values = rows.values[by_column]
        self._squares = rows.squared_norms()
        self._longest = int(np.diff(rows.starts).max())

    def nearest(self, request: Request) -> NeighborLists:
        queries = request.queries
        assert isinstance(queries, Csr)
        collector = Collector(request)
        rows = np.arange(len(self._rows), dtype=np.int64)
        for part in slices(len(queries), _SCORES_A_BLOCK // len(rows)):
            collector.absorb(part, rows, self._screened(queries[part]))
        return collector.lists

    def _screened(self, queries: Csr) -> Block:
        terms = self._longest + int(np.diff(queries.starts).max())
        slack = screen.slack(terms, np.float64)
        dots = np.stack([self._dots(queries[i : i + 1]) for i in range(len(queries))])
        scores = dots - self._squares * ((1 - slack) / 2)
        if self._overlapping_only:
            scores[dots == 0] = -np.inf
        query_terms = (1 - slack) * queries.squared_norms()
        return Block(
            scores,
            lambda limits: screen.floors(limits, query_terms, 1, terms, scores),
            functools.partial(self._pair_keys, queries, terms),
        )

    def _dots(self, query: Csr) -> Floats:
        starts = np.searchsorted(self._columns, query.columns)
        lengths = np.searchsorted(self._columns, query.columns, side="right") - starts
        postings = expand_ranges(starts, lengths)
        products = self._posted_values[postings] * np.repeat(query.values, lengths)
        dots = np.bincount(self._posted_rows[postings], products, len(self._rows))
        return dots.astype(np.float64, copy=False)

    def _pair_keys(self, queries: Csr, terms: int, query: Ints, row: Ints) -> Floats:
        keys = np.empty(len(query))
        for part in slices(len(query), _ENTRIES_AT_ONCE // max(1, terms)):
            keys[part] = _squared_distances(queries[query[part]], self._rows[row[part]])
        return keys


def _squared_distances(left: Csr, right: Csr) -> Floats:
    """Between matching rows. Columns that both lack add nothing, so this is the dense sum."""
    pairs = np.concatenate([left.entry_rows(), right.entry_rows()])
    if not len(pairs):
        return np.zeros(len(left))
    columns = np.concatenate([left.columns, right.columns])
    order = np.lexsort((columns, pairs))
    pairs, columns = pairs[order], columns[order]
    firsts = np.flatnonzero(np.diff(pairs, prepend=-1) | np.diff(columns, prepend=-1))
    gaps = np.add.reduceat(np.concatenate([left.values, -right.values])[order], firsts)
    # bincount adds in the order given.
    return np.bincount(pairs[firsts], gaps * gaps, len(left)).astype(np.float64, copy=False)
