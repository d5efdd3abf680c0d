"""Answering a request from searchers that each hold some of the rows.

Every division of the rows goes through here: the segments of an index, the chunks of a file, Dask
blocks, bands of similar norms, the rows that pass a mask, and cosine's zero rows.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.types import Floats, Ints
from fastnn._contract.collector import Result
from fastnn._contract.request import Request


class Shard(NamedTuple):
    numbers: Ints | range
    """The ascending numbers by which the request knows its rows. No other shard has them."""
    search: Callable[[Request[Any]], Any]
    """Answers requests about its rows, which it counts from 0."""
    lower_bounds: Floats | None = None
    """For each query, a lower bound on the keys of its rows. NaN makes the query skip the shard."""


def search_shards(request: Request[Result], shards: Iterable[Shard]) -> Result:
    """Searches the shards in turn, each under the thresholds that the earlier ones allow."""
    collector, count = request.collector, request.queries.shape[0]
    parts: list[Result] = []
    for numbers, search, lower_bounds in shards:
        inner = request.of_rows(numbers) if len(numbers) else None
        if inner is None:
            continue
        if parts:
            inner.thresholds = collector.thresholds_after(parts, request.thresholds, numbers[0])
        limits = np.inf if inner.thresholds is None else inner.thresholds
        chosen = None if lower_bounds is None else np.flatnonzero(lower_bounds <= limits)
        if chosen is None or len(chosen) == count:
            parts.append(collector.renumber(search(inner), numbers))
        elif len(chosen):
            found = collector.renumber(search(inner.of_queries(chosen)), numbers)
            parts.append(collector.spread(found, chosen, count))
    if len(parts) == 1:
        return parts[0]
    return collector.merge(parts) if parts else collector.blank(count)
