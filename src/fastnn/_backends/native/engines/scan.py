"""The engine that scores every pair in a narrow type, and measures the few that might matter."""

import math
from typing import Any

import numpy as np

from fastnn._backends.native import core
from fastnn._backends.native.engines.base import Engine, Workload
from fastnn._backends.native.tasks import Run, execute, plan_run, unanswered
from fastnn._base.types import Ints

_MOST_CANDIDATES = 2**14  # beyond the k wanted
_CANDIDATES_A_TASK = 2**21
_FEWEST_TO_EXTRAPOLATE = 100  # with fewer queries, a second pass for a wrong guess costs too much
_MATRIX_QUERIES, _FEWEST_FEATURES_FOR_MATRICES = 16, 53  # as in csrc/isa/amx.cpp
_SYMMETRIC_BLOCK_BYTES = 2**18
_SPARE_BYTES = 48 * 2**20  # that a symmetric search may use, beyond the size of the rows


class Scan(Engine):
    def fails_like(self, other: Engine) -> bool:
        return isinstance(other, Scan) and other._kernel.half_levels == self._kernel.half_levels

    def answer(self, job: core.Job[Any], chosen: Ints, work: Workload, fallback: float) -> Ints:
        run = self.plan(job, len(chosen), work, fallback)
        built = self.built(job, work)
        if self._uses_symmetry(work) and len(chosen) > self._count / 2:
            # It answers every row, and so again the few that were tried first.
            chosen = np.arange(self._count, dtype=np.int64)
            built.search_symmetric(job, job.threads, self._symmetric_block(job), *run[2:4])
            left = unanswered(job, chosen)
        else:
            left = execute(built, job, self._ordered(job, chosen, work), run)
        if not len(left):
            return left
        retried, budget = job.outcomes_of(left) == core.WRONG_GUESS, run.budget
        if len(left) < len(chosen) / 50:
            # Long lists of candidates for a few queries cost less than starting another engine.
            retried[:] = True
            budget = min(16 * budget, 4 * work.k + _MOST_CANDIDATES)
        if not retried.any():
            return left
        run = self._run(job, int(retried.sum()), work, budget, core.KEEP_THRESHOLD)
        return np.concatenate([left[~retried], execute(built, job, left[retried], run)])

    def plan(self, job: core.Job[Any], count: int, work: Workload, fallback: float) -> Run:
        cycles = self._query_cycles(work)
        affordable = min(
            max(fallback - cycles, cycles) / self._candidate_cycles(), _MOST_CANDIDATES
        )
        guessing = core.KTH_SO_FAR if count < _FEWEST_TO_EXTRAPOLATE else core.EXTRAPOLATE
        return self._run(job, count, work, 4 * work.k + 64 + int(affordable), guessing)

    def _run(
        self, job: core.Job[Any], count: int, work: Workload, budget: int, guessing: int
    ) -> Run:
        # Rows that do not fit the cache need more queries to share each trip to memory.
        most = 96 if self._count * self._row_bytes() < 2**23 else 384
        blocks = self._blocks(most, budget, guessing)
        cycles = self._query_cycles(work)
        return plan_run(count, job.threads, cycles, blocks, budget, guessing, splittable=True)

    def _blocks(self, most: int, budget: int, guessing: int) -> range:
        is_matrix = self._uses_matrices(self._tile_width())
        tile = _MATRIX_QUERIES if is_matrix else self._kernel.tile_queries
        most = min(most, _CANDIDATES_A_TASK // budget, 2**23 // self._row_bytes())
        tiles = max(1, most // tile)
        # A second pass has few queries, which must still reach every thread.
        fewest = 1 if guessing == core.KEEP_THRESHOLD else min(-(-48 // tile), 8, tiles)
        return range(fewest * tile, tiles * tile + 1, tile)

    def _uses_symmetry(self, work: Workload) -> bool:
        """Every row's query, candidates and state are then held at once."""
        held = self._row_bytes() * 2 + 8 * (2 * work.k + 16 + self._width // 8) + 140
        fits = self._count * (held - self._width * self._rows.values.itemsize) < _SPARE_BYTES
        # It saves half of the pairs, where the plain scan saves those of a query's own fold.
        saved = (0.5 - work.fold_share) * self._count * self._pair_cycles(self._width)
        pays = saved > 3000 + 750 * work.k
        return work.is_symmetric and self._kernel.is_symmetric and fits and pays

    def _symmetric_block(self, job: core.Job[Any]) -> int:
        """Blocks that stay in the cache, in a number that gives every thread the same work."""
        room = _SYMMETRIC_BLOCK_BYTES * (2 if self._uses_matrices(self._width) else 1)
        size = min(max(room // self._row_bytes(), 64), 4096)
        size = min(size, 256 + self._count // 24)  # a block scans itself without symmetry
        step = 2 * job.threads
        return math.ceil(self._count / (step * math.ceil(self._count / (size * step))))

    def _query_cycles(self, work: Workload) -> float:
        memory = (self._row_bytes() + 4) / 16 / work.queries
        pair = self._pair_cycles(self._width) * (1 if work.queries > 2 else 1.5)
        if self._uses_symmetry(work):
            pair = pair / 2 + 0.08
        return self._count * max(pair, memory) + self._collecting_cycles(work)

    def _tile_width(self) -> int:
        return self._width

    def _uses_matrices(self, width: int) -> bool:
        return self._kernel.matrix_features_a_cycle > 0 and width >= _FEWEST_FEATURES_FOR_MATRICES

    def _pair_cycles(self, width: int) -> float:
        if self._uses_matrices(width):
            return 0.5 + width / self._kernel.matrix_features_a_cycle
        features = self._kernel.features_a_word
        return (math.ceil(width / features) + 1.2) * features / self._kernel.features_a_cycle

    def _collecting_cycles(self, work: Workload) -> float:
        candidates = min(self._candidates(work) + 1.3 * work.listed, self._count)
        guessing = 200 * work.k + 120 * min(candidates, 10 * (work.k + 1))
        return 1500 + 4 * self._width + guessing + candidates * self._candidate_cycles()

    def _candidates(self, work: Workload) -> float:
        """The rows that a query must measure: more, the coarser the grid is beside its radius."""
        width = self._width
        # Distances crowd together in many features. Those of round data grow as the count's root.
        dimensions, radius = min(width, 5 * math.sqrt(width)), math.sqrt(width) / 6
        if self._sample and work.is_sampled:
            dimensions, radius = self._sample.dimensions, self._sample.radius(work.k)
        widening = self._margin() / max(radius, 1e-9) + 1e-7 * min(width, 600)
        return (work.k + 1) * math.exp(min(dimensions * math.log1p(widening), 30))

    def _margin(self) -> float:
        """What rounding to whole numbers adds to a radius, as a share of the widest span."""
        levels = min(self._kernel.half_levels, math.sqrt(2**30 / self._width))
        steps = 2 * levels if levels <= 2048 else 1.4 * levels
        if self._sample and self._sample.whole_span < steps:
            return 0
        return (0.58 * math.sqrt(self._width) + 1.5) / steps if steps else 0

    def _candidate_cycles(self) -> float:
        return 80 + 0.9 * self._width + self._reading_cycles()

    def _row_bytes(self) -> int:
        features = self._kernel.features_a_word
        return math.ceil(self._width / features) * max(4, features)

    def _build_cycles(self, work: Workload) -> float:
        passes = 1.5 if self._metric.screen == "inner_product" else 1
        row = 60 + 1.5 * self._width + self._reading_cycles()
        return passes * self._count * row + 50_000 + 300 * self._width

    def _build(self, job: core.Job[Any], work: Workload) -> core.Built:
        # Only cross-validation skips long ranges, and it shuffles its rows.
        skip = job.request.filter.skip
        in_order = skip is not None and bool(skip[0, 1] - skip[0, 0] > 256)
        return self._kernel.build(
            self._rows, job.threads, in_order and not self._uses_symmetry(work)
        )
