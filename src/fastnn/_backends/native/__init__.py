"""The compiled backends: one for each instruction set that this CPU runs."""

import importlib.util

if importlib.util.find_spec("fastnn._backends.native.core") is None:
    raise ImportError("this installation was built without it")

from fastnn._backends.native import core
from fastnn._backends.native.planner import Planner
from fastnn._backends.native.sparse import SparseSearcher
from fastnn._backends.native.threads import register as register_threads
from fastnn._base.types import Array
from fastnn._contract.backend import LARGEST, TINY, Backend, Searcher, Survey
from fastnn._contract.csr import Csr

HAS_OPENMP = core.HAS_OPENMP

register_threads()


class CompiledBackend:
    def __init__(self, kernels: core.Kernels) -> None:
        self.name = kernels.name
        self.kernels = kernels

    def max_threads(self) -> int:
        return core.max_threads()

    def survey(self, matrix: Array, threads: int) -> Survey:
        return Survey(*self.kernels.survey(matrix, LARGEST, TINY, threads))

    def dense(self, rows: Array, power: float, algorithm: str, reused: bool) -> Searcher:
        return Planner(self.kernels, rows, power, algorithm, reused)

    def sparse(self, rows: Csr, overlapping_only: bool) -> Searcher:
        return SparseSearcher(self.kernels, rows, overlapping_only)


def backends() -> list[Backend]:
    return [CompiledBackend(kernels) for kernels in core.supported()]
