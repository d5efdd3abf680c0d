"""Finding the winner of a vote without the neighbour list, where one class has most of the rows.

This is the KNS method of Liu, Moore and Gray (JMLR, 2006). Let m = k // 2 + 1, and call the rows of
the other classes *rivals*. Suppose that m rows of the largest class have keys strictly below that
of the (k - m + 1)-th nearest rival. Then at most k - m rivals come before the m-th row of the
class, which is therefore among the first k, and the class has a majority. Ties play no part.

So the few rivals are searched in full, and the large class only until m such rows are found.
Queries that do not find them get their full lists.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastnn._backends.native import costs
from fastnn._base.types import Array, Ints
from fastnn._contract.collector import Count, Nearest
from fastnn._contract.request import Request
from fastnn._contract.results import NeighborLists

MAX_RIVAL_SHARE = 0.25


def largest_class(classes: Array) -> tuple[int, float]:
    """The commonest class of a sample, and the share of the other classes in it."""
    sizes = np.bincount(classes[:: 1 + len(classes) // 2048 | 1])
    return int(sizes.argmax()), float(1 - sizes.max() / sizes.sum())


def is_worthwhile(rival_share: float, best: float, scan: float) -> bool:
    """`best` is the cycles per query of the cheapest engine, and `scan` of the cheapest scan."""
    proving = costs.VOTE_QUERY + costs.VOTE_SCAN_FACTOR * rival_share * scan
    return proving + costs.VOTE_UNDECIDED_FACTOR * rival_share * best < 0.8 * best


def search_for_vote(
    request: Request[NeighborLists],
    largest: int,
    search_among: Callable[[Ints, Request[Any]], Any],
    search: Callable[[Request[Any]], Any],
) -> NeighborLists:
    """The request has `classes`, but no thresholds or mask."""
    k, count = request.collector.k, len(request.queries)
    majority = k // 2 + 1
    assert request.classes is not None
    is_largest: Array = np.equal(request.classes, largest)
    numbers = np.flatnonzero(~is_largest).astype(np.int64, copy=False)
    rivals = search_among(numbers, request.asking(Nearest(k - majority + 1), None))
    with np.errstate(under="ignore"):
        below = np.nextafter(rivals.keys[:, -1], -np.inf)
    found = search(replace(request.asking(Count(majority), below), allowed=is_largest))
    lists = NeighborLists(np.zeros((count, k)), np.full((count, k), is_largest.argmax(), np.int64))
    undecided = np.flatnonzero(found < majority).astype(np.int64, copy=False)
    if len(undecided):
        lists.put(undecided, search(request.asking(Nearest(k), None).of_queries(undecided)))
    return lists
