"""Refit the planner's constants to this machine: `python3 run.py bench costs`.

It times every plausible engine on each workload, and finds the constants under which the estimates
match best, by least squares on their logarithms. It prints those that moved, to be copied into
src/fastnn/_backends/native/costs.py if they also improve `bench planner` on other CPUs.
"""

from functools import partial

import numpy as np

import fastnn
from bench import planner, workloads
from bench.timing import THREADS, duration, markdown
from fastnn._backends.native import costs

# Many constants are nearly interchangeable, so each is also pulled towards its present value.
PULL = 0.3


def measurements():
    """(workload, engine, its estimator, its seconds)"""
    for workload in planner.WORKLOADS:
        search = partial(fastnn.search, *workloads.load(workload), threads=THREADS)
        estimators = planner.plausible_engines(search)
        times = planner.engine_times(search, estimators)
        yield from ((workload, name, each, times[name]) for name, each in estimators.items())


def errors(measured):
    """The logarithm of each estimate over its time. Only ratios within a workload matter."""
    logs = np.log([estimator() / seconds for _, _, estimator, seconds in measured])
    workload = np.unique([each[0] for each in measured], return_inverse=True)[1]
    return logs - (np.bincount(workload, logs) / np.bincount(workload))[workload]


def tables():
    from scipy.optimize import least_squares

    measured = list(measurements())
    present = {name: value for name, value in vars(costs).items() if name.isupper()}

    def residuals(log_factors):
        for (name, value), factor in zip(present.items(), np.exp(log_factors), strict=True):
            setattr(costs, name, value * factor)
        return np.append(errors(measured), PULL * log_factors)

    before = errors(measured)
    fitted = least_squares(residuals, np.zeros(len(present))).x
    after = residuals(fitted)[: len(measured)]
    lines = [
        [workload, engine, duration(seconds), f"{np.exp(old):.2f}", f"{np.exp(new):.2f}"]
        for (workload, engine, _, seconds), old, new in zip(measured, before, after, strict=True)
    ]
    print(markdown(["Workload", "Engine", "Time", "Estimate / time", "Refitted"], lines))
    print(f"Typical error: {np.expm1(before.std()):.0%}; refitted, {np.expm1(after.std()):.0%}")
    for name, value in present.items():
        if abs(getattr(costs, name) / value - 1) > 0.1:
            print(f"{name} = {getattr(costs, name):.3g}  # was {value:g}")
    yield from ()
