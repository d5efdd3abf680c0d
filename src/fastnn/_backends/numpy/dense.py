"""Dense search in NumPy: a float32 product, then float64, then plain differences."""

import functools
import math

import numpy as np
from numpy.typing import DTypeLike

from fastnn._backends.numpy import screen
from fastnn._backends.numpy.collector import Block, Collector
from fastnn._backends.numpy.distances import keys_between
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import NeighborLists, Request
from fastnn._inputs.features import slices

_CHUNK_ROWS = 4096
_CHUNK_ELEMENTS = 2**21
_SCORES_A_BLOCK = 2**21
_KEYS_A_BLOCK = 2**15  # plain differences make several passes, which should stay in cache
_ROWS_TRANSPOSED_AT_ONCE = 256
_FEWEST_QUERIES_FOR_A_SCREEN = 3
_LARGEST_SCALED_SQUARE = 1e30  # no float32 product or sum overflows below this


class DenseSearcher:
    def __init__(self, rows: Array, power: float) -> None:
        self._rows = rows
        self._power = power

    def nearest(self, request: Request) -> NeighborLists:
        queries = request.queries
        assert isinstance(queries, np.ndarray)
        count, width = self._rows.shape
        collector = Collector(request)
        precisions: list[DTypeLike] = []
        if self._power == 2 and len(queries) >= _FEWEST_QUERIES_FOR_A_SCREEN:
            precisions = [np.float32, np.float64]
        size = max(min(_CHUNK_ROWS, _CHUNK_ELEMENTS // width), 2 * request.k)
        # Every chunk is spread over all the rows, so that sorted rows give early limits too.
        stride = math.ceil(count / size)
        for first in range(stride):
            chunk = _Chunk(self._rows[first::stride], self._power)
            rows = np.arange(first, count, stride, dtype=np.int64)
            for part in slices(len(queries), _SCORES_A_BLOCK // max(len(rows), width)):
                points = queries[part].astype(np.float64)
                most = len(points) * (2 * request.k + len(rows) / 32)
                for dtype in precisions:
                    block = chunk.screened(points, dtype)
                    if block is not None and collector.absorb(part, rows, block, most):
                        break
                else:
                    collector.absorb(part, rows, chunk.measured(points))
        return collector.lists


class _Chunk:
    def __init__(self, rows: Array, power: float) -> None:
        self._source = rows
        self._power = power
        self._packed: dict[DTypeLike, Array] = {}

    def measured(self, queries: Floats) -> Block:
        keys = np.empty((len(queries), len(self._source)))
        for part in slices(len(queries), _KEYS_A_BLOCK // len(self._source)):
            keys[part] = keys_between(queries[part].T[:, :, None], self._columns, self._power)
        return Block(-keys, np.negative, lambda query, place: keys[query, place])

    def screened(self, queries: Floats, dtype: DTypeLike) -> Block | None:
        """None if these queries are beyond what the screen can bound."""
        width = queries.shape[1]
        centre, scale = self._frame
        slack = screen.slack(width, dtype)
        with np.errstate(over="ignore"):
            moved = (queries - centre) * scale
            squares = np.einsum("ij,ij->i", moved, moved)
        if slack > screen.MOST_SLACK or squares.max() > _LARGEST_SCALED_SQUARE:
            return None
        if dtype not in self._packed:
            rows = (self._rows - centre) * scale
            bias = np.einsum("ij,ij->i", rows, rows) * ((slack - 1) / 2)
            self._packed[dtype] = np.column_stack([rows, bias]).astype(dtype)
        extended = np.ones((len(queries), width + 1), dtype=dtype)
        extended[:, :-1] = moved
        scores = extended @ self._packed[dtype].T
        return Block(
            scores,
            lambda limits: screen.floors(limits, (1 - slack) * squares, scale, width, scores),
            functools.partial(self._pair_keys, queries),
        )

    @functools.cached_property
    def _rows(self) -> Floats:
        return np.asarray(self._source, dtype=np.float64)

    @functools.cached_property
    def _columns(self) -> Floats:
        count, width = self._source.shape
        columns = np.empty((width, 1, count))
        # Transposing a few rows at a time keeps them in cache.
        for part in slices(count, _ROWS_TRANSPOSED_AT_ONCE):
            columns[:, 0, part] = np.ascontiguousarray(self._source[part]).T
        return columns

    @functools.cached_property
    def _frame(self) -> tuple[Floats, float]:
        """A centre that outliers do not move, and a power of two that brings rows within 1."""
        sample = self._rows[:: 1 + len(self._rows) // 32]
        centre = np.sort(sample, axis=0)[len(sample) // 2]
        reach = np.abs(self._rows - centre).max()
        return centre, 2.0 ** -max(math.frexp(reach)[1], -500)

    def _pair_keys(self, queries: Floats, query: Ints, place: Ints) -> Floats:
        keys = np.empty(len(query))
        for part in slices(len(query), 2**17 // queries.shape[1]):
            keys[part] = keys_between(queries[query[part]].T, self._rows[place[part]].T, 2)
        return keys
