"""HDBSCAN, DBSCAN and single linkage, as fastnn's classes and under the patch."""

import logging
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import cluster, datasets
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

import fastnn
from fastnn._estimators import costs
from fastnn._search import density
from fastnn._search.exact_index import ExactIndex

pytestmark = pytest.mark.filterwarnings("ignore:The default value of `copy`:FutureWarning")

BLOBS = datasets.make_blobs(300, 3, centers=5, cluster_std=[0.3, 0.6, 1, 1, 2], random_state=0)[0]
PLACES = BLOBS[:, :2] / 20
METRICS = {
    "euclidean": BLOBS,
    "sqeuclidean": BLOBS,
    "cosine": BLOBS,
    "manhattan": BLOBS,
    "chebyshev": BLOBS,
    "haversine": PLACES,
}


@pytest.fixture(params=["class", "patch"])
def fitted(request, monkeypatch, caplog):
    """Fits fastnn's version of a scikit-learn model, and checks who answered under the patch."""
    caplog.set_level(logging.INFO, "fastnn.sklearn")
    for name in ("check_backend", "check_spanning_tree"):
        monkeypatch.setattr(costs, name, lambda *_: None)

    def fit(model, X, by="fastnn", **options):
        name = type(model).__name__
        if request.param == "class":
            return getattr(fastnn, name)(**model.get_params()).fit(X, **options)
        caplog.clear()
        with fastnn.patch_sklearn():
            model = clone(model).fit(X, **options)
        assert any(message.startswith(f"{name}.fit: {by}") for message in caplog.messages)
        return model

    return fit


def assert_same_dbscan(found, expected):
    np.testing.assert_array_equal(found.labels_, expected.labels_, strict=True)
    np.testing.assert_array_equal(
        found.core_sample_indices_, expected.core_sample_indices_, strict=True
    )
    assert type(found.components_) is type(expected.components_)
    assert found.components_.shape == expected.components_.shape
    assert not (found.components_ != expected.components_).sum()


def assert_same_hdbscan(found, expected):
    np.testing.assert_array_equal(found.labels_, expected.labels_, strict=True)
    np.testing.assert_allclose(found.probabilities_, expected.probabilities_, atol=1e-6)


@pytest.mark.parametrize("metric", METRICS)
def test_hdbscan_without_ties_is_scikit_learns(backend, fitted, metric):
    model, X = cluster.HDBSCAN(8, min_samples=2, metric=metric), METRICS[metric]
    assert_same_hdbscan(fitted(model, X), model.fit(X))
    assert model.labels_.max() > 1


@pytest.mark.parametrize("min_samples", [5, 15])
def test_hdbscan_with_ties_has_the_same_levels(backend, fitted, min_samples):
    model = cluster.HDBSCAN(15, min_samples)
    found, levels = fitted(model, BLOBS), model.fit(BLOBS)._single_linkage_tree_["value"]
    np.testing.assert_allclose(found._single_linkage_tree_["value"], levels, rtol=1e-14)
    for cut in (0.5, 1, 2):
        assert adjusted_rand_score(found.dbscan_clustering(cut), model.dbscan_clustering(cut)) == 1
    assert adjusted_rand_score(found.labels_, model.labels_) > 0.97


@pytest.mark.parametrize(
    "options",
    [
        {"cluster_selection_method": "leaf", "store_centers": "both"},
        {"allow_single_cluster": True, "max_cluster_size": 70, "n_jobs": -1},
        {"algorithm": "brute", "alpha": 2.0},
        {"algorithm": "ball_tree", "metric": "minkowski", "metric_params": {"p": 3}},
    ],
    ids=str,
)
def test_hdbscan_options(fitted, options):
    model = cluster.HDBSCAN(8, 2, **options)
    found = fitted(model, BLOBS)
    assert_same_hdbscan(found, model.fit(BLOBS))
    assert vars(found).keys() == vars(model).keys()
    np.testing.assert_allclose(*(each._single_linkage_tree_["value"] for each in (found, model)))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.lil_matrix, pd.DataFrame, np.float32])
def test_hdbscan_takes_other_forms_of_rows(fitted, form):
    model = cluster.HDBSCAN(8, 2)
    assert_same_hdbscan(fitted(model, form(BLOBS)), model.fit(form(BLOBS)))


def test_hdbscan_labels_rows_that_are_not_finite(fitted):
    model, X = cluster.HDBSCAN(8, 2), pd.DataFrame(BLOBS, copy=True)
    X.iloc[0, 0], X.iloc[9, 1] = np.nan, np.inf
    assert_same_hdbscan(fitted(model, X), model.fit(X))
    assert model.labels_[[0, 9]].tolist() == [-3, -2]


@pytest.mark.parametrize(
    "model",
    [
        cluster.HDBSCAN(alpha=1.5),
        cluster.HDBSCAN(metric="canberra"),
        cluster.HDBSCAN(metric="precomputed", copy=True),
        cluster.DBSCAN(metric="canberra"),
        cluster.DBSCAN(metric="precomputed"),
        cluster.DBSCAN(metric="minkowski", metric_params={"w": np.arange(60)}, p=2, eps=80),
    ],
    ids=lambda model: str(model)[:40],
)
def test_other_metrics_are_left_to_scikit_learn(fitted, model):
    X = np.abs(BLOBS[:60, :1] - BLOBS[:60, 0])
    np.testing.assert_array_equal(fitted(model, X, "scikit-learn").labels_, model.fit(X).labels_)


@pytest.mark.filterwarnings("error")
def test_hdbscan_does_not_warn_of_a_copy_that_it_never_needs():
    assert fastnn.HDBSCAN().fit(BLOBS).copy == fastnn.HDBSCAN().copy


def test_the_classes_leave_scikit_learn_unpatched(caplog):
    caplog.set_level(logging.INFO, "fastnn.sklearn")
    before = vars(cluster._hdbscan.hdbscan).copy()
    fastnn.HDBSCAN().fit(BLOBS)
    assert vars(cluster._hdbscan.hdbscan) == before
    assert not caplog.messages


@pytest.mark.parametrize("metric", METRICS)
def test_dbscan_is_scikit_learns(backend, fitted, metric):
    X = METRICS[metric]
    eps = 1.001 * np.median(fastnn.search(X, None, 5, metric=metric).distances[:, -1])
    model = cluster.DBSCAN(eps, metric=metric)
    assert_same_dbscan(fitted(model, X), model.fit(X))
    assert model.labels_.max() > 1


WEIGHTS = [
    lambda rng, count: None,
    lambda rng, count: rng.integers(4, size=count),
    lambda rng, count: rng.integers(-2, 4, count),
    lambda rng, count: rng.exponential(size=count) ** 3,
    lambda rng, count: np.where(np.arange(count) == 0, -0.5, 2),
    lambda rng, count: np.full(count, 0.1),
]


@pytest.mark.parametrize("make_weights", WEIGHTS)
@given(seed=st.integers(0, 2**32))
def test_dbscan_on_grids(backend, make_weights, seed):
    """Many rows repeat, lie on the radius, or border on two clusters."""
    rng = np.random.default_rng(seed)
    count, step = rng.choice([1, 2, 30, 400]), rng.choice([1, 0.1])
    X = step * rng.integers(rng.choice([3, 12, 30]), size=(count, rng.choice([1, 2, 3])))
    options = {
        "eps": step * rng.choice([0.5, 1, np.sqrt(2), np.sqrt(3), 2, 5]),
        "min_samples": rng.choice([1, 2, 4, 9, 60]),
        "algorithm": "kd_tree",
    }
    weights = make_weights(rng, count)
    if weights is not None:
        weights[-1] = weights[-1] or 1  # scikit-learn refuses weights that are all zero
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(density, "_FIRST_PROBES", 2)
        patch.setattr(density, "_MAX_UNPROBED_ROWS", 8)
        patch.setattr(density, "_HUBS_PER_RADIUS", 1)
        patch.setattr(density, "_NEIGHBOURS_PER_BATCH", 500)
        found = fastnn.DBSCAN(**options).fit(X, sample_weight=weights)
    assert_same_dbscan(found, cluster.DBSCAN(**options).fit(X, sample_weight=weights))


def test_a_border_row_joins_the_first_cluster_and_not_the_nearest(fitted):
    X = np.c_[[2.9, 1.9, 2.8, 2.7, 1.0, 0.2, -0.5, -0.6, -0.7]]
    model = cluster.DBSCAN(1, min_samples=4)
    assert fitted(model, X).labels_.tolist() == [0, 0, 0, 0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("eps", "min_samples"), [(0.01, 1), (0.01, 3), (1, 3)])
@pytest.mark.parametrize("weights", [None, np.arange(60) % 5], ids=["plain", "weighted"])
def test_dbscan_of_zero_rows_under_cosine(fitted, form, eps, min_samples, weights):
    X = form(BLOBS[:60] * (np.arange(60) % 7 > 0)[:, None])
    model = cluster.DBSCAN(eps, min_samples=min_samples, metric="cosine")
    assert_same_dbscan(fitted(model, X, sample_weight=weights), model.fit(X, sample_weight=weights))


@pytest.mark.parametrize("weight", [None, 0.5])
def test_dbscan_lists_few_of_the_rows_in_a_large_radius(rng, monkeypatch, weight):
    listed, search = [], ExactIndex.search

    def counting(index, request):
        found = search(index, request)
        listed.append(request.collector.entries(found)[1].size)
        return found

    monkeypatch.setattr(ExactIndex, "search", counting)
    truth = np.arange(6000) % 3
    X = rng.normal(size=(6000, 4)) + 100 * truth[:, None]
    labels = fastnn.DBSCAN(20).fit_predict(X, sample_weight=weight)
    np.testing.assert_array_equal(labels, truth)
    assert sum(listed) < 60 * len(X)


@pytest.mark.parametrize("metric", ["euclidean", "l2", "l1", "cosine", "sqeuclidean", "chebyshev"])
@pytest.mark.parametrize(
    "cut", [{"n_clusters": 9}, {"n_clusters": None, "distance_threshold": 0.3}]
)
def test_single_linkage_is_scikit_learns(backend, monkeypatch, caplog, metric, cut):
    caplog.set_level(logging.INFO, "fastnn.sklearn")
    for name in ("check_backend", "check_spanning_tree"):
        monkeypatch.setattr(costs, name, lambda *_: None)
    model = cluster.AgglomerativeClustering(linkage="single", metric=metric, **cut)
    with fastnn.patch_sklearn():
        found = vars(clone(model).fit(BLOBS))
    assert caplog.messages == ["AgglomerativeClustering.fit: fastnn"]
    expected = vars(model.fit(BLOBS))
    np.testing.assert_allclose(
        found.pop("distances_", 0), expected.pop("distances_", 0), atol=1e-14
    )
    np.testing.assert_equal(found, expected)


@pytest.mark.parametrize(
    "options",
    [
        {"linkage": "ward"},
        {"linkage": "average"},
        {"linkage": "single", "connectivity": sparse.eye(300, k=1)},
    ],
    ids=["ward", "average", "connectivity"],
)
def test_other_linkages_are_left_to_scikit_learn(caplog, options):
    caplog.set_level(logging.INFO, "fastnn.sklearn")
    model = cluster.AgglomerativeClustering(5, **options)
    with fastnn.patch_sklearn():
        found = clone(model).fit(BLOBS)
    np.testing.assert_array_equal(found.children_, model.fit(BLOBS).children_)
    assert not any(message.endswith("fastnn") for message in caplog.messages)


def outcome(call):
    try:
        return call().labels_.tolist()
    except (ValueError, TypeError) as error:
        return type(error), str(error)


BAD_CALLS = [
    (cluster.HDBSCAN(1), BLOBS),
    (cluster.HDBSCAN(400), BLOBS),
    (cluster.HDBSCAN(), BLOBS[:1]),
    (cluster.HDBSCAN(), BLOBS[:, 0]),
    (cluster.HDBSCAN(n_jobs=0), BLOBS),
    (cluster.HDBSCAN(metric="inner_product"), BLOBS),
    (cluster.HDBSCAN(metric="haversine"), BLOBS),
    (cluster.HDBSCAN(metric="minkowski", metric_params={"p": "two"}), BLOBS),
    (cluster.HDBSCAN(metric="cosine", algorithm="kd_tree"), BLOBS),
    (cluster.HDBSCAN(algorithm="kd_tree"), sparse.csr_matrix(BLOBS)),
    (cluster.DBSCAN(0), BLOBS),
    (cluster.DBSCAN(), BLOBS[:0]),
    (cluster.DBSCAN(), BLOBS * [1, np.nan, 1]),
    (cluster.DBSCAN(), [[0, np.inf]]),
    (cluster.DBSCAN(), [["a", "b"]]),
    (cluster.DBSCAN(n_jobs=0), BLOBS),
    (cluster.DBSCAN(metric="haversine"), BLOBS),
    (cluster.DBSCAN(metric="cosine", algorithm="kd_tree"), BLOBS),
]


@pytest.mark.parametrize(("model", "X"), BAD_CALLS, ids=[str(each[0]) for each in BAD_CALLS])
def test_bad_input_gets_scikit_learns_error(monkeypatch, model, X):
    monkeypatch.setattr(costs, "check_spanning_tree", lambda *_: None)
    expected = outcome(lambda: clone(model).fit(X))
    assert isinstance(expected, tuple)
    own = getattr(fastnn, type(model).__name__)(**model.get_params())
    assert outcome(lambda: own.fit(X)) == expected
    assert not hasattr(own, "n_features_in_")
    with fastnn.patch_sklearn():
        assert outcome(lambda: clone(model).fit(X)) == expected


@pytest.mark.parametrize(
    ("model", "X"),
    [
        (cluster.HDBSCAN(), BLOBS * 1e151),
        (cluster.DBSCAN(1e151), BLOBS * 1e151),
        (cluster.DBSCAN(metric="haversine"), PLACES * 90),
        (cluster.AgglomerativeClustering(linkage="single"), BLOBS * 1e151),
        (cluster.AgglomerativeClustering(linkage="single", metric="cosine"), np.eye(300, 3)),
        (cluster.AgglomerativeClustering(linkage="single", metric="nan_euclidean"), BLOBS),
        (cluster.AgglomerativeClustering(400, linkage="single"), BLOBS),
    ],
)
def test_the_patch_hands_back_what_fastnn_refuses(monkeypatch, model, X):
    monkeypatch.setattr(costs, "check_spanning_tree", lambda *_: None)
    with fastnn.patch_sklearn():
        found = outcome(lambda: clone(model).fit(X))
    assert found == outcome(lambda: model.fit(X))


@pytest.mark.parametrize("name", ["DBSCAN", "HDBSCAN"])
def test_the_classes_refuse_what_would_give_wrong_distances(name):
    model = getattr(fastnn, name)(metric="haversine")
    with pytest.raises(ValueError, match="radians"):
        model.fit(PLACES * 90)
    with pytest.raises(ValueError, match="latitude first"):
        model.fit(pd.DataFrame(PLACES, columns=["lon", "lat"]))
    with pytest.raises(ValueError, match="round"):
        model.set_params(metric="euclidean").fit([[2**60 + row] for row in range(9)])


@pytest.mark.parametrize("name", ["DBSCAN", "HDBSCAN"])
def test_a_pickle_keeps_the_fit(name):
    model = getattr(fastnn, name)().fit(BLOBS)
    stored = pickle.dumps(model)
    assert b"_estimators" not in stored
    np.testing.assert_equal(vars(pickle.loads(stored)), vars(model))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["DBSCAN", "HDBSCAN"])
def test_scikit_learns_checks_pass(name):
    check_estimator(getattr(fastnn, name)())
