"""The NumPy backend: the compiled core's answers, bit for bit, without a compiler.

`dense` and `sparse` go through the pairs a block at a time. A block is either scored by a matrix
product that can only rule rows out (`screen`), or given all its keys, by their definitions
(`distances`) or by a product that happens to be exact (`exact_products`). `accumulators` keeps what
the request's collector wants of each block.
"""

import numpy as np

from fastnn._backends.numpy.dense import DenseSearcher
from fastnn._backends.numpy.sparse import SparseSearcher
from fastnn._base.types import Array, Floats
from fastnn._contract.backend import LARGEST, TINY, Searcher, ValueCheck
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._contract.rows import Rows
from fastnn._inputs.features import slices

_ELEMENTS_IN_CACHE = 2**15


class NumpyBackend:
    name = "numpy"

    def enable(self) -> bool:
        return True

    def max_threads(self) -> int:
        return 1  # matrix products use the threads of NumPy's BLAS, which are not ours to set

    def check_values(self, matrix: Array, threads: int, allow_nan: bool = False) -> ValueCheck:
        tiny = False
        if matrix.dtype.kind == "f":
            for part in slices(len(matrix), _ELEMENTS_IN_CACHE // matrix.shape[1]):
                sizes = np.abs(matrix[part], dtype=np.float64)
                if (sizes > LARGEST).any() if allow_nan else not sizes.max() <= LARGEST:
                    return ValueCheck(unusable=True, tiny=tiny)
                tiny = tiny or bool(((sizes < TINY) & (sizes > 0)).any())
        return ValueCheck(unusable=False, tiny=tiny)

    def norms(self, matrix: Array, threads: int) -> Floats:
        squares = np.empty(len(matrix))
        for part in slices(len(matrix), _ELEMENTS_IN_CACHE // matrix.shape[1]):
            # Unlike sum, cumsum adds from the first feature to the last.
            squares[part] = np.cumsum(np.square(matrix[part], dtype=np.float64), axis=1)[:, -1]
        return np.sqrt(squares, out=squares)

    def dense(self, rows: Rows, metric: Metric, algorithm: str, reused: bool) -> Searcher:
        return DenseSearcher(rows, metric)

    def sparse(self, rows: Csr, metric: Metric, overlapping_only: bool) -> Searcher:
        return SparseSearcher(rows, metric, overlapping_only)
