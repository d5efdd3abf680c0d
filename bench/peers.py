"""Exact search against the other CPU libraries: build + search, one process a library."""

import importlib
import importlib.metadata
import math
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.timing import THREADS, best_time, in_own_process


def _fastnn(data, queries, k, backend, _):
    import fastnn

    with fastnn.use_backend(backend or fastnn.available_backends()[0]):
        return fastnn.search(data, queries, k, threads=THREADS).indices


def _sklearn(data, queries, k, algorithm, batch, module="sklearn.neighbors"):
    # Its brute search uses OpenMP by itself, and n_jobs only slows its small calls.
    jobs = THREADS if algorithm == "kd_tree" and batch > 1000 else None
    model = importlib.import_module(module).NearestNeighbors(algorithm=algorithm, n_jobs=jobs)
    return model.fit(data).kneighbors(queries, k)[1]


def _intelex(data, queries, k, algorithm, batch):
    return _sklearn(data, queries, k, algorithm, batch, "sklearnex.neighbors")


def _faiss(data, queries, k, *_):
    import faiss

    return faiss.knn(queries, data, k)[1]


def _pykdtree(data, queries, k, leaf, _):
    from pykdtree.kdtree import KDTree

    return KDTree(data, leafsize=leaf).query(queries, k)[1]


def _ckdtree(data, queries, k, balanced, batch):
    from scipy.spatial import cKDTree

    workers = THREADS if batch > 500 else 1
    return cKDTree(data, balanced_tree=balanced).query(queries, k, workers=workers)[1]


class Library(NamedTuple):
    package: str
    search: object
    """Its last argument is the size of the whole batch, even when only a share is timed."""
    settings: tuple
    """The fastest of these counts."""
    dtype: type = np.float64
    most_features: float = math.inf


PEERS = {
    "scikit-learn": Library("scikit-learn", _sklearn, ("brute", "kd_tree")),
    "intelex": Library("scikit-learn-intelex", _intelex, ("brute", "kd_tree"), np.float32),
    "faiss": Library("faiss-cpu", _faiss, (None,), np.float32),
    "pykdtree": Library("pykdtree", _pykdtree, (16, 48), most_features=127),
    "cKDTree": Library("scipy", _ckdtree, (False, True)),
}
OURS = {
    "fastnn": Library("fastnn-exact", _fastnn, (None,)),
    "fastnn AVX2": Library("fastnn-exact", _fastnn, ("avx2",)),
}
LIBRARIES = OURS | PEERS

# A run that would take longer than this, and than ten times fastnn's, is timed on a share of the
# queries and scaled up. The fastest peer of a workload is always run in full.
LONGEST_SECONDS = 2.5
CHECKED_QUERIES = 200


class Result(NamedTuple):
    seconds: float
    wrong: float
    """The share of checked queries whose neighbours are not at the true distances, in order."""
    scaled: bool


def version(name):
    if name in OURS:
        import fastnn

        backend = OURS[name].settings[0]
        return fastnn.__version__ if backend in (None, *fastnn.available_backends()) else None
    try:
        return importlib.metadata.version(LIBRARIES[name].package)
    except importlib.metadata.PackageNotFoundError:
        return None


def squared_distances(query, rows):
    return np.square(rows - query).sum(axis=1)


def true_distances(data, queries, k):
    from scipy.spatial.distance import cdist

    lists = (cdist(query[None], data, "sqeuclidean")[0] for query in queries[:CHECKED_QUERIES])
    return np.array([np.sort(np.partition(row, k - 1)[:k]) for row in lists])


def _projected(search, count):
    """The time for `count` queries, from those for two shares of them."""
    few, more = 16, 64
    short = best_time(lambda: search(few), 0.5, runs=1)
    while True:
        long = best_time(lambda n=more: search(n), 0, runs=1)
        if more >= count:
            return long
        if long > max(2 * short, 0.3):
            return short + (long - short) * (count - few) / (more - few)
        more = min(4 * more, count)


def time_library(name, path, limit):
    library = LIBRARIES[name]
    data, queries, k, truth = np.load(path).values()
    rows, points = data.astype(library.dtype), queries.astype(library.dtype)
    count = len(queries)
    searches = [
        lambda n, setting=setting: library.search(rows, points[:n], int(k), setting, count)
        for setting in library.settings
    ]
    library.search(rows[:500], points[:16], 1, library.settings[0], count)  # imports it
    is_projected = count > 1000 and name in PEERS
    projections = [_projected(search, count) if is_projected else 0 for search in searches]
    best = min(projections)
    scaled = best > limit
    if scaled:
        seconds, search = best, searches[projections.index(best)]
    else:
        likely = [s for s, time in zip(searches, projections, strict=True) if time <= 2 * best]
        times = [best_time(lambda s=s: s(count), 1.0) for s in likely]
        seconds, search = min(times), likely[times.index(min(times))]
    # Libraries choose their arithmetic by the size of the batch, so the check keeps the batch.
    found = search(CHECKED_QUERIES if scaled else count).reshape(-1, k)[: len(truth)]
    got = np.array([squared_distances(q, data[i]) for q, i in zip(queries, found, strict=False)])
    return Result(seconds, (~np.isclose(got, truth, rtol=1e-13, atol=0)).any(axis=1).mean(), scaled)


def measure(workloads):
    """For each workload, each library's Result; None where data or a library is missing."""
    os.environ["OMP_NUM_THREADS"] = str(THREADS)
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "workload.npz"
        for workload, (make, _) in workloads.items():
            try:
                data, queries, k = make()
            except (FileNotFoundError, ModuleNotFoundError) as error:
                print(f"{workload}: missing ({error})", file=sys.stderr)
                results[workload] = None
                continue
            np.savez(path, data, queries, k, true_distances(data, queries, k))
            row = results[workload] = dict.fromkeys(LIBRARIES)
            limit = math.inf
            for name in filter(version, LIBRARIES):
                if data.shape[1] > LIBRARIES[name].most_features:
                    continue
                row[name] = in_own_process(time_library, name, path, limit)
                limit = max(LONGEST_SECONDS, 10 * row["fastnn"].seconds)
            while row[name := fastest_peer(row)].scaled:
                row[name] = in_own_process(time_library, name, path, math.inf)
            times = (f"{name} {r.seconds * 1e3:.4g}" for name, r in row.items() if r)
            print(f"{workload}: {ratio(row):.2f}x; ms: {', '.join(times)}", file=sys.stderr)
    return results


def fastest_peer(row):
    return min(filter(row.get, PEERS), key=lambda name: row[name].seconds)


def ratio(row, ours="fastnn"):
    return row[fastest_peer(row)].seconds / row[ours].seconds


def mean_ratio(results, ours="fastnn"):
    return statistics.geometric_mean(ratio(row, ours) for row in results.values() if row)


if __name__ == "__main__":
    from bench.workloads import ALL

    print(f"{mean_ratio(measure({name: ALL[name] for name in sys.argv[1:] or ALL})):.2f}")
