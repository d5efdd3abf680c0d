"""Hamming distance: backends count the features that differ, and users see their share.

Where the rows hold only a few values, they are one-hot encoded. The squared Euclidean distance is
then the count, times two unless there are just two values, and its screens are far faster.
"""

from dataclasses import replace

import numpy as np

from fastnn._base.resources import memory_limit
from fastnn._base.slicing import slices
from fastnn._base.types import Array
from fastnn._contract.backend import Setup
from fastnn._contract.collector import Result
from fastnn._contract.csr import Csr
from fastnn._contract.request import Request, Searcher
from fastnn._contract.rows import Rows

_MAX_LEVELS = 6
_MIN_WIDTH_TO_ENCODE = 8  # a tree serves narrower rows
_MIN_ROWS_PER_PLANE = 32  # with fewer rows or fewer queries, encoding costs more than it saves
_MAX_SHARE_OF_MEMORY = 1 / 32
_BYTES_PER_BATCH, _BYTES_PER_BLOCK = 2**25, 2**18


class HammingSearcher:
    """Different counts have different shares, so dividing changes no order and no tie."""

    def __init__(self, rows: Rows | Csr, setup: Setup) -> None:
        assert isinstance(rows, Rows)
        self._rows, self._setup = rows, setup
        self._counting = setup.backend.searcher(rows, setup)
        self._may_encode = rows.shape[1] >= _MIN_WIDTH_TO_ENCODE and setup.algorithm != "kd_tree"
        self._levels: Array | None = None
        self._encoded: tuple[Rows, Searcher] | None = None

    def search(self, request: Request[Result]) -> Result:
        width = self._rows.shape[1]
        if not self._encodes(len(request.queries)):
            return _as_shares(request, self._counting, width)
        assert self._levels is not None
        assert self._encoded is not None
        levels, (rows, euclidean) = self._levels, self._encoded
        divisor = width if len(levels) <= 2 else 2 * width

        def search_batch(batch: Request[Result]) -> Result:
            assert isinstance(batch.queries, Rows)
            queries = _one_hot(batch.queries[:], levels)
            if queries is None:
                return _as_shares(batch, self._counting, width)
            return _as_shares(replace(batch, queries=queries), euclidean, divisor)

        if self._rows.is_same(request.queries):
            return _as_shares(replace(request, queries=rows), euclidean, divisor)
        return request.in_batches(max(1, _BYTES_PER_BATCH // rows.shape[1]), search_batch)

    def _encodes(self, queries: int) -> bool:
        """Whether to search the encoded rows. They are made when that first pays."""
        fewest, setup = min(queries, len(self._rows)), self._setup
        if not self._may_encode or fewest < _MIN_ROWS_PER_PLANE:
            return False
        values = self._rows[:]
        if self._levels is None:
            self._levels = np.unique(values[:: 1 + values.size // 4096])
        planes = _planes(self._levels)
        if planes > _MAX_LEVELS or fewest < planes * _MIN_ROWS_PER_PLANE:
            return False
        if self._encoded is None:
            fits = planes * values.size <= _MAX_SHARE_OF_MEMORY * memory_limit()
            rows = _one_hot(values, self._levels) if fits else None
            if rows is None:
                self._may_encode = False
                return False
            squares = replace(setup.metric, key="sqeuclidean", screen="sqeuclidean")
            self._encoded = rows, setup.backend.searcher(rows, replace(setup, metric=squares))
        return True


def _as_shares(request: Request[Result], searcher: Searcher, divisor: int) -> Result:
    """Searches with keys that are `divisor` times the request's."""
    if request.thresholds is not None:
        shares = request.thresholds.clip(-1, 1)
        # The largest count whose share is within the threshold is this one or the one below.
        counts = np.rint(shares * divisor)
        counts -= counts / divisor > shares
        request = request.asking(request.collector, counts)
    found = searcher.search(request)
    keys = request.collector.entries(found)[0]
    keys /= divisor
    return found


def _planes(levels: Array) -> int:
    """How many encoded features stand for one. Two levels need only one."""
    return len(levels) if len(levels) > 2 else 1


def _one_hot(values: Array, levels: Array) -> Rows | None:
    """None if any value is not among the levels."""
    if values.dtype == np.uint8 and levels.tolist() == [0, 1]:
        return Rows(values) if values.max() <= 1 else None
    (count, width), planes = values.shape, _planes(levels)
    encoded = np.empty((count, planes, width), dtype=bool)
    for part in slices(count, _BYTES_PER_BLOCK // (planes * width)):
        block, matched = values[part], 0
        for place in range(len(levels)):
            # Slices are arrays, so comparing with them rounds neither side to the other's type.
            plane = block == levels[place : place + 1]
            encoded[part, min(place, planes - 1)] = plane
            matched += int(np.count_nonzero(plane))
        if matched < block.size:
            return None
    return Rows(encoded.reshape(count, -1).view(np.uint8))
