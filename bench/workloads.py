"""The benchmark's data sets. Each function returns (training rows, queries, k).

`letter`, `shuttle`, `dna` and `sonar` are read from Debian's r-cran-mlbench, and `fashion` from its
dataset-fashion-mnist. FASTNN_MLBENCH and FASTNN_FASHION name other folders for their files.
"""

import gzip
import os
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from fastnn import datasets

MLBENCH = Path(os.environ.get("FASTNN_MLBENCH", "/usr/lib/R/site-library/mlbench/data"))
FASHION = Path(os.environ.get("FASTNN_FASHION", "/usr/share/datasets/fashion-mnist"))


def cut(points, queries, k):
    points = np.ascontiguousarray(points, dtype=np.float64)
    return points[:-queries], points[-queries:], k


def random_fifth(points, k=5):
    return cut(np.random.default_rng(0).permutation(points), len(points) // 5, k)


def gauss(rows, width, queries, k):
    if width != 2:
        points = datasets.make_gaussians(rows + queries, width, random_state=0)[:, :-1]
        return cut(points, queries, k)
    # For two features make_gaussians draws other classes than its unit-variance ones.
    rng = np.random.default_rng(0)
    points = rng.normal(size=(rows + queries, 2))
    points[:, 0] += 2 * rng.integers(2, size=len(points))
    return cut(points, queries, k)


def wdbc_scaled():
    wdbc = datasets.load_wdbc()[:, :-1]
    rng = np.random.default_rng(0)
    return cut(rng.multivariate_normal(wdbc.mean(axis=0), np.cov(wdbc.T), 100_000), 20_000, 5)


def mlbench(name, label):
    import rdata

    with warnings.catch_warnings(action="ignore"):
        table = rdata.read_rda(MLBENCH / f"{name}.rda")[name]
    return random_fifth(table.drop(columns=label).astype(float).to_numpy())


def fashion():
    training, test = (
        np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16).reshape(-1, 784)
        for path in (FASHION / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
    )
    return training.astype(np.float64), test[:2000].astype(np.float64), 5


def landsat():
    return cut(np.vstack(datasets.load_landsat())[:, :-1], 2000, 5)


def awkward(kind):
    """50,000 rows of 24 features and 5,000 queries, spoiled in one way."""
    rng = np.random.default_rng(1)
    points = rng.normal(size=(55_000, 24))
    match kind:
        case "outliers":
            points[rng.random(len(points)) < 0.01] *= 1e4
        case "unscaled":
            points *= np.logspace(0, 3, 24)
        case "clusters":
            points += 300 * rng.normal(size=(20, 24))[rng.integers(20, size=len(points))]
        case "duplicates":
            points[:50_000][rng.random(50_000) < 0.5] = 0
        case "sorted":
            points[:, 0] *= 3
            points[:50_000] = points[np.argsort(points[:50_000, 0])]
        case "far-queries":
            points[50_000:] += 40
        case "heavy-tails":
            points = np.exp(1.5 * points)
        case "binary":
            points = points > 0.5
        case "low-rank":
            points = points[:, :5] @ rng.normal(size=(5, 24))
    return cut(points, 5000, 10)


# With each, the multiple of the fastest peer that is aimed for.
MAIN = {
    "gauss30-k1": (partial(gauss, 100_000, 30, 10_000, 1), 6),
    "gauss30-k10": (partial(gauss, 100_000, 30, 10_000, 10), 5),
    "gauss30-k100": (partial(gauss, 100_000, 30, 5000, 100), 2.5),
    "gauss128": (partial(gauss, 100_000, 128, 5000, 10), 4),
    "gauss8": (partial(gauss, 200_000, 8, 20_000, 5), 8),
    "gauss3": (partial(gauss, 1_000_000, 3, 250_000, 10), 5),
    "gauss2": (partial(gauss, 1_000_000, 2, 250_000, 1), 3.5),
    "wdbc-scaled": (wdbc_scaled, 3),
    "letter": (partial(mlbench, "LetterRecognition", "lettr"), 3),
    "shuttle": (partial(mlbench, "Shuttle", "Class"), 2),
    "fashion": (fashion, 3.5),
}

_KINDS = "outliers unscaled clusters duplicates sorted far-queries heavy-tails binary low-rank"
OTHERS = {
    "wdbc": (lambda: random_fifth(datasets.load_wdbc()[:, :-1]), 1.2),
    "sonar": (partial(mlbench, "Sonar", "Class"), 1.2),
    "abalone": (lambda: random_fifth(datasets.load_abalone()[:, :-1]), 1.2),
    "landsat": (landsat, 1.2),
    "dna": (partial(mlbench, "DNA", "Class"), 1.2),
    "short-wide": (partial(gauss, 400, 4096, 100, 3), 1.2),
    **{kind: (partial(awkward, kind), 1.2) for kind in _KINDS.split()},
}

ALL = MAIN | OTHERS
