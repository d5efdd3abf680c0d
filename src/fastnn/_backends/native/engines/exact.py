"""The engines that use float64 alone, and so serve any metric."""

import math
from typing import Any

import numpy as np

from fastnn._backends.native import core, costs
from fastnn._backends.native.engines.base import Engine, Workload, insertions
from fastnn._backends.native.sample import Sample
from fastnn._backends.native.tasks import Run, plan_run
from fastnn._base.types import Ints
from fastnn._contract.collector import Nearest
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows


def _measuring_cycles(kernel: core.Kernel, width: int, metric: Metric) -> float:
    """The cost of one row, in full vectors."""
    cycles = width / min(4, kernel.features_per_cycle) + costs.EXACT_ROW
    return costs.MINKOWSKI_FACTOR * cycles if metric.key == "minkowski" else cycles


def for_a_tree(rows: Rows) -> Rows:
    """A tree reads float64, float32 and uint8, as they are stored."""
    values = rows[:]
    return Rows(values if values.dtype.char in "dfB" else values.astype(np.float32))


class ExactScan(Engine):
    """Measures every pair."""

    def plan(self, job: core.Job[Any], count: int, work: Workload, fallback: float) -> Run:
        lanes = self._kernel.tile_queries
        blocks = range(lanes, 4 * lanes + 1, lanes)
        return plan_run(count, job.threads, self._query_cycles(work), blocks, splittable=True)

    def _query_cycles(self, work: Workload) -> float:
        lanes, cycles = self._kernel.tile_queries, self._reading_cycles()
        measuring = _measuring_cycles(self._kernel, self._width, self._metric)
        if work.queries <= lanes // 4:
            cycles += costs.EXACT_LONE_ROW + costs.EXACT_LONE_FACTOR * measuring
        else:
            idle = max(1, lanes / 2 / work.queries)
            cycles = cycles / min(lanes, work.queries) + measuring * idle
        collecting = costs.EXACT_INSERTION * insertions(work.k, self._count)
        return self._count * cycles + collecting + costs.EXACT_LISTED_ROW * work.listed


class Tree(Engine):
    """A kd-tree. Its cost depends on the data, so it is estimated from a tree of a sample."""

    algorithms = ("auto", "kd_tree")
    depends_on_data = True
    _TRIAL_QUERIES = 16
    _BYTES_WORTH_ORDERING = 2**19

    _visits = 64.0  # rows per query; few until a trial says otherwise
    _few_features_dominate: bool | None = None

    @staticmethod
    def suits(shape: tuple[int, int], metric: Metric, sample: Sample | None) -> bool:
        return metric.allows_tree

    def estimate(self, job: core.Job[Any], chosen: Ints, work: Workload, best: float) -> bool:
        least = self._fewest_visits(work)
        if least * self._visit_cycles() > best:
            return False
        rows = min(max(2**16 // self._width, 256), 2048, self._count)
        row = costs.TRIAL_TREE_ROW + costs.TRIAL_TREE_FEATURE * (self._width + self._visit_cycles())
        trial = costs.TRIAL_TREE + rows * row
        spare = best * work.expected - 1.5 * (0 if self._built else self._build_cycles(work))
        if spare <= 2 * trial:
            return False
        # If the trial is a large part of the possible gain, first look for a sign that a tree will
        # prune: a few features that hold most of the variance.
        if spare < 20 * trial and not self._has_dominant_features():
            return False
        step = 1 if self._built else self._count // rows
        self._visits = max(self._try(job, chosen, work, step), least)
        return True

    def plan(self, job: core.Job[Any], count: int, work: Workload, fallback: float) -> Run:
        budget = 0  # unlimited
        if fallback < math.inf:
            # A query that exceeds its budget wastes what it has visited. A large batch has already
            # passed a trial, so it gets a larger budget.
            room = 4 if count > 256 else 1.5
            budget = int(room * fallback / self._visit_cycles()) + 8 * work.k + 1024
        return plan_run(count, job.threads, self._query_cycles(work), range(1, 513), budget)

    def _fewest_visits(self, work: Workload) -> float:
        """A small tree cannot show how many rows lie close around a query, but a sample can."""
        if self._built or not (self._sample and work.is_sampled):
            return 0
        around = 7.5 * (work.k + 1) ** 0.6 * 2 ** min(self._sample.dimensions, 40)
        return float(min(0.8 * around, 1.3 * self._sample.share_in_cells(work) * self._count))

    def _has_dominant_features(self) -> bool:
        if self._few_features_dominate is None:
            sample = self._rows[slice(0, None, 1 + self._count // 64)]
            spreads = np.sort(sample.var(axis=0, dtype=np.float64))
            self._few_features_dominate = bool(spreads[-6:].sum() >= 0.8 * spreads.sum())
        return self._few_features_dominate

    def _try(self, job: core.Job[Any], chosen: Ints, work: Workload, step: int) -> float:
        """How many rows these queries would visit, from a tree of every `step`-th row."""
        rows = self._rows.subset(slice(0, None, step))
        tree = self.built(job, work) if step == 1 else self._kernel.build(for_a_tree(rows), 1)
        queries = job.request.queries.subset(
            chosen[:: 1 + (len(chosen) - 1) // self._TRIAL_QUERIES]
        )
        # A query that is itself a training row would find its neighbour too easily.
        k = work.k + (job.request.skip is not None)
        trial = core.Job(Request(queries, Nearest(k if step == 1 else min(k, 32)), 1), self._metric)
        tree.search(trial, None, 1, trial.count)
        visits = float(trial.outcomes_of(np.arange(trial.count, dtype=np.int64)).mean())
        # Visits grow as a power of the rows: 0 for a tree that prunes well, near 1 if it cannot.
        share = min(1, visits / len(rows))
        return float(visits * step ** (0.6 * share + 0.3 * share**4))

    def _ordered(self, job: core.Job[Any], chosen: Ints, work: Workload) -> Ints:
        is_large = self._count * self._width * 8 > self._BYTES_WORTH_ORDERING
        return self._near_together(job, chosen, work) if is_large and len(chosen) > 256 else chosen

    def _query_cycles(self, work: Workload) -> float:
        visits = min(max(self._visits, 3 * work.k, 2 * work.listed), 1.5 * self._count)
        return (
            costs.TREE_QUERY
            + visits * self._visit_cycles()
            + costs.TREE_INSERTION * insertions(work.k, visits)
        )

    def _visit_cycles(self) -> float:
        measuring = _measuring_cycles(self._kernel, self._width, self._metric)
        return costs.TREE_VISIT + costs.TREE_MEASURING_FACTOR * measuring

    def _build_cycles(self, work: Workload) -> float:
        levels = math.log(8 + self._count / 32, 8)
        level = costs.TREE_BUILD_ROW + costs.TREE_BUILD_FEATURE * self._width
        return costs.TREE_BUILD + self._count * (level * levels + 2 * self._reading_cycles())

    def _build(self, job: core.Job[Any], work: Workload) -> core.Built:
        return self._kernel.build(for_a_tree(self._rows), job.threads)
