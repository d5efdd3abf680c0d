"""Dense rows as backends read them: the user's array, in place."""

import numpy as np

from fastnn._base.types import Array, Floats, Ints

STORED_TYPES = tuple(map(np.dtype, (np.float64, np.float32, np.float16, np.uint8, np.int8)))


class Rows:
    """Row i is `values[n] / norms[n]` in float64, where n is `numbers[i]`.

    `values` is aligned, of one of STORED_TYPES, and has each row's features adjacent. `norms` has a
    positive divisor for each row of it that is in use. Without `numbers`, all rows are, in order.
    """

    __slots__ = "norms", "numbers", "shape", "values"

    def __init__(self, values: Array, norms: Floats | None = None, numbers: Ints | None = None):
        self.values, self.norms, self.numbers = values, norms, numbers
        self.shape: tuple[int, int] = len(values if numbers is None else numbers), values.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def is_same(self, other: object) -> bool:
        """Whether the other is a view of exactly the same rows."""
        if not isinstance(other, Rows) or other.values is not self.values:
            return False
        if self.numbers is None or other.numbers is None:
            return other.norms is self.norms and other.numbers is self.numbers
        return other.norms is self.norms and np.array_equal(other.numbers, self.numbers)

    def __getitem__(self, rows: slice | Ints) -> Array:
        """These rows' values: in float64 if they have norms, and otherwise as they are stored."""
        chosen = rows if self.numbers is None else self.numbers[rows]
        block: Array
        if isinstance(chosen, slice) or not self.values.flags.c_contiguous:
            block = self.values[chosen]
        else:
            block = self.values.take(chosen, axis=0)  # far faster on narrow rows
        return block if self.norms is None else block / self.norms[chosen, None]

    def subset(self, rows: slice | Ints) -> "Rows":
        """These rows, numbered from 0, without a copy of their values."""
        if self.numbers is not None:
            return Rows(self.values, self.norms, np.ascontiguousarray(self.numbers[rows]))
        if not isinstance(rows, slice):
            return Rows(self.values, self.norms, np.ascontiguousarray(rows, dtype=np.int64))
        norms = None if self.norms is None else np.ascontiguousarray(self.norms[rows])
        return Rows(self.values[rows], norms)

    def read(self, features: slice = slice(None)) -> Floats:
        """These features of every row, in float64. It may be a view, so it must not be changed."""
        block = Rows(self.values[:, features], self.norms, self.numbers)[:]
        return block.astype(np.float64, copy=False)
