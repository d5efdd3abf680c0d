"""For each missing value, the nearest rows that have a value in its column.

One search for somewhat more than k rows finds them for most. The rest get a search of their own
among the rows that have the column, or a longer list if that is cheaper.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._search.exact_index import ExactIndex
from fastnn._search.searchable import as_distances

_NEIGHBOURS_PER_BATCH = 2**20
_GROWTH = 8


class Donors(NamedTuple):
    """For the queries that lack one column. Where a distance is infinite, the row means nothing."""

    column: int
    queries: Ints
    distances: Floats
    rows: Ints


def find_donors(
    index: ExactIndex, present: Array, queries: Array, wanted: Array, k: int
) -> Iterator[Donors]:
    """Covers each true cell of `wanted` once, and clears it.

    `present` marks the values that the index's rows have. A wanted column has at least one.
    """
    count = len(present)
    has_column = np.ascontiguousarray(present.T)
    available = has_column.sum(axis=1)
    share = float(np.average(available, weights=wanted.sum(axis=0))) / count
    # If values are missing at random, the k-th donor's place in a list is negative binomial.
    # This is its mean plus three standard deviations, and two to spare.
    length = min(math.ceil((k + 3 * math.sqrt(k * (1 - share))) / share) + 2, _GROWTH * k)

    # A search of one column's donors measures only those; a longer list measures every row, but
    # serves all of a query's columns.
    while True:
        length = min(length, count)
        pending = np.flatnonzero(wanted.any(axis=1))
        for part in slices(len(pending), _NEIGHBOURS_PER_BATCH // length):
            chosen = pending[part]
            keys, rows = index.nearest(queries[chosen], length, name="X")
            distances, lacking = as_distances(index.metric, keys), wanted[chosen]
            for column in np.flatnonzero(lacking.any(axis=0)).tolist():
                lists = np.flatnonzero(lacking[:, column])
                usable = has_column[column][rows[lists]]
                needed = min(k, available[column])
                # After an infinite distance come only rows that share no feature with the query.
                done = (usable.sum(axis=1) >= needed) | (distances[lists, -1] == np.inf)
                lists, usable = lists[done], usable[done]
                places = np.argsort(~usable, axis=1, kind="stable")[:, :needed]
                found = distances[lists[:, None], places]
                found[~np.take_along_axis(usable, places, axis=1)] = np.inf
                wanted[chosen[lists], column] = False
                yield Donors(column, chosen[lists], found, rows[lists[:, None], places])
        if wanted.sum(axis=0) @ available <= 2 * count * np.count_nonzero(wanted.any(axis=1)):
            break
        length *= _GROWTH

    for column in np.flatnonzero(wanted.any(axis=0)).tolist():
        pending, needed = np.flatnonzero(wanted[:, column]), int(min(k, available[column]))
        wanted[pending, column] = False
        for part in slices(len(pending), _NEIGHBOURS_PER_BATCH // needed):
            chosen = pending[part]
            keys, rows = index.nearest(
                queries[chosen], needed, name="X", allowed=has_column[column]
            )
            yield Donors(column, chosen, as_distances(index.metric, keys), rows)
