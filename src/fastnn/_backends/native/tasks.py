"""Cutting one engine's search into tasks for threads."""

import math
from typing import Any, NamedTuple

from fastnn._backends.native import core
from fastnn._base.types import Ints

_CYCLES_WORTH_THREADS = 100_000  # about ten times the cost of waking them
_CYCLES_WORTH_SPLITTING = 30_000  # about ten times the cost of a second list for a query
_TASKS_PER_THREAD = 8


class Run(NamedTuple):
    """The arguments of `Built.search` that follow the queries."""

    threads: int
    block: int
    budget: int
    guessing: int
    splits: int


def plan_run(
    count: int,
    threads: int,
    cycles: float,
    blocks: range,
    budget: int = 0,
    guessing: int = core.KTH_SO_FAR,
    splittable: bool = False,
) -> Run:
    """`cycles` is the cost of one query; `blocks` holds the sizes of block that suit the engine."""
    if threads == 1 or cycles * count <= _CYCLES_WORTH_THREADS:
        block = count if count < blocks.stop else _block(count, 1, blocks)
        return Run(1, block, budget, guessing, 1)
    if splittable and count < blocks.start * threads and cycles > _CYCLES_WORTH_SPLITTING * threads:
        # Too few queries to share out: each thread takes some of the rows instead.
        return Run(threads, min(count, blocks[-1]), budget, guessing, threads)
    return Run(threads, _block(count, threads, blocks), budget, guessing, 1)


def execute(built: core.Built, job: core.Job[Any], chosen: Ints, run: Run) -> Ints:
    """Search for the chosen queries, and return those that are left unanswered."""
    return unanswered(job, chosen) if built.search(job, chosen, *run) else chosen[:0]


def unanswered(job: core.Job[Any], chosen: Ints) -> Ints:
    left = job.unanswered(chosen)
    if len(left):
        job.tighten(left)
    return left


def _block(count: int, threads: int, blocks: range) -> int:
    """A size that gives every thread the same number of tasks, and several if it can."""
    size = min(max(count // (threads * _TASKS_PER_THREAD), blocks.start), blocks[-1])
    tasks = threads * math.ceil(count / (size * threads))
    return blocks.step * math.ceil(count / (tasks * blocks.step))
