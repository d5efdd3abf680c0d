"""The NumPy backend: the compiled core's answers, bit for bit, without a compiler."""

import numpy as np

from fastnn._backends.numpy.dense import DenseSearcher
from fastnn._backends.numpy.sparse import SparseSearcher
from fastnn._base.types import Array
from fastnn._contract.backend import LARGEST, TINY, Searcher, Survey
from fastnn._contract.csr import Csr
from fastnn._inputs.features import slices


class NumpyBackend:
    name = "numpy"

    def max_threads(self) -> int:
        return 1  # matrix products use the threads of NumPy's BLAS, which are not ours to set

    def survey(self, matrix: Array, threads: int) -> Survey:
        tiny = False
        if matrix.dtype.kind == "f":
            for part in slices(len(matrix), 2**16 // matrix.shape[1]):
                sizes = np.abs(matrix[part], dtype=np.float64)
                if not sizes.max() <= LARGEST:
                    return Survey(unusable=True, tiny=tiny)
                tiny = tiny or bool(((sizes < TINY) & (sizes > 0)).any())
        return Survey(unusable=False, tiny=tiny)

    def dense(self, rows: Array, power: float, algorithm: str, reused: bool) -> Searcher:
        return DenseSearcher(rows, power)

    def sparse(self, rows: Csr, overlapping_only: bool) -> Searcher:
        return SparseSearcher(rows, overlapping_only)
