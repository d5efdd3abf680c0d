"""How the patch hands a call back to scikit-learn."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fastnn._base.slicing import slices
from fastnn._contract.backend import LARGEST, TINY
from fastnn._contract.metric import Metric

_VALUES_PER_BLOCK = 2**20


class Declined(Exception):
    """fastnn will not answer this call, for the reason given. It never reaches the user."""


@contextmanager
def declining_beyond_limits(metric: Metric, *matrices: Any) -> Iterator[None]:
    """Turn a search's refusal of these arrays or sparse matrices into `Declined`.

    The search finds such values in a pass that it needs anyway, so they are looked for here only
    after it has raised. If there are none, the error is a bug, and must not be hidden.
    """
    try:
        yield
    except ValueError as error:
        if any(_is_beyond_limits(matrix, metric) for matrix in matrices if matrix is not None):
            raise Declined(str(error)) from error
        raise


def _is_beyond_limits(matrix: Any, metric: Metric) -> bool:
    values = matrix.data if issparse(matrix) else matrix
    if values.dtype.kind not in "biuf" or values.itemsize > 8:
        return True
    largest: Any = LARGEST if values.dtype.kind == "f" else 2**53 - 1
    if metric.reads_places:
        if issparse(matrix) or matrix.shape[1] != 2:
            return True
        largest = np.array([math.pi / 2, 2 * math.pi])
    for part in slices(len(values), _VALUES_PER_BLOCK // math.prod(values.shape[1:])):
        sizes = np.abs(values[part].astype(np.float64))
        if (sizes > largest).any() or ((sizes > 0) & (sizes < TINY)).any():
            return True
        if not metric.allows_nan and np.isnan(sizes).any():
            return True
    return False
