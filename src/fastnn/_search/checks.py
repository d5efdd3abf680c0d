"""What a metric needs of rows and queries, and of the results that they give."""

from typing import Any

import numpy as np

from fastnn._base.resources import max_neighbours
from fastnn._base.slicing import slices
from fastnn._base.types import Array
from fastnn._contract.backend import TINY, Backend
from fastnn._contract.collector import Within
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request, Searcher
from fastnn._contract.results import NeighborLists
from fastnn._contract.rows import Rows
from fastnn._inputs.features import unusable_value

_UNDERFLOWED = (TINY * 2.0**-53) ** 2  # only a key below this can have lost digits to underflow


def check_options(metric: Metric, algorithm: str, width: int, is_sparse: bool, name: str) -> None:
    """Refuse what can be refused without reading a value."""
    metric.check_options(algorithm, is_sparse, name)
    if metric.check:
        metric.check(np.empty((0, width)), name, 0)


def check_rows(
    rows: Array | Csr, metric: Metric, name: str, backend: Backend, threads: int, first_row: int = 0
) -> bool:
    """Refuse values that the metric cannot measure. Return whether any value is tiny."""
    values = rows.values[:, None] if isinstance(rows, Csr) else rows
    is_unusable, has_tiny = backend.check_values(values, threads, metric.allows_nan)
    if is_unusable:
        raise unusable_value(rows, name, first_row, metric.allows_nan)
    if metric.check:
        metric.check(rows, name, first_row)
    return has_tiny


def refuse_underflow(
    rows: Rows | Csr, searcher: Searcher, request: Request[Any], found: Any
) -> None:
    """Refuse an answer that has two different points too close together for their squares."""
    if isinstance(found, NeighborLists):
        query, row = np.nonzero(found.keys < _UNDERFLOWED)[0], found.rows[found.keys < _UNDERFLOWED]
    else:  # such as a count, which does not say which rows it counted
        assert request.thresholds is not None
        close = np.minimum(request.thresholds, np.nextafter(_UNDERFLOWED, 0))
        found = searcher.search(request.asking(Within(True, max_neighbours()), close))
        query, row = found.owners(), found.rows
    for part in slices(len(row), 2**10 if isinstance(rows, Csr) else 2**20 // rows.shape[1]):
        if _differ(request.queries[query[part]], rows[row[part]]):
            raise ValueError(
                "a query and a training row differ by so little (under 1e-150) that the square "
                "underflows float64; rescale the features"
            )


def _differ(left: Array | Csr, right: Array | Csr) -> bool:
    if isinstance(left, Csr) and isinstance(right, Csr):
        parts = [(side.starts, side.columns, side.values) for side in (left, right)]
        return not all(map(np.array_equal, *parts))
    assert isinstance(left, np.ndarray)
    return bool(((left < right) | (left > right)).any())  # a NaN differs from nothing
