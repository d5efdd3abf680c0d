"""`patch_sklearn` and `fastnn run`: the same results as scikit-learn, and nothing left behind."""

import logging
import pickle
import subprocess
import sys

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
from fastnn._cli import main
from fastnn._estimators import costs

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


LEFT = {
    "metric": lambda: NEAREST(metric="canberra").fit(NARROW).kneighbors(),
    "precomputed": lambda: NEAREST(metric="precomputed").fit(WIDE @ WIDE.T).kneighbors(),
    "tree": lambda: NEAREST().fit(neighbors.KDTree(NARROW, metric="manhattan")).kneighbors(NARROW),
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
        lambda model: impute.KNNImputer().fit(GAPS).transform(NARROW),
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


@compiled_only
def test_calls_that_would_be_slower_are_left_alone(log, rng):
    rows = rng.random((40_000, 2))
    model = NEAREST().fit(rows)
    with fastnn.use_backend(fastnn.available_backends()[0]), fastnn.patch_sklearn():
        model.kneighbors(rows[:20_000])
        model.radius_neighbors(rows[:20_000], 0.001)
        model.kneighbors(rows[:300])
        model.radius_neighbors(rows[:1], np.inf)
        NEAREST().fit(rows[:1000]).radius_neighbors(rows[:1000], 2, return_distance=False)
        with fastnn.use_backend("numpy"):
            model.kneighbors(rows[:20_000], 1)
    assert [message.endswith(": fastnn") for message in log.messages] == [True] * 2 + [False] * 4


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
        lambda patch: patch.setattr(_base.NeighborsBase, "_fit", lambda self, X: self),
    ],
)
def test_other_internals_get_a_warning_and_no_patch(monkeypatch, change):
    change(monkeypatch)
    original = _base.KNeighborsMixin.kneighbors
    with pytest.warns(UserWarning, match="is left unpatched"):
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


def test_run_behaves_like_python(tmp_path):
    (tmp_path / "beside.py").write_text("from sklearn.neighbors import NearestNeighbors\n")
    (tmp_path / "job.py").write_text(
        "import logging, sys\n"
        "from beside import NearestNeighbors\n"
        "logging.basicConfig(level='INFO', stream=sys.stdout, format='%(name)s')\n"
        "NearestNeighbors(n_neighbors=1).fit([[0], [1]]).kneighbors()\n"
        "print(__name__, *sys.argv[1:])\n"
        "raise KeyError('its own')\n"
    )
    command = [sys.executable, "-m", "fastnn", "run", tmp_path / "job.py", "--", "-h", "run"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.stdout.splitlines() == ["fastnn.sklearn", "__main__ -- -h run"]
    assert (run.returncode, run.stderr.splitlines()[-1]) == (1, "KeyError: 'its own'")


def test_run_passes_on_the_exit_status(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "job.py").write_text("import sys; sys.exit(int(sys.argv[1]))")
    with pytest.raises(SystemExit, match="7"):
        main(["run", str(tmp_path / "job.py"), "7"])


def test_run_names_a_missing_script(tmp_path, capsys):
    assert main(["run", str(tmp_path / "absent.py")]) == 1
    assert "absent.py: No such file" in capsys.readouterr().err
    assert main(["run"]) == 2
    assert not is_patched()
