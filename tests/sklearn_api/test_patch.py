"""`patch_sklearn`: the same results as scikit-learn, and nothing left behind."""

import gc
import logging
import pickle
import weakref

import joblib
import numpy as np
import oracle
import pandas as pd
import pytest
from scipy import sparse
from sklearn import cluster, impute, manifold, metrics, neighbors, semi_supervised
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import _base, _classification

import fastnn
from fastnn._estimators import costs
from fastnn._search.exact_index import ExactIndex

_rng = np.random.default_rng(2)
WIDE, QUERIES = _rng.random((300, 16)), _rng.random((40, 16))
NARROW = WIDE[:, :3].copy()
Y = _rng.integers(0, 3, 300)
GAPS = np.where(_rng.random(WIDE.shape) < 0.2, np.nan, WIDE)
SPARSE = sparse.csr_matrix(np.where(WIDE < 0.5, WIDE, 0))
NEAREST = neighbors.NearestNeighbors
compiled_only = pytest.mark.skipif(
    fastnn.available_backends() == ["numpy"], reason="the patch takes no call on NumPy"
)


@pytest.fixture(autouse=True)
def _unpatched_afterwards():
    yield
    fastnn.unpatch_sklearn()


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "fastnn.sklearn")
    return caplog


@pytest.fixture
def eager(monkeypatch):
    """The patch takes every call that it can answer, on any backend."""
    for name in vars(costs):
        if name.startswith("check_"):
            monkeypatch.setattr(costs, name, lambda *_: None)


def is_patched():
    return metrics.pairwise.ArgKmin.__module__.startswith("fastnn")


def assert_close(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, tuple) or expected.dtype == object:
        for left, right in zip(found, expected, strict=True):
            assert_close(left, right)
    elif sparse.issparse(expected):
        assert_close(found.toarray(), expected.toarray())
    else:
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def spread_labels():
    model = semi_supervised.LabelSpreading(kernel="knn").fit(WIDE, np.where(Y == 2, -1, Y))
    return model.label_distributions_, model.predict_proba(QUERIES)


def resample(module, name):
    sampler = getattr(pytest.importorskip(f"imblearn.{module}"), name)()
    if hasattr(sampler, "random_state"):
        sampler.random_state = 0
    return sampler.fit_resample(WIDE, Y == 0)


CALLS = {
    "kneighbors": lambda: NEAREST().fit(WIDE).kneighbors(QUERIES.tolist()),
    "self": lambda: NEAREST(p=3).fit(NARROW).kneighbors(n_neighbors=2),
    "frame": lambda: NEAREST().fit(frame := pd.DataFrame(WIDE).add_prefix("x")).kneighbors(frame),
    "float32": lambda: NEAREST(metric="cosine").fit(WIDE.astype("f4")).kneighbors(),
    "sparse": lambda: NEAREST().fit(SPARSE).kneighbors(SPARSE),
    "haversine": lambda: NEAREST(metric="haversine").fit(WIDE[:, :2]).kneighbors(),
    "radius": lambda: NEAREST().fit(NARROW).radius_neighbors(None, 0.2, sort_results=True),
    "graph": lambda: neighbors.radius_neighbors_graph(WIDE, 1.1, mode="distance"),
    "vote": lambda: neighbors.KNeighborsClassifier().fit(WIDE, Y).predict(QUERIES),
    "vote, p=1": lambda: neighbors.KNeighborsClassifier(p=1).fit(WIDE, Y).predict_proba(QUERIES),
    "radius vote": lambda: (
        neighbors.RadiusNeighborsClassifier(5, p=1).fit(WIDE, Y).predict(QUERIES)
    ),
    "mean": lambda: neighbors.KNeighborsRegressor().fit(NARROW, Y).predict(NARROW),
    "LOF": lambda: neighbors.LocalOutlierFactor().fit(WIDE).negative_outlier_factor_,
    "DBSCAN": lambda: cluster.DBSCAN(0.12).fit_predict(NARROW),
    "LabelSpreading": spread_labels,
    "spectral": lambda: manifold.SpectralEmbedding(random_state=0).fit(NARROW).affinity_matrix_,
    "Isomap": lambda: manifold.Isomap(n_neighbors=9).fit(NARROW[:80]).dist_matrix_,
    "argmin": lambda: metrics.pairwise_distances_argmin(QUERIES, WIDE, axis=0),
    "argmin_min": lambda: metrics.pairwise_distances_argmin_min(QUERIES, WIDE, metric="cosine"),
    "argmin of frames": lambda: metrics.pairwise_distances_argmin_min(
        pd.DataFrame(QUERIES, dtype="f4"), pd.DataFrame(WIDE, dtype="f4")
    ),
    "argmin in Fortran order": lambda: metrics.pairwise_distances_argmin_min(
        np.asfortranarray(QUERIES, "f4"), WIDE.astype("f4"), metric="manhattan"
    ),
    "Birch": lambda: cluster.Birch(n_clusters=None).fit(WIDE).predict(QUERIES),
    "squared": lambda: metrics.pairwise_distances_argmin_min(
        QUERIES, WIDE, metric_kwargs={"squared": True}
    ),
    "KNNImputer": lambda: impute.KNNImputer(add_indicator=True).fit_transform(GAPS),
    "SMOTE": lambda: resample("over_sampling", "SMOTE"),
    "ENN": lambda: resample("under_sampling", "EditedNearestNeighbours"),
}


@pytest.mark.parametrize("name", CALLS)
def test_unchanged_code_gets_the_same_result_from_fastnn(backend, eager, log, name):
    expected = CALLS[name]()
    with fastnn.patch_sklearn():
        found = CALLS[name]()
    assert_close(found, expected)
    assert {message.partition(": ")[2] for message in log.messages} == {"fastnn"}


def test_tsne_searches_with_fastnn(eager, log):
    with fastnn.patch_sklearn():
        manifold.TSNE(perplexity=3, max_iter=250).fit(NARROW[:12])
    assert log.messages == ["NearestNeighbors.kneighbors: fastnn"]


def test_the_answer_is_fastnns(backend, eager, rng):
    rows = 1.7e9 + rng.integers(0, 3, (300, 16))
    model = NEAREST().fit(rows)  # before the patch
    with fastnn.patch_sklearn():
        oracle.assert_same(model.kneighbors(), oracle.search(rows, None, 5))
        oracle.assert_same(model.kneighbors(rows.copy()), oracle.search(rows, rows, 5))
        rows[:] = rows[::-1].copy()  # scikit-learn borrows them
        oracle.assert_same(model.kneighbors(), oracle.search(rows, None, 5))


class Farthest(NEAREST):
    def _kneighbors_reduce_func(self, dist, *args, **kwargs):
        return super()._kneighbors_reduce_func(-dist, *args, **kwargs)


class Sevens(impute.KNNImputer):
    def _calc_impute(self, dist_pot_donors, *args):
        return np.full(len(dist_pot_donors), 7.0)


LEFT = {
    "metric": lambda: NEAREST(metric="canberra").fit(NARROW).kneighbors(),
    "precomputed": lambda: NEAREST(metric="precomputed").fit(WIDE @ WIDE.T).kneighbors(),
    "tree": lambda: NEAREST().fit(neighbors.KDTree(NARROW, metric="manhattan")).kneighbors(NARROW),
    "tree of a model": lambda: NEAREST().fit(NEAREST(p=1).fit(NARROW)).kneighbors(NARROW),
    "tree of another power": lambda: NEAREST(p=4).fit(NEAREST(p=3).fit(NARROW)).kneighbors(),
    "cosine on a tree": lambda: NEAREST(metric="cosine").fit(NEAREST().fit(NARROW)).kneighbors(),
    "own reduction": lambda: Farthest(metric="cosine").fit(WIDE).kneighbors(QUERIES),
    "own imputation": lambda: Sevens().fit_transform(GAPS),
    "large integers": lambda: NEAREST(p=1).fit(2**60 + Y[:, None] + [0] * 16).kneighbors()[0],
    "huge imputer": lambda: impute.KNNImputer().fit_transform(GAPS[:9] * 1e151) / 1e151,
    "huge": lambda: NEAREST(p=1).fit(NARROW * 1e200).kneighbors(return_distance=False),
    "tiny": lambda: NEAREST().fit(NARROW * 1e-153).kneighbors(return_distance=False),
    "degrees": lambda: NEAREST(metric="haversine").fit(NARROW[:, :2] * 90).kneighbors(),
    "huge argmin": lambda: metrics.pairwise_distances_argmin(WIDE, WIDE * 1e151, metric="cosine"),
    "huge frame": lambda: metrics.pairwise_distances_argmin(pd.DataFrame(WIDE * 1e151), WIDE),
    "imputer": lambda: impute.KNNImputer(
        metric=lambda a, b, **_: np.nansum(abs(a - b))
    ).fit_transform(GAPS[:9]),
}


@pytest.mark.parametrize("name", LEFT)
def test_what_fastnn_cannot_answer_stays_with_scikit_learn(eager, log, name):
    expected = LEFT[name]()
    with fastnn.patch_sklearn():
        assert_close(LEFT[name](), expected)
    assert [": scikit-learn (" in message for message in log.messages] == [True]


@pytest.mark.parametrize(
    "call",
    [
        lambda model: NEAREST().kneighbors(NARROW),
        lambda model: model.kneighbors(NARROW, 0),
        lambda model: model.kneighbors(NARROW, 2.0),
        lambda model: model.kneighbors(None, 300),
        lambda model: model.kneighbors(NARROW * np.nan),
        lambda model: model.kneighbors(NARROW[0]),
        lambda model: model.kneighbors(WIDE),
        lambda model: model.kneighbors(SPARSE[:, :3]),
        lambda model: model.kneighbors(NARROW, k=3),
        lambda model: model.radius_neighbors(NARROW, 1, False, True),
        lambda model: model.radius_neighbors(NARROW, "far"),
        lambda model: model.set_params(n_jobs=0).kneighbors(NARROW),
        lambda model: NEAREST().fit(model).kneighbors(WIDE),
        lambda model: NEAREST(metric="haversine", algorithm="brute").fit(NARROW).kneighbors(),
        lambda model: impute.KNNImputer().fit(GAPS).transform(NARROW),
        lambda model: impute.KNNImputer().transform(GAPS),
    ],
)
def test_errors_are_scikit_learns_own(eager, call):
    model = NEAREST().fit(NARROW)
    with pytest.raises((ValueError, TypeError, NotFittedError)) as expected:
        call(model)
    with fastnn.patch_sklearn(), pytest.raises(expected.type) as found:
        call(model)
    assert str(found.value) == str(expected.value)


def test_the_imputer_still_gives_frames(eager):
    frame = pd.DataFrame(GAPS, index=range(7, 307)).add_prefix("x")
    model = impute.KNNImputer().set_output(transform="pandas").fit(frame)
    expected = model.transform(frame)
    with fastnn.patch_sklearn():
        pd.testing.assert_frame_equal(model.transform(frame), expected)


@pytest.mark.parametrize("error", [ValueError, TypeError])
@pytest.mark.parametrize("name", ["kneighbors", "vote, p=1", "radius", "argmin", "KNNImputer"])
def test_a_bug_in_fastnn_is_not_hidden(eager, monkeypatch, name, error):
    def fail(*args, **kwargs):
        raise error("a bug")

    monkeypatch.setattr(ExactIndex, "nearest", fail)
    monkeypatch.setattr(ExactIndex, "within", fail)
    with fastnn.patch_sklearn(), pytest.raises(error, match="a bug"):
        CALLS[name]()


def test_incomparable_rows_count_as_in_scikit_learn(eager):
    rows, queries = [[np.nan, 1000], [1, np.nan], [np.nan, 7]], [[1, np.nan]]
    model = neighbors.KNeighborsRegressor(3, metric="nan_euclidean").fit(rows, [1000, 10, 2000])
    expected = model.predict(queries), model.kneighbors(queries)[0]
    with fastnn.patch_sklearn():
        assert_close((model.predict(queries), model.kneighbors(queries)[0]), expected)


@compiled_only
@pytest.mark.parametrize("size", [1, 1000])
def test_only_the_model_and_the_radius_decide_who_answers(log, rng, size):
    rows = rng.random((10_000, 2))
    queries = rows[:size]
    with fastnn.use_backend(fastnn.available_backends()[0]), fastnn.patch_sklearn():
        for params in ({}, {"algorithm": "brute"}, {"metric": "haversine"}):
            model = NEAREST(**params).fit(rows)
            model.kneighbors(queries, 300)
            for radius in (0.01, 0.3, 0.001, 0.4):
                model.radius_neighbors(queries, radius, return_distance=False)
        for centres in (100, 3):
            metrics.pairwise_distances_argmin(queries, rows[:centres])
        with fastnn.use_backend("numpy"):
            model.kneighbors(queries)
    taken = [message.endswith(": fastnn") for message in log.messages]
    assert taken == [True, True, False, True, False] * 3 + [True, False, False]


@compiled_only
@pytest.mark.parametrize(
    ("shape", "wrap"),
    [((20_000, 2), np.asarray), ((3000, 200), np.asarray), ((3000, 200), sparse.csr_matrix)],
)
def test_tied_neighbours_do_not_depend_on_the_batch(rng, shape, wrap):
    rows = rng.integers(0, 3, (20, shape[1]))[rng.integers(0, 20, shape[0])].astype(float)
    queries, expected = wrap(rows[:100]), oracle.search(rows, rows[:3], 5)
    model = NEAREST().fit(wrap(rows))
    with fastnn.use_backend(fastnn.available_backends()[0]), fastnn.patch_sklearn():
        for size in (3, 100, 3, 1):
            found = [part[:3] for part in model.kneighbors(queries[:size])]
            oracle.assert_same(found, [part[:size] for part in expected])


@pytest.fixture
def built(monkeypatch):
    """A weak reference to each index that is built."""
    references, build = [], ExactIndex.__init__

    def spy(index, *args, **kwargs):
        references.append(weakref.ref(index))
        build(index, *args, **kwargs)

    monkeypatch.setattr(ExactIndex, "__init__", spy)
    return references


@pytest.mark.parametrize("rows", [NARROW, WIDE, SPARSE], ids=["tree", "brute", "sparse"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_prepared_rows_last_as_long_as_the_model_and_are_not_in_it(eager, built, rows, metric):
    metric = "cosine" if rows is SPARSE and metric == "manhattan" else metric
    model = neighbors.KNeighborsClassifier(metric=metric).fit(rows, Y)
    expected = model.predict_proba(rows[:5])
    stored = pickle.dumps(model)
    with fastnn.patch_sklearn():
        for _ in range(5):
            assert_close(model.predict_proba(rows[:5]), expected)
    assert pickle.dumps(model) == stored
    gc.collect()
    assert [index() is not None for index in built] == [False, True]
    del model
    gc.collect()
    assert built[1]() is None


@pytest.mark.parametrize("shape", [(300, 16), (300, 3), (70_000, 2)])
@pytest.mark.parametrize("refit", [False, True])
def test_changed_rows_are_followed(backend, eager, rng, shape, refit):
    rows, query = rng.random(shape), np.full((1, shape[1]), 0.5)
    model = NEAREST().fit(rows)
    with fastnn.patch_sklearn():
        for _ in range(3):
            model.kneighbors(query)
        # Without a new fit, a large tree's rows are only sampled.
        rows[7 if refit or len(rows) == 300 else slice(None, None, 2)] = 0.5
        if refit:
            model.fit(rows)
        for _ in range(3):
            oracle.assert_same(model.kneighbors(query), oracle.search(rows, query, 5))


def test_a_tree_that_copied_its_rows_keeps_them(eager):
    rows = NARROW.astype(np.float32)
    model = NEAREST().fit(rows)
    expected = model.kneighbors(NARROW)
    rows[:] = 0
    with fastnn.patch_sklearn():
        assert_close(model.kneighbors(NARROW), expected)


def test_unpatching_restores_every_name():
    owners = [_base.KNeighborsMixin, _base.RadiusNeighborsMixin, impute.KNNImputer]
    owners += [_base.NeighborsBase, _base, _classification, metrics.pairwise, neighbors]
    with fastnn.patch_sklearn():  # which leaves the imports and caches of a first use
        pass
    before = [dict(vars(owner)) for owner in owners]
    fastnn.patch_sklearn()
    fastnn.patch_sklearn()
    assert is_patched()
    fastnn.unpatch_sklearn()
    assert [dict(vars(owner)) for owner in owners] == before


def test_a_with_block_restores_what_was_in_force():
    with fastnn.patch_sklearn():
        with fastnn.patch_sklearn():
            pass
        assert is_patched()
    with pytest.raises(ZeroDivisionError), fastnn.patch_sklearn():
        _ = 1 / 0
    assert not is_patched()


@pytest.mark.parametrize("rows", [NARROW, WIDE, SPARSE], ids=["tree", "brute", "sparse"])
def test_a_model_fitted_under_the_patch_is_plain_scikit_learn(eager, rows):
    with fastnn.patch_sklearn():
        model = neighbors.LocalOutlierFactor(novelty=True).fit(rows)
        scores, stored = model.score_samples(rows), pickle.dumps(model)
    assert b"fastnn" not in stored
    assert_close(model.score_samples(rows), scores)
    assert_close(pickle.loads(stored).score_samples(rows), scores)


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.delattr(_classification, "RadiusNeighborsClassMode"),
        lambda patch: patch.setattr(impute.KNNImputer, "transform", lambda self, X, more: X),
        lambda patch: patch.setattr(
            _classification.ArgKminClassMode, "is_usable_for", lambda X, Y, metric, more: True
        ),
        lambda patch: patch.setattr(_base.NeighborsBase, "_fit", lambda self, X: self),
    ],
)
def test_other_internals_get_a_warning_and_no_patch(monkeypatch, change):
    change(monkeypatch)
    original = _base.KNeighborsMixin.kneighbors
    with pytest.warns(fastnn.FastnnWarning, match="is left unpatched"):
        fastnn.patch_sklearn()
    assert _base.KNeighborsMixin.kneighbors is original
    assert not is_patched()


def test_what_joblibs_workers_get():
    def in_a_worker(**config):
        with joblib.parallel_config(n_jobs=2, **config):
            probe = lambda: __import__("sklearn.metrics").metrics.pairwise.ArgKmin.__module__  # noqa: E731
            return joblib.Parallel()([joblib.delayed(probe)()])[0].startswith("fastnn")

    with fastnn.patch_sklearn():
        assert in_a_worker(backend="threading")
        assert not in_a_worker(backend="loky")
        pytest.importorskip("joblib", "1.5")
        assert in_a_worker(backend="loky", initializer=fastnn.patch_sklearn)
