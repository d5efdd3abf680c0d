"""Cross-validation, single queries, threads and growth."""

import os
import statistics
import subprocess
import sys
import timeit
from functools import partial

import numpy as np

import fastnn
from bench import cases, workloads
from bench.timing import THREADS, Comparison, best_time, in_own_process, sized, table


def _case(name):
    backend, call, operations = cases.prepare(name)
    with fastnn.use_backend(backend):
        return best_time(call) / operations


def _each(search, queries):
    return best_time(lambda: [search(query) for query in queries]) / len(queries)


def _million():
    return workloads.gauss(sized(1_000_000), 128, 20, 10)


def _fastnn_times():
    names = ["validate-wdbc", "validate-20000", "one-query", "reused-index"]
    names += ["gauss30-k1", "gauss30-k1:1", "gauss30-k1:numpy"]
    times = {name: _case(name) for name in names}
    times["reused-index:1"] = best_time(cases.reused_index(threads=1)[0])
    rows, queries, k = _million()
    times["one of a million"] = _each(
        partial(fastnn.Index(rows, threads=THREADS).search, k=k), queries
    )
    tenfold = workloads.gauss(sized(1_000_000), 30, sized(10_000), 1)
    times["tenfold"] = best_time(partial(fastnn.search, *tenfold, threads=THREADS))
    return times


def _sklearn_times():
    from scipy.spatial import cKDTree
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

    def validate(data):
        X, y, folds = data[:, :-1].copy(), data[:, -1], KFold(5, shuffle=True, random_state=0)
        return best_time(lambda: cross_val_score(KNeighborsClassifier(1), X, y, cv=folds))

    wdbc = fastnn.datasets.load_wdbc()
    times = {"one-query": _each(cKDTree(wdbc[:469, :-1]).query, wdbc[469:, :-1])}
    times |= {"validate-wdbc": validate(wdbc), "validate-20000": validate(cases.gaussians())}
    rows, queries, k = workloads.load("gauss30-k1")
    model = NearestNeighbors(algorithm="brute")
    return times | {"gauss30-k1:numpy": best_time(lambda: model.fit(rows).kneighbors(queries, k))}


def _faiss_time():
    import faiss

    rows, queries, k = _million()
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows.astype(np.float32))
    return _each(partial(index.search, k=k), queries.astype(np.float32)[:, None])


def _beside_a_busy_core():
    """Mean times on one thread and on all. The best run would hide the ones that stall."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    search = partial(fastnn.search, *workloads.load("landsat"))
    spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    with subprocess.Popen(spin, stdout=subprocess.PIPE) as spinner:
        try:
            spinner.stdout.readline()
            return [
                statistics.mean(timeit.repeat(partial(search, threads=n), repeat=100, number=1))
                for n in (1, THREADS)
            ]
        finally:
            spinner.kill()


def tables():
    ours, theirs = in_own_process(_fastnn_times), in_own_process(_sklearn_times)
    theirs |= {
        "one of a million": in_own_process(_faiss_time),
        "gauss30-k1": ours["gauss30-k1:1"],
        "reused-index": ours["reused-index:1"],
        "tenfold": 10 * ours["gauss30-k1"],
    }
    theirs["busy"], ours["busy"] = in_own_process(_beside_a_busy_core)
    rows = {
        "validate-wdbc": ("`n_validator`, 5 folds, WDBC", "`cross_val_score`"),
        "validate-20000": ("`n_validator`, 5 folds, 20,000 x 30", "`cross_val_score`"),
        "one-query": ("One query, built WDBC index", "cKDTree"),
        "one of a million": ("One query, built 1M x 128 index", "faiss `IndexFlatL2`"),
        "reused-index": ("One query and then 3,000, built 20,000 x 30 index", "one thread"),
        "busy": ("landsat while another process holds a core, mean time", "one thread"),
        "gauss30-k1:numpy": ("gauss30-k1, NumPy backend", "scikit-learn"),
    }
    # The main table has gauss30-k1's own time, so only ratios to it are given here.
    ratios = {key: theirs[key] / ours[key] for key in ("gauss30-k1", "tenfold")}
    text = (
        f"On gauss30-k1, two threads are {ratios['gauss30-k1']:.2f} times as fast as one, and ten "
        f"times the rows take {10 / ratios['tenfold']:.1f} times as long."
    )
    comparisons = (Comparison(*row, theirs[key], ours[key]) for key, row in rows.items())
    yield "calls", f"{table(comparisons)}\n\n{text}"
