"""What a metric needs of rows and queries, and of the results that they give."""

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import TINY, Backend
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._inputs.features import Matrix, check_values, slices
from fastnn._search.haversine import check_places

UNDERFLOWED = (TINY * 2.0**-53) ** 2
"""Only a key below this can have lost digits to underflow."""


def check_options(metric: Metric, algorithm: str, width: int, is_sparse: bool, name: str) -> None:
    """Refuse what can be refused without reading a value."""
    if is_sparse and (not metric.allows_sparse or algorithm == "kd_tree"):
        raise ValueError(
            f"{name} is sparse, which works with the Euclidean and cosine metrics and the inner "
            "product, and without a kd-tree; choose those, or convert it with toarray()"
        )
    if algorithm == "kd_tree" and not metric.allows_tree:
        raise ValueError(
            f"a kd-tree cannot search by metric={metric.name!r}; use algorithm='auto' or 'brute'"
        )
    if metric.name == "haversine" and width != 2:
        raise ValueError(
            f"metric='haversine' needs 2 features, latitude and longitude in radians, but {name} "
            f"has {width}"
        )


def check_rows(
    rows: Array | Csr, metric: Metric, name: str, backend: Backend, threads: int, first_row: int = 0
) -> bool:
    """Refuse values that the metric cannot measure. Return whether any value is tiny."""
    tiny = check_values(rows, name, backend, threads, first_row, metric.allows_nan)
    if metric.name == "haversine":
        check_places(rows.to_dense() if isinstance(rows, Csr) else rows, name, first_row)
    return tiny


def refuse_underflow(rows: Matrix, queries: Matrix, query: Ints, row: Ints, keys: Floats) -> None:
    """Refuse these pairs if different points among them are too close for their squares."""
    suspects = np.flatnonzero(keys < UNDERFLOWED)
    both_sparse = isinstance(rows, Csr) and isinstance(queries, Csr)
    for part in slices(len(suspects), 2**10 if both_sparse else 2**20 // rows.shape[1]):
        if _differ(queries[query[suspects[part]]], rows[row[suspects[part]]]):
            raise ValueError(
                "a query and a training row differ by so little (under 1e-150) that the square "
                "underflows float64; rescale the features"
            )


def _differ(left: Array | Csr, right: Array | Csr) -> bool:
    if isinstance(left, Csr) and isinstance(right, Csr):
        parts = [(side.starts, side.columns, side.values) for side in (left, right)]
        return not all(map(np.array_equal, *parts))
    one, other = (side.to_dense() if isinstance(side, Csr) else side for side in (left, right))
    return bool(((one < other) | (one > other)).any())  # a NaN differs from nothing
