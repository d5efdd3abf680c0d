"""Putting rows of different types and layouts together, without rounding a value."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastnn._base.types import Array
from fastnn._contract.csr import Csr, starts_of
from fastnn._contract.rows import STORED_TYPES

_NARROWEST_FIRST = sorted(STORED_TYPES, key=lambda dtype: dtype.itemsize)


def common_type(dtypes: Iterable[np.dtype[Any]]) -> np.dtype[Any]:
    """The narrowest type that backends read and that holds every value of these types."""
    given = set(dtypes)
    if len(given) == 1:
        return given.pop()
    return next(each for each in _NARROWEST_FIRST if all(np.can_cast(one, each) for one in given))


def stacked(blocks: Sequence[Any]) -> Array | Csr:
    """A copy of these rows, one block below another. All are dense, or all are sparse."""
    if not isinstance(blocks[0], Csr):
        dtype = common_type(block.dtype for block in blocks)
        whole = np.empty((sum(map(len, blocks)), blocks[0].shape[1]), dtype)
        return np.concatenate(blocks, out=whole)
    return Csr(
        starts_of(np.concatenate([np.diff(block.starts) for block in blocks])),
        np.concatenate([block.columns for block in blocks]),
        np.concatenate([block.values for block in blocks]),
        blocks[0].width,
    )


def like(rows: Array | Csr, model: Array | Csr) -> Array | Csr:
    """`rows` in the layout of `model`, and in its type or the narrowest wider one that is exact."""
    if isinstance(model, Csr):
        return rows if isinstance(rows, Csr) else Csr.from_dense(rows)
    dense = rows.to_dense() if isinstance(rows, Csr) else rows
    for dtype in _NARROWEST_FIRST if dense.dtype != model.dtype else ():
        if np.can_cast(model.dtype, dtype):
            with np.errstate(all="ignore"):
                converted = dense.astype(dtype, copy=False)
            if converted is dense or np.array_equal(converted, dense, equal_nan=True):
                return converted
    return dense
