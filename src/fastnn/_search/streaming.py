"""Searching rows that do not fit in memory, a chunk at a time."""

from collections.abc import Callable

import numpy as np

from fastnn._base.types import Array
from fastnn._contract.backend import NO_ROW, Backend, NeighborLists, Request, Searcher
from fastnn._contract.merge import merge
from fastnn._inputs.features import CHUNK_ELEMENTS, LazyRows, check_values, slices

_FEWEST_FEATURES_COUNTED = 4  # engines also keep some bytes a row, however narrow the rows are


class StreamedSearcher:
    def __init__(
        self, rows: LazyRows, backend: Backend, searcher_of: Callable[[Array], Searcher]
    ) -> None:
        self._rows = rows
        self._backend = backend
        self._searcher_of = searcher_of

    def nearest(self, request: Request) -> NeighborLists:
        best = NeighborLists.blank(len(request.queries), request.k)
        width = max(self._rows.shape[1], _FEWEST_FEATURES_COUNTED)
        for part in slices(len(self._rows), CHUNK_ELEMENTS // width):
            chunk = self._rows[part]
            check_values(chunk, self._rows.name, self._backend, request.threads, part.start)
            # Later rows lose ties, so only a strictly smaller key can enter a full list.
            last = best.keys[:, -1]
            bounds = np.where(last < np.inf, np.nextafter(last, -np.inf), np.inf)
            if request.bounds is not None:
                bounds = np.minimum(bounds, request.bounds)
            skip = None if request.skip is None else (request.skip - part.start).clip(0, len(chunk))
            keys, rows = self._searcher_of(chunk).nearest(
                request._replace(bounds=bounds, skip=skip)
            )
            del chunk  # a converted chunk would otherwise live on beside the next
            changed = np.flatnonzero(rows[:, 0] != NO_ROW)
            rows[rows != NO_ROW] += part.start
            old = NeighborLists(best.keys[changed], best.rows[changed])
            best.put(changed, merge([old, NeighborLists(keys[changed], rows[changed])], request.k))
        return best
