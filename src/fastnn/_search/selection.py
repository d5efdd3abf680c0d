"""Searching the rows of a snapshot that pass a filter: each segment in turn, and then a merge."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from fastnn._base.resources import most_neighbours, refuse_huge_output
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.collector import Collector, Count, Nearest, Result, Within
from fastnn._contract.results import NO_ROW, NeighborLists, RaggedLists
from fastnn._inputs.features import LazyRows, Matrix
from fastnn._search.exact_index import ExactIndex, batch_size, with_progress
from fastnn._search.radius import as_thresholds
from fastnn._search.snapshot import Segment, Snapshot

# Asks one segment about some queries: (index, queries, which of all the queries they are,
# thresholds, skip, allowed).
_Ask: TypeAlias = Callable[
    [ExactIndex, Matrix, slice, Floats | None, Ints | None, Array | None], Result
]
_ALL = slice(None)


class Selection:
    """The remaining rows that pass `mask`, a boolean for each row number.

    Results hold keys and row numbers. Queries of None are all the remaining rows, whether they pass
    or not, and each leaves itself out.
    """

    def __init__(self, snapshot: Snapshot, mask: Array | None = None) -> None:
        self._snapshot = snapshot
        self._segments: list[tuple[Segment, Array | None]] = []
        self.size = 0
        for segment in snapshot.segments:
            allowed = segment.allowed(mask)
            size = segment.size
            if mask is not None and allowed is not None:
                size = int(np.count_nonzero(allowed))
            if size:
                self._segments.append(
                    (segment, allowed if size < len(segment.index.rows) else None)
                )
                self.size += size

    def nearest(self, queries: Matrix | None, k: int, progress: bool) -> NeighborLists:
        if queries is None:
            refuse_huge_output(self._snapshot.size * k)
        # The first segment is the largest, so its bar stands for all.
        shown = self._segments[0][0].index if progress and queries is not None else None
        return self._search(
            Nearest(k),
            queries,
            lambda index, some, _, thresholds, skip, allowed: index.nearest(
                some, k, thresholds=thresholds, skip=skip, allowed=allowed, progress=index is shown
            ),
            progress,
        )

    def within(self, queries: Matrix | None, radius: Any) -> RaggedLists:
        radius_of = self._radii(queries, radius)
        return self._search(
            Within(False, most_neighbours()),
            queries,
            lambda index, some, part, _, skip, allowed: index.within(
                some, radius_of(part), skip=skip, allowed=allowed
            ),
        )

    def count(self, queries: Matrix | None, radius: Any) -> Ints:
        radius_of = self._radii(queries, radius)
        return self._search(
            Count(),
            queries,
            lambda index, some, part, _, skip, allowed: index.count(
                some, radius_of(part), skip=skip, allowed=allowed
            ),
        )

    def pairs(self, radius: Any) -> tuple[Ints, Floats]:
        """As `ExactIndex.pairs`. The selection must have no mask."""
        if np.ndim(radius):
            raise ValueError("radius must be one number, since a pair has two rows")
        snapshot = self._snapshot
        if len(self._segments) == 1:
            ((segment, allowed),) = self._segments
            pairs, keys = segment.index.pairs(radius, allowed=allowed)
            return pairs if snapshot.whole else segment.numbers_at(pairs), keys
        self._radii(None, radius)
        lists = self._search(
            Within(True, most_neighbours()),
            None,
            lambda index, some, _part, _, skip, allowed: index.within(
                some, radius, skip=skip, allowed=allowed, by_row=True
            ),
            later_only=True,
        )
        return np.column_stack([snapshot.numbers().repeat(lists.lengths), lists.rows]), lists.keys

    def _radii(self, queries: Matrix | None, radius: Any) -> Callable[[slice], Any]:
        """A function that gives the radius of some of the queries."""
        if queries is not None and self._segments:  # a segment will get it whole, and check it
            return lambda _: radius
        count = self._snapshot.size if queries is None else len(queries)
        as_thresholds(radius, self._snapshot.options.metric, count)
        radii = np.asarray(radius)
        return lambda part: radii[part] if radii.ndim else radius

    def _search(
        self,
        collector: Collector[Result],
        queries: Matrix | None,
        ask: _Ask[Result],
        progress: bool = False,
        later_only: bool = False,
    ) -> Result:
        if queries is not None:
            if not self._segments and not isinstance(queries, LazyRows):
                self._snapshot.options.check(queries, "queries")
            return self._merged(collector, queries, _ALL, None, ask)

        numbers = self._snapshot.numbers()
        skip = np.column_stack([np.zeros_like(numbers) if later_only else numbers, numbers + 1])
        answers = (
            self._merged(collector, rows, part, skip[part], ask)
            for part, rows in self._own_queries(numbers, progress)
        )
        if self._snapshot.whole and not progress:
            return next(answers)
        return collector.concatenate(answers, len(numbers))

    def _own_queries(self, numbers: Ints, progress: bool) -> Iterator[tuple[slice, Matrix]]:
        snapshot = self._snapshot
        if progress:
            empty = snapshot.empty
            size = batch_size(empty.shape[1] if isinstance(empty, np.ndarray) else 0, 1)
            for part in with_progress(len(numbers), size):
                yield part, snapshot.rows(numbers[part])
            return
        first = 0
        for block in snapshot.blocks():  # a segment's own rows, where possible, for symmetry
            yield slice(first, first + len(block)), block
            first += len(block)

    def _merged(
        self,
        collector: Collector[Result],
        queries: Matrix,
        part: slice,
        skip: Ints | None,
        ask: _Ask[Result],
    ) -> Result:
        results: list[Result] = []
        thresholds, is_stale = None, False
        for segment, allowed in self._segments:
            places = None if skip is None else segment.places_from(skip)
            if places is not None and (places[:, 1] - places[:, 0]).min() == len(
                segment.index.rows
            ):
                continue
            if is_stale:
                thresholds, is_stale = collector.thresholds_after(results, None), False
            found = ask(segment.index, queries, part, thresholds, places, allowed)
            if results and isinstance(found, NeighborLists) and (found.rows == NO_ROW).all():
                continue  # as is usual for one query, to which a merge would add much time
            is_stale = True
            is_renumbered = not isinstance(segment.numbers, int) or segment.numbers > 0
            results.append(collector.renumber(found, segment.numbers) if is_renumbered else found)
        if not results:
            return collector.blank(len(queries))
        return collector.merge(results) if len(results) > 1 else results[0]
