"""Merging neighbour lists under the one tie rule."""

from collections.abc import Sequence

import numpy as np

from fastnn._contract.backend import NeighborLists


def merge(parts: Sequence[NeighborLists], k: int) -> NeighborLists:
    """The first k by (key, row) of each query's lists, which need not be sorted."""
    keys = np.concatenate([part.keys for part in parts], axis=1)
    rows = np.concatenate([part.rows for part in parts], axis=1)
    # A plain argsort is several times faster than lexsort, and most lists have no ties.
    order = np.argsort(keys, axis=1)[:, : k + 1]
    first = np.take_along_axis(keys, order, axis=1)
    tied = ((first[:, 1:] == first[:, :-1]) & (first[:, 1:] < np.inf)).any(axis=1)
    if tied.any():
        order[tied] = np.lexsort((rows[tied], keys[tied]), axis=1)[:, : k + 1]
    return NeighborLists(
        np.ascontiguousarray(first[:, :k]), np.take_along_axis(rows, order[:, :k], axis=1)
    )
