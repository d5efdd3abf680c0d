"""Searching an index for some of its own rows, as the clustering algorithms do many times."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastnn._base.resources import thread_count
from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.csr import Csr
from fastnn._contract.results import NeighborLists
from fastnn._contract.rows import Rows
from fastnn._search.exact_index import ExactIndex, index_with
from fastnn._search.searchable import batch_size


def index_of_rows(index: ExactIndex, chosen: Ints) -> ExactIndex:
    """An index of these ascending rows, numbered from 0."""
    is_all = len(chosen) == index.size
    return index if is_all else index_with(rows_at(index, chosen), index.setup)


def rows_at(index: ExactIndex, chosen: Ints) -> Array | Csr:
    rows = index.rows
    # On narrow rows `take` is many times faster than indexing, but it copies a strided array whole.
    is_plain = isinstance(rows, np.ndarray) and rows.flags.c_contiguous
    return np.take(rows, chosen, axis=0) if is_plain else rows[chosen]  # type: ignore[arg-type]


def queries_per_batch(index: ExactIndex, k: int) -> int:
    """How many of its rows to copy and search at once."""
    return batch_size(0 if isinstance(index.rows, Csr) else index.rows.shape[1], k)


def copies(index: ExactIndex) -> tuple[Ints, Ints]:
    """As `Backend.copies`. Sparse rows, and those that are read in chunks, count as different."""
    if not isinstance(index.rows, np.ndarray):
        return index.numbers(), np.zeros(index.size, dtype=np.int64)
    return index.backend.copies(Rows(index.rows), thread_count(index.threads, index.backend))


def nearest_outside(
    index: ExactIndex,
    components: Array,
    chosen: Ints,
    k: int,
    thresholds: Floats,
    skip: Ints | None = None,
) -> Iterator[tuple[slice, NeighborLists]]:
    """For each batch of the chosen rows, their nearest rows in other components."""
    for part in slices(len(chosen), queries_per_batch(index, k)):
        options: dict[str, Any] = {
            "thresholds": thresholds[part],
            "skip": None if skip is None else skip[part],
            "groups": (components, components[chosen[part]]),
        }
        yield part, index.nearest(rows_at(index, chosen[part]), k, **options)
