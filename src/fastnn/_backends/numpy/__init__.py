"""The NumPy backend: the compiled core's answers, bit for bit, without a compiler.

`dense` and `sparse` go through the pairs a block at a time. A block is either scored by a matrix
product that can only rule rows out (`screen`), or given all its keys, by their definitions
(`distances`) or by a product that happens to be exact (`exact_products`). `accumulators` keeps what
the request's collector wants of each block.
"""

import numpy as np

from fastnn._backends.numpy.dense import DenseSearcher
from fastnn._backends.numpy.sparse import SparseSearcher
from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import LARGEST, TINY, Setup
from fastnn._contract.copies import equal_items
from fastnn._contract.csr import Csr
from fastnn._contract.request import Searcher
from fastnn._contract.rows import Rows

_ELEMENTS_IN_CACHE = 2**15


class NumpyBackend:
    name = "numpy"

    def enable(self) -> bool:
        return True

    def max_threads(self) -> int:
        return 1  # matrix products use the threads of NumPy's BLAS, which are not ours to set

    def check_values(
        self, array: Array, threads: int, allow_nan: bool = False
    ) -> tuple[bool, bool]:
        tiny = False
        if array.dtype.kind == "f":
            for part in slices(len(array), _ELEMENTS_IN_CACHE // array.shape[1]):
                sizes = np.abs(array[part], dtype=np.float64)
                if (sizes > LARGEST).any() if allow_nan else not sizes.max() <= LARGEST:
                    return True, tiny
                tiny = tiny or bool(((sizes < TINY) & (sizes > 0)).any())
        return False, tiny

    def norms(self, array: Array, threads: int) -> Floats:
        squares = np.empty(len(array))
        for part in slices(len(array), _ELEMENTS_IN_CACHE // array.shape[1]):
            # Unlike sum, cumsum adds from the first feature to the last.
            squares[part] = np.cumsum(np.square(array[part], dtype=np.float64), axis=1)[:, -1]
        return np.sqrt(squares, out=squares)

    def column_sums(self, array: Array, mean: Floats, block: int, threads: int) -> Floats:
        sums = np.empty((-(-len(array) // block), 4, array.shape[1]))
        for part, (linear, absolute, squares, measured) in zip(
            slices(len(array), block), sums, strict=True
        ):
            values = array[part]
            deviations = np.subtract(values, mean, order="C")
            deviations[np.isnan(deviations)] = 0
            deviations.sum(axis=0, out=linear)
            np.abs(deviations, out=deviations).sum(axis=0, out=absolute)
            with np.errstate(over="ignore", under="ignore"):
                np.square(deviations, out=deviations).sum(axis=0, out=squares)
            measured[:] = ((values != 0) & (values != 1) & (values == values)).any(axis=0)
        return sums

    def standardised(self, array: Array, mean: Floats, deviation: Floats, threads: int) -> Floats:
        scaled: Floats = np.subtract(array, mean, order="C")
        scaled /= deviation
        return scaled

    def copies(self, rows: Rows, threads: int) -> tuple[Ints, Ints]:
        # Different rows rarely have the same weighted sum, and those that do are told apart below.
        weights = np.sqrt(np.arange(rows.shape[1], dtype=np.float64) + np.pi)
        parts = list(slices(len(rows), _ELEMENTS_IN_CACHE // rows.shape[1]))
        sums = np.concatenate(
            [np.empty(0), *(np.einsum("ij,j->i", rows[each], weights) for each in parts)]
        )
        firsts = equal_items(sums)[0]
        for part in parts:
            differs = (rows[part] != rows[firsts[part]]).any(axis=1)
            firsts[part][differs] = part.start + np.flatnonzero(differs)
        return equal_items(firsts)

    def searcher(self, rows: Rows | Csr, setup: Setup) -> Searcher:
        if isinstance(rows, Csr):
            return SparseSearcher(rows, setup.metric, setup.overlapping_only)
        return DenseSearcher(rows, setup)
