"""The engines that screen only those cells of the rows which could hold a neighbour."""

import math
from typing import Any

from fastnn._backends.native import core, costs
from fastnn._backends.native.engines.base import Workload
from fastnn._backends.native.engines.scan import Scan
from fastnn._backends.native.sample import Sample
from fastnn._backends.native.tasks import Run, plan_run
from fastnn._base.types import Ints
from fastnn._contract.metric import Metric

_MAX_CELLS = 3072  # their tables take 12 bytes per pair of cells
_MAX_WIDTH_OF_PLAIN_CELLS = 4096
_MIN_WIDTH_FOR_A_HEAD = 96


class Cells(Scan):
    algorithms = ("auto",)
    depends_on_data = True
    _cells = 0  # once built

    @staticmethod
    def suits(shape: tuple[int, int], metric: Metric, sample: Sample | None) -> bool:
        return sample is not None and shape[1] <= _MAX_WIDTH_OF_PLAIN_CELLS

    def estimate(self, job: core.Job[Any], chosen: Ints, work: Workload, best: float) -> bool:
        build = 0 if self._built else self._build_cycles(work)
        return work.is_sampled and build < 0.8 * best * work.expected

    def _cell_count(self, work: Workload) -> int:
        """More cells slow the build and speed up the queries, so few queries get few cells."""
        if self._built:
            return self._cells
        balance = work.expected / (work.expected + self._count / 3)
        return min(16 * (1 + int(math.sqrt(self._count * balance) / 16)), _MAX_CELLS)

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
        return max(self._sample.share_in_cells(work, cells, self._margin()), 2 / cells)

    def _query_cycles(self, work: Workload) -> float:
        share, cells = self._share(work), self._cell_count(work)
        pair = self._pair_cycles(self._tile_width())
        # With few queries per cell, tiles run part empty, and each row that is read serves few.
        sharing = min(work.queries * share, 512 * share + work.queries / cells)
        slowdown = costs.CELLS_SCAN_FACTOR - costs.CELLS_FULL_SCAN_SAVING * share
        scanning = (
            share * self._count * pair * (slowdown + costs.CELLS_IDLE_QUERIES / max(1, sharing))
        )
        choosing = cells * (2 * pair + costs.CELLS_BOUND + costs.CELLS_VISIT * share)
        own_cell = costs.CELLS_OWN_ROW * self._count / cells
        return scanning + choosing + own_cell + self._collecting_cycles(work)

    def _candidate_cycles(self) -> float:
        return costs.CELLS_CANDIDATE_FACTOR * super()._candidate_cycles()

    def _build_cycles(self, work: Workload) -> float:
        cells, width = self._cell_count(work), self._tile_width()
        assigning = costs.SCREEN_PACK_ROW + costs.SCREEN_PACK_FEATURE * width
        assigning += cells * (self._pair_cycles(width) + costs.CELLS_ASSIGNED_PAIR)
        assignments = self._count + costs.CELLS_TRAINING_ROWS * cells
        return super()._build_cycles(work) + costs.CELLS_BUILD + assignments * assigning

    def _build(self, job: core.Job[Any], work: Workload) -> core.Built:
        self._cells = self._cell_count(work)
        return self._kernel.build(self._rows, job.threads, cells=self._cells)


class HeadCells(Cells):
    """Cells of the rows' coordinates on a few principal axes, and then bytes at full width."""

    _axis_count = 31
    _passing = 0.0  # the share of the rows that pass the head

    @staticmethod
    def suits(shape: tuple[int, int], metric: Metric, sample: Sample | None) -> bool:
        return sample is not None and shape[1] >= _MIN_WIDTH_FOR_A_HEAD

    def estimate(self, job: core.Job[Any], chosen: Ints, work: Workload, best: float) -> bool:
        assert self._sample is not None
        if self._built:
            return True
        # PCA is expensive, so use it only if the build takes under 60% of the best engine's time.
        may_pay = super().estimate(job, chosen, work, 0.75 * best)
        if not may_pay or not self._sample.has_few_leading_axes():
            return False
        # Another thread may be reading these meanwhile, which can only mislead its estimate.
        totals = {}
        for head in self._sample.shares_past_heads(work).items():
            self._axis_count, self._passing = head
            totals[head] = self.cycles(work)
        self._axis_count, self._passing = min(totals, key=totals.__getitem__)
        return True

    def _tile_width(self) -> int:
        return self._axis_count + 1

    def _query_cycles(self, work: Workload) -> float:
        passing = self._passing * self._count + 10 * work.k + 100
        scoring = self._width / self._kernel.features_per_cycle
        rescoring = passing * (costs.RESCORED_ROW + costs.RESCORING_FACTOR * scoring)
        return super()._query_cycles(work) + 2 * self._projecting_cycles() + rescoring

    def _projecting_cycles(self) -> float:
        return self._width * (1 + 2 * self._tile_width() / self._kernel.features_per_cycle)

    def _build_cycles(self, work: Workload) -> float:
        finding_axes = 0 if self._passing else costs.AXES_FEATURE * self._width
        return super()._build_cycles(work) + self._count * self._projecting_cycles() + finding_axes

    def _build(self, job: core.Job[Any], work: Workload) -> core.Built:
        assert self._sample is not None
        self._cells, axes = self._cell_count(work), self._sample.axes(self._axis_count)
        return self._kernel.build(self._rows, job.threads, cells=self._cells, axes=axes)
