"""What a radius search adds: thresholds from radii, and batches that suit the output's size."""

import functools
import sys
from numbers import Real
from typing import Any

import numpy as np

from fastnn._base.resources import refuse_huge_output
from fastnn._base.types import Floats, Ints
from fastnn._contract.collector import Count, Within
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request, Searcher

_NEIGHBOURS_PER_BATCH = 2**21
_MAX_BATCHES = 16
_SMALL_SAMPLE = 32
_LARGE_SAMPLE = 1024
MIN_QUERIES_TO_SAMPLE = 16 * _SMALL_SAMPLE


def as_thresholds(radius: Any, metric: Metric, queries: int) -> Floats:
    """For each query, the largest key whose reported distance is within its radius."""
    least = -np.inf if metric.negative_keys else 0
    if isinstance(radius, int) and abs(radius) > sys.float_info.max:
        radius = np.inf if radius > 0 else -np.inf
    if isinstance(radius, (float, int, Real)):  # the last test alone takes a microsecond
        if float(radius) >= least:
            return _threshold(float(radius), metric).repeat(queries)
    else:
        radii = np.asarray(radius)
        if radii.dtype.kind in "iuf" and radii.shape in ((), (queries,)) and np.all(radii >= least):
            return _thresholds(np.broadcast_to(radii, queries).astype(np.float64), metric)
    number = "a number" if metric.negative_keys else "a number that is at least 0"
    raise ValueError(
        f"radius must be {number}, or one for each of the {queries} queries, not {radius!r:.60}"
    )


@functools.lru_cache(maxsize=16)
def _threshold(radius: float, metric: Metric) -> Floats:
    return _thresholds(np.array([radius]), metric)


def _thresholds(radii: Floats, metric: Metric) -> Floats:
    keys = metric.largest_keys(radii)
    # Keys that may have underflowed must be found, so that `refuse_underflow` can check them.
    return np.maximum(keys, sys.float_info.min) if metric.refuses_underflow else keys


def search_lists(searcher: Searcher, rows: int, request: Request[Any]) -> Any:
    """Answers `Within` for many queries, in batches whose lists take little room beside the result.

    Raises MemoryError at once if a sample of the queries shows that the result cannot fit.
    """
    queries, asked = len(request.queries), request.collector
    assert isinstance(asked, Within)
    if queries * rows <= _NEIGHBOURS_PER_BATCH:
        return searcher.search(request)

    def sorted_counts(size: int) -> Ints:
        sample = request.of_queries(np.arange(size, dtype=np.int64) * queries // size)
        return np.sort(searcher.search(sample.asking(Count(), sample.thresholds)))

    counts = sorted_counts(_SMALL_SAMPLE)
    if counts.mean() * queries > asked.limit:
        counts = sorted_counts(min(queries, _LARGE_SAMPLE))
        # Without its largest counts, a sample is unlikely to refuse a result that would fit.
        refuse_huge_output(2 * int(counts[:-8].sum() / len(counts) * queries))
    length = float(counts[:-1].mean())  # one huge radius says nothing of the others
    # Large batches are faster, since a tree orders its queries.
    batches = min(1 + int(length * queries) // _NEIGHBOURS_PER_BATCH, _MAX_BATCHES)
    request = request.asking(Within(asked.by_row, asked.limit, length), request.thresholds)
    return request.in_batches(-(-queries // batches), searcher.search)
