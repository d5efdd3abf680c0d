"""Unchanged scikit-learn code, with and without `patch_sklearn`. bench/estimators.py reports it."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn import cluster, impute, manifold, metrics, neighbors, semi_supervised

import fastnn
from bench.radius import median_distance
from bench.timing import THREADS, TOY, added_mib, best_time, sized, timed

ROUNDS = 1 if TOY else 5
SECONDS_PER_ROUND = 0.02


def gaussians(count, width=30):
    data = fastnn.datasets.make_gaussians(sized(count), width, random_state=0)
    return np.ascontiguousarray(data[:, :-1]), data[:, -1].astype(np.int64)


def with_missing_values(rows):
    return np.where(np.random.default_rng(0).random(rows.shape) < 0.1, np.nan, rows)


def outliers(library=neighbors):
    rows, _ = gaussians(50_000)
    return partial(library.LocalOutlierFactor(contamination=0.05, n_jobs=THREADS).fit_predict, rows)


def imputer(library=impute):
    return partial(library.KNNImputer().fit_transform, with_missing_values(gaussians(20_000)[0]))


def dbscan(count, width):
    rows, _ = gaussians(count, width)
    # Moved off the distance itself, so that no rounding decides a neighbour.
    radius = median_distance(rows, 10) * (1 + 1e-9)
    return partial(cluster.DBSCAN(radius, min_samples=10, n_jobs=THREADS).fit_predict, rows)


def label_spreading():
    rows, labels = gaussians(20_000)
    labels[100:] = -1
    model = semi_supervised.LabelSpreading("knn", n_jobs=THREADS)
    return lambda: model.fit(rows, labels).transduction_


def classifier(count, width):
    rows, labels = gaussians(count + count // 5, width)
    split = len(rows) * 5 // 6
    model = neighbors.KNeighborsClassifier(n_jobs=THREADS)
    return lambda: model.fit(rows[:split], labels[:split]).predict(rows[split:])


def argmin():
    rows, _ = gaussians(60_000)
    split = len(rows) * 5 // 6
    return partial(metrics.pairwise_distances_argmin, rows[split:], rows[:split])


def isomap():
    model = manifold.Isomap(n_neighbors=10, eigen_solver="arpack", n_jobs=THREADS)
    rows, _ = gaussians(1500)
    return lambda: model.fit(rows).dist_matrix_


def resample(name):
    from imblearn import over_sampling, under_sampling

    rows, labels = gaussians(30_000)
    labels[: len(labels) // 3] = 0
    if name == "SMOTE":
        sampler = over_sampling.SMOTE(random_state=0)
    else:
        sampler = under_sampling.EditedNearestNeighbours(n_jobs=THREADS)
    return lambda: sampler.fit_resample(rows, labels)[0]


OUTLIERS = "`LocalOutlierFactor`, 50,000 x 30"
IMPUTER = "`KNNImputer`, 20,000 x 30, 10% missing"
JOBS = {
    OUTLIERS: outliers,
    "`DBSCAN`, 50,000 x 30": partial(dbscan, 50_000, 30),
    "`DBSCAN`, 200,000 x 3": partial(dbscan, 200_000, 3),
    IMPUTER: imputer,
    "`LabelSpreading`, 20,000 x 30": label_spreading,
    "`KNeighborsClassifier`, 50,000 x 30, 10,000 queries": partial(classifier, 50_000, 30),
    "`KNeighborsClassifier`, 100,000 x 8, 20,000 queries": partial(classifier, 100_000, 8),
    "`pairwise_distances_argmin`, 50,000 x 30, 10,000 queries": argmin,
    "`EditedNearestNeighbours`, 30,000 x 30": partial(resample, "EditedNearestNeighbours"),
    "`SMOTE`, 30,000 x 30": partial(resample, "SMOTE"),
    "`Isomap`, 1,500 x 30": isomap,
}


def large_jobs(patched):
    """For each job, its seconds, added MiB and result."""
    if patched:
        fastnn.patch_sklearn()
    return {name: measure(prepare()) for name, prepare in JOBS.items()}


def own_classes():
    """The same, with fastnn's classes. The imputer goes first, before any freed memory helps it."""
    return {name: measure(JOBS[name](fastnn)) for name in (IMPUTER, OUTLIERS)}


def measure(call):
    memory, (seconds, result) = added_mib(lambda: timed(call, budget=0.5))
    return seconds, memory, result


def late(model, method, *args):
    """A call that looks its method up each time. A bound method would never see the patch."""
    return lambda: getattr(model, method)(*args)


def fit_and_search(model, rows):
    """The patch prepares the rows in a fit's first two searches, which a best time would hide."""
    return model.fit(rows).kneighbors(rows[:1])


def small_calls():
    """Calls where the patch has least to gain, and calls on each side of the rules in costs.py."""
    rng = np.random.default_rng(0)

    def fitted(count, width, **params):
        rows = rng.normal(size=(sized(count), width))
        return rows, neighbors.NearestNeighbors(**params).fit(rows)

    for count, width, batches in [
        (150, 4, (1, 150)),
        (50_000, 2, (1, 30, 1000, 5000, 10_000)),
        (20_000, 10, (1, 100, 1000)),
        (500, 30, (1, 100)),
        (50_000, 30, (1, 4, 16)),
        (3000, 500, (1, 8, 64)),
        (200_000, 15, (1, 100)),
        (20, 30, (1, 50_000)),
    ]:
        rows, model = fitted(count, width)
        for size in batches:
            call = late(model, "kneighbors", np.resize(rows, (size, width)) + 0.1)
            yield f"`kneighbors`, {count:,} x {width}, {size:,} at a time", call
    for count, width in [(50_000, 2), (50_000, 30), (3000, 500)]:
        rows, model = fitted(count, width)
        yield f"`fit` and one query, {count:,} x {width}", partial(fit_and_search, model, rows)
    for width in (2, 30):
        rows, model = fitted(3000, width)
        for k in (256, 1000):
            call = late(model, "kneighbors", rows[:50] + 0.1, min(k, len(rows)))
            yield f"`kneighbors`, 3,000 x {width}, k = {k:,}", call
        distances = model.kneighbors(rows[:9], len(rows))[0]
        for k, size in [(10, 1), (2999, 1), (10, 500), (100, 500), (300, 500), (2000, 100)]:
            radius = np.median(distances[:, min(k, len(rows) - 1)])
            call = late(model, "radius_neighbors", rows[:size] + 0.01, radius, False)
            yield f"`radius_neighbors`, 3,000 x {width}, {size} with about {k:,} each", call
    words = sparse.random(sized(5000), 20_000, 0.002, "csr", rng=rng)
    for metric, rows in [
        ("cosine", rng.normal(size=(sized(3000), 384)).astype(np.float32)),
        ("manhattan", rng.normal(size=(sized(5000), 30))),
        ("hamming", rng.integers(2, size=(sized(3000), 30))),
        ("haversine", rng.random((sized(20_000), 2))),
        ("cosine", words),
        ("euclidean", words),
    ]:
        model = neighbors.NearestNeighbors(metric=metric).fit(rows)
        kind = "sparse " if sparse.issparse(rows) else ""
        for size in (1, 30):
            call = late(model, "kneighbors", rows[:size])
            yield f"`kneighbors`, {kind}{metric}, {size} at a time", call

    rows, labels = gaussians(300, 20)
    narrow = rows[:, :2].copy()
    for name, model, data in [
        ("OPTICS", cluster.OPTICS(), narrow[:100]),
        ("MeanShift", cluster.MeanShift(bin_seeding=True), narrow),
        ("DBSCAN", cluster.DBSCAN(0.3), narrow),
        ("LocalOutlierFactor", neighbors.LocalOutlierFactor(), rows),
        ("SpectralEmbedding", manifold.SpectralEmbedding(random_state=0), rows),
    ]:
        yield f"`{name}`, {len(data)} x {data.shape[1]}", partial(model.fit, data)
    for model in (
        neighbors.KNeighborsClassifier(),
        neighbors.KNeighborsClassifier(p=1),
        neighbors.RadiusNeighborsClassifier(20, p=1, outlier_label=0),
    ):
        yield f"`{model}`, 300 x 20", partial(model.fit(rows, labels).predict, rows)
    incomplete = with_missing_values(rows)
    yield "`KNNImputer`, 300 x 20", partial(impute.KNNImputer().fit_transform, incomplete)
    yield (
        "`KNNImputer`, one row",
        late(impute.KNNImputer().fit(incomplete), "transform", incomplete[:1]),
    )
    for count, centres in [(300, 3), (100_000, 8), (20_000, 64), (20_000, 256)]:
        rows, _ = gaussians(count, 10)
        call = partial(metrics.pairwise_distances_argmin, rows, rows[:centres])
        yield f"`pairwise_distances_argmin`, {count:,} x 10, {centres} centres", call


def small_times():
    """For each small call, its seconds without the patch and with it, taken in turns."""
    times = {}
    for name, call in small_calls():
        plain, patched = [], []
        for _ in range(ROUNDS):
            plain.append(best_time(call, SECONDS_PER_ROUND))
            with fastnn.patch_sklearn():
                patched.append(best_time(call, SECONDS_PER_ROUND))
        times[name] = min(plain), min(patched)
    return times


if __name__ == "__main__":
    for name, (plain, patched) in small_times().items():
        print(f"{plain / patched:6.2f} {plain * 1e3:8.2f} ms  {name}")
