"""Choosing what answers the requests for some rows."""

import numpy as np

from fastnn._base.types import Array
from fastnn._contract.backend import Backend, Searcher
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._contract.rows import Rows
from fastnn._search.cosine import CosineSearcher
from fastnn._search.hamming import HammingSearcher
from fastnn._search.haversine import HaversineSearcher

# An inverted index spends about as long on a pair as a dense screen spends on this many features,
# and this many more for each value that a row stores.
_NARROW_WIDTH = 128
_WIDTH_A_STORED_VALUE = 16
_DENSE_BYTES_ALWAYS_ALLOWED = 2**28
_DENSE_BYTES_A_STORED_VALUE = 64


def searcher_of(
    rows: Rows | Csr,
    metric: Metric,
    backend: Backend,
    threads: int,
    algorithm: str,
    reused: bool,
    overlapping_only: bool,
) -> Searcher:
    def of_backend(rows: Rows | Csr) -> Searcher:
        if isinstance(rows, Csr):
            return backend.sparse(rows, metric, overlapping_only)
        return backend.dense(rows, metric, algorithm, reused)

    if metric.name == "cosine":
        return CosineSearcher(rows, of_backend, backend, threads, overlapping_only)
    if metric.name == "haversine":
        return HaversineSearcher(rows, of_backend)
    if metric.name == "hamming":
        return HammingSearcher(of_backend(rows), rows.shape[1])
    return of_backend(rows)


def dense_if_narrow(rows: Csr) -> Rows | Csr:
    """The rows in the form that is faster to search. Keys are the same bits in both."""
    count, width = rows.shape
    # Dense engines need a feature, and documents without words have none.
    if not 0 < count * width <= count * _NARROW_WIDTH + len(rows.values) * _WIDTH_A_STORED_VALUE:
        return rows
    dtype = _narrowest_type(rows.values)
    allowed = max(_DENSE_BYTES_ALWAYS_ALLOWED, len(rows.values) * _DENSE_BYTES_A_STORED_VALUE)
    return Rows(rows.to_dense(dtype)) if count * width * dtype.itemsize <= allowed else rows


def _narrowest_type(values: Array) -> np.dtype[np.generic]:
    with np.errstate(all="ignore"):
        for dtype in np.uint8, np.float32:
            if (values.astype(dtype) == values).all():
                return np.dtype(dtype)
    return np.dtype(np.float64)
