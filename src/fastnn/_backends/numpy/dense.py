"""Dense search in NumPy: a float32 product, an exact one, float64, then plain differences."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from fastnn._backends.numpy.accumulators import Accumulator, accumulate
from fastnn._backends.numpy.distances import keys_between
from fastnn._backends.numpy.exact_products import ExactProduct
from fastnn._backends.numpy.screen import SCREENS, SLAB, Screen
from fastnn._base.slicing import slices
from fastnn._base.types import Floats, Ints
from fastnn._contract.backend import Setup
from fastnn._contract.collector import Result
from fastnn._contract.copies import search_distinct_queries, thinning_mask
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows

_CHUNK_ROWS = 4096
_ELEMENTS_AT_ONCE = 2**21
_KEYS_IN_CACHE = 2**15  # plain differences make several passes
_ROWS_TRANSPOSED_AT_ONCE = 256
_TRIAL_QUERIES = 64
_MIN_QUERIES_FOR_A_SCREEN = 3
_MIN_QUERIES_TO_STUDY_THE_ROWS = 16


class DenseSearcher:
    def __init__(self, rows: Rows, setup: Setup) -> None:
        self._rows, self._metric, self._backend = rows, setup.metric, setup.backend

    def search(self, request: Request[Result]) -> Result:
        search = functools.partial(accumulate, scan=self._scan)
        if len(request.queries) < _MIN_QUERIES_TO_STUDY_THE_ROWS:
            return search(request)
        if (allowed := thinning_mask(self._rows, request, self._backend)) is not None:
            request = replace(request, allowed=allowed)
        return search_distinct_queries(request, self._backend, search)

    def _scan(self, request: Request[Result], accumulator: Accumulator[Result]) -> None:
        queries, allowed = request.queries, request.allowed
        assert isinstance(queries, Rows)
        numbers = None if allowed is None else np.flatnonzero(allowed)
        count = len(self._rows if numbers is None else numbers)
        slab = min(self._rows.shape[1], SLAB)
        size = max(min(_CHUNK_ROWS, _ELEMENTS_AT_ONCE // slab), 2 * request.collector.k)
        # Every chunk is spread over all the rows, so that sorted rows give early thresholds too.
        stride = math.ceil(count / size)
        for first in range(stride):
            spread = slice(first, count, stride)
            rows = np.arange(first, count, stride, dtype=np.int64)
            rows = rows if numbers is None else numbers[rows]
            values = self._rows.subset(spread if numbers is None else rows)
            chunk = _Chunk(values, rows, self._metric, accumulator, len(queries))
            for part in _blocks(len(queries), _ELEMENTS_AT_ONCE // max(len(rows), slab)):
                chunk.search(part, queries.subset(part))


def _blocks(queries: int, size: int) -> Iterator[slice]:
    """Of many queries, a few go first, so that a method which fails has wasted little."""
    first = min(size, _TRIAL_QUERIES) if queries > 8 * _TRIAL_QUERIES else 0
    if first:
        yield slice(0, first)
    for part in slices(queries - first, size):
        yield slice(first + part.start, first + part.stop)


class _Chunk:
    """Some rows. A method that fails on one block of queries is not tried on the next."""

    def __init__(
        self,
        values: Rows,
        rows: Ints,
        metric: Metric,
        accumulator: Accumulator[Result],
        queries: int,
    ) -> None:
        self._values, self._rows, self._metric = values, rows, metric
        self._accumulator = accumulator
        self._screens: dict[DTypeLike, Screen] = {}
        self._columns: Floats | None = None
        # Plain functions: bound methods would make a cycle, which keeps a chunk's arrays alive.
        self._methods: list[Callable[[_Chunk, slice, Rows], bool]] = []
        if queries >= _MIN_QUERIES_TO_STUDY_THE_ROWS:
            self._methods.append(_Chunk._by_exact_product)
        if metric.screen in SCREENS and queries >= _MIN_QUERIES_FOR_A_SCREEN:
            self._methods.insert(0, functools.partial(_Chunk._by_screen, dtype=np.float32))
            self._methods.append(functools.partial(_Chunk._by_screen, dtype=np.float64))

    def search(self, part: slice, queries: Rows) -> None:
        while self._methods:
            if self._methods[0](self, part, queries):
                return
            del self._methods[0]
            self._screens.clear()
        self._accumulator.take_keys(part, self._rows, self._all_keys(queries))

    def _by_screen(self, part: slice, queries: Rows, dtype: DTypeLike) -> bool:
        if dtype not in self._screens:
            self._screens[dtype] = SCREENS[self._metric.screen](self._values, dtype)
        scores = self._screens[dtype].scores(queries)
        keys = functools.partial(self._pair_keys, queries)
        return scores is not None and self._accumulator.take_scores(
            part, self._rows, scores, keys, may_decline=True
        )

    def _by_exact_product(self, part: slice, queries: Rows) -> bool:
        keys = self._exact_product.keys(queries)
        if keys is not None:
            self._accumulator.take_keys(part, self._rows, keys)
        return keys is not None

    @functools.cached_property
    def _exact_product(self) -> ExactProduct:
        return ExactProduct(self._values, self._metric.key)

    def _all_keys(self, queries: Rows) -> Floats:
        count, width = self._values.shape
        keys = np.empty((len(queries), count))
        at_once = _ELEMENTS_AT_ONCE // width
        for some in slices(count, at_once):
            columns = self._transposed(some)
            for part in slices(len(queries), min(at_once, _KEYS_IN_CACHE // columns.shape[2])):
                points = queries.subset(part).read().T[:, :, None]
                keys[part, some] = keys_between(points, columns, self._metric)
        return keys

    def _transposed(self, some: slice) -> Floats:
        if self._columns is not None:
            return self._columns
        rows = self._values.subset(some)
        columns = np.empty((rows.shape[1], 1, len(rows)))
        # Transposing a few rows at a time keeps them in cache.
        for part in slices(len(rows), _ROWS_TRANSPOSED_AT_ONCE):
            columns[:, 0, part] = np.ascontiguousarray(rows[part]).T
        if len(rows) == len(self._values):
            self._columns = columns
        return columns

    def _pair_keys(self, queries: Rows, query: Ints, place: Ints) -> Floats:
        keys = np.empty(len(query))
        for part in slices(len(query), 2**16 // queries.shape[1]):
            left, right = queries.subset(query[part]), self._values.subset(place[part])
            keys[part] = keys_between(left.read().T, right.read().T, self._metric)
        return keys
