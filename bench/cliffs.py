"""Inputs on which a search can easily be far slower than it need be, each beside its best rival."""

from functools import partial

import numpy as np

import fastnn
from bench import workloads
from bench.timing import THREADS, Comparison, best_time, sized, table

search = partial(fastnn.search, threads=THREADS)


def normal(rows, width, seed=0):
    return np.random.default_rng(seed).normal(size=(sized(rows), width))


def ckdtree(rows, queries, k):
    from scipy.spatial import cKDTree

    return "cKDTree", lambda: cKDTree(rows).query(queries, k, workers=THREADS)


def faiss_flat(rows, queries, k, metric="METRIC_L2"):
    import faiss

    rows, queries = (np.ascontiguousarray(each, np.float32) for each in (rows, queries))
    return "faiss", partial(faiss.knn, queries, rows, k, getattr(faiss, metric))


def sklearn_brute(rows, queries, k, metric="euclidean"):
    from sklearn.neighbors import NearestNeighbors

    model = NearestNeighbors(algorithm="brute", metric=metric)
    return "scikit-learn", lambda: model.fit(rows).kneighbors(queries, k)


def sparse(rows, width, density, seed=0):
    from scipy.sparse import random_array

    return random_array((sized(rows), width), density=density, rng=seed).tocsr()


def graph(rows, k=10):
    return partial(search, rows, None, k), *ckdtree(rows, rows, k + 1)


def repeated_rows():
    return graph(normal(300, 30)[np.random.default_rng(1).integers(sized(300), size=sized(50_000))])


def binary_rows():
    return graph((normal(50_000, 8) > 0).astype(float))


def lattice():
    side = int(sized(250_000) ** 0.5)
    return graph(np.indices((side, side)).reshape(2, -1).T.astype(float))


def disjoint_sparse_rows():
    rows = sparse(21_000, 200_000, 5e-5)
    arguments = rows, rows[:1000], 10
    return partial(search, *arguments, metric="cosine"), *sklearn_brute(*arguments, "cosine")


def sparse_queries():
    arguments = np.abs(normal(20, 5000)) / 70, sparse(20_000, 5000, 0.01), 1
    return partial(search, *arguments), *sklearn_brute(*arguments)


def full_sparse_rows():
    arguments = sparse(10_000, 2000, 0.1), sparse(500, 2000, 0.1, 1), 5
    return partial(search, *arguments), *sklearn_brute(*arguments)


def scaled_leave_one_out():
    data = np.tile(fastnn.datasets.load_wdbc(), (10, 1))[: sized(5690)]
    X = data[:, :-1] * (1 + normal(5690, 30) / 20)
    tune = partial(fastnn.tune_k, X, data[:, -1], cv="loo", threads=THREADS)
    return partial(tune, scale=True), "the same, unscaled", tune


def hamming():
    import faiss

    rows, queries = normal(50_000, 256) > 0, normal(1000, 256, 1) > 0
    peer = partial(faiss.knn_hamming, np.packbits(queries, axis=1), np.packbits(rows, axis=1), 10)
    return partial(search, rows, queries, 10, metric="hamming"), "faiss, on packed bits", peer


def coded_values():
    points = normal(52_000, 100)
    points[np.random.default_rng(1).random(points.shape) < 0.01] = -9999
    arguments = workloads.cut(points, len(points) // 26, 10)
    return partial(search, *arguments), *faiss_flat(*arguments)


def few_centres():
    arguments = normal(256, 8), normal(500_000, 8, 1), 1
    return partial(search, *arguments), *faiss_flat(*arguments)


def zero_rows():
    rows = normal(200_000, 128)
    rows[np.random.default_rng(1).random(len(rows)) < 0.9] = 0
    arguments = rows, normal(100, 128, 1), 10
    return partial(search, *arguments), *faiss_flat(*arguments)


def products(rows, width, queries):
    arguments = normal(rows, width).astype("f4"), normal(queries, width, 1).astype("f4"), 10
    ours = partial(search, *arguments, metric="inner_product")
    return ours, *faiss_flat(*arguments, "METRIC_INNER_PRODUCT")


def one_radius():
    from scipy.spatial import cKDTree

    rows = normal(100_000, 3)
    ours, peer = fastnn.Index(rows).within, cKDTree(rows).query_ball_point
    return partial(ours, rows[0], 0.05), "cKDTree", partial(peer, rows[0], 0.05)


def wide_count():
    from scipy.spatial import cKDTree

    rows, queries = normal(200_000, 2), normal(5000, 2, 1)
    return (
        lambda: fastnn.Index(rows, threads=THREADS).count(queries, 1),
        "cKDTree",
        lambda: cKDTree(rows).query_ball_point(queries, 1, workers=THREADS, return_length=True),
    )


def text_labels():
    rows, queries = normal(500_000, 3), normal(1000, 3, 1)
    labels = np.array(["setosa", "versicolor", "virginica"], object)[np.arange(len(rows)) % 3]
    ours = fastnn.KNeighborsClassifier(n_jobs=THREADS)
    function = partial(fastnn.nn_classify, (rows, labels), queries, 5, threads=THREADS)
    return lambda: ours.fit(rows, labels).predict(queries), "`nn_classify`", function


def near_duplicates():
    rows = workloads.load("glosses")[0]
    ours = fastnn.Index(rows, threads=THREADS, copy=False)
    return (
        lambda: fastnn.Index(rows, threads=THREADS, copy=False).pairs(1e-6),
        "its 15-neighbour graph",
        partial(ours.search, None, 15),
    )


CLIFFS = {
    "Graph of 50,000 x 30, drawn from 300 distinct rows": repeated_rows,
    "Graph of 50,000 rows of eight 0/1 features": binary_rows,
    "Graph of a 500 x 500 lattice": lattice,
    "Cosine, 21,000 sparse rows that rarely share a column, 1,000 queries": disjoint_sparse_rows,
    "20,000 sparse queries on 20 dense rows of 5,000 features": sparse_queries,
    "10,000 x 2,000 sparse at 10%, 500 queries": full_sparse_rows,
    "`tune_k`, leave-one-out with `scale=True`, 5,690 x 30": scaled_leave_one_out,
    "Hamming, 50,000 x 256 booleans, 1,000 queries": hamming,
    "50,000 x 100 with -9999 in 1% of the cells, 2,000 queries": coded_values,
    "500,000 queries on 256 x 8, k = 1": few_centres,
    "200,000 x 128 with 90% zero rows, 100 queries": zero_rows,
    "Inner product, 30 queries on 100,000 x 384": partial(products, 100_000, 384, 30),
    "Inner product, 500 queries on 10,000 x 3,000": partial(products, 10_000, 3000, 500),
    "One `within` on a built 100,000 x 3 index": one_radius,
    "`count` at radius 1 in 200,000 x 2, 5,000 queries": wide_count,
    "`KNeighborsClassifier`, 500,000 labels of Python strings": text_labels,
    "`pairs(1e-6)` on glosses": near_duplicates,
}


def compare(task):
    ours, name, peer = CLIFFS[task]()
    seconds = best_time(ours, 0.5)
    return Comparison(task, name, best_time(peer, 0.5), seconds)


def tables():
    yield "cliffs", table(map(compare, CLIFFS))
