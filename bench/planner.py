"""The planner's choice beside each engine, forced."""

import contextlib
import math
from functools import partial
from unittest import mock

import fastnn
from bench import workloads
from bench.timing import THREADS, markdown, timed
from fastnn._backends.native import dense, planner

WORKLOADS = [
    *workloads.MAIN,
    *workloads.SMALL,
    *workloads.NARROW,
    *workloads.AWKWARD,
    "graph-fashion-pca",
]
# An engine that is expected to take this many times as long as another would take minutes.
HOPELESS = 5
ROUNDS = 6


def _total_cycles(engine, work):
    engine.release()
    return engine.cycles(work) * work.queries


@contextlib.contextmanager
def forcing(name, estimates=None):
    """Offer the queries to this engine first; with no name, note each engine's estimator."""
    cheapest = planner.Planner._cheapest

    def choose(self, engines, job, pending, work):
        if engines is not self.engines or (estimates and name is None):
            return cheapest(self, engines, job, pending, work)
        if name is None:
            sampled = work._replace(is_sampled=True)
            for engine in engines:
                if engine.estimate(job, pending, sampled, math.inf):
                    estimates[engine.name] = partial(_total_cycles, engine, sampled)
            return cheapest(self, engines, job, pending, work)
        (engine,) = (engine for engine in engines if engine.name == name)
        if engine.depends_on_data and name != "tree":
            work = work._replace(is_sampled=True)
            engine.estimate(job, pending, work, math.inf)
        others = [e.cycles(work) for e in engines if e is not engine and not e.depends_on_data]
        return planner._Choice(engine, min(others), work)

    with (
        mock.patch.object(planner.Planner, "_cheapest", choose),
        mock.patch.object(dense, "MAX_SMALL_PRODUCT", 0),
    ):
        yield


def plausible_engines(search):
    """For each engine that is not hopeless, a function that gives its expected cycles in all."""
    estimates = {}
    with forcing(None, estimates):
        search()
    least = min(estimate() for estimate in estimates.values())
    return {name: each for name, each in estimates.items() if each() < HOPELESS * least}


def engine_times(search, names):
    """The best time of each engine in a few rounds; that of the planner is under None."""
    times = dict.fromkeys([None, *names], math.inf)
    for turn in range(ROUNDS):
        for name, seconds in times.items():
            # One disturbed run must not settle a time, so only an engine that lost twice sits out.
            if name is None or turn < 2 or seconds < 1.5 * min(times.values()):
                with forcing(name) if name else contextlib.nullcontext():
                    times[name] = min(seconds, timed(search, 0.03, runs=1)[0])
    return times


def tables():
    backends = fastnn.available_backends()[:-1]
    ratios = {backend: {} for backend in backends}
    for workload in WORKLOADS:
        search = partial(fastnn.search, *workloads.load(workload), threads=THREADS)
        for backend in backends:
            with fastnn.use_backend(backend):
                times = engine_times(search, plausible_engines(search))
            chosen, best = times.pop(None), min(times, key=times.get)
            ratios[backend][f"{workload}, where {best} is best"] = chosen / times[best]
    lines = []
    for backend, found in ratios.items():
        mean, worst = math.prod(found.values()) ** (1 / len(found)), max(found, key=found.get)
        lines.append([backend, f"{mean:.2f}", f"{found[worst]:.2f}", worst])
    yield "planner", markdown(["Backend", "Geometric mean", "Worst", "On"], lines)
