"""What the benchmarks share: a timer, a fresh process, peak memory, and Markdown tables."""

import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

THREADS = 2
# Set by `--toy`, which only shows that the benchmarks run.
TOY = "FASTNN_BENCH_TOY" in os.environ
# A run this long averages out the machine's noise by itself, so it is not repeated.
SLOW_SECONDS = 2.0


class Comparison(NamedTuple):
    task: str
    peer: str
    peer_seconds: float
    seconds: float


def sized(count):
    """`count` rows or queries, or far fewer under `--toy`."""
    return min(count, max(200, count // 200)) if TOY else count


def timed(call, budget=1.0, runs=2):
    """The shortest time of `call`, and its last result.

    It runs for `budget` seconds and at least `runs` times, or once if it is slow.
    """
    times, spent = [], 0
    while True:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        spent += times[-1]
        if TOY or (spent >= budget and (len(times) >= runs or times[0] > SLOW_SECONDS)):
            return min(times), result
        del result  # freed off the clock, and before the next one is allocated


def best_time(call, budget=1.0, runs=2):
    return timed(call, budget, runs)[0]


def new_process(**options):
    """A new interpreter, as an executor. Libraries that share a process slow each other down."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), **options)


def in_own_process(function, *args):
    """Call a module-level function in a new interpreter."""
    with new_process() as process:
        return process.submit(function, *args).result()


def peak_mib():
    """The most memory that this process has held."""
    # Linux's getrusage carries the peak of the parent process across exec.
    if sys.platform == "linux":
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if "VmHWM" in line) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def added_mib(call):
    """How far `call` takes the process's memory above what it holds now, and its result."""
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak of loading the data
    before = peak_mib()
    result = call()
    return peak_mib() - before, result


def duration(seconds):
    # The unit changes where three digits would round up to 1e+03.
    if seconds < 0.9995e-3:
        return f"{seconds * 1e6:.3g} µs"
    if seconds < 0.9995:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 999.5 else f"{seconds:,.0f} s"


def markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def table(comparisons):
    rows = [
        [task, duration(seconds), peer, duration(peer_seconds), f"{peer_seconds / seconds:.2f}"]
        for task, peer, peer_seconds, seconds in comparisons
    ]
    return markdown(["Task", "fastnn", "Against", "Its time", "Ratio"], rows)
