"""Searching rows that do not fit in memory, a chunk at a time."""

from collections.abc import Callable

import numpy as np

from fastnn._base.resources import memory_limit
from fastnn._base.types import Array
from fastnn._contract.backend import Searcher
from fastnn._contract.collector import Result
from fastnn._contract.filter import Filter
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows
from fastnn._inputs.features import CHUNK_ELEMENTS, LazyRows, slices

_FEWEST_FEATURES_COUNTED = 4  # engines also keep some bytes a row, however narrow the rows are
_BYTES_BESIDE_A_SCREENED_ROW = 32


def in_place_if_possible(rows: LazyRows) -> Array | LazyRows:
    """The mapped array itself, if backends can read it as it is and its screen fits in memory."""
    count, width = rows.shape
    fits = count * (width + _BYTES_BESIDE_A_SCREENED_ROW) <= memory_limit() // 2
    if fits and np.may_share_memory(rows[:2], rows.source):
        return rows[:]
    return rows


class StreamedSearcher:
    """`check` takes a chunk, the threads and the chunk's first row, and returns whether any value
    is tiny."""

    def __init__(
        self,
        rows: LazyRows,
        check: Callable[[Array, int, int], bool],
        searcher_of: Callable[[Rows], Searcher],
    ) -> None:
        self._rows = rows
        self._check = check
        self._searcher_of = searcher_of
        self.saw_tiny = False

    def search(self, request: Request[Result]) -> Result:
        collector, thresholds = request.collector, request.thresholds
        skip, allowed = request.filter
        width = max(self._rows.shape[1], _FEWEST_FEATURES_COUNTED)
        parts: list[Result] = []
        for part in slices(len(self._rows), CHUNK_ELEMENTS // width):
            if allowed is not None and not allowed[part].any():
                continue
            chunk = self._rows[part]
            if self._check(chunk, request.threads, part.start):
                self.saw_tiny = True
            filter = Filter(
                None if skip is None else (skip - part.start).clip(0, len(chunk)),
                None if allowed is None else allowed[part],
            )
            found = self._searcher_of(Rows(chunk)).search(
                Request(request.queries, collector, request.threads, thresholds, filter)
            )
            del chunk  # a converted chunk would otherwise live on beside the next
            parts.append(collector.renumber(found, part.start))
            thresholds = collector.thresholds_after(parts, request.thresholds)
        return collector.merge(parts) if parts else collector.blank(len(request.queries))
