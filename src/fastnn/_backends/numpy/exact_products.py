"""Keys from a matrix product, for the data on which it matches the definition bit for bit.

No screen can separate rows that tie, and most pairs tie in just such data: flags, one-hot codes
and small counts.
"""

import numpy as np

from fastnn._backends.numpy.screen import SLAB
from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats
from fastnn._contract.rows import Rows

_KEYS_OF_PRODUCTS = ("sqeuclidean", "inner_product")
_KEYS_OF_TWO_LEVELS = (*_KEYS_OF_PRODUCTS, "manhattan", "chebyshev", "hamming")


class ExactProduct:
    def __init__(self, rows: Rows, key: str) -> None:
        self._rows, self._key, self._width = rows, key, rows.shape[1]
        self._slabs = list(slices(self._width, SLAB))
        self._levels = self._two_levels() if key in _KEYS_OF_TWO_LEVELS else None

    def keys(self, queries: Rows) -> Floats | None:
        """The keys of all the pairs, or None if the values do not allow it."""
        keys = self._by_counting(queries)
        if keys is None and self._key in _KEYS_OF_PRODUCTS:
            return self._of_integers(queries)
        return keys

    def _two_levels(self) -> list[tuple[Floats, Floats, Array, Array]] | None:
        """If no feature takes over two values: for each slab, those, and which rows have the
        second, by feature, and how many times. For an inner product the first must be 0."""
        levels = []
        for slab in self._slabs:
            block = self._rows.read(slab)
            second = block.max(axis=0)
            first = np.zeros_like(second) if self._key == "inner_product" else block.min(axis=0)
            flags = block != first
            if (flags & (block != second)).any():
                return None
            levels.append((first, second, np.ascontiguousarray(flags.T), flags.sum(axis=1)))
        return levels

    def _by_counting(self, queries: Rows) -> Floats | None:
        """If each feature has two values, equally far apart, a key depends only on a count."""
        if self._levels is None:
            return None
        key, gaps = self._key, {0.0}
        counts = np.zeros((len(queries), len(self._rows)), dtype=np.int32)
        for slab, (first, second, row_flags, totals) in zip(self._slabs, self._levels, strict=True):
            block = queries.read(slab)
            flags = block != first
            # Where the rows have one value, the queries may bring the second.
            second = np.where(second != first, second, block.max(axis=0))
            if key != "hamming":
                gaps.update(np.unique(second - first).tolist())
            if len(gaps) > 2 or min(gaps) < 0 or (flags & (block != second)).any():
                return None
            used = flags.any(axis=0)
            flags = flags.compress(used, axis=1).astype(np.float32)
            both = flags @ row_flags[used].astype(np.float32)
            if key != "inner_product":  # the flags that just one of the two has
                both *= -2
                both += flags.sum(axis=1)[:, None]
                both += totals.astype(np.float32)
            np.add(counts, both, out=counts, dtype=np.int32, casting="unsafe")
        gap = 1.0 if key == "hamming" else sum(gaps)
        table = repeated_sums(gap * gap if key in _KEYS_OF_PRODUCTS else gap, self._width)
        if key == "chebyshev":
            table[1:] = gap
        keys: Floats = (0.0 - table if key == "inner_product" else table)[counts]
        return keys

    def _of_integers(self, queries: Rows) -> Floats | None:
        keys = np.zeros((len(queries), len(self._rows)))
        for slab in self._slabs:
            left, right = queries.read(slab), self._rows.read(slab)
            if not (
                are_small_integers(left, self._width) and are_small_integers(right, self._width)
            ):
                return None
            if self._key == "inner_product":
                keys -= left @ right.T
            else:
                keys -= (2 * left) @ right.T
                keys += np.einsum("ij,ij->i", left, left)[:, None]
                keys += np.einsum("ij,ij->i", right, right)
        return keys


def are_small_integers(values: Floats, width: int) -> bool:
    """Whether every sum of `width` products or squared differences is an integer below 2^53, and
    so is exact in any order."""
    largest = max(values.max(initial=0), -values.min(initial=0))
    return bool(2 * largest < (2**52 / width) ** 0.5 and (np.rint(values) == values).all())


def repeated_sums(term: float, most: int) -> Floats:
    """Entry i is `term` added i times, rounded at each step. Zeros in between change nothing."""
    return np.cumsum(np.append(0.0, np.full(most, term)))
