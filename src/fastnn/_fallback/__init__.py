"""The NumPy backend: the compiled core's answers, bit for bit, without a compiler."""

import numpy as np

from fastnn._csr import Csr
from fastnn._fallback.dense import DenseSearcher
from fastnn._fallback.sparse import SparseSearcher
from fastnn._features import slices
from fastnn._seam import LARGEST, TINY, Searcher, Survey
from fastnn._types import Array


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
