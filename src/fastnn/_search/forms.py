"""Dense or sparse: the form in which rows are searched. Keys are the same bits in both."""

import numpy as np

from fastnn._base.types import Array
from fastnn._contract.csr import Csr
from fastnn._contract.rows import Rows

# An inverted index spends about as long on a pair as a dense screen spends on this many features,
# and this many more for each value that a row stores.
_NARROW_WIDTH = 128
_WIDTH_PER_STORED_VALUE = 16
_DENSE_BYTES_ALWAYS_ALLOWED = 2**28
_DENSE_BYTES_PER_STORED_VALUE = 64


def converted(queries: Rows | Csr) -> Rows | Csr:
    """The same queries in the other form."""
    return Rows(queries.to_dense()) if isinstance(queries, Csr) else Csr.from_dense(queries[:])


def dense_if_narrow(rows: Csr) -> Rows | Csr:
    """The rows in the form that is faster to search."""
    count, width = rows.shape
    # Dense engines need a feature, and documents without words have none.
    if not 0 < count * width <= count * _NARROW_WIDTH + len(rows.values) * _WIDTH_PER_STORED_VALUE:
        return rows
    dtype = _narrowest_type(rows.values)
    allowed = max(_DENSE_BYTES_ALWAYS_ALLOWED, len(rows.values) * _DENSE_BYTES_PER_STORED_VALUE)
    return Rows(rows.to_dense(dtype)) if count * width * dtype.itemsize <= allowed else rows


def _narrowest_type(values: Array) -> np.dtype[np.generic]:
    with np.errstate(all="ignore"):
        for dtype in np.uint8, np.float32:
            if (values.astype(dtype) == values).all():
                return np.dtype(dtype)
    return np.dtype(np.float64)
