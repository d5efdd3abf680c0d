"""The ways to search dense rows, each with an estimate of its cost.

Costs are in cycles of one core, fitted on Zen 4. They choose between engines and never affect an
answer, so they need only be right within a factor of about two.
"""

import math
import os
import threading
from abc import ABC, abstractmethod

import numpy as np

from fastnn._backends.native import core
from fastnn._backends.native.batch import Batch
from fastnn._base.types import Array, Ints


class Engine(ABC):
    """Built on first use, once, however many threads ask."""

    def __init__(self, kernels: core.Kernels, rows: Array, power: float) -> None:
        self._kernels = kernels
        self._rows = rows
        self._power = power
        self._count: int = len(rows)
        self._width: int = rows.shape[1]
        self._built: core.Engine | None = None
        # One lock a process: a forked child would inherit a lock that no thread will release.
        self._locks: dict[int, threading.RLock] = {}

    def build_cycles(self) -> float:
        return 0 if self._built else self._build_cycles()

    def release(self) -> None:
        self._built = None

    def built(self, threads: int) -> core.Engine:
        engine = self._built
        if engine is None:
            with self._locks.setdefault(os.getpid(), threading.RLock()):
                engine = self._built = self._built or self._build(core.Matrix(self._rows), threads)
        return engine

    @abstractmethod
    def query_cycles(self, queries: int, k: int) -> float:
        """The cost of one query among this many."""

    @abstractmethod
    def answer(self, batch: Batch, chosen: Ints, rival_cycles: float) -> Ints:
        """Search, and give back the queries that would cost more than they do with a rival."""

    @abstractmethod
    def _build_cycles(self) -> float: ...

    @abstractmethod
    def _build(self, rows: core.Matrix, threads: int) -> core.Engine: ...

    def _measuring_cycles(self) -> float:
        """The cost of one row in exact arithmetic, in vectors."""
        cycles = self._width * max(0.25, 4 / self._kernels.exact_queries) + 0.5
        return cycles if self._power in (1, 2, math.inf) else 4 * cycles


class ExactScan(Engine):
    """Measures every pair."""

    def query_cycles(self, queries: int, k: int) -> float:
        lanes = self._kernels.exact_queries
        idle = max(1, lanes / 2 / queries) if queries > 2 else 4
        return self._count * self._measuring_cycles() * idle + 70 * _insertions(k, self._count)

    def answer(self, batch: Batch, chosen: Ints, rival_cycles: float) -> Ints:
        lanes = self._kernels.exact_queries
        return batch.run(
            self.built(1),
            chosen,
            self.query_cycles(len(chosen), batch.request.k),
            range(lanes, 4 * lanes + 1, lanes),
        )

    def _build_cycles(self) -> float:
        return 0

    def _build(self, rows: core.Matrix, threads: int) -> core.Engine:
        return self._kernels.exact(rows)


class Screen(Engine):
    """Scores every pair in a narrow type, and measures the few that might matter."""

    _LONGEST_SHORTLIST = 2**14  # beyond the k wanted
    _SHORTLISTS_A_TASK = 2**20  # entries
    _FEWEST_HOPEFUL = 100  # with fewer queries, a second pass for a wrong guess costs too much

    def __init__(
        self, kernels: core.Kernels, rows: Array, kind: int, subset: Ints | None = None
    ) -> None:
        super().__init__(kernels, rows, 2)
        self.kind = kind
        self._subset = None if subset is None else subset.astype(np.int32)
        self._in_order = False
        self._count = len(rows if subset is None else subset)
        self._tile_queries, _, self._features_a_cycle = kernels.screens[kind]
        self._features_a_word = 4 >> kind
        self._words = math.ceil(self._width / self._features_a_word)
        self._survivor_cycles = 100 + 2.5 * self._width

    def query_cycles(self, queries: int, k: int) -> float:
        share = self._share_scored()
        tile = (self._words + 0.7) * self._features_a_word / self._features_a_cycle
        memory = (self._words + 1) / 4 / max(1, share * queries)
        # In many features distances crowd together, and a coarse grid tells fewer apart.
        int8, int16, float32 = max(1.5, self._width / 120), 1 + self._width / 2000, 1
        survivors = (k + 1) * (int8, int16, float32)[self.kind]
        collecting = 3000 + 400 * k + survivors * self._survivor_cycles
        return share * self._count * max(tile, memory) + collecting

    def answer(self, batch: Batch, chosen: Ints, rival_cycles: float) -> Ints:
        k = batch.request.k
        cycles = self.query_cycles(len(chosen), k)
        affordable = min(
            max(rival_cycles - cycles, cycles) / self._survivor_cycles, self._LONGEST_SHORTLIST
        )
        budget = 4 * k + 64 + int(affordable)
        guessing = core.CAREFUL if len(chosen) < self._FEWEST_HOPEFUL else core.HOPEFUL
        returned = self._run(batch, chosen, cycles, budget, guessing)
        if not len(returned):
            return returned
        retried = batch.outcomes[returned] == core.MISJUDGED
        if len(returned) < len(chosen) / 50:
            # Long shortlists for a few stragglers cost less than starting another engine.
            retried[:] = True
            budget = min(16 * budget, 4 * k + self._LONGEST_SHORTLIST)
        if not retried.any():
            return returned
        again = self._run(batch, returned[retried], cycles, budget, core.RELUCTANT)
        return np.concatenate([returned[~retried], again])

    def _run(self, batch: Batch, chosen: Ints, cycles: float, budget: int, guessing: int) -> Ints:
        # Only cross-validation skips long ranges, and it shuffles its rows.
        skip = batch.request.skip
        self._in_order = skip is not None and bool(skip[0, 1] - skip[0, 0] > 256)
        # Rows that do not fit the cache need more queries to share each trip to memory.
        blocks = self._blocks(96 if self._count * self._words < 2**21 else 384, budget, guessing)
        engine = self.built(batch.request.threads)
        return batch.run(engine, chosen, cycles, blocks, budget, guessing)

    def _blocks(self, most: int, budget: int, guessing: int) -> range:
        tile = self._tile_queries
        tiles = max(1, min(most, self._SHORTLISTS_A_TASK // budget) // tile)
        # A second pass has few queries, which must still reach every thread.
        fewest = 1 if guessing == core.RELUCTANT else min(8, tiles)
        return range(fewest * tile, tiles * tile + 1, tile)

    def _share_scored(self) -> float:
        return 1

    def _build_cycles(self) -> float:
        return self._count * (60 + 2 * self._width) + 50_000

    def _build(self, rows: core.Matrix, threads: int) -> core.Engine:
        return self._kernels.screen(self.kind, rows, self._subset, threads, self._in_order)


class Tree(Engine):
    """A kd-tree. Its cost depends on the shape of the data, which a pilot on a sample measures."""

    _PILOT_QUERIES = 16
    _BYTES_WORTH_ORDERING = 2**19

    def __init__(self, kernels: core.Kernels, rows: Array, power: float) -> None:
        super().__init__(kernels, rows, power)
        self.visits = 64.0  # rows a query; hopeful until a pilot says otherwise
        self._sample_rows = min(max(2**16 // self._width, 256), 2048, self._count)
        self._few_features_dominate: bool | None = None  # found when first needed

    def is_worth_a_pilot(self, spare_cycles: float) -> bool:
        """Whether a pilot would probably repay itself, if a tree could save at most this much."""
        searching = self._PILOT_QUERIES * self._visit_cycles() / 2
        cycles = 60_000 + self._sample_rows * (100 + 8 * self._width + searching)
        if spare_cycles <= 2 * cycles:
            return False
        if spare_cycles >= 20 * cycles:
            return True
        # A pilot this dear needs a sign: a few features hold most of the spread.
        if self._few_features_dominate is None:
            spreads = np.sort(self._rows[:: 1 + self._count // 64].var(axis=0, dtype=np.float64))
            self._few_features_dominate = bool(spreads[-6:].sum() >= 0.8 * spreads.sum())
        return self._few_features_dominate

    def pilot(self, batch: Batch, chosen: Ints) -> None:
        """Estimate how many rows these queries would visit."""
        step = 1 if self._built else self._count // self._sample_rows
        tree = self if step == 1 else Tree(self._kernels, self._rows[::step], self._power)
        request = batch.request.subset(chosen[:: 1 + (len(chosen) - 1) // self._PILOT_QUERIES])
        # A query that is itself a training row would find its neighbour too easily.
        k = request.k + (request.skip is not None)
        trial = Batch(request._replace(k=k if step == 1 else min(k, 32), skip=None), self._power)
        everyone = np.arange(len(request.queries))
        engine = tree.built(request.threads)
        trial.run(engine, everyone, 0, range(1, 64), splittable=False)
        visits = trial.outcomes.sum() / len(everyone)
        # Visits grow as a power of the rows: 0 for a tree that prunes well, near 1 if it cannot.
        share = min(1, visits / tree._count)
        self.visits = visits * step ** (0.6 * share + 0.3 * share**4)

    def query_cycles(self, queries: int, k: int) -> float:
        visits = min(max(self.visits, 3 * k), 1.5 * self._count)
        return 200 + visits * self._visit_cycles() + 20 * _insertions(k, visits)

    def answer(self, batch: Batch, chosen: Ints, rival_cycles: float) -> Ints:
        k, engine = batch.request.k, self.built(batch.request.threads)
        if len(chosen) > 256 and self._rows.nbytes > self._BYTES_WORTH_ORDERING:
            chosen = _in_order_of_leaves(engine, self._count, batch, chosen)
        budget = 0  # unlimited
        if rival_cycles < math.inf:
            # What a query has visited is lost if it is given back, so a large batch, which has
            # passed a probe, is given more room than the probe was.
            room = 4 if len(chosen) > 256 else 1.5
            budget = int(room * rival_cycles / self._visit_cycles()) + 8 * k + 1024
        cycles = self.query_cycles(len(chosen), k)
        return batch.run(engine, chosen, cycles, range(1, 513), budget, splittable=False)

    def _visit_cycles(self) -> float:
        return 8 + 1.7 * self._measuring_cycles()

    def _build_cycles(self) -> float:
        return _tree_cycles(self._count, self._width)

    def _build(self, rows: core.Matrix, threads: int) -> core.Engine:
        return self._kernels.tree(rows, threads)


class ScreenedTree(Screen):
    """A kd-tree with a screen in its leaves. The plain tree's pilot serves it too."""

    _LARGEST_LEAF = 1024

    def __init__(self, kernels: core.Kernels, rows: Array, plain: Tree) -> None:
        super().__init__(kernels, rows, kernels.leaf_screen)
        self._plain = plain
        self.pilot, self.is_worth_a_pilot = plain.pilot, plain.is_worth_a_pilot

    def _run(self, batch: Batch, chosen: Ints, cycles: float, budget: int, guessing: int) -> Ints:
        engine = self.built(batch.request.threads)
        if len(chosen) > self._tile_queries:
            chosen = _in_order_of_leaves(engine, self._count, batch, chosen)
        blocks = self._blocks(1024, budget, guessing)
        return batch.run(engine, chosen, cycles, blocks, budget, guessing, splittable=False)

    def _share_scored(self) -> float:
        # Fitted: larger leaves prune less, and tiles run part empty.
        return 1.3 * math.sqrt(min(1, max(self._plain.visits, 256) / self._count))

    def _build_cycles(self) -> float:
        return 0.7 * _tree_cycles(self._count, self._width) + super()._build_cycles()

    def _build(self, rows: core.Matrix, threads: int) -> core.Engine:
        return self._kernels.screened_tree(rows, threads, self._LARGEST_LEAF)


def _in_order_of_leaves(tree: core.Engine, rows: int, batch: Batch, chosen: Ints) -> Ints:
    places = np.empty(len(batch.outcomes), dtype=np.int64)
    tree.locate(batch.queries, chosen, places, batch.request.threads)
    coarse = (places[chosen] >> (rows >> 16).bit_length()).astype(np.uint16)
    return chosen[np.argsort(coarse, kind="stable")]  # a radix sort, for 16 bits


def _tree_cycles(rows: int, width: int) -> float:
    return rows * (40 + 3 * width) * math.log(8 + rows / 32, 8) + 20_000


def _insertions(k: int, rows: float) -> float:
    """How many of these rows, in random order, enter a list of k."""
    return k * (1 + math.log(max(1, rows / k)))
