"""Choosing engines for dense rows.

The cheapest engine goes first, and the queries that it leaves unanswered go to the cheapest of the
rest. The exact scan answers every query. Every engine is exact, so the choice affects only the
time.
"""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from fastnn._backends.native import core
from fastnn._backends.native.engines import Engine, ExactScan, Workload, engines_for
from fastnn._backends.native.sample import Sample
from fastnn._backends.native.tasks import Run
from fastnn._base.types import Ints
from fastnn._contract.backend import Setup
from fastnn._contract.rows import Rows

_MIN_QUERIES_EXPECTED_BY_AN_INDEX = 256
_TRIAL_QUERIES = 24
_MAX_REMEMBERED_CHOICES = 256
_MAX_DIRECT_QUERIES = 8  # so few gain nothing from being ordered, or from a trial
_GUESSED_WITHIN_A_RADIUS = 16


class _Choice(NamedTuple):
    engine: Engine
    fallback: float
    """The cycles per query of the next cheapest engine."""
    work: Workload
    expires: float = math.inf
    """Once the planner has seen this many queries, it retries the engines that failed."""
    direct: tuple[core.Built, Run] | None = None
    """The built engine and its arguments, so that a small batch needs no planning."""


class Planner:
    def __init__(self, kernels: core.Kernels, rows: Rows, setup: Setup) -> None:
        self.engines = engines_for(kernels, rows, setup)
        self._rows = rows
        self._min_expected = _MIN_QUERIES_EXPECTED_BY_AN_INDEX if setup.reused else 0
        self._queries_seen = 0
        self._choices: dict[Hashable, _Choice] = {}

    def answer(self, job: core.Job[Any]) -> None:
        """Fill the job's output."""
        count, collector = job.count, job.request.collector
        # An index that has answered many queries will probably answer as many again.
        seen = self._queries_seen = self._queries_seen + count
        expected = seen if seen > self._min_expected else self._min_expected
        work = None if count <= _MAX_DIRECT_QUERIES else self._workload(job, expected)
        situation: Hashable = job.k, collector.enough, count, expected.bit_length(), job.threads
        situation = situation if work is None else _situation(work, job)
        choice = self._choices.get(situation)
        if choice and seen > choice.expires:
            choice = None
        if choice and choice.direct and not choice.direct[0].search(job, None, *choice.direct[1]):
            return

        work = work or self._workload(job, expected)
        choice = self._in_turn(job, work, choice)
        if choice is None or len(self._choices) > _MAX_REMEMBERED_CHOICES:
            self._choices.clear()
        if choice is not None:
            if count <= _MAX_DIRECT_QUERIES:
                engine, fallback, work = choice[:3]
                direct = engine.built(job, work), engine.plan(job, count, work, fallback)
                choice = choice._replace(direct=direct)
            self._choices[situation] = choice

    def estimates(self, job: core.Job[Any]) -> tuple[float, float]:
        """The cycles per query of the cheapest engine, and of the cheapest that scans all rows."""
        work = self._workload(job, max(job.count + self._queries_seen, self._min_expected))
        choice = self._cheapest(self.engines, job, np.arange(job.count, dtype=np.int64), work)
        self._choices[_situation(work, job)] = choice  # the search itself is likely to follow
        best, work = choice.engine, choice.work
        plain = work._replace(is_symmetric=False)
        scans = [engine.cycles(plain) for engine in self.engines if not engine.depends_on_data]
        return best.cycles(work), min(scans, default=math.inf)

    def _workload(self, job: core.Job[Any], expected: int) -> Workload:
        request, count, k = job.request, job.count, job.k
        collector = request.collector
        is_symmetric = k > 0 and self._rows.is_same(request.queries)
        skip = request.skip if is_symmetric else None
        radius = math.inf
        if request.thresholds is not None and count > _MAX_DIRECT_QUERIES:
            sample = np.sort(request.thresholds[:: 1 + count // 32])
            radius = math.sqrt(max(sample[len(sample) // 2], 0))
        stops_early = k > 0 or collector.enough < len(self._rows)
        return Workload(
            count,
            k or min(collector.enough, _GUESSED_WITHIN_A_RADIUS),
            expected,
            is_symmetric,
            listed=collector.expected,
            fold_share=0 if skip is None else int(skip[0, 1] - skip[0, 0]) / count,
            radius=radius,
            may_be_nearer=radius == math.inf or stops_early,
        )

    def _in_turn(
        self, job: core.Job[Any], whole: Workload, choice: _Choice | None
    ) -> _Choice | None:
        """Returns the choice that answered most of the queries, if any did."""
        pending = np.arange(job.count, dtype=np.int64)
        untried, success = self.engines, None
        while len(pending):
            offered = len(pending)
            work = whole._replace(
                queries=offered,
                expected=whole.expected * offered / job.count,
                is_symmetric=whole.is_symmetric and offered > 0.9 * job.count,
                is_fallback=untried is not self.engines,
            )
            choice = choice or self._cheapest(untried, job, pending, work)
            engine = choice.engine
            pending = _attempt(choice, job, pending)
            if 2 * (offered - len(pending)) > job.count:
                success = choice
                if untried is not self.engines and job.count <= _TRIAL_QUERIES:
                    success = choice._replace(expires=self._queries_seen + 16 * job.count)
            elif 2 * len(pending) > offered > _TRIAL_QUERIES:
                engine.release()
            untried, choice = [other for other in untried if not other.fails_like(engine)], None
        return success

    def _cheapest(
        self, engines: list[Engine], job: core.Job[Any], pending: Ints, work: Workload
    ) -> _Choice:
        cycles = {engine: engine.cycles(work) for engine in engines if not engine.depends_on_data}
        if not cycles:
            return _Choice(engines[0], math.inf, work)
        if min(cycles.values()) * work.expected > 8 * Sample.cycles(self._rows.shape[1]):
            work = work._replace(is_sampled=True)
            cycles = {engine: engine.cycles(work) for engine in cycles}
        for engine in engines:
            if engine.depends_on_data and engine.estimate(job, pending, work, min(cycles.values())):
                cycles[engine] = engine.cycles(work)
        best = min(cycles, key=cycles.__getitem__)
        del cycles[best]
        return _Choice(best, min(cycles.values(), default=math.inf), work)


def _situation(work: Workload, job: core.Job[Any]) -> Hashable:
    """The cache key of an engine choice. Workloads of similar size share one."""
    sizes = work.queries, work.expected, work.listed, min(work.radius, 1e300)
    scales = (math.frexp(each)[1] for each in sizes)
    return *scales, work.k, job.k, job.threads, work.is_symmetric, work.may_be_nearer


def _attempt(choice: _Choice, job: core.Job[Any], pending: Ints) -> Ints:
    """Let an engine answer what it can. If it has a fallback, it must first pass a trial."""
    engine, fallback, work = choice[:3]
    if isinstance(engine, ExactScan) or fallback == math.inf or len(pending) < 32 * _TRIAL_QUERIES:
        return engine.answer(job, pending, work, fallback)
    places = np.arange(_TRIAL_QUERIES, dtype=np.int64) * (len(pending) // _TRIAL_QUERIES)
    left = engine.answer(job, pending[places], work, fallback)
    if 3 * len(left) >= _TRIAL_QUERIES:
        return np.concatenate([left, np.delete(pending, places)])
    return engine.answer(job, pending, work, fallback)  # repeating the trial costs less than a copy
