"""Keeping what a collector wants while blocks of pairs go by.

A block is the queries `part` against some ascending `rows`.
"""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.collector import Result
from fastnn._contract.csr import starts_of
from fastnn._contract.merge import merge
from fastnn._contract.request import Request
from fastnn._contract.results import NeighborLists, RaggedLists

PairKeys = Callable[[Ints, Ints], Floats]
"""The exact keys at these places of a block."""


class Scores(NamedTuple):
    """A block as a screen sees it."""

    values: Array
    """Higher is nearer; -inf marks a pair that is not wanted. They may be overwritten."""
    floors: Callable[[Floats], Array]
    """From each query's threshold, a score that every row within it reaches."""


class Accumulator(Generic[Result]):
    """Serves any collector that takes all the rows within the thresholds."""

    queries_at_once = 2**11  # their neighbours are held twice while they are merged

    def __init__(self, request: Request[Result]) -> None:
        self._collector = request.collector
        self._request = request
        self._count = len(request.queries)
        self._parts = [request.collector.blank(self._count)]
        given = request.thresholds
        self._thresholds = np.full(self._count, np.inf) if given is None else given.copy()

    def take_keys(self, part: slice, rows: Ints, keys: Floats) -> None:
        """Take in a block whose keys are all known. NaN marks a pair that is not wanted."""
        self._mark_skipped(part, rows, keys, np.nan)
        query, place = np.divmod(np.flatnonzero(self._wanted(part, keys)), len(rows))
        self._offer(part.start + query, keys[query, place], rows[place])

    def take_scores(
        self, part: slice, rows: Ints, scores: Scores, keys: PairKeys, may_decline: bool
    ) -> bool:
        """Take in a screened block, or decline it because too many pairs need a key."""
        values = scores.values
        self._mark_skipped(part, rows, values, -np.inf)
        query, place = self._likeliest(part, values)
        found = keys(query, place)
        thresholds = self._thresholds_given(part, query, found)
        values[query, place] = -np.inf

        floors = np.maximum(scores.floors(thresholds), np.finfo(values.dtype).min)
        active = np.flatnonzero(values.max(axis=1) >= floors)
        passes = values[active] >= floors[active, None]
        if may_decline and np.count_nonzero(passes) > len(values) * self._affordable(len(rows)):
            return False
        self._offer(part.start + query, found, rows[place])
        query, place = np.divmod(np.flatnonzero(passes), len(rows))
        query = active[query]
        self._offer(part.start + query, keys(query, place), rows[place])
        return True

    def result(self) -> Result:
        return self._collector.merge(self._parts)

    def _insert(self, query: Ints, keys: Floats, rows: Ints) -> None:
        """Keep these pairs, which are within their thresholds and in the order of their queries."""
        starts = starts_of(np.bincount(query, minlength=self._count))
        self._parts.append(self._collector.keep(RaggedLists(starts, keys, rows)))
        self._collector.thresholds_after(self._parts, None, 0)

    def _affordable(self, rows: int) -> float:
        """How many candidates a query may have. One costs as much as several pairs of a block."""
        return rows / 4

    def _likeliest(self, part: slice, scores: Array) -> tuple[Ints, Ints]:
        """The pairs to measure first, because they would lower the thresholds."""
        return np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64)

    def _thresholds_given(self, part: slice, query: Ints, keys: Floats) -> Floats:
        """The thresholds, in view of the likeliest pairs' keys."""
        return self._thresholds[part]

    def _wanted(self, part: slice, keys: Floats) -> Array:
        return keys <= self._thresholds[part, None]

    def _offer(self, query: Ints, keys: Floats, rows: Ints) -> None:
        wanted = keys <= self._thresholds[query]
        if wanted.any():
            self._insert(query[wanted], keys[wanted], rows[wanted])

    def _mark_skipped(self, part: slice, rows: Ints, block: Array, mark: float) -> None:
        row_groups, query_groups = self._request.row_groups, self._request.query_groups
        if row_groups is not None and query_groups is not None:
            block[query_groups[part, None] == row_groups[rows]] = mark
        if self._request.skip is not None:
            ranges = np.searchsorted(rows, self._request.skip[part])
            for query in np.flatnonzero(ranges[:, 0] < ranges[:, 1]).tolist():
                block[query, ranges[query, 0] : ranges[query, 1]] = mark


class _NearestAccumulator(Accumulator[NeighborLists]):
    """Lowers each query's threshold to its k-th key so far."""

    queries_at_once = 2**15

    def _insert(self, query: Ints, keys: Floats, rows: Ints) -> None:
        changed, counts = np.unique(query, return_counts=True)
        new = self._collector.keep(RaggedLists(starts_of(counts), keys, rows))
        best = merge([self._parts[0].of_queries(changed), new], self._collector.k)
        self._parts[0].put(changed, best)
        self._thresholds[changed] = np.minimum(self._thresholds[changed], best.keys[:, -1])

    def _affordable(self, rows: int) -> float:
        return 2 * self._collector.k + rows / 32

    def _likeliest(self, part: slice, scores: Array) -> tuple[Ints, Ints]:
        k = self._collector.k
        if k >= scores.shape[1] or not np.isinf(self._thresholds[part]).any():
            return super()._likeliest(part, scores)
        places = scores.argmax(axis=1) if k == 1 else np.argpartition(scores, -k, axis=1)[:, -k:]
        query, place = np.repeat(np.arange(len(scores), dtype=np.int64), k), places.ravel()
        real = scores[query, place] > -np.inf
        return query[real], place[real]

    def _thresholds_given(self, part: slice, query: Ints, keys: Floats) -> Floats:
        # The largest of any k keys is no smaller than the k-th key.
        thresholds = self._thresholds[part].copy()
        full = np.bincount(query, minlength=len(thresholds)) == self._collector.k
        largest = keys[full[query]].reshape(-1, self._collector.k).max(axis=1)
        thresholds[full] = np.minimum(thresholds[full], largest)
        return thresholds

    def _wanted(self, part: slice, keys: Floats) -> Array:
        k = self._collector.k
        wanted: Array = keys <= self._thresholds[part, None]
        if np.count_nonzero(wanted) <= len(keys) * self._affordable(keys.shape[1]):
            return wanted
        # Of a block, only the keys below its k-th, and the first k that equal it, can matter.
        kth = np.fmin(np.partition(keys, k - 1, axis=1)[:, k - 1], self._thresholds[part])[:, None]
        first: Array = keys == kth
        if np.count_nonzero(first) > 2 * k * len(keys):
            first &= np.cumsum(first, axis=1, dtype=np.int32) <= k
        first |= keys < kth
        return first


def accumulate(
    request: Request[Result], scan: Callable[[Request[Result], Accumulator[Result]], None]
) -> Result:
    """Answer a request, given a `scan` that shows every block of a batch to an accumulator."""
    kind: Any = _NearestAccumulator if request.collector.k else Accumulator

    def answer(batch: Request[Result]) -> Result:
        accumulator: Accumulator[Result] = kind(batch)
        with np.errstate(under="ignore"):  # the bounds allow for it, whatever np.seterr says
            scan(batch, accumulator)
        return accumulator.result()

    return request.in_batches(kind.queries_at_once, answer)
