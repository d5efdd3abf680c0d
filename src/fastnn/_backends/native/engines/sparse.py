"""Dense rows that mostly repeat one value in each column, as sparse rows with the same keys.

Most of their distances tie, so every pair must be measured, and that costs far less when sparse.
"""

from typing import Any

import numpy as np

from fastnn._backends.native import core
from fastnn._backends.native.engines.base import Engine, Workload
from fastnn._backends.native.sample import Sample
from fastnn._backends.native.sparse import InvertedIndex
from fastnn._base.slicing import slices
from fastnn._base.types import Floats, Ints
from fastnn._contract.csr import Csr, starts_of
from fastnn._contract.metric import Metric
from fastnn._contract.rows import Rows

_MAX_DENSITY = 1 / 64  # an entry of a sparse key costs about as much as 30 features of a dense one
_MIN_QUERIES = 100


class AsSparse(Engine):
    """Converting the rows is slow, so it is tried only on queries that another engine has left."""

    depends_on_data = True

    @staticmethod
    def suits(shape: tuple[int, int], metric: Metric, sample: Sample | None) -> bool:
        return metric.screen in ("sqeuclidean", "inner_product")

    def estimate(self, job: core.Job[Any], chosen: Ints, work: Workload, best: float) -> bool:
        return work.is_fallback and len(chosen) > _MIN_QUERIES and self._usual() is not None

    def _query_cycles(self, work: Workload) -> float:
        return self._count

    def answer(self, job: core.Job[Any], chosen: Ints, work: Workload, fallback: float) -> Ints:
        usual, queries = self._usual(), job.request.queries
        assert isinstance(queries, Rows)
        if usual is None or not (rows := _minus(self._rows, usual)):
            return chosen
        if not (sparse_queries := _minus(queries, usual)):
            return chosen
        InvertedIndex(self._kernels, rows, self._metric).answer(job, sparse_queries, chosen)
        return chosen[:0]

    def _usual(self) -> Floats | None:
        """Each column's usual value, if few values differ from it and the metric allows a shift."""
        sample = self._rows.subset(slice(0, None, 1 + self._count // 32)).read()
        usual: Floats = np.sort(sample, axis=0)[len(sample) // 2]
        is_sparse = (sample != usual).mean() <= _MAX_DENSITY
        return usual if is_sparse and not (self._metric.negative_keys and usual.any()) else None


def _minus(rows: Rows, usual: Floats) -> Csr | None:
    """The rows minus `usual`, unless they are then too dense, or the subtraction has rounded.

    An exact shift changes no difference, and so no key. The rounding error of each subtraction is
    itself computed exactly, by Knuth's two-sum.
    """
    count, width = rows.shape
    lengths, columns, values = [], [], []
    for part in slices(count, 2**17 // width):
        block = rows[part]
        places = np.flatnonzero(block != usual)
        if len(places) > 4 * _MAX_DENSITY * block.size:
            return None
        row, column = np.divmod(places, width)
        entries, subtracted = block[row, column].astype(np.float64), usual[column]
        shifted = entries - subtracted
        virtual = shifted - entries
        if ((entries - (shifted - virtual)) - (subtracted + virtual)).any():
            return None
        lengths.append(np.bincount(row, minlength=len(block)))
        columns.append(column.astype(np.int64, copy=False))
        values.append(shifted)
    return Csr(
        starts_of(np.concatenate(lengths)), np.concatenate(columns), np.concatenate(values), width
    )
