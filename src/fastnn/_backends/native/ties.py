"""Dense rows that mostly repeat one value in each column, as sparse rows with the same keys.

Most of their distances tie, so every pair must be measured, and that costs far less when sparse.
"""

from typing import Any

import numpy as np

from fastnn._base.types import Floats
from fastnn._contract.csr import Csr, starts_of
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows
from fastnn._inputs.features import slices

_MOST_DENSITY = 1 / 64  # an entry of a sparse key costs about as much as 30 features of a dense one


def as_sparse_request(
    rows: Rows, metric: Metric, request: Request[Any]
) -> tuple[Csr, Request[Any]] | None:
    if metric.key not in ("sqeuclidean", "inner_product"):
        return None
    assert isinstance(request.queries, Rows)
    sample = rows.subset(slice(0, None, 1 + len(rows) // 32)).read()
    usual = np.sort(sample, axis=0)[len(sample) // 2]
    if (sample != usual).mean() > _MOST_DENSITY or (usual.any() and metric.key != "sqeuclidean"):
        return None
    sparse_rows = _less(rows, usual)
    queries = None if sparse_rows is None else _less(request.queries, usual)
    if sparse_rows is None or queries is None:
        return None
    return sparse_rows, Request(
        queries, request.collector, request.threads, request.thresholds, request.filter
    )


def _less(rows: Rows, usual: Floats) -> Csr | None:
    """The rows minus `usual`, unless they are then too dense, or the subtraction has rounded.

    Exact differences have the same gaps, and so the same keys. The rounding error of each is itself
    computed exactly, by Knuth's two-sum.
    """
    count, width = rows.shape
    lengths, columns, values = [], [], []
    for part in slices(count, 2**17 // width):
        block = rows[part]
        places = np.flatnonzero(block != usual)
        if len(places) > 4 * _MOST_DENSITY * block.size:
            return None
        row, column = np.divmod(places, width)
        entries, subtracted = block[row, column].astype(np.float64), usual[column]
        gaps = entries - subtracted
        virtual = gaps - entries
        if ((entries - (gaps - virtual)) - (subtracted + virtual)).any():
            return None
        lengths.append(np.bincount(row, minlength=len(block)))
        columns.append(column.astype(np.int64, copy=False))
        values.append(gaps)
    return Csr(
        starts_of(np.concatenate(lengths)), np.concatenate(columns), np.concatenate(values), width
    )
