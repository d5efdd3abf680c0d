"""What the planner asks of an engine."""

import math
import os
import threading
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fastnn._backends.native import core, costs
from fastnn._backends.native.sample import Sample
from fastnn._backends.native.tasks import Run, execute
from fastnn._base.types import Ints
from fastnn._contract.metric import Metric
from fastnn._contract.rows import Rows


class Workload(NamedTuple):
    queries: int
    k: int
    """How many rows each query wants; for a radius, a guess."""
    expected: float
    """How many queries a build will serve, these included."""
    is_symmetric: bool = False
    """The queries are all the rows, and want their nearest."""
    listed: float = 0
    """How many rows each query's radius is expected to hold, if that is known."""
    fold_share: float = 0
    """The share of the rows that each query skips, in cross-validation."""
    is_sampled: bool = False
    """The search is long enough that analysing a sample of the rows is worth its cost."""
    radius: float = math.inf
    """A typical query's threshold, as a Euclidean distance."""
    may_be_nearer: bool = True
    """A query may finish within a smaller distance than `radius`."""
    is_fallback: bool = False
    """Another engine has left these queries unanswered."""


class Engine:
    """Built on first use, once, however many threads ask."""

    algorithms: ClassVar[tuple[str, ...]] = ("auto", "brute")
    depends_on_data: ClassVar[bool] = False
    """Its cost is known only after `estimate` has returned True."""

    def __init__(
        self, kernels: core.Kernels, name: str, rows: Rows, metric: Metric, sample: Sample | None
    ) -> None:
        self.name = name
        self._kernels, self._kernel = kernels, kernels.engines[name]
        self._rows = rows
        self._metric = metric
        self._sample = sample
        self._count, self._width = rows.shape
        self._built: core.Built | None = None
        # One lock per process: a forked child would inherit a lock that no thread will release.
        self._locks: dict[int, threading.RLock] = {}

    @staticmethod
    def suits(shape: tuple[int, int], metric: Metric, sample: Sample | None) -> bool:
        return True

    def estimate(self, job: core.Job[Any], chosen: Ints, work: Workload, best: float) -> bool:
        """Find out the cost. False if it is unlikely to be under `best` cycles per query."""
        return True

    def fails_like(self, other: "Engine") -> bool:
        """Whether it would fail on the same queries as the other engine."""
        return other is self

    def cycles(self, work: Workload) -> float:
        """The cost of one query, with its share of the build."""
        build = 0 if self._built else self._build_cycles(work)
        return build / work.expected + self._query_cycles(work)

    def built(self, job: core.Job[Any], work: Workload) -> core.Built:
        built = self._built
        if built is None:
            with self._locks.setdefault(os.getpid(), threading.RLock()):
                built = self._built = self._built or self._build(job, work)
        return built

    def release(self) -> None:
        self._built = None

    def answer(self, job: core.Job[Any], chosen: Ints, work: Workload, fallback: float) -> Ints:
        """Search, and leave the queries that would cost more than the fallback's cycles."""
        run = self.plan(job, len(chosen), work, fallback)
        return execute(self.built(job, work), job, self._ordered(job, chosen, work), run)

    def plan(self, job: core.Job[Any], count: int, work: Workload, fallback: float) -> Run:
        raise NotImplementedError

    def _query_cycles(self, work: Workload) -> float:
        raise NotImplementedError

    def _build_cycles(self, work: Workload) -> float:
        return 0

    def _build(self, job: core.Job[Any], work: Workload) -> core.Built:
        return self._kernel.build(self._rows, job.threads)

    def _ordered(self, job: core.Job[Any], chosen: Ints, work: Workload) -> Ints:
        return chosen

    def _near_together(self, job: core.Job[Any], chosen: Ints, work: Workload) -> Ints:
        """The queries in the engine's order of rows, so that those of a task need the same ones."""
        block = min(1024, 1 + len(chosen) // (4 * job.threads))
        self.built(job, work).locate(job, chosen, job.threads if block > 16 else 1, block)
        coarse = (job.outcomes_of(chosen) >> (self._count >> 15).bit_length()).astype(np.uint16)
        return chosen[np.argsort(coarse, kind="stable")]  # a radix sort, for 16 bits

    def _reading_cycles(self) -> float:
        """The cost of one row's conversion to float64."""
        if self._rows.norms is not None:
            return costs.DIVIDE_FEATURE * self._width
        return (
            0
            if self._rows.values.itemsize == 8
            else costs.READ_ROW + costs.READ_FEATURE * self._width
        )


def insertions(k: int, rows: float) -> float:
    """How many of these rows, in random order, enter a list of k."""
    return k * (1 + math.log(max(1, rows / k)))
