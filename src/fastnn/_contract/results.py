"""What a search gives back, in keys and row numbers."""

from typing import NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats, Ints

NO_ROW = -1


class NeighborLists(NamedTuple):
    """Each query's k rows in (key, row) order. A short list is padded with (inf, NO_ROW).

    A real row may have an infinite key too, and then comes before the padding.
    """

    keys: Floats
    rows: Ints

    @classmethod
    def blank(cls, queries: int, k: int) -> "NeighborLists":
        return cls(np.full((queries, k), np.inf), np.full((queries, k), NO_ROW, dtype=np.int64))

    def of_queries(self, chosen: slice | Array) -> "NeighborLists":
        return NeighborLists(self.keys[chosen], self.rows[chosen])

    def put(self, where: slice | Array, lists: "NeighborLists") -> None:
        self.keys[where], self.rows[where] = lists


class RaggedLists(NamedTuple):
    """Query i's rows are `starts[i]:starts[i + 1]` of the other two."""

    starts: Ints
    keys: Floats
    rows: Ints

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def owners(self) -> Ints:
        """The query of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int64), self.lengths)
