"""Ctrl-C ends the core's long calls. tests/system sends real signals to whole searches.

The core looks for a signal every 50 ms, so each call here would take many times that.
"""

import _thread
import gc
import operator
import signal

import numpy as np
import pytest
from direct import (
    METRICS,
    SCREENS,
    SYMMETRIC,
    Rows,
    Way,
    builder,
    core,
    every,
    nearest_job,
    searcher,
)


@pytest.fixture(autouse=True)
def default_handler():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()  # Hypothesis has a callback there, which would swallow the KeyboardInterrupt
    yield
    gc.enable()
    signal.signal(signal.SIGINT, previous)


def is_cut_short(call):
    """Whether the call itself answers a Ctrl-C that has just come.

    No Python code runs between the two, so a call that ignores it adds its result to the list.
    """
    results = []
    with pytest.raises(KeyboardInterrupt):
        results.extend(map(operator.call, [_thread.interrupt_main, call]))
    return len(results) == 1


def overlapping_rows(rng, count, width):
    """They take little memory, and little time to make."""
    values = rng.integers(256, size=count + width - 1, dtype=np.uint8)
    return Rows(np.lib.stride_tricks.sliding_window_view(values, width))


@pytest.mark.slow
@every("tree", *SCREENS)
def test_a_build_is_cut_short(kernel, rng):
    rows = overlapping_rows(rng, 2**21, 256)
    assert is_cut_short(builder(kernel, rows, threads=2, cells=64))


@pytest.mark.slow
@every("exact", "tree", *SCREENS)
def test_a_single_task_is_cut_short(kernel, rng):
    built = builder(kernel, overlapping_rows(rng, 100_000, 64))()
    count = 20_000 if kernel.name in SCREENS else 1000
    job = nearest_job(overlapping_rows(rng, count, 64), METRICS[kernel.name][0])
    budget = 0 if kernel.name == "tree" else 300
    assert is_cut_short(searcher(built, job, Way(block=job.count), core.KTH_SO_FAR, budget))


@pytest.mark.slow
@every(*SYMMETRIC)
def test_many_short_rounds_are_cut_short(kernel, rng):
    rows = overlapping_rows(rng, 60_000, 16)
    job, way = nearest_job(rows, "sqeuclidean"), Way(2, 64, symmetric=True)
    assert is_cut_short(searcher(builder(kernel, rows)(), job, way, core.EXTRAPOLATE, 200))
