"""The searches that are timed. `load(name)` returns (training rows, queries, k).

`graph-W` is the rows of any workload W against themselves; its queries are None.
"""

from functools import partial

import numpy as np

from bench import data, tables
from bench.timing import TOY, sized
from fastnn import datasets

GRAPH_K = 15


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
    return random_fifth(data.mlbench(name, label))


def fashion():
    training, test = data.fashion_pixels("train"), data.fashion_pixels("t10k")[:2000]
    return training.astype(np.float64), test.astype(np.float64), 5


def glosses():
    embeddings = data.gloss_embeddings()
    return embeddings[:60_000], embeddings[60_000:], 10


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


def against_itself(rows):
    return rows, rows, 5


def one_hot(rows, width):
    return np.eye(width)[np.random.default_rng(0).integers(width, size=rows)]


def million(rows=1_000_000, width=50, clusters=30):
    """Well-separated clusters of very different sizes, each with ten factors and unit noise."""
    rng = np.random.default_rng(0)
    spread = 1 / np.sqrt(1 + np.arange(width) / 3)
    cluster = rng.choice(clusters, sized(rows), p=rng.dirichlet(np.full(clusters, 0.7)))
    points = rng.standard_normal((len(cluster), width), np.float32)
    for each in range(clusters):
        members = np.flatnonzero(cluster == each)
        centre, loadings = rng.normal(0, 6 * spread), rng.normal(0, 0.8 * spread, (10, width))
        points[members] += centre + rng.normal(size=(len(members), 10)) @ loadings
    return points, points[:10_000], GRAPH_K


def rare30():
    """gauss30's two classes, with 2% of the rows in one."""
    points = datasets.make_gaussians(200_000, 30, random_state=0)
    common, rare = (points[points[:, -1] == label] for label in np.unique(points[:, -1]))
    points = np.random.default_rng(0).permutation(np.vstack([common[:98_000], rare[:2000]]))
    return points[:, :-1], points[:, -1]


def wdbc_classes():
    """Each diagnosis drawn from its own mean and covariance in standardised WDBC."""
    wdbc, rng = datasets.load_wdbc(), np.random.default_rng(0)
    rows = (wdbc[:, :-1] - wdbc[:, :-1].mean(axis=0)) / wdbc[:, :-1].std(axis=0)
    labels, points = rng.choice(wdbc[:, -1], 100_000), np.empty((100_000, 30))
    for label in np.unique(labels):
        own, size = rows[wdbc[:, -1] == label], np.count_nonzero(labels == label)
        points[labels == label] = rng.multivariate_normal(own.mean(axis=0), np.cov(own.T), size)
    return points, labels


def labelled(name):
    """(training rows, their labels, queries), where a random fifth of a table is the queries."""
    synthetic = {"rare30": rare30, "wdbc-classes": wdbc_classes}
    X, y = synthetic[name]() if name in synthetic else tables.load(name)
    order = np.random.default_rng(0).permutation(len(X))[: sized(len(X))]
    training, test = order[len(order) // 5 :], order[: len(order) // 5]
    return X[training], y[training], X[test]


def unlabelled(name):
    rows, _, queries = labelled(name)
    return rows, queries, 5


MAIN = {
    "gauss30-k1": partial(gauss, 100_000, 30, 10_000, 1),
    "gauss30-k10": partial(gauss, 100_000, 30, 10_000, 10),
    "gauss30-k100": partial(gauss, 100_000, 30, 5000, 100),
    "gauss128": partial(gauss, 100_000, 128, 5000, 10),
    "gauss8": partial(gauss, 200_000, 8, 20_000, 5),
    "gauss3": partial(gauss, 1_000_000, 3, 250_000, 10),
    "gauss2": partial(gauss, 1_000_000, 2, 250_000, 1),
    "wdbc-scaled": wdbc_scaled,
    "letter": partial(mlbench, "LetterRecognition", "lettr"),
    "shuttle": partial(mlbench, "Shuttle", "Class"),
    "fashion": fashion,
    "fashion-pca": lambda: cut(data.fashion_components(), 10_000, 10),
    "glosses": glosses,
}

SMALL = {
    "wdbc": lambda: random_fifth(datasets.load_wdbc()[:, :-1]),
    "sonar": partial(mlbench, "Sonar", "Class"),
    "landsat": landsat,
    "dna": partial(mlbench, "DNA", "Class"),
    "short-wide": partial(gauss, 400, 4096, 100, 3),
}

_KINDS = "outliers unscaled clusters duplicates sorted far-queries heavy-tails binary low-rank"
AWKWARD = {kind: partial(awkward, kind) for kind in _KINDS.split()}

# Nearly all distances tie, or the rows are few and very wide: no bound can rule much out.
DEGENERATE = {
    "identity": lambda: against_itself(np.eye(3000)),
    "one-hot": lambda: against_itself(one_hot(5000, 2000)),
    "all-equal": lambda: cut(np.ones((22_000, 30)), 2000, 5),
    "very-wide": lambda: against_itself(np.random.default_rng(0).normal(size=(300, 50_000))),
}

# Real data that shows how fastnn does on what it has not seen. Never tune on these.
HELD_OUT = {
    "vehicle": partial(mlbench, "Vehicle", "Class"),
    "digits": lambda: random_fifth(data.digits()),
    "terrain": lambda: random_fifth(data.terrain_patches()),
    "photo": lambda: random_fifth(data.photo_patches("china.jpg", 6, 3)),
    "topics": lambda: random_fifth(data.newsgroup_topics()),
}

NARROW = {
    "colours": lambda: random_fifth(data.photo_patches("flower.jpg", 1, 2)),
    "abalone": lambda: random_fifth(datasets.load_abalone()[:, :-1]),
    "towns": lambda: random_fifth(data.towns()),
}
# The real tables of 2,000 rows or more, whose labels are classes or whole numbers, and two others.
LABELLED = ["Satellite", "DNA", "LetterRecognition", "Shuttle", "abalone", "winequality"]
LABELLED += ["rare30", "wdbc-classes"]

GRAPHS = [f"graph-{name}" for name in ("fashion", "glosses", "fashion-pca", "gauss30")]

SEARCHES = MAIN | SMALL | AWKWARD | DEGENERATE | HELD_OUT | NARROW
SEARCHES |= {"gauss30": MAIN["gauss30-k10"], "million": million}
SEARCHES |= {f"table-{name}": partial(unlabelled, name) for name in LABELLED}


def load(name):
    rows, queries, k = SEARCHES[name.removeprefix("graph-")]()
    if TOY:
        rows, queries = rows[:600, :800].copy(), queries[:60, :800].copy()
    return (rows, None, GRAPH_K) if name.startswith("graph-") else (rows, queries, k)
