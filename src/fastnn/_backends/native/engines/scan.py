"""The engine that scores every pair in a narrow type, and measures the few that might matter."""

import math
from typing import Any

import numpy as np

from fastnn._backends.native import core, costs
from fastnn._backends.native.engines.base import Engine, Workload
from fastnn._backends.native.sample import Sample
from fastnn._backends.native.tasks import Run, execute, plan_run, unanswered
from fastnn._base.types import Ints
from fastnn._contract.metric import Metric

_MAX_CANDIDATES = 2**14  # beyond the k wanted
_CANDIDATES_PER_TASK = 2**21
_MIN_QUERIES_TO_EXTRAPOLATE = 100  # with fewer, a second pass for wrong guesses costs too much
_SYMMETRIC_BLOCK_BYTES = 2**18
_SPARE_BYTES = 48 * 2**20  # that a symmetric search may use, beyond the size of the rows


class Scan(Engine):
    def fails_like(self, other: Engine) -> bool:
        return isinstance(other, Scan) and other._kernel.half_levels == self._kernel.half_levels

    def answer(self, job: core.Job[Any], chosen: Ints, work: Workload, fallback: float) -> Ints:
        run = self.plan(job, len(chosen), work, fallback)
        built = self.built(job, work)
        if self._uses_symmetry(work) and len(chosen) > self._count / 2:
            # A symmetric search answers every row, including the trial queries again.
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
            budget = min(16 * budget, 4 * work.k + _MAX_CANDIDATES)
        if not retried.any():
            return left
        run = self._run(job, int(retried.sum()), work, budget, core.KEEP_THRESHOLD)
        return np.concatenate([left[~retried], execute(built, job, left[retried], run)])

    def plan(self, job: core.Job[Any], count: int, work: Workload, fallback: float) -> Run:
        cycles = self._query_cycles(work)
        affordable = min(max(fallback - cycles, cycles) / self._candidate_cycles(), _MAX_CANDIDATES)
        guessing = core.KTH_SO_FAR if count < _MIN_QUERIES_TO_EXTRAPOLATE else core.EXTRAPOLATE
        return self._run(job, count, work, 4 * work.k + 64 + int(affordable), guessing)

    def _run(
        self, job: core.Job[Any], count: int, work: Workload, budget: int, guessing: int
    ) -> Run:
        # Rows that do not fit the cache need more queries to share each trip to memory.
        # Queries that stop early also need large blocks, or the last few would leave tiles mostly
        # empty.
        stops_early = job.request.collector.enough < self._count
        most = 96 if self._count * self._row_bytes() < 2**23 and not stops_early else 384
        blocks = self._blocks(most, budget, guessing)
        cycles = self._query_cycles(work)
        return plan_run(count, job.threads, cycles, blocks, budget, guessing, splittable=True)

    def _blocks(self, most: int, budget: int, guessing: int) -> range:
        is_matrix = self._uses_matrices(self._tile_width())
        tile = self._kernel.matrix_queries if is_matrix else self._kernel.tile_queries
        most = min(most, _CANDIDATES_PER_TASK // budget, 2**23 // self._row_bytes())
        tiles = max(1, most // tile)
        # A second pass has few queries, which must still reach every thread.
        fewest = 1 if guessing == core.KEEP_THRESHOLD else min(-(-48 // tile), 8, tiles)
        return range(fewest * tile, tiles * tile + 1, tile)

    def _uses_symmetry(self, work: Workload) -> bool:
        """Symmetry holds every row's query, candidates and state at once, so memory limits it."""
        held = self._row_bytes() * 2 + 8 * (2 * work.k + 16 + self._width // 8) + 140
        fits = self._count * held < self._rows.values.nbytes + _SPARE_BYTES
        # It saves half of the pairs, where the plain scan saves those of a query's own fold.
        saved = (0.5 - work.fold_share) * self._count * self._pair_cycles(self._width)
        pays = saved > costs.SYMMETRIC_QUERY + costs.SYMMETRIC_NEIGHBOUR * work.k
        return work.is_symmetric and self._kernel.is_symmetric and fits and pays

    def _symmetric_block(self, job: core.Job[Any]) -> int:
        """Blocks that stay in the cache, in a number that gives every thread the same work."""
        room = _SYMMETRIC_BLOCK_BYTES * (2 if self._uses_matrices(self._width) else 1)
        size = min(max(room // self._row_bytes(), 64), 4096)
        size = min(size, 256 + self._count // 24)  # a block scans itself without symmetry
        step = 2 * job.threads
        return math.ceil(self._count / (step * math.ceil(self._count / (size * step))))

    def _query_cycles(self, work: Workload) -> float:
        memory = (self._row_bytes() + 4) / costs.SCREEN_BYTES_PER_CYCLE / work.queries
        pair = self._pair_cycles(self._width) * (
            1 if work.queries > 2 else costs.SCREEN_LONE_FACTOR
        )
        if self._uses_symmetry(work):
            pair = pair / 2 + costs.SYMMETRIC_PAIR
        return self._count * max(pair, memory) + self._collecting_cycles(work)

    def _tile_width(self) -> int:
        return self._width

    def _uses_matrices(self, width: int) -> bool:
        return 0 < self._kernel.min_matrix_features <= width

    def _pair_cycles(self, width: int) -> float:
        if self._uses_matrices(width):
            return costs.MATRIX_PAIR + width / self._kernel.matrix_features_per_cycle
        features = self._kernel.features_per_word
        words = math.ceil(width / features) + costs.SCREEN_PAIR_IN_WORDS
        return words * features / self._kernel.features_per_cycle

    def _collecting_cycles(self, work: Workload) -> float:
        listed = costs.CANDIDATES_PER_LISTED_ROW * work.listed
        candidates = min(self._candidates(work) + listed, self._count)
        starting = costs.SCREEN_QUERY + costs.SCREEN_QUERY_FEATURE * self._width
        guessing = costs.SCREEN_GUESSED_ROW * min(candidates, 10 * (work.k + 1))
        return (
            starting
            + costs.SCREEN_NEIGHBOUR * work.k
            + guessing
            + candidates * self._candidate_cycles()
        )

    def _candidates(self, work: Workload) -> float:
        """How many rows a query must measure. It grows as the grid step nears the radius."""
        width, share = self._width, 1.0
        # Without a sample, assume Gaussian rows, whose distances grow as the root of the width.
        # Narrow tables often have correlated columns, and so far closer neighbours.
        dimensions, radius = (
            min(width, 5 * math.sqrt(width)),
            min(math.sqrt(width) / 6, width**2 / 1000),
        )
        if self._sample and work.is_sampled:
            dimensions, radius = self._sample.dimensions, self._sample.radius(work.k)
            share = min(1, self._sample.reach(work) / max(radius, 1e-9))
        reach = share + self._margin() / max(radius, 1e-9) + 1e-7 * min(width, 600)
        return (work.k + 1) * math.exp(min(dimensions * math.log(reach), 30))

    def _margin(self) -> float:
        """What rounding to whole numbers adds to a radius, as a share of the widest span."""
        levels = min(self._kernel.half_levels, math.sqrt(2**30 / self._width))
        steps = 2 * levels if levels <= 2048 else 1.4 * levels
        if self._sample and self._sample.whole_span < steps:
            return 0
        return (0.58 * math.sqrt(self._width) + 1.5) / steps if steps else 0

    def _candidate_cycles(self) -> float:
        return costs.CANDIDATE + costs.CANDIDATE_FEATURE * self._width + self._reading_cycles()

    def _row_bytes(self) -> int:
        features = self._kernel.features_per_word
        return math.ceil(self._width / features) * max(4, features)

    def _build_cycles(self, work: Workload) -> float:
        passes = costs.SCREEN_EXTENT_FACTOR if self._metric.negative_keys else 1
        row = (
            costs.SCREEN_PACK_ROW + costs.SCREEN_PACK_FEATURE * self._width + self._reading_cycles()
        )
        return (
            passes * self._count * row + costs.SCREEN_BUILD + costs.SCREEN_FIT_FEATURE * self._width
        )

    def _build(self, job: core.Job[Any], work: Workload) -> core.Built:
        # Only cross-validation skips long ranges, and it shuffles its rows.
        skip = job.request.skip
        in_order = skip is not None and bool(skip[0, 1] - skip[0, 0] > 256)
        return self._kernel.build(
            self._rows, job.threads, in_order and not self._uses_symmetry(work)
        )


class ShortScan(Scan):
    """Keeps all of a query's scores. If they are few, that is quicker than guessing cutoffs."""

    MAX_ROWS, MAX_K = 16384, 32

    @staticmethod
    def suits(shape: tuple[int, int], metric: Metric, sample: Sample | None) -> bool:
        return shape[0] <= ShortScan.MAX_ROWS

    def _run(
        self, job: core.Job[Any], count: int, work: Workload, budget: int, guessing: int
    ) -> Run:
        blocks = range(self._kernel.tile_queries, 256, self._kernel.tile_queries)
        return plan_run(count, job.threads, self._query_cycles(work), blocks, budget)

    def _query_cycles(self, work: Workload) -> float:
        # Every few queries read all the rows, which soon outgrow the cache.
        tile, size = self._kernel.tile_queries, self._count * self._row_bytes()
        reading = (
            self._row_bytes()
            / tile
            / (
                costs.SHORT_BYTES_PER_CYCLE
                if size < 2**20
                else costs.SHORT_UNCACHED_BYTES_PER_CYCLE
            )
        )
        pair = max(self._pair_cycles(self._width), reading) * max(1, tile / work.queries)
        candidates = self._candidates(work) + costs.CANDIDATES_PER_LISTED_ROW * work.listed
        candidates = min(candidates, self._count) if work.k <= self.MAX_K else self._count
        starting = costs.SHORT_QUERY + costs.SCREEN_QUERY_FEATURE * self._width
        collecting = costs.SHORT_NEIGHBOUR * work.k + candidates * self._candidate_cycles()
        return starting + self._count * (pair + costs.SHORT_ROW) + collecting

    def _candidate_cycles(self) -> float:
        return costs.SHORT_CANDIDATE_FACTOR * super()._candidate_cycles()
