"""Watching the planner, and overruling its costs, so that no test depends on fitted constants."""

import math
from typing import NamedTuple

import numpy as np
from direct import core

from fastnn._backends.native import dense, planner
from fastnn._backends.native.engines import Workload, engines_for
from fastnn._backends.native.sparse import InvertedIndex
from fastnn._backends.registry import current_backend
from fastnn._contract.backend import Setup
from fastnn._contract.collector import Nearest
from fastnn._contract.metric import as_metric
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows


def reused_searcher(rows, metric):
    """What an `Index` searches with. Unlike that, it takes more threads than there are cores."""
    backend = current_backend()
    searcher = backend.searcher(Rows(rows), Setup(as_metric(metric), backend, reused=True))
    return lambda queries, threads: searcher.search(Request(Rows(queries), Nearest(1), threads))


def estimates(rows, queries):
    """Each engine's cost, after as close a look at the rows as it ever takes."""
    metric, chosen = as_metric("sqeuclidean"), np.arange(len(queries), dtype=np.int64)
    job = core.Job(Request(Rows(queries), Nearest(5), 1), metric)
    work = Workload(len(queries), 5, 1e6, is_sampled=True)
    for engine in engines_for(current_backend(), Rows(rows), Setup(metric, current_backend())):
        engine.estimate(job, chosen, work, math.inf)
        yield engine.cycles(work)


class Call(NamedTuple):
    """One call of an engine's search in the core."""

    engine: str
    offered: int
    left: int
    threads: int = 0
    tasks: int = 0
    rows: int = 0
    is_symmetric: bool = False


class _WatchedBuilt:
    def __init__(self, built, name, rows, calls):
        self._built, self._name, self._rows, self._calls = built, name, rows, calls
        self.locate = built.locate

    def search(self, job, pending, threads, block, budget=0, guessing=core.KTH_SO_FAR, splits=1):
        left = self._built.search(job, pending, threads, block, budget, guessing, splits)
        offered = job.count if pending is None else len(pending)
        tasks = math.ceil(offered / block) * splits
        self._calls.append(Call(self._name, offered, left, threads, tasks, self._rows))
        return left

    def search_symmetric(self, job, threads, block, *rest):
        left = self._built.search_symmetric(job, threads, block, *rest)
        tasks = math.ceil(job.count / block) // 2
        self._calls.append(Call(self._name, job.count, left, threads, tasks, self._rows, True))
        return left


class Plans:
    """While this lives, every dense search goes through the planner, and is listed in `calls`."""

    def __init__(self, monkeypatch):
        self.calls, self._preferred, answer = [], (), InvertedIndex.answer

        def watched_engines(kernels, rows, *rest):
            engines = engines_for(kernels, rows, *rest)
            for engine in engines:
                self._watch(engine, len(rows))
                if self._preferred:
                    self._overrule(engine)
            return engines

        def watched_answer(index, job, queries, chosen):
            self.calls.append(Call("inverted", job.count if chosen is None else len(chosen), 0))
            return answer(index, job, queries, chosen)

        monkeypatch.setattr(dense, "MAX_SMALL_PRODUCT", 0)
        monkeypatch.setattr(dense, "thinning_mask", lambda *_: None)
        monkeypatch.setattr(dense, "search_distinct_queries", lambda ask, _, then: then(ask))
        monkeypatch.setattr(planner, "engines_for", watched_engines)
        monkeypatch.setattr(InvertedIndex, "answer", watched_answer)

    def prefer(self, *names):
        """Later planners take these engines in this order, and then the exact scan."""
        self._preferred = (*names, "exact")

    def answered_by(self, name):
        return sum(call.offered - call.left for call in self.calls if call.engine == name)

    def _watch(self, engine, rows):
        built = engine.built
        engine.built = lambda *given: _WatchedBuilt(built(*given), engine.name, rows, self.calls)

    def _overrule(self, engine):
        # Such cheap fallbacks also give every engine the least budget that it ever has.
        order = self._preferred
        cost = order.index(engine.name) if engine.name in order else len(order)
        engine.cycles, engine.estimate = lambda work: cost, lambda *arguments: True
