"""Merging and sorting neighbour lists under the one tie rule."""

from collections.abc import Sequence

import numpy as np

from fastnn._base.types import Ints
from fastnn._contract.results import NO_ROW, NeighborLists, RaggedLists

_SORTED_AT_ONCE = 2**18


def merge(parts: Sequence[NeighborLists], k: int) -> NeighborLists:
    """The first k by (key, row) of each query's lists, which need not be sorted."""
    keys = np.concatenate([part.keys for part in parts], axis=1)
    rows = np.concatenate([part.rows for part in parts], axis=1)
    # A plain argsort is several times faster than lexsort, and most lists have no ties.
    order = np.argsort(keys, axis=1)[:, : k + 1]
    first = np.take_along_axis(keys, order, axis=1)
    tied = ((first[:, 1:] == first[:, :-1]) & (first[:, 1:] < np.inf)).any(axis=1)
    if (first[:, -1] == np.inf).any():
        tied |= ((keys == np.inf) & (rows != NO_ROW)).any(axis=1)
    if tied.any():
        # As an unsigned integer, NO_ROW comes after every row.
        order[tied] = np.lexsort((rows[tied].view(np.uint64), keys[tied]), axis=1)[:, : k + 1]
    return NeighborLists(
        np.ascontiguousarray(first[:, :k]), np.take_along_axis(rows, order[:, :k], axis=1)
    )


def sort_lists(lists: RaggedLists, by_row: bool) -> None:
    """Put each list in (key, row) order, or in the order of its rows, in place."""
    starts, keys, rows = lists
    falls = rows[1:] < rows[:-1]
    if not by_row:
        falls &= keys[1:] == keys[:-1]
        falls |= keys[1:] < keys[:-1]
    if not falls.any():
        return
    filled = np.flatnonzero(lists.lengths)
    falls = np.append(falls, False)
    falls[starts[filled + 1] - 1] = False  # from one list to the next
    unsorted = filled[np.logical_or.reduceat(falls, starts[filled])]
    # Lists of about the same length are padded, and sorted as the rows of one matrix.
    classes = np.frexp(lists.lengths[unsorted])[1]
    for size in np.unique(classes).tolist():
        alike = unsorted[classes == size]
        step = max(1, _SORTED_AT_ONCE >> size)
        for first in range(0, len(alike), step):
            _sort_padded(lists, alike[first : first + step], by_row)


def _sort_padded(lists: RaggedLists, chosen: Ints, by_row: bool) -> None:
    starts, ends = lists.starts[chosen, None], lists.starts[chosen + 1, None]
    places = starts + np.arange((ends - starts).max(), dtype=np.int64)
    real = places < ends
    places = places[real]
    padded = NeighborLists.blank(*real.shape)
    padded.keys[real], padded.rows[real] = lists.keys[places], lists.rows[places]
    if by_row:
        order = np.argsort(padded.rows.view(np.uint64), axis=1)
        keys, rows = (np.take_along_axis(part, order, axis=1) for part in padded)
    else:
        keys, rows = merge([padded], real.shape[1])
    lists.keys[places], lists.rows[places] = keys[real], rows[real]
