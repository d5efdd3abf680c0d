"""What a search keeps of the rows whose keys are within a query's threshold."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from fastnn._base.types import Ints
from fastnn._contract.results import NeighborLists, RaggedLists

Result = TypeVar("Result")


class Collector(Generic[Result]):
    __slots__ = ()


@dataclass(slots=True)
class Nearest(Collector[NeighborLists]):
    """The first k by (key, row)."""

    k: int


@dataclass(slots=True)
class Within(Collector[RaggedLists]):
    """All of them, in (key, row) order, or in the order of their rows."""

    by_row: bool = False
    most: int = 2**62
    """A backend raises MemoryError rather than hold many more neighbours than this."""


@dataclass(slots=True)
class Count(Collector[Ints]):
    """How many they are."""
