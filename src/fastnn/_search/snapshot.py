"""An immutable view of the rows of an `Index`. Adding or removing rows makes a new one.

A backend prepares its rows once, so a snapshot keeps them in a few segments, oldest first, each
with an `ExactIndex` of its own. Nothing here is ever changed: a search holds one snapshot from
start to end, and needs no lock.

A new segment absorbs those before it that are under `_GROWTH` times its size. So n rows lie in
O(log n) segments, and each row is copied O(log n) times. Rows far outside a segment's range are
kept apart from it, since one grid could not screen both. A removed row stays in its segment, under
a mask, until `_MAX_REMOVED_SHARE` of the segment's rows have been removed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastnn._base.resources import thread_count
from fastnn._base.slicing import slices
from fastnn._base.types import Array, Ints
from fastnn._contract.backend import Setup
from fastnn._contract.collector import Result
from fastnn._contract.csr import Csr
from fastnn._contract.request import Request, places_among
from fastnn._contract.shards import Shard, search_shards
from fastnn._inputs.features import CHUNK_ELEMENTS, LazyRows, Matrix
from fastnn._search.checks import check_options, check_rows
from fastnn._search.exact_index import ExactIndex, index_with
from fastnn._search.searchable import Searchable
from fastnn._search.stacking import like, stacked

_GROWTH = 8
_MAX_REMOVED_SHARE = 0.25
# Each extra segment slows every search. It is cheaper to copy a small segment at every `add`, and
# to rebuild a medium one whenever a small one fills up.
_SMALL_SEGMENT = 64
_MEDIUM_SEGMENT = 2048
_SAMPLE_ROWS = 256
_MAX_WIDENING = 4
_MAX_KEPT_APART = 4  # limits the number of segments when the data keeps drifting


@dataclass(frozen=True, slots=True, eq=False)
class Segment:
    """A row's *place* counts from 0 in its segment. Its *number* is what users know it by."""

    index: ExactIndex
    numbers: Ints | range
    """The numbers of its rows, removed ones included, in ascending order."""
    size: int
    """How many rows remain: at least one."""
    remaining: Array | None = None
    """Per place, whether the row remains. None says that all do."""
    borrowed: bool = False
    """The rows are the user's array or a mapped file."""

    @property
    def may_be_copied(self) -> bool:
        return not (self.borrowed or isinstance(self.index.rows, LazyRows))

    def search(self, request: Request[Result]) -> Result:
        if self.remaining is not None:
            allowed = (
                self.remaining if request.allowed is None else request.allowed & self.remaining
            )
            request = replace(request, allowed=allowed)
        return self.index.search(request)

    def numbers_at(self, places: Ints) -> Ints:
        return places + self.numbers[0] if isinstance(self.numbers, range) else self.numbers[places]

    def places_of(self, numbers: Ints) -> Ints:
        """The places of those of these numbers that it has, removed or not."""
        places = places_among(self.numbers, numbers)
        return places[places_among(self.numbers, numbers + 1) > places]

    def remaining_numbers(self) -> Ints:
        if self.remaining is None:
            return self.numbers_at(np.arange(self.size, dtype=np.int64))
        return self.numbers_at(np.flatnonzero(self.remaining))

    def blocks(self) -> Iterator[Matrix]:
        """The remaining rows: the index's own object if that is all of them, or else copies."""
        rows = self.index.rows
        if self.remaining is None:
            yield rows
            return
        places = np.flatnonzero(self.remaining)
        most = self.size if isinstance(rows, Csr) else CHUNK_ELEMENTS // rows.shape[1]
        yield from (rows[places[part]] for part in slices(self.size, most))


class Snapshot(Searchable):
    """`issued` row numbers have been given out. `empty` has no rows, but their width and type."""

    def __init__(
        self, setup: Setup, empty: Array | Csr, segments: tuple[Segment, ...], issued: int
    ) -> None:
        self.setup = setup
        self.empty = empty
        self.segments = segments
        self.issued = issued
        self.size = sum(segment.size for segment in segments)
        if len(segments) == 1 and self.size == issued:
            self.rows = segments[0].index.rows

    @classmethod
    def of(
        cls,
        setup: Setup,
        rows: Matrix,
        *,
        numbers: Ints | None = None,
        issued: int | None = None,
        borrowed: bool = False,
        in_place: bool = False,
    ) -> "Snapshot":
        """By default the rows are numbered from 0, and no other number has been given out."""
        check_options(setup.metric, setup.algorithm, rows.shape[1], isinstance(rows, Csr), "data")
        segments: tuple[Segment, ...] = ()
        if len(rows):
            index = index_with(rows, setup, in_place=in_place)
            borrowed = borrowed and not isinstance(rows, Csr)
            numbering = range(len(rows)) if numbers is None else _shortened(numbers)
            segments = (Segment(index, numbering, len(rows), None, borrowed),)
        empty = rows[:0]
        if isinstance(empty, np.ndarray):
            empty = empty.copy()  # a view would keep the rows alive
        return cls(setup, empty, segments, len(rows) if issued is None else issued)

    def search(self, request: Request[Result]) -> Result:
        if self.rows is not None:  # one segment has every row, under its own number
            return self.segments[0].index.search(request)
        return search_shards(request, (Shard(each.numbers, each.search) for each in self.segments))

    def numbers(self) -> Ints:
        each = (segment.remaining_numbers() for segment in self.segments)
        return np.concatenate([np.empty(0, dtype=np.int64), *each])

    def blocks(self) -> Iterator[Matrix]:
        for segment in self.segments:
            yield from segment.blocks()

    def count_allowed(self, mask: Array) -> int:
        """How many of the remaining rows pass a mask over all row numbers."""
        return int(np.count_nonzero(mask if self.size == self.issued else mask[self.numbers()]))

    def copy_rows(self, numbers: Ints) -> Array | Csr:
        """A copy of the rows with these ascending numbers."""
        found = zip(self.segments, self._places(numbers), strict=True)
        return stacked([self.empty, *(each.index.rows[places] for each, places in found)])

    def with_rows(self, rows: Array | Csr) -> "Snapshot":
        """With a copy of these rows, under the next numbers."""
        setup = self.setup
        threads = thread_count(setup.threads, setup.backend)
        check_rows(rows, setup.metric, "rows", setup.backend, threads)
        if not len(rows):
            return self
        kept, size = list(self.segments), len(rows)
        blocks: list[Matrix] = [like(rows, self.empty)]
        issued = self.issued + size
        numbers = [np.arange(self.issued, issued, dtype=np.int64)]
        while kept and kept[-1].may_be_copied and _absorbs(size, kept[-1].size):
            if len(kept) <= _MAX_KEPT_APART and self._would_coarsen(kept[-1], blocks, size):
                break
            last = kept.pop()
            size += last.size
            blocks[:0] = last.blocks()
            numbers.insert(0, last.remaining_numbers())
        # The next `add` will replace a small last segment, so it is not worth preparing.
        index = index_with(stacked(blocks), setup, reused=size >= _SMALL_SEGMENT or not kept)
        new = Segment(index, _shortened(np.concatenate(numbers)), size)
        return Snapshot(self.setup, self.empty, (*kept, new), issued)

    def without_rows(self, numbers: Ints) -> "Snapshot":
        """Without the rows that have these numbers, which ascend and have been given out."""
        segments = tuple(
            self._without_places(segment, found) if len(found) else segment
            for segment, found in zip(self.segments, self._places(numbers), strict=True)
            if len(found) < segment.size
        )
        return Snapshot(self.setup, self.empty, segments, self.issued)

    def _places(self, numbers: Ints) -> list[Ints]:
        """For each segment, the places of those of these distinct numbers that it has."""
        places = [segment.places_of(numbers) for segment in self.segments]
        places = [
            found if segment.remaining is None else found[segment.remaining[found]]
            for segment, found in zip(self.segments, places, strict=True)
        ]
        if sum(map(len, places)) < len(numbers):
            missing = np.setdiff1d(numbers, self.numbers())[0]
            raise ValueError(f"row {missing} has already been removed; pass only rows that remain")
        return places

    def _would_coarsen(self, segment: Segment, blocks: list[Matrix], size: int) -> bool:
        """Whether these `size` rows lie so far outside a segment that its screen would suffer."""
        metric, rows = self.setup.metric, segment.index.rows
        has_grid = metric.screen is not None and not metric.ignores_length
        if not has_grid or isinstance(rows, Csr) or segment.size < _MEDIUM_SEGMENT:
            return False
        step = slice(None, None, (len(rows) + size) // _SAMPLE_ROWS + 1)
        samples: list[Any] = [block[step] for block in (rows, *blocks)]
        return _spread(np.concatenate(samples)) > _MAX_WIDENING * _spread(samples[0])

    def _without_places(self, segment: Segment, places: Ints) -> Segment:
        rows, size = segment.index.rows, segment.size - len(places)
        before = segment.remaining
        remaining = np.ones(len(rows), dtype=np.bool_) if before is None else before.copy()
        remaining[places] = False
        if not segment.may_be_copied or len(rows) - size < _MAX_REMOVED_SHARE * len(rows):
            return replace(segment, size=size, remaining=remaining)
        kept = np.flatnonzero(remaining)
        numbers = _shortened(segment.numbers_at(kept))
        return Segment(index_with(rows[kept], self.setup), numbers, size)


def _spread(sample: Array) -> float:
    """How far the rows extend from their centre, ignoring outliers that a screen would clip."""
    rows = sample.astype(np.float64)
    reach = np.abs(rows - np.median(rows, axis=0)).max(axis=1)
    return float(np.quantile(reach, 0.98))


def _absorbs(size: int, earlier: int) -> bool:
    if size < _SMALL_SEGMENT:
        return earlier < _SMALL_SEGMENT
    return earlier < max(_MEDIUM_SEGMENT, _GROWTH * size)


def _shortened(numbers: Ints) -> Ints | range:
    span = range(int(numbers[0]), int(numbers[-1]) + 1)
    return span if len(span) == len(numbers) else numbers
