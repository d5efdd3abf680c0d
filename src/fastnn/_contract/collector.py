"""What a search keeps of the rows whose keys are within a query's threshold.

A collector owns the form of its result and the ways to put results together, so code that splits
the rows or the queries is written once for all of them. csrc/collect/ has the C++ versions.
"""

from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np

from fastnn._base.resources import refuse_huge_output
from fastnn._base.types import Floats, Ints
from fastnn._contract.csr import expand_ranges, starts_of
from fastnn._contract.merge import merge, sort_lists
from fastnn._contract.results import NO_ROW, NeighborLists, RaggedLists

Result = TypeVar("Result")


class Collector(Generic[Result]):
    name: str
    """What csrc/collect/collector.hpp calls it."""
    k = 0
    """How many of the nearest rows it keeps; 0 if it takes all within the threshold."""
    limit = 2**62
    """A backend raises MemoryError rather than hold many more neighbours than this."""
    enough = 2**62
    """A query wants no more rows once it has taken this many."""
    expected = 0.0
    """About how many rows a query will take, if that is known. It affects speed alone."""

    def keep(self, pairs: RaggedLists) -> Result:
        """The result of finding these rows. If they are not sorted, `merge` must follow."""
        raise NotImplementedError

    def entries(self, result: Result) -> tuple[Floats, Ints]:
        """The arrays in which `result` holds keys and rows."""
        raise NotImplementedError

    def merge(self, parts: Sequence[Result]) -> Result:
        """One result from those of the same queries among different rows. It may overwrite them."""
        raise NotImplementedError

    def concatenate(self, parts: Iterable[Result], queries: int) -> Result:
        """One result from those of consecutive queries. It holds one part at a time."""
        raise NotImplementedError

    def spread(self, result: Result, chosen: Ints, queries: int) -> Result:
        """The result of all the queries, if only these, in ascending order, found anything."""
        raise NotImplementedError

    def of_queries(self, result: Result, chosen: Ints) -> Result:
        """The result of these queries, which may repeat."""
        raise NotImplementedError

    def thresholds_after(
        self, parts: list[Result], thresholds: Floats | None, next_row: int
    ) -> Floats | None:
        """The thresholds for rows from `next_row` on, given these results, which it may merge."""
        parts[:] = [self.merge(parts)]
        return thresholds

    def blank(self, queries: int) -> Result:
        """The result of finding nothing."""
        return self.keep(RaggedLists(np.zeros(queries + 1, np.int64), *_no_entries()))

    def renumber(self, result: Result, numbers: Ints | range) -> Result:
        """Replace row i by `numbers[i]`, in place. The numbers must ascend."""
        rows = self.entries(result)[1]
        if numbers[-1] >= len(numbers):
            new = rows + numbers.start if isinstance(numbers, range) else numbers[rows]
            np.copyto(rows, new, where=rows != NO_ROW)
        return result

    def check_size(self, neighbours: int) -> None:
        if neighbours > self.limit:
            refuse_huge_output(2 * neighbours)  # for its message, if memory is what set the limit
            raise MemoryError(f"the result has more than {self.limit} neighbours")


class Nearest(Collector[NeighborLists]):
    """The first k by (key, row)."""

    name = "nearest"

    def __init__(self, k: int) -> None:
        self.k = k

    def keep(self, pairs: RaggedLists) -> NeighborLists:
        lengths = pairs.lengths
        padded = NeighborLists.blank(len(lengths), max(self.k, lengths.max(initial=0)))
        if not len(pairs.rows):
            return padded
        real = np.arange(padded.keys.shape[1], dtype=np.int64) < lengths[:, None]
        padded.keys[real], padded.rows[real] = pairs.keys, pairs.rows
        return merge([padded], self.k)

    def entries(self, result: NeighborLists) -> tuple[Floats, Ints]:
        return result

    def merge(self, parts: Sequence[NeighborLists]) -> NeighborLists:
        best = parts[0]
        for part in parts[1:]:
            if len(changed := np.flatnonzero(part.rows[:, 0] != NO_ROW)):
                best.put(
                    changed, merge([best.of_queries(changed), part.of_queries(changed)], self.k)
                )
        return best

    def concatenate(self, parts: Iterable[NeighborLists], queries: int) -> NeighborLists:
        shape, first = (queries, self.k), 0
        lists = NeighborLists(np.empty(shape), np.empty(shape, dtype=np.int64))
        for part in parts:
            if len(part.keys) == queries:
                lists = part
                continue
            lists.put(slice(first, first + len(part.keys)), part)
            first += len(part.keys)
        return lists

    def spread(self, result: NeighborLists, chosen: Ints, queries: int) -> NeighborLists:
        lists = self.blank(queries)
        lists.put(chosen, result)
        return lists

    def of_queries(self, result: NeighborLists, chosen: Ints) -> NeighborLists:
        return NeighborLists(result.keys.take(chosen, axis=0), result.rows.take(chosen, axis=0))

    def thresholds_after(
        self, parts: list[NeighborLists], thresholds: Floats | None, next_row: int
    ) -> Floats:
        parts[:] = [self.merge(parts)]
        keys, rows = parts[0].keys[:, -1], parts[0].rows[:, -1]
        # Later rows lose ties, so only a strictly smaller key can enter a full list.
        with np.errstate(under="ignore"):
            tighter = np.where(
                (rows != NO_ROW) & (rows < next_row), np.nextafter(keys, -np.inf), keys
            )
        return tighter if thresholds is None else np.minimum(tighter, thresholds)


class Within(Collector[RaggedLists]):
    """All rows within the threshold, in (key, row) order or in row order."""

    def __init__(self, by_row: bool = False, limit: int = 2**62, expected: float = 0) -> None:
        self.name = "within by row" if by_row else "within"
        self.by_row, self.limit, self.expected = by_row, limit, expected

    def keep(self, pairs: RaggedLists) -> RaggedLists:
        return pairs

    def entries(self, result: RaggedLists) -> tuple[Floats, Ints]:
        return result.keys, result.rows

    def merge(self, parts: Sequence[RaggedLists]) -> RaggedLists:
        lists = parts[0]
        if len(parts) > 1:
            starts = starts_of(np.sum([part.lengths for part in parts], axis=0))
            self.check_size(int(starts[-1]))
            lists = RaggedLists(starts, np.empty(starts[-1]), np.empty(starts[-1], dtype=np.int64))
            ends = lists.starts[:-1].copy()
            for part in parts:
                places = expand_ranges(ends, part.lengths)
                lists.keys[places], lists.rows[places] = part.keys, part.rows
                ends += part.lengths
        sort_lists(lists, self.by_row)
        return lists

    def concatenate(self, parts: Iterable[RaggedLists], queries: int) -> RaggedLists:
        starts = np.zeros(queries + 1, dtype=np.int64)
        # Pages that are never written use no physical memory.
        room = min(int(1.125 * self.expected * queries), self.limit)
        keys, rows = np.empty(room), np.empty(room, dtype=np.int64)
        first = held = 0
        parts = iter(parts)
        for part in parts:
            if len(part.starts) == len(starts):
                next(parts, None)  # lets a generator end
                return part
            end, last = held + len(part.keys), first + len(part.starts) - 1
            self.check_size(end)
            starts[first : last + 1] = part.starts + held
            for whole, new in (keys, part.keys), (rows, part.rows):
                # This is realloc, which grows a large block by mapping pages, without a copy.
                whole.resize(max(end, len(whole)), refcheck=False)
                whole[held:end] = new
            first, held = last, end
            del part, new  # free them before the next part is computed
        for whole in keys, rows:
            whole.resize(held, refcheck=False)
        return RaggedLists(starts, keys, rows)

    def spread(self, result: RaggedLists, chosen: Ints, queries: int) -> RaggedLists:
        return result._replace(starts=starts_of(Count().spread(result.lengths, chosen, queries)))

    def of_queries(self, result: RaggedLists, chosen: Ints) -> RaggedLists:
        lengths = result.lengths[chosen]
        self.check_size(int(lengths.sum()))
        places = expand_ranges(result.starts[chosen], lengths)
        return RaggedLists(starts_of(lengths), result.keys[places], result.rows[places])

    def thresholds_after(
        self, parts: list[RaggedLists], thresholds: Floats | None, next_row: int
    ) -> Floats | None:
        # The parts are merged once, at the end, since each merge copies all that has been found.
        self.check_size(sum(len(part.keys) for part in parts))
        return thresholds


class Count(Collector[Ints]):
    """The number of rows within the threshold, capped at `enough`."""

    name = "count"

    def __init__(self, enough: int = 2**62) -> None:
        self.enough = enough

    def keep(self, pairs: RaggedLists) -> Ints:
        return np.minimum(pairs.lengths, self.enough)

    def of_queries(self, result: Ints, chosen: Ints) -> Ints:
        return result[chosen]

    def entries(self, result: Ints) -> tuple[Floats, Ints]:
        return _no_entries()

    def merge(self, parts: Sequence[Ints]) -> Ints:
        return np.minimum(sum(parts[1:], parts[0]), self.enough)

    def concatenate(self, parts: Iterable[Ints], queries: int) -> Ints:
        return np.concatenate([self.blank(0), *parts])

    def spread(self, result: Ints, chosen: Ints, queries: int) -> Ints:
        counts = self.blank(queries)
        counts[chosen] = result
        return counts


def _no_entries() -> tuple[Floats, Ints]:
    return np.empty(0), np.empty(0, dtype=np.int64)
