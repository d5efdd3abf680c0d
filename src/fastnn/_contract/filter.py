"""Which rows a query may return."""

from typing import NamedTuple

from fastnn._base.types import Array, Ints


class Filter(NamedTuple):
    """A row may be returned if it passes both parts. Both are contiguous arrays."""

    skip: Ints | None = None
    """Per query, the first and one past the last row of a range to leave out. Ranges may overlap
    each other, and reach beyond the rows."""
    allowed: Array | None = None
    """Per row, a boolean that says whether any query may return it."""

    @property
    def passes_all(self) -> bool:
        return self.skip is None and self.allowed is None

    def of_queries(self, chosen: slice | Ints) -> "Filter":
        return self if self.skip is None else Filter(self.skip[chosen], self.allowed)

    def of_rows(self, numbers: Ints) -> "Filter":
        """The same filter, for the subset of rows that has these ascending numbers."""
        return Filter(
            None if self.skip is None else numbers.searchsorted(self.skip).astype("i8", copy=False),
            None if self.allowed is None else self.allowed[numbers],
        )


NO_FILTER = Filter()
