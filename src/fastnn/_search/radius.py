"""Radius search as top-k searches with a bound: a query whose list fills up asks for more."""

import sys
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.resources import refuse_huge_output
from fastnn._base.types import Floats, Ints
from fastnn._contract.backend import NO_ROW
from fastnn._contract.csr import Csr, expand_ranges, starts_of
from fastnn._inputs.features import LazyRows, Matrix, check_values, slices
from fastnn._search.exact_index import ExactIndex, batch_size

_FIRST_K = 32
_GROWTH = 8
_PILOT_QUERIES = 32
_NEIGHBOURS_AT_ONCE = 2**21


class Ragged(NamedTuple):
    """Query i's neighbours, nearest first, are `starts[i]:starts[i + 1]` of the other two."""

    starts: Ints
    distances: Floats
    rows: Ints


def within(
    finder: ExactIndex,
    queries: Matrix,
    radius: Any,
    skip: Ints | None = None,
    threads: int | None = None,
) -> Ragged:
    if not isinstance(radius, Real) or not float(radius) >= 0:
        raise ValueError(f"radius must be a number that is at least 0, not {radius!r}")
    count, width = queries.shape
    # Chosen queries are copied, so dense ones are taken a batch at a time.
    most = count if isinstance(queries, Csr) else batch_size(width, 1)
    for part in slices(count, most):
        # Checked here because the searches below number the queries differently.
        check_values(queries[part], "queries", finder.backend, 1, part.start)

    # A key that has underflowed says little, so the finder must see it, and refuse it if need be.
    bound = max(finder.metric.key_above(float(radius)), sys.float_info.min)
    lengths = np.zeros(count, dtype=np.int64)
    pieces: list[tuple[Ints, Floats, Ints]] = []

    def collect(pending: Ints, k: int) -> None:
        while len(pending):
            k = min(k, len(finder.rows))
            unfinished = []
            for part in slices(len(pending), min(most, _NEIGHBOURS_AT_ONCE // k)):
                chosen = pending[part]
                keys, rows = finder.nearest(
                    queries[chosen],
                    k,
                    bounds=np.full(len(chosen), bound),
                    skip=None if skip is None else skip[chosen],
                    threads=threads,
                )
                distances = finder.metric.report(keys)
                inside = (distances <= float(radius)) & (rows != NO_ROW)
                lengths[chosen] = inside.sum(axis=1)
                refuse_huge_output(2 * int(lengths.sum()))
                full = inside[:, -1] & (k < len(finder.rows))
                inside[full] = False
                pieces.append((chosen[~full], distances[inside], rows[inside]))
                unfinished.append(chosen[full])
            pending, k = np.concatenate(unfinished), k * _GROWTH

    everyone = np.arange(count, dtype=np.int64)
    if count > 8 * _PILOT_QUERIES and not isinstance(finder.rows, LazyRows):
        # A few queries tell how long the lists must be for most of the others.
        in_pilot = everyone % (count // _PILOT_QUERIES) == 0
        collect(everyone[in_pilot], _FIRST_K)
        refuse_huge_output(int(np.median(lengths[in_pilot])) * count)
        collect(everyone[~in_pilot], 8 + int(1.5 * np.quantile(lengths[in_pilot], 0.9)))
    else:
        collect(everyone, _FIRST_K)

    starts = starts_of(lengths)
    result = Ragged(starts, np.empty(starts[-1]), np.empty(starts[-1], dtype=np.int64))
    for chosen, distances, rows in pieces:
        places = expand_ranges(starts[chosen], lengths[chosen])
        result.distances[places], result.rows[places] = distances, rows
    return result
