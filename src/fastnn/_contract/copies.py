"""Saving work where rows repeat, as they do in tables of codes, counts and colours.

No screen can tell equal rows apart. But equal queries have equal answers, and only the first few
copies of a training row can be among any query's first k.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastnn._base.types import Array, Ints
from fastnn._contract.backend import Backend
from fastnn._contract.collector import Nearest, Result
from fastnn._contract.request import Request
from fastnn._contract.results import NeighborLists
from fastnn._contract.rows import Rows

_MAX_SHARE_KEPT = 0.85  # to save less is not worth copying rows or answers
_SAMPLED_RUN = 4  # consecutive rows, since copies often follow each other
_MIN_SAMPLE, _MAX_SAMPLE, _MAX_SAMPLE_VALUES = 128, 2048, 2**14
_ROWS_PER_SAMPLED_ROW, _MIN_ROWS_PER_WIDE_SAMPLED_ROW = 16, 64


def search_distinct_queries(
    request: Request[Result], backend: Backend, search: Callable[[Request[Any]], Any]
) -> Result:
    """Answers a request through `search`, which sees equal queries once if there are many."""
    queries, k = request.queries, request.collector.k
    assert isinstance(queries, Rows)
    found: Any = None
    if _may_repeat(queries, backend, 1):
        if k and request.skip is not None and request.longest_skip == 1:
            # Each query skips one row, so equal queries can share a list that is longer by one.
            longer = replace(request.asking(Nearest(k + 1), request.thresholds), skip=None)
            lists = _search_distinct(longer, backend, search)
            found = None if lists is None else _without_skipped(lists, request.skip)
        else:
            found = _search_distinct(request, backend, search)
    return search(request) if found is None else found  # type: ignore[no-any-return]


def _search_distinct(
    request: Request[Result], backend: Backend, search: Callable[[Request[Result]], Result]
) -> Result | None:
    """The answer from searching each distinct query once, or None if that would save little."""
    assert isinstance(request.queries, Rows)
    firsts, ranks = backend.copies(request.queries, request.threads)
    most = _MAX_SHARE_KEPT * len(firsts)
    if len(firsts) - np.count_nonzero(ranks) > most:
        return None
    ranges = () if request.skip is None else request.skip.T
    others = [
        each for each in (request.thresholds, request.query_groups, *ranges) if each is not None
    ]
    if differing := [each for each in others if (each != each[firsts]).any()]:
        firsts, ranks = equal_items(firsts, *differing)
    distinct = np.flatnonzero(ranks == 0).astype(np.int64, copy=False)
    if len(distinct) > most:
        return None
    ranks[distinct] = np.arange(len(distinct), dtype=np.int64)
    return request.collector.of_queries(search(request.of_queries(distinct)), ranks[firsts])


def _without_skipped(lists: NeighborLists, skip: Ints) -> NeighborLists:
    """Each list without the one row that its query skips, or else without its last."""
    skipped = np.where((skip[:, 1] > skip[:, 0]) & (skip[:, 0] >= 0), skip[:, 0], -2)
    kept = lists.rows != skipped[:, None]
    kept[:, -1] = ~kept[:, :-1].all(axis=1)
    return NeighborLists(*(each[kept].reshape(len(skip), -1) for each in lists))


def thinning_mask(rows: Rows, request: Request[Any], backend: Backend) -> Array | None:
    """The mask of `without_surplus_copies`, if it leaves out enough rows to be worth using."""
    k = request.collector.k
    if not k or not _may_repeat(rows, backend, k):
        return None
    allowed = without_surplus_copies(rows, request, backend)
    return allowed if np.count_nonzero(allowed) <= _MAX_SHARE_KEPT * len(rows) else None


def without_surplus_copies(rows: Rows, request: Request[Any], backend: Backend) -> Array:
    """A mask that gives every query the same first k, and allows few copies of any row.

    Copies have equal keys and ties go to the earlier row, so a query needs only the first k copies
    that it may return. Rows of different groups do not count as copies. The k that a query does not
    skip are among the first k + (the longest skipped range). They are also among the first k of
    all, or the first k from the end of the query's range on.
    """
    k, numbers = request.collector.k, np.arange(len(rows), dtype=np.int64)
    if request.allowed is not None:
        numbers = numbers[request.allowed]
        rows = rows.subset(numbers)
    firsts, ranks = backend.copies(rows, request.threads)
    if request.row_groups is not None:
        firsts, ranks = equal_items(firsts, request.row_groups[numbers])
    longest = request.longest_skip
    kept = ranks < k + longest
    if request.skip is not None and longest > k:
        stretches = np.unique(request.skip[:, 1]).searchsorted(numbers, side="right")
        kept &= equal_items(firsts, stretches)[1] < k
    if request.allowed is None:
        return kept
    allowed = np.zeros_like(request.allowed)
    allowed[numbers[kept]] = True
    return allowed


def equal_items(*columns: Array) -> tuple[Ints, Ints]:
    """For each place, the first with the same items in all columns, and how many come before it."""
    order = np.lexsort(columns).astype(np.int64, copy=False)
    places = np.arange(len(order), dtype=np.int64)
    continues = np.zeros(len(order), dtype=bool)
    continues[1:] = np.logical_and.reduce([each[order[1:]] == each[order[:-1]] for each in columns])
    starts = np.maximum.accumulate(np.where(continues, 0, places))
    firsts, ranks = np.empty_like(order), np.empty_like(order)
    firsts[order], ranks[order] = order[starts], places - starts
    return firsts, ranks


def _may_repeat(rows: Rows, backend: Backend, needed: int) -> bool:
    """Whether a sample suggests that many rows have more than `needed` copies. It errs to yes."""
    count, width = rows.shape
    most = min(
        max(_MAX_SAMPLE_VALUES // width, count // _MIN_ROWS_PER_WIDE_SAMPLED_ROW, 16), _MAX_SAMPLE
    )
    runs = min(max(count // _ROWS_PER_SAMPLED_ROW, _MIN_SAMPLE), most, count) // _SAMPLED_RUN
    if not runs:
        return False
    starts = np.arange(0, runs * (count // runs), count // runs, dtype=np.int64)
    sample = (starts[:, None] + np.arange(_SAMPLED_RUN, dtype=np.int64)).ravel()
    repeats = np.count_nonzero(backend.copies(rows.subset(sample), 1)[1])
    # If each row has c copies, about c * size^2 / (2 * count) rows of the sample are repeats.
    copies = 2 * repeats * count / len(sample) ** 2
    return bool(repeats >= 2 and copies > (needed - 0.5) / 2)
