"""The compiled backends: one for each instruction set that this CPU runs.

`dense` takes a request and decides which rows it needs. `planner` then offers its queries to the
cheapest of the `engines`, whose costs come from their kernels and from a `sample` of the rows, and
`tasks` shares the work among threads. `core` is the Cython module that calls the C++.
"""

import importlib.util

if importlib.util.find_spec("fastnn._backends.native.core") is None:
    raise ImportError("this installation was built without it")

from fastnn._backends.native import core as core
from fastnn._backends.native.bands import BandedSearcher
from fastnn._backends.native.dense import DenseSearcher
from fastnn._backends.native.sparse import SparseSearcher
from fastnn._backends.native.threads import register as register_threads
from fastnn._base.types import Array, Floats
from fastnn._contract.backend import LARGEST, TINY, Backend, Searcher, ValueCheck
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._contract.rows import Rows

HAS_OPENMP = core.HAS_OPENMP
# Made once, since that takes as long as checking a query.
_CHECKS = {(a, b): ValueCheck(a, b) for a in (False, True) for b in (False, True)}

register_threads()


class CompiledBackend:
    def __init__(self, kernels: core.Kernels) -> None:
        self.name = kernels.name
        self.kernels = kernels

    def enable(self) -> bool:
        return self.kernels.enable()

    def max_threads(self) -> int:
        return core.max_threads()

    def check_values(self, matrix: Array, threads: int, allow_nan: bool = False) -> ValueCheck:
        return _CHECKS[self.kernels.check_values(matrix, LARGEST, TINY, allow_nan, threads)]

    def norms(self, matrix: Array, threads: int) -> Floats:
        return self.kernels.norms(Rows(matrix), threads)

    def dense(self, rows: Rows, metric: Metric, algorithm: str, reused: bool) -> Searcher:
        if metric.screen == "inner_product":
            return BandedSearcher(self.kernels, rows, metric, algorithm, reused)
        return DenseSearcher(self.kernels, rows, metric, algorithm, reused)

    def sparse(self, rows: Csr, metric: Metric, overlapping_only: bool) -> Searcher:
        return SparseSearcher(self.kernels, rows, metric, overlapping_only)


def backends() -> list[Backend]:
    return [CompiledBackend(kernels) for kernels in core.supported()]
