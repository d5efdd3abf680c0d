"""Keys from a matrix product, for the data on which that gives the very bits of the definition.

No screen can separate rows that tie, and most pairs tie in just such data: flags, one-hot codes
and small counts.
"""

import numpy as np
from numpy.typing import DTypeLike

from fastnn._backends.numpy.screen import SLAB
from fastnn._base.types import Array, Floats
from fastnn._contract.rows import Rows
from fastnn._inputs.features import slices

_KEYS_OF_TWO_LEVELS = ("sqeuclidean", "manhattan", "chebyshev", "hamming", "inner_product")
_KEYS_OF_INTEGERS = ("sqeuclidean", "inner_product")


def keys_by_product(queries: Rows, rows: Rows, key: str) -> Floats | None:
    """The keys of all the pairs, or None if the values do not allow it."""
    keys = _of_two_levels(queries, rows, key) if key in _KEYS_OF_TWO_LEVELS else None
    return _of_integers(queries, rows, key) if keys is None and key in _KEYS_OF_INTEGERS else keys


def are_small_integers(values: Floats, width: int) -> bool:
    """Whether every sum of `width` products or squared gaps is an integer below 2^53, and so is
    exact in any order."""
    largest = max(values.max(initial=0), -values.min(initial=0))
    return bool(2 * largest < (2**52 / width) ** 0.5 and (np.rint(values) == values).all())


def repeated_sums(term: float, most: int) -> Floats:
    """Entry i is `term` added i times, rounded at each step. Zeros in between change nothing."""
    return np.cumsum(np.append(0.0, np.full(most, term)))


def _of_two_levels(queries: Rows, rows: Rows, key: str) -> Floats | None:
    """Each feature takes two values, the same gap apart: a key depends only on a count."""
    width, gaps, sums = rows.shape[1], {0.0}, _Sums(key)
    for slab in slices(width, SLAB):
        sides = queries.read(slab), rows.read(slab)
        low = np.minimum(*(side.min(axis=0) for side in sides))
        high = np.maximum(*(side.max(axis=0) for side in sides))
        if key == "inner_product":
            low[:] = 0
        if key != "hamming":
            gaps.update(np.unique(high - low).tolist())
        if len(gaps) > 2 or not all(((side == low) | (side == high)).all() for side in sides):
            return None
        sums.add(sides[0] != low, sides[1] != low, np.float32 if width < 2**22 else np.float64)
    gap = 1.0 if key == "hamming" else sum(gaps)
    table = repeated_sums(gap * gap if key in _KEYS_OF_INTEGERS else gap, width)
    if key == "chebyshev":
        table[1:] = gap
    keys: Floats = (0.0 - table if key == "inner_product" else table)[sums.total.astype(np.intp)]
    return keys


def _of_integers(queries: Rows, rows: Rows, key: str) -> Floats | None:
    width, sums = rows.shape[1], _Sums(key)
    for slab in slices(width, SLAB):
        sides = queries.read(slab), rows.read(slab)
        if not all(are_small_integers(side, width) for side in sides):
            return None
        sums.add(*sides, np.float64)
    return 0.0 - sums.total if key == "inner_product" else sums.total


class _Sums:
    """Over slabs of integers, the sum of products for the inner product, else of squared gaps."""

    def __init__(self, key: str) -> None:
        self._of_gaps = key != "inner_product"
        self.total: Array = np.zeros(())

    def add(self, left: Array, right: Array, dtype: DTypeLike) -> None:
        left, right = left.astype(dtype, copy=False), right.astype(dtype, copy=False)
        sums = (left * -2 if self._of_gaps else left) @ right.T
        if self._of_gaps:
            sums += np.einsum("ij,ij->i", left, left)[:, None]
            sums += np.einsum("ij,ij->i", right, right)
        self.total = np.add(sums, self.total, out=sums) if self.total.ndim else sums
