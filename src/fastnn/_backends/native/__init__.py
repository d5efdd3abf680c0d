"""The compiled backends: one for each instruction set that this CPU runs.

`dense` takes a request and looks for work to save (`votes`, `clusters`, `small`).
`planner` then offers its queries to the cheapest of the `engines`, whose costs come from their
kernels, from `costs` and from a `sample` of the rows. `tasks` shares the work among threads.
`bands` first groups rows by norm for the inner product, and `sparse` serves sparse rows. `core` is
the Cython module that calls the C++.
"""

import importlib.util

if importlib.util.find_spec("fastnn._backends.native.core") is None:
    raise ImportError("this installation was built without it")

from fastnn._backends.native import core as core
from fastnn._backends.native.bands import BandedSearcher
from fastnn._backends.native.dense import DenseSearcher
from fastnn._backends.native.sparse import InvertedIndex
from fastnn._backends.native.threads import register as register_threads
from fastnn._contract.backend import Backend, Setup
from fastnn._contract.csr import Csr
from fastnn._contract.request import Searcher
from fastnn._contract.rows import Rows

HAS_OPENMP = core.HAS_OPENMP

register_threads()


class CompiledBackend(core.Kernels):
    def searcher(self, rows: Rows | Csr, setup: Setup) -> Searcher:
        if isinstance(rows, Csr):
            return InvertedIndex(self, rows, setup.metric, setup.overlapping_only)
        return (BandedSearcher if setup.metric.negative_keys else DenseSearcher)(self, rows, setup)


def backends() -> list[Backend]:
    return [CompiledBackend(rank) for rank in range(core.count_supported())]
