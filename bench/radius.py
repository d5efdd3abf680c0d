"""Radius searches and the haversine metric, against scikit-learn, faiss and SciPy's cKDTree.

Every time includes the build, and is a library's best over the settings that could win.
"""

import warnings
from functools import partial
from itertools import chain

import numpy as np

import fastnn
from bench import workloads
from bench.timing import (
    THREADS,
    Comparison,
    added_mib,
    duration,
    in_own_process,
    markdown,
    sized,
    table,
    timed,
)

MOST_ROWS = 200_000
GRAPH_NEIGHBOURS = 30


def median_distance(rows, k):
    """The median distance to a k-th neighbour."""
    return float(np.median(fastnn.search(rows, None, k).distances[:, -1]))


def graph_input(name):
    rows = workloads.load(name)[0][:MOST_ROWS].copy()
    return rows, median_distance(rows, GRAPH_NEIGHBOURS)


def fastnn_graph(rows, radius):
    graph = fastnn.radius_neighbors_graph  # imported off the clock
    return lambda: graph(rows, radius).nnz


def sklearn_graph(rows, radius):
    from sklearn.neighbors import radius_neighbors_graph

    # It takes brute force for the wide rows and its kd-tree for the narrow ones.
    return lambda: radius_neighbors_graph(rows, radius, n_jobs=THREADS).nnz


def faiss_graph(rows, radius):
    import faiss
    from scipy.sparse import csr_matrix

    def graph():
        single = rows.astype(np.float32)
        index = faiss.IndexFlatL2(rows.shape[1])
        index.add(single)
        starts, squares, found = index.range_search(single, radius**2)
        edges = csr_matrix((squares, found, starts.astype(np.int64)), shape=(len(rows),) * 2)
        return edges.nnz - len(rows)

    return graph


def ckdtree_graph(rows, radius, route):
    from scipy.sparse import csr_matrix
    from scipy.spatial import cKDTree

    shape = (len(rows),) * 2

    def from_pairs():
        i, j = cKDTree(rows, balanced_tree=False).query_pairs(radius, output_type="ndarray").T
        return csr_matrix((np.ones(2 * len(i)), (np.r_[i, j], np.r_[j, i])), shape=shape).nnz

    def from_lists():
        tree = cKDTree(rows, balanced_tree=False)
        lists = tree.query_ball_point(rows, radius, workers=THREADS, return_sorted=False)
        starts = np.r_[0, np.cumsum(list(map(len, lists)))]
        found = np.fromiter(chain.from_iterable(lists), np.int64, starts[-1])
        return csr_matrix((np.ones(len(found)), found, starts), shape=shape).nnz - len(rows)

    return {"pairs": from_pairs, "lists": from_lists}[route]


def fastnn_pairs(rows, radius):
    return lambda: len(fastnn.Index(rows, copy=False).pairs(radius)[0])


def ckdtree_pairs(rows, radius, balanced):
    from scipy.spatial import cKDTree

    build = partial(cKDTree, rows, balanced_tree=balanced)
    return lambda: len(build().query_pairs(radius, output_type="ndarray"))


def places(count):
    """Latitudes and longitudes in radians, in towns of very different sizes."""
    rng = np.random.default_rng(0)
    towns = np.c_[np.arcsin(rng.uniform(-0.8, 0.9, 2000)), rng.uniform(-3, 3, 2000)]
    sizes = 1 / np.arange(1, 2001)
    chosen = rng.choice(2000, count, p=sizes / sizes.sum())
    return towns[chosen] + rng.normal(scale=0.005, size=(count, 2))


def model_of(library, **params):
    if library == "fastnn":
        return fastnn.NearestNeighbors(**(params | {"algorithm": "auto"}))
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_jobs=THREADS, **params)


def haversine(library, rows):
    model = model_of(library, n_neighbors=5, metric="haversine", algorithm="ball_tree")
    return lambda: model.fit(rows).kneighbors()[0].sum()


def within(library, rows, queries, radius, algorithm):
    model = model_of(library, algorithm=algorithm)
    return lambda: sum(map(len, model.fit(rows).radius_neighbors(queries, radius)[1]))


def radius_vote(library, rows, queries, radius):
    from sklearn import neighbors

    module = fastnn if library == "fastnn" else neighbors
    model = module.RadiusNeighborsClassifier(radius, outlier_label=0, n_jobs=THREADS)
    warnings.filterwarnings("ignore", "The number of unique classes")
    return lambda: model.fit(rows, np.arange(len(rows))).predict(queries).sum()


def measure(prepare, *args):
    """Seconds, added MiB and a number that sums up the answer."""
    call = prepare(*args)
    memory, (seconds, digest) = added_mib(lambda: timed(call))
    return seconds, memory, digest


def compare(task, ours, *peers):
    """A job is a function that prepares a call, and its arguments. A peer's has a name first."""
    seconds, _, digest = in_own_process(measure, *ours)
    results = [(in_own_process(measure, *job), name) for name, *job in peers]
    for (_, _, other), name in results:
        # faiss works in float32, and so puts a few pairs on the other side of the radius.
        assert np.isclose(other, digest, rtol=1e-3), f"{task}: {name} gives {other}, not {digest}"
    (peer_seconds, *_), peer = min(results)
    return Comparison(task, peer, peer_seconds, seconds)


def against_peers():
    wide, narrow = graph_input("fashion-pca"), graph_input("gauss3")
    yield compare(
        f"Radius graph of fashion-pca, {len(wide[0]):,} rows",
        (fastnn_graph, *wide),
        ("scikit-learn", sklearn_graph, *wide),
        ("faiss", faiss_graph, *wide),
    )
    yield compare(
        f"Radius graph of gauss3, {len(narrow[0]):,} rows",
        (fastnn_graph, *narrow),
        ("scikit-learn", sklearn_graph, *narrow),
        *(("cKDTree", ckdtree_graph, *narrow, route) for route in ("pairs", "lists")),
    )
    yield compare(
        "`pairs` of the same",
        (fastnn_pairs, *narrow),
        *(("cKDTree", ckdtree_pairs, *narrow, balanced) for balanced in (True, False)),
    )
    rows = places(sized(200_000))
    yield compare(
        f"Haversine, each of {len(rows):,} places against the others, k = 5",
        (haversine, "fastnn", rows),
        ("scikit-learn's ball tree", haversine, "scikit-learn", rows),
    )


def awkward_radii():
    rng = np.random.default_rng(0)
    rows, queries = (rng.normal(size=(sized(count), 30)) for count in (20_000, 3000))
    narrow = rows[:, :3].copy(), queries[:, :3].copy()
    radii = np.r_[1e9, np.full(len(queries) - 1, 0.2)]
    jobs = {
        "20,000 x 30 normal rows, radius 7": (within, rows, queries, 7, "brute"),
        "20,000 x 3, a radius for each query, one huge": (within, *narrow, radii, "kd_tree"),
        "The same rows as 20,000 classes, radius vote": (radius_vote, *narrow, 0.2),
    }
    for task, (prepare, *args) in jobs.items():
        ours, theirs = (
            in_own_process(measure, prepare, library, *args)
            for library in ("fastnn", "scikit-learn")
        )
        assert ours[2] == theirs[2], f"{task}: the answers differ"
        cells = [f"{duration(seconds)}, {memory:,.0f} MiB" for seconds, memory, _ in (ours, theirs)]
        yield [task, *cells, f"{theirs[0] / ours[0]:.2f}"]


def tables():
    header = ["3,000 queries: time and added memory", "fastnn", "scikit-learn", "Ratio"]
    awkward = markdown(header, awkward_radii())
    yield "radius", f"{table(against_peers())}\n\n{awkward}"
