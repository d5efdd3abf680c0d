"""The engines that screen only those cells of the rows which could hold a neighbour."""

import math
from typing import Any

from fastnn._backends.native import core
from fastnn._backends.native.engines.base import Workload
from fastnn._backends.native.engines.scan import Scan
from fastnn._backends.native.sample import Sample
from fastnn._backends.native.tasks import Run, plan_run
from fastnn._base.types import Ints
from fastnn._contract.metric import Metric

_MOST_CELLS = 1024
_MOST_FEATURES_OF_A_HEAD = 2**17  # csrc/screen/head.hpp relies on this


class Cells(Scan):
    algorithms = ("auto",)
    depends_on_data = True
    _cells = 0  # once built

    @staticmethod
    def suits(width: int, metric: Metric, sample: Sample | None) -> bool:
        return sample is not None and width <= 4096

    def estimate(self, job: core.Job[Any], chosen: Ints, work: Workload, best: float) -> bool:
        build = 0 if self._built else self._build_cycles(work)
        return work.is_sampled and build < 0.8 * best * work.expected

    def _cell_count(self, work: Workload) -> int:
        """Each cell costs every row and every query some time, and saves only the queries any."""
        if self._built:
            return self._cells
        balance = work.expected / (work.expected + self._count / 3)
        return min(16 * (1 + int(math.sqrt(self._count * balance) / 16)), _MOST_CELLS)

    def _run(
        self, job: core.Job[Any], count: int, work: Workload, budget: int, guessing: int
    ) -> Run:
        blocks = self._blocks(min(512, 2**19 // self._row_bytes() + 16), budget // 4, guessing)
        return plan_run(count, job.threads, self._query_cycles(work), blocks, budget, guessing)

    def _ordered(self, job: core.Job[Any], chosen: Ints, work: Workload) -> Ints:
        is_many = len(chosen) > 2 * self._kernel.tile_queries
        return self._near_together(job, chosen, work) if is_many else chosen

    def _share(self, work: Workload) -> float:
        assert self._sample is not None
        cells = self._cell_count(work)
        return max(self._sample.share_in_cells(work.k, cells, self._margin()), 2 / cells)

    def _query_cycles(self, work: Workload) -> float:
        share, cells = self._share(work), self._cell_count(work)
        pair = self._pair_cycles(self._tile_width())
        # With few queries a cell, tiles run part empty, and rows are read for few queries each.
        sharing = min(work.queries * share, 512 * share + work.queries / cells)
        scanning = share * self._count * pair * (1.35 - 0.3 * share + 2 / max(1, sharing))
        choosing = cells * (2 * pair + 3 + 60 * share)
        return scanning + choosing + self._collecting_cycles(work) + 4 * self._count / cells

    def _candidate_cycles(self) -> float:
        return 0.6 * super()._candidate_cycles()  # a task's queries share rows, in the cache

    def _build_cycles(self, work: Workload) -> float:
        cells, width = self._cell_count(work), self._tile_width()
        assigning = 60 + 1.5 * width + cells * (self._pair_cycles(width) + 0.45)
        return super()._build_cycles(work) + (self._count + 60 * cells) * assigning + 300_000

    def _build(self, job: core.Job[Any], work: Workload) -> core.Built:
        self._cells = self._cell_count(work)
        return self._kernel.build(self._rows, job.threads, cells=self._cells)


class HeadCells(Cells):
    """Cells of the rows' coordinates on a few principal axes, and then bytes at full width."""

    _axis_count = 31
    _passing = 0.0  # the share of the rows that pass the head

    @staticmethod
    def suits(width: int, metric: Metric, sample: Sample | None) -> bool:
        return sample is not None and 96 <= width <= _MOST_FEATURES_OF_A_HEAD

    def estimate(self, job: core.Job[Any], chosen: Ints, work: Workload, best: float) -> bool:
        assert self._sample is not None
        if self._built:
            return True
        # Finding axes is dear, so the queries must have room to cost something too.
        may_pay = super().estimate(job, chosen, work, 0.75 * best)
        if not may_pay or not self._sample.has_few_leading_axes():
            return False
        # Another thread may be reading these meanwhile, which can only mislead its estimate.
        costs = {}
        for head in self._sample.shares_past_heads(work.k).items():
            self._axis_count, self._passing = head
            costs[head] = self.cycles(work)
        self._axis_count, self._passing = min(costs, key=costs.__getitem__)
        return True

    def _tile_width(self) -> int:
        return self._axis_count + 1

    def _query_cycles(self, work: Workload) -> float:
        passing = self._passing * self._count + 10 * work.k + 100
        rescoring = passing * (40 + 2.5 * self._width / self._kernel.features_a_cycle)
        return super()._query_cycles(work) + 2 * self._projecting_cycles() + rescoring

    def _projecting_cycles(self) -> float:
        return self._width * (1 + 2 * self._tile_width() / self._kernel.features_a_cycle)

    def _build_cycles(self, work: Workload) -> float:
        finding_axes = 0 if self._passing else 60_000 * self._width
        return super()._build_cycles(work) + self._count * self._projecting_cycles() + finding_axes

    def _build(self, job: core.Job[Any], work: Workload) -> core.Built:
        assert self._sample is not None
        self._cells, axes = self._cell_count(work), self._sample.axes(self._axis_count)
        return self._kernel.build(self._rows, job.threads, cells=self._cells, axes=axes)
