"""What a search keeps of the rows whose keys are within a query's threshold.

Backends read only a collector's fields. Its methods put results together, so that code which
splits the rows or the queries is written once for all collectors.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fastnn._base.resources import refuse_huge_output
from fastnn._base.types import Floats, Ints
from fastnn._contract.csr import expand_ranges, starts_of
from fastnn._contract.merge import merge, sort_lists
from fastnn._contract.results import NO_ROW, NeighborLists, RaggedLists

Result = TypeVar("Result")


class Collector(Generic[Result]):
    __slots__ = ()

    def blank(self, queries: int) -> Result:
        """The result of finding nothing."""
        raise NotImplementedError

    def entries(self, result: Result) -> tuple[Floats, Ints]:
        """The arrays in which `result` holds keys and rows."""
        raise NotImplementedError

    def merge(self, parts: Sequence[Result]) -> Result:
        """One result from those of the same queries among different rows."""
        raise NotImplementedError

    def concatenate(self, parts: Iterable[Result], queries: int) -> Result:
        """One result from those of consecutive queries. It holds one part at a time."""
        raise NotImplementedError

    def spread(self, result: Result, chosen: Ints, queries: int) -> Result:
        """The result of all the queries, if only these, in ascending order, found anything."""
        raise NotImplementedError

    def tied(self, rows: Ints, key: float, skip: Ints) -> Result:
        """The result if these ascending rows all have one key. `skip` has ranges of places."""
        raise NotImplementedError

    def thresholds_after(self, parts: list[Result], thresholds: Floats | None) -> Floats | None:
        """The thresholds for rows that come after those of `parts`, which it may merge."""
        return thresholds

    def renumber(self, result: Result, numbers: Ints | int) -> Result:
        """Replace row i by `numbers[i]`, which must ascend, or by `numbers + i`, in place."""
        rows = self.entries(result)[1]
        new = rows + numbers if isinstance(numbers, int) else numbers[rows]
        np.copyto(rows, new, where=rows != NO_ROW)
        return result


@dataclass(slots=True)
class Nearest(Collector[NeighborLists]):
    """The first k by (key, row)."""

    k: int

    def blank(self, queries: int) -> NeighborLists:
        return NeighborLists.blank(queries, self.k)

    def entries(self, result: NeighborLists) -> tuple[Floats, Ints]:
        return result

    def merge(self, parts: Sequence[NeighborLists]) -> NeighborLists:
        return parts[0] if len(parts) == 1 else merge(parts, self.k)

    def concatenate(self, parts: Iterable[NeighborLists], queries: int) -> NeighborLists:
        shape, first = (queries, self.k), 0
        lists = NeighborLists(np.empty(shape), np.empty(shape, dtype=np.int64))
        for part in parts:
            lists.put(slice(first, first + len(part.keys)), part)
            first += len(part.keys)
        return lists

    def spread(self, result: NeighborLists, chosen: Ints, queries: int) -> NeighborLists:
        lists = self.blank(queries)
        lists.put(chosen, result)
        return lists

    def tied(self, rows: Ints, key: float, skip: Ints) -> NeighborLists:
        begin, end = skip.T[:, :, None]
        places = np.arange(self.k, dtype=np.int64)
        places = places + (places >= begin) * (end - begin)
        real = places < len(rows)
        lists = self.blank(len(skip))
        lists.keys[real], lists.rows[real] = key, rows[places[real]]
        return lists

    def thresholds_after(self, parts: list[NeighborLists], thresholds: Floats | None) -> Floats:
        best = parts[0]
        for part in parts[1:]:
            changed = np.flatnonzero(part.rows[:, 0] != NO_ROW)
            pair = [NeighborLists(keys[changed], rows[changed]) for keys, rows in (best, part)]
            best.put(changed, merge(pair, self.k))
        del parts[1:]
        # Later rows lose ties, so only a strictly smaller key can enter a full list.
        with np.errstate(under="ignore"):
            below = np.nextafter(best.keys[:, -1], -np.inf)
        tighter: Floats = np.where(best.rows[:, -1] == NO_ROW, np.inf, below)
        return tighter if thresholds is None else np.minimum(tighter, thresholds)


@dataclass(slots=True)
class Within(Collector[RaggedLists]):
    """All of them, in (key, row) order, or in the order of their rows."""

    by_row: bool = False
    most: int = 2**62
    """A backend raises MemoryError rather than hold many more neighbours than this."""
    expected: float = 0
    """About how many a query will have, if that is known. It affects speed alone."""

    def blank(self, queries: int) -> RaggedLists:
        return self._allocate(np.zeros(queries, dtype=np.int64))

    def entries(self, result: RaggedLists) -> tuple[Floats, Ints]:
        return result.keys, result.rows

    def merge(self, parts: Sequence[RaggedLists]) -> RaggedLists:
        """The parts need not be sorted."""
        lists = parts[0]
        if len(parts) > 1:
            lists = self._allocate(np.sum([part.lengths for part in parts], axis=0))
            ends = lists.starts[:-1].copy()
            for part in parts:
                places = expand_ranges(ends, part.lengths)
                lists.keys[places], lists.rows[places] = part.keys, part.rows
                ends += part.lengths
        sort_lists(lists, self.by_row)
        return lists

    def concatenate(self, parts: Iterable[RaggedLists], queries: int) -> RaggedLists:
        starts = np.zeros(queries + 1, dtype=np.int64)
        # Room that is never written costs no memory.
        room = min(int(1.125 * self.expected * queries), self.most)
        keys, rows = np.empty(room), np.empty(room, dtype=np.int64)
        first = held = 0
        for part in parts:
            end, last = held + len(part.keys), first + len(part.starts) - 1
            self.refuse_beyond_most(end)
            starts[first : last + 1] = part.starts + held
            for whole, new in (keys, part.keys), (rows, part.rows):
                # This is realloc, which grows a large block by mapping pages, without a copy.
                whole.resize(max(end, len(whole)), refcheck=False)
                whole[held:end] = new
            first, held = last, end
            del part, new  # or they would live on beside the next
        for whole in keys, rows:
            whole.resize(held, refcheck=False)
        return RaggedLists(starts, keys, rows)

    def spread(self, result: RaggedLists, chosen: Ints, queries: int) -> RaggedLists:
        return result._replace(starts=starts_of(Count().spread(result.lengths, chosen, queries)))

    def tied(self, rows: Ints, key: float, skip: Ints) -> RaggedLists:
        lists = self._allocate(Count().tied(rows, key, skip))
        firsts = np.column_stack([np.zeros_like(skip[:, 1]), skip[:, 1]])
        lengths = np.column_stack([skip[:, 0], len(rows) - skip[:, 1]])
        lists.keys[:], lists.rows[:] = key, rows[expand_ranges(firsts.ravel(), lengths.ravel())]
        return lists

    def thresholds_after(
        self, parts: list[RaggedLists], thresholds: Floats | None
    ) -> Floats | None:
        self.refuse_beyond_most(sum(len(part.keys) for part in parts))
        return thresholds

    def refuse_beyond_most(self, neighbours: int) -> None:
        if neighbours > self.most:
            refuse_huge_output(2 * neighbours)  # for its message, if memory is what set `most`
            raise MemoryError(f"the result has more than {self.most} neighbours")

    def _allocate(self, lengths: Ints) -> RaggedLists:
        starts = starts_of(lengths)
        self.refuse_beyond_most(int(starts[-1]))
        return RaggedLists(starts, np.empty(starts[-1]), np.empty(starts[-1], dtype=np.int64))


@dataclass(slots=True)
class Count(Collector[Ints]):
    """How many they are."""

    def blank(self, queries: int) -> Ints:
        return np.zeros(queries, dtype=np.int64)

    def entries(self, result: Ints) -> tuple[Floats, Ints]:
        return np.empty(0), np.empty(0, dtype=np.int64)

    def merge(self, parts: Sequence[Ints]) -> Ints:
        return sum(parts[1:], parts[0])

    def concatenate(self, parts: Iterable[Ints], queries: int) -> Ints:
        return np.concatenate([self.blank(0), *parts])

    def spread(self, result: Ints, chosen: Ints, queries: int) -> Ints:
        counts = self.blank(queries)
        counts[chosen] = result
        return counts

    def tied(self, rows: Ints, key: float, skip: Ints) -> Ints:
        return len(rows) - (skip[:, 1] - skip[:, 0])

    def thresholds_after(self, parts: list[Ints], thresholds: Floats | None) -> Floats | None:
        parts[:] = [self.merge(parts)]
        return thresholds
