"""The request that the old core takes."""

from typing import NamedTuple

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.csr import Csr


class Request(NamedTuple):
    """One batch of queries."""

    queries: Array | Csr
    """Like the searcher's rows: sparse, or float64, float32 or uint8 with adjacent features."""
    k: int
    threads: int
    bounds: Floats | None = None
    """Per query, the largest key wanted."""
    skip: Ints | None = None
    """Per query, the first and one past the last row of a range to leave out."""

    def subset(self, chosen: Ints) -> "Request":
        return self._replace(
            queries=self.queries[chosen],
            bounds=None if self.bounds is None else self.bounds[chosen],
            skip=None if self.skip is None else self.skip[chosen],
        )
