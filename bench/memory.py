"""What a search adds to the memory of a new process, beyond its inputs and outputs."""

import numpy as np

import fastnn
from bench import workloads
from bench.timing import THREADS, added_mib, in_own_process, markdown, sized


def _working(rows, queries, k, backend, algorithm):
    with fastnn.use_backend(backend):
        added, found = added_mib(
            lambda: fastnn.search(rows, queries, k, algorithm=algorithm, threads=THREADS)
        )
    working = added - sum(part.nbytes for part in found) / 2**20
    return [backend, algorithm, f"{rows.nbytes / 2**20:.0f}", f"{working:.0f}"]


def _search(rows, width, queries, *options):
    rng = np.random.default_rng(0)
    data, points = (rng.standard_normal((sized(count), width)) for count in (rows, queries))
    return [f"{rows:,} x {width}, {queries:,} queries", *_working(data, points, 1, *options)]


def _graph(name, backend):
    return [name, *_working(*workloads.load(name), backend, "auto")]


def tables():
    best = fastnn.available_backends()[0]
    searches = [
        (100_000, 30, 40_000, best, "auto"),
        (100_000, 30, 40_000, "numpy", "auto"),
        (1_000_000, 30, 10_000, best, "auto"),
        (1_000_000, 30, 100, best, "kd_tree"),
        (1_000_000, 3, 250_000, best, "kd_tree"),
    ]
    rows = [in_own_process(_search, *search) for search in searches]
    rows += [in_own_process(_graph, name, best) for name in workloads.GRAPHS]
    yield "memory", markdown(["Search", "Backend", "Algorithm", "Rows, MiB", "Working, MiB"], rows)
