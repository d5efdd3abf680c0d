"""What the benchmark scripts share: a timer, a fresh process, and a table of ratios."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

THREADS = 2


class Comparison(NamedTuple):
    task: str
    peer: str
    peer_seconds: float
    seconds: float
    target: float
    """The least ratio of the peer's time to fastnn's that is aimed for."""


def best_time(call, budget=2.0, runs=2):
    """The shortest run of `call` within `budget` seconds; at least `runs`, unless very slow."""
    times, spent = [], 0
    while len(times) < runs or spent < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        spent += times[-1]
        if times[0] > 4 * budget:
            break
    return min(times)


def in_own_process(function, *args):
    """Call a module-level function in a new interpreter: libraries slow each other down."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def duration(seconds):
    # The unit changes where three digits would round up to 1e+03.
    if seconds < 0.9995e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def table(comparisons):
    rows = []
    for task, peer, peer_seconds, seconds, target in comparisons:
        ratio = peer_seconds / seconds
        goal = f"{target:.2g}" if target < 1 else f"{target:g}"
        goal += "" if ratio >= target else " (missed)"
        rows.append([task, duration(seconds), peer, duration(peer_seconds), f"{ratio:.2f}", goal])
    return markdown(["Task", "fastnn", "Against", "Its time", "Ratio", "Target"], rows)
