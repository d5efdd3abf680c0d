"""What a radius search adds: thresholds from radii, and batches that suit the output's size."""

import functools
import sys
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from fastnn._base.resources import most_neighbours, refuse_huge_output
from fastnn._base.types import Floats, Ints
from fastnn._contract.metric import Metric

_NEIGHBOURS_A_BATCH = 2**21
_MOST_BATCHES = 16
_SMALL_SAMPLE = 32
_LARGE_SAMPLE = 1024
_FEWEST_QUERIES_SAMPLED = 16 * _SMALL_SAMPLE


def as_thresholds(radius: Any, metric: Metric, queries: int) -> Floats:
    """For each query, the largest key whose reported distance is within its radius."""
    least = -np.inf if metric.negative_keys else 0
    if isinstance(radius, Real):
        if float(radius) >= least:
            return np.full(queries, _threshold(float(radius), metric))
    else:
        radii = np.asarray(radius)
        if radii.dtype.kind in "iuf" and radii.shape in ((), (queries,)) and np.all(radii >= least):
            return _thresholds(np.broadcast_to(radii, queries).astype(np.float64), metric)
    number = "a number" if metric.negative_keys else "a number that is at least 0"
    raise ValueError(
        f"radius must be {number}, or one for each of the {queries} queries, not {radius!r:.60}"
    )


@functools.lru_cache(maxsize=16)
def _threshold(radius: float, metric: Metric) -> float:
    return float(_thresholds(np.array([radius]), metric)[0])


def _thresholds(radii: Floats, metric: Metric) -> Floats:
    keys = metric.largest_keys(radii)
    # A key that has underflowed says little, so it must be found, and then refused unless it is 0.
    return np.maximum(keys, sys.float_info.min) if metric.refuses_underflow else keys


def expected_length(queries: int, rows: int, count: Callable[[Ints], Ints]) -> float:
    """About how many neighbours a query has; 0 if too few to ask. `count` counts those of a sample.

    Raises MemoryError if the sample shows that the output cannot fit.
    """
    if queries < _FEWEST_QUERIES_SAMPLED or queries * rows <= _NEIGHBOURS_A_BATCH:
        return 0

    def sample(size: int) -> Ints:
        return count(np.arange(size, dtype=np.int64) * queries // size)

    counts = np.sort(sample(_SMALL_SAMPLE))
    if counts.mean() * queries > most_neighbours():
        counts = np.sort(sample(min(queries, _LARGE_SAMPLE)))
        # Without its largest counts, a sample is unlikely to refuse a result that would fit.
        refuse_huge_output(2 * int(counts[:-8].sum() / len(counts) * queries))
    return float(counts[:-1].mean())  # one huge radius says nothing of the others


def queries_a_batch(queries: int, length: float) -> int:
    """How many lists of this length to hold beside the output."""
    # Large batches are faster, since a tree orders its queries.
    return -(-queries // min(1 + int(length * queries) // _NEIGHBOURS_A_BATCH, _MOST_BATCHES))
