"""Dense or sparse: the form in which rows are searched. Keys are the same bits in both."""

import numpy as np

from fastnn._base.types import Array
from fastnn._contract.csr import Csr
from fastnn._contract.rows import Rows

# An inverted index spends about as long on a pair as a dense screen spends on this many features,
# and this many more for each value that a row stores.
_NARROW_WIDTH = 128
_WIDTH_PER_STORED_VALUE = 16
_QUERIES_PER_CONVERTED_ROW = 16
_MAX_CONVERTED_VALUES = 2**22
_DENSE_BYTES_ALWAYS_ALLOWED = 2**28
_DENSE_BYTES_PER_STORED_VALUE = 64


def converted(queries: Rows | Csr) -> Rows | Csr:
    """The same queries in the other form."""
    return Rows(queries.to_dense()) if isinstance(queries, Csr) else Csr.from_dense(queries[:])


def is_cheaper_as_sparse(rows: Rows, queries: Csr) -> bool:
    """Whether making the rows sparse is cheaper than making the queries dense.

    It is for a few wide rows, such as the centres of clusters of texts.
    """
    count, width = rows.shape
    is_wide = (
        len(queries) * width
        > len(queries) * _NARROW_WIDTH + len(queries.values) * _WIDTH_PER_STORED_VALUE
    )
    is_small = count * width <= _MAX_CONVERTED_VALUES
    return is_wide and is_small and count * _QUERIES_PER_CONVERTED_ROW <= len(queries)


def with_every_column(rows: Rows) -> Csr:
    """Dense rows as sparse ones that store their zeros too."""
    count, width = rows.shape
    starts = np.arange(count + 1, dtype=np.int64) * width
    return Csr(starts, np.tile(np.arange(width, dtype=np.int64), count), rows.read().ravel(), width)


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
