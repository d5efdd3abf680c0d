"""Hamming distance: backends count the features that differ, and users see their share.

Where the rows hold only a few values, they are one-hot encoded. The squared Euclidean distance is
then the count, times two unless there are just two values, and its screens are far faster.
"""

from dataclasses import replace

import numpy as np

from fastnn._base.types import Array
from fastnn._contract.backend import Setup
from fastnn._contract.collector import Result
from fastnn._contract.csr import Csr
from fastnn._contract.request import Request, Searcher
from fastnn._contract.rows import Rows

_MAX_LEVELS = 6
_MIN_WIDTH_TO_ENCODE = 8  # a tree serves narrower rows
_MIN_QUERIES_TO_ENCODE = 32


class HammingSearcher:
    """Different counts have different shares, so dividing changes no order and no tie."""

    def __init__(self, rows: Rows | Csr, setup: Setup) -> None:
        assert isinstance(rows, Rows)
        self._rows, self._setup = rows, setup
        self._counting = setup.backend.searcher(rows, setup)
        self._may_encode = rows.shape[1] >= _MIN_WIDTH_TO_ENCODE and setup.algorithm != "kd_tree"
        self._encoded: tuple[Array, Rows, Searcher] | None = None

    def search(self, request: Request[Result]) -> Result:
        searcher, divisor = self._counting, self._rows.shape[1]
        if len(request.queries) >= _MIN_QUERIES_TO_ENCODE and (encoded := self._encoding()):
            levels, rows, euclidean = encoded
            assert isinstance(request.queries, Rows)
            is_own = self._rows.is_same(request.queries)
            if queries := rows if is_own else _one_hot(request.queries[:], levels):
                request, searcher = replace(request, queries=queries), euclidean
                divisor *= 1 if len(levels) <= 2 else 2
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

    def _encoding(self) -> tuple[Array, Rows, Searcher] | None:
        """The rows' few values, their encoding and its searcher, if they have only a few."""
        if self._may_encode and self._encoded is None:
            values, setup = self._rows[:], self._setup
            levels = np.unique(values[:: 1 + values.size // 4096])
            if len(levels) <= _MAX_LEVELS and (rows := _one_hot(values, levels)):
                squares = replace(setup.metric, key="sqeuclidean", screen="sqeuclidean")
                searcher = setup.backend.searcher(rows, replace(setup, metric=squares))
                self._encoded = levels, rows, searcher
            else:
                self._may_encode = False
        return self._encoded


def _one_hot(values: Array, levels: Array) -> Rows | None:
    """None if any value is not among the levels. Two levels need only one feature."""
    if values.dtype == np.uint8 and levels.tolist() == [0, 1]:
        return Rows(values) if values.max() <= 1 else None
    # Slices are arrays, so comparing with them rounds neither side to the other's type.
    planes = [values == levels[place : place + 1] for place in range(len(levels))]
    if sum(map(np.count_nonzero, planes)) < values.size:
        return None
    return Rows((planes[-1] if len(planes) <= 2 else np.hstack(planes)).view(np.uint8))
