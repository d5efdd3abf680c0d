"""The compiled backends: one for each instruction set that this CPU runs."""

import functools
import importlib.util
from typing import Any

if importlib.util.find_spec("fastnn._backends.native.core") is None:
    raise ImportError("this installation was built without it")

from fastnn._backends.native import core
from fastnn._backends.native.legacy import Request
from fastnn._backends.native.planner import Planner
from fastnn._backends.native.sparse import SparseSearcher
from fastnn._backends.native.threads import register as register_threads
from fastnn._backends.numpy import NumpyBackend
from fastnn._base.types import Array
from fastnn._contract.backend import LARGEST, TINY, Backend, Searcher, ValueCheck
from fastnn._contract.collector import Nearest
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._contract.rows import Rows

HAS_OPENMP = core.HAS_OPENMP

register_threads()


class CompiledBackend:
    def __init__(self, kernels: core.Kernels) -> None:
        self.name = kernels.name
        self.kernels = kernels

    def max_threads(self) -> int:
        return core.max_threads()

    def check_values(self, matrix: Array, threads: int, allow_nan: bool = False) -> ValueCheck:
        if allow_nan or matrix.dtype.char in "eb":
            return _NUMPY.check_values(matrix, threads, allow_nan)
        return ValueCheck(*self.kernels.survey(matrix, LARGEST, TINY, threads))

    def norms(self, matrix: Array, threads: int) -> Array:
        return _NUMPY.norms(matrix, threads)

    def dense(self, rows: Rows, metric: Metric, algorithm: str, reused: bool) -> Searcher:
        rest = _NUMPY.dense(rows, metric, algorithm, reused)
        if metric.key not in ("sqeuclidean", "manhattan", "chebyshev", "minkowski"):
            return rest
        old = Planner(self.kernels, _plain(rows), metric.power, algorithm, reused)
        return _Adapter(old, len(rows), lambda: rest)

    def sparse(self, rows: Csr, metric: Metric, overlapping_only: bool) -> Searcher:
        rest = functools.cache(lambda: _NUMPY.sparse(rows, metric, overlapping_only))
        if metric.key != "sqeuclidean":
            return rest()
        return _Adapter(SparseSearcher(self.kernels, rows, overlapping_only), len(rows), rest)


_NUMPY = NumpyBackend()


def _plain(rows: Any) -> Any:
    values: Any = rows if isinstance(rows, Csr) else rows[:]
    is_new = not isinstance(rows, Csr) and values.dtype.char in "eb"
    return values.astype("f4") if is_new else values


class _Adapter:
    def __init__(self, old: Any, count: int, rest: Any) -> None:
        self._old, self._count, self._rest = old, count, rest

    def search(self, request: Any) -> Any:
        skip, allowed = request.filter
        if allowed is not None or not isinstance(request.collector, Nearest):
            return self._rest().search(request)
        skip = None if skip is None else skip.clip(0, self._count)
        queries, k = _plain(request.queries), request.collector.k
        return self._old.nearest(Request(queries, k, request.threads, request.thresholds, skip))


def backends() -> list[Backend]:
    return [CompiledBackend(kernels) for kernels in core.supported()]
