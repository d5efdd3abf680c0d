"""Dense rows as backends read them: the user's array, in place."""

from dataclasses import dataclass

import numpy as np

from fastnn._base.types import Array, Floats, Ints

STORED_TYPES = tuple(map(np.dtype, (np.float64, np.float32, np.float16, np.uint8, np.int8)))


@dataclass(slots=True, eq=False)
class Rows:
    """Row i is `values[n] / norms[n]` in float64, where n is `numbers[i]`."""

    values: Array
    """Aligned, of one of STORED_TYPES, and with each row's features adjacent."""
    norms: Floats | None = None
    """A positive divisor for each row of `values` that is in use. None divides by nothing."""
    numbers: Ints | None = None
    """The rows of `values` that are in use. None takes all, in order."""

    @property
    def shape(self) -> tuple[int, int]:
        count, width = self.values.shape
        return count if self.numbers is None else len(self.numbers), width

    def __len__(self) -> int:
        return len(self.values if self.numbers is None else self.numbers)

    def __getitem__(self, rows: slice | Ints) -> Array:
        """These rows' values: in float64 if they have norms, and otherwise as they are stored."""
        chosen = rows if self.numbers is None else self.numbers[rows]
        block: Array = self.values[chosen]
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
