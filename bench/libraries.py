"""How each library is called.

`build(rows, setting, batch)` returns `search(queries, k)`, which returns row numbers. `batch` is
the number of queries in the whole workload, even when only a share of them is timed.
"""

import functools
import importlib
import importlib.metadata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bench.timing import THREADS


def _fastnn(rows, backend, _):
    import fastnn

    def search(queries, k):
        with fastnn.use_backend(backend or fastnn.available_backends()[0]):
            return fastnn.search(rows, queries, k, threads=THREADS).indices

    return search


def _sklearn(rows, algorithm, batch, module="sklearn.neighbors"):
    # Its brute search uses OpenMP by itself, and n_jobs only slows its small calls.
    jobs = THREADS if algorithm == "kd_tree" and batch > 1000 else None
    model = importlib.import_module(module).NearestNeighbors(algorithm=algorithm, n_jobs=jobs)
    model.fit(rows)
    return lambda queries, k: model.kneighbors(queries, k)[1]


@functools.cache
def _faiss_blas_threshold():
    return importlib.import_module("faiss").cvar.distance_compute_blas_threshold


def _faiss(rows, _, batch):
    import faiss

    usual = _faiss_blas_threshold()

    def search(queries, k):
        # A share of the queries must take the route that all of them would.
        faiss.cvar.distance_compute_blas_threshold = usual * len(queries) // batch
        return faiss.knn(queries, rows, k)[1]

    return search


def _panorama(rows, levels, _):
    import faiss

    width = rows.shape[1]
    flat = faiss.IndexFlatL2Panorama(width, levels)
    index = faiss.IndexPreTransform(faiss.PCAMatrix(width, width), flat)
    index.train(rows)
    index.add(rows)
    return lambda queries, k: index.search(queries, k)[1]


def _pykdtree(rows, leaf, _):
    from pykdtree.kdtree import KDTree

    tree = KDTree(rows, leafsize=leaf)
    return lambda queries, k: tree.query(queries, k)[1]


def _ckdtree(rows, balanced, batch):
    from scipy.spatial import cKDTree

    tree = cKDTree(rows, balanced_tree=balanced)
    return lambda queries, k: tree.query(queries, k, workers=THREADS if batch > 500 else 1)[1]


def _quitefastmst(rows, algorithm, _):
    from quitefastmst import knn_euclid

    return lambda queries, k: knn_euclid(rows, k, queries, algorithm=algorithm)[1]


def _pynndescent(rows, *_):
    from pynndescent import NNDescent

    return lambda _, k: NNDescent(rows, n_neighbors=k).neighbor_graph[0]


def _brute_or_tree(_, width):
    # On wider rows, building their tree takes longer than their whole brute search.
    return ["brute", "kd_tree"] if width <= 128 else ["brute"]


def _panorama_levels(rows, width):
    if not 30 <= width <= rows:
        return []
    return [2, 8] if width < 256 else [4, 16]


class Library(NamedTuple):
    package: str
    build: Callable
    settings: Callable = lambda rows, width: [None]
    """Those to try on data of this shape, of which the fastest counts; none if it is unsuited."""
    dtype: type | None = None
    """What it is handed, converted off the clock; None for the data's own type."""


OURS = {
    "fastnn": Library("fastnn-exact", _fastnn),
    "fastnn AVX2": Library("fastnn-exact", _fastnn, lambda *_: ["avx2"]),
    "fastnn NumPy": Library("fastnn-exact", _fastnn, lambda *_: ["numpy"]),
}
# The likely fastest come first, since the others are then seen to be hopeless sooner.
PEERS = {
    "intelex": Library(
        "scikit-learn-intelex",
        functools.partial(_sklearn, module="sklearnex.neighbors"),
        _brute_or_tree,
        np.float32,
    ),
    "faiss": Library("faiss-cpu", _faiss, dtype=np.float32),
    "Panorama": Library("faiss-cpu", _panorama, _panorama_levels, np.float32),
    "scikit-learn": Library("scikit-learn", _sklearn, _brute_or_tree),
    "pykdtree": Library("pykdtree", _pykdtree, lambda _, width: [16, 48] * (width < 128)),
    "cKDTree": Library("scipy", _ckdtree, lambda *_: [False, True], np.float64),
    "quitefastmst": Library(
        "quitefastmst", _quitefastmst, lambda _, width: ["kd_tree"] * (2 <= width <= 20), np.float64
    ),
}
APPROXIMATE = {"pynndescent": Library("pynndescent", _pynndescent, dtype=np.float32)}
LIBRARIES = OURS | PEERS | APPROXIMATE


def version(name):
    """None if the library is missing."""
    try:
        return importlib.metadata.version(LIBRARIES[name].package)
    except importlib.metadata.PackageNotFoundError:
        return None


def usual():
    """fastnn and every exact peer; also fastnn held to AVX2, on a CPU that has more."""
    import fastnn

    return ["fastnn", *["fastnn AVX2"] * ("avx2" in fastnn.available_backends()[1:]), *PEERS]
