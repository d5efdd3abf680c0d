"""A request on its way through the engines: its lists so far, and who is still waiting."""

import math

import numpy as np

from fastnn._backends.native import core
from fastnn._backends.native.legacy import Request
from fastnn._base.types import Ints
from fastnn._contract.merge import merge
from fastnn._contract.results import NeighborLists

# Waking threads costs about a tenth of the first figure, and merging their lists of the second.
_CYCLES_WORTH_THREADS = 100_000
_CYCLES_WORTH_SPLITTING = 1_500_000
_TASKS_A_THREAD = 8


class Batch:
    def __init__(self, request: Request, power: float) -> None:
        queries = request.queries
        assert isinstance(queries, np.ndarray)
        self.request = request
        self.power = power
        self.queries = core.Matrix(queries)
        shape = len(queries), request.k
        self.lists = NeighborLists(np.empty(shape), np.empty(shape, dtype=np.int64))
        self.outcomes = np.empty(len(queries), dtype=np.int64)
        self.light_run: tuple[core.Engine, int] | None = None
        """The engine and budget of the last run, if that was too little work for threads."""
        self.piloted = math.inf  # how many queries were waiting at the last pilot of a tree

    def run(
        self,
        engine: core.Engine,
        chosen: Ints,
        cycles: float,
        blocks: range,
        budget: int = 0,
        guessing: int = core.CAREFUL,
        splittable: bool = True,
    ) -> Ints:
        """Search for the chosen queries, and return those that the engine gave back.

        `cycles` is the cost of one query; `blocks` holds the sizes of block that suit the engine.
        """
        request, count = self.request, len(chosen)
        is_light = cycles * count <= _CYCLES_WORTH_THREADS
        threads = 1 if is_light else request.threads
        self.light_run = (engine, budget) if is_light else None
        if (
            splittable
            and threads > 1
            and count < blocks.start * threads
            and cycles * count > _CYCLES_WORTH_SPLITTING
        ):
            self._run_split(engine, chosen, budget, guessing)
        else:
            block = (
                count if threads == 1 and count < blocks.stop else _block(count, threads, blocks)
            )
            engine.search(
                self.queries, *self.lists, self.outcomes, chosen, request.bounds, request.skip,
                self.power, threads, block, 1, budget, guessing,
            )  # fmt: skip
        if not budget:
            return chosen[:0]
        returned = chosen[self.outcomes[chosen] < 0]
        if len(returned):
            # The rows found so far are real, so the last of them limits the next engine's search.
            bounds = np.full(len(self.outcomes), np.inf)
            bounds[returned] = self.lists.keys[returned, -1]
            if request.bounds is not None:
                np.minimum(bounds, request.bounds, out=bounds)
            self.request = request._replace(bounds=bounds)
        return returned

    def _run_split(self, engine: core.Engine, chosen: Ints, budget: int, guessing: int) -> None:
        """Too few queries to share out: each thread takes some of the rows instead."""
        queries, k, threads, bounds, skip = self.request.subset(chosen)
        assert isinstance(queries, np.ndarray)
        parts = NeighborLists.blank(len(chosen), threads * k)
        outcomes = np.zeros((len(chosen), threads), dtype=np.int64)
        engine.search(
            core.Matrix(np.ascontiguousarray(queries)), *parts, outcomes.ravel(), None, bounds,
            skip, self.power, threads, len(chosen), threads, budget, guessing,
        )  # fmt: skip
        self.lists.put(chosen, merge([parts], k))
        self.outcomes[chosen] = outcomes.min(axis=1)


def _block(count: int, threads: int, blocks: range) -> int:
    """A size that gives every thread the same number of tasks, and several if it can."""
    size = min(max(count // (threads * _TASKS_A_THREAD), blocks.start), blocks[-1])
    tasks = threads * math.ceil(count / (size * threads))
    return blocks.step * math.ceil(count / (tasks * blocks.step))
