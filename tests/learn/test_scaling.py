"""`scale=True`: columns of 0 and 1 in every input form, and many folds from one search."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._inputs import features
from fastnn._learn.model import Model


def scaled(training, test):
    """By the definition."""
    indicator = (np.isin(training, [0, 1]) | np.isnan(training)).all(axis=0)
    mean = np.where(indicator, 0, np.nanmean(training, axis=0))
    deviation = np.where(indicator, 1, np.nanstd(training, axis=0))
    return (training - mean) / deviation, (test - mean) / deviation


@pytest.fixture
def table(rng):
    """Two measurements, and a category with twenty rare levels."""
    levels = np.eye(20)[rng.integers(0, 20, 90)]
    X = np.column_stack([levels[:, :9], rng.normal(5, [1, 40], (90, 2)), levels[:, 9:]])
    return X, X[:, 9] + rng.normal(0, 0.1, 90)


def test_a_rare_category_does_not_outweigh_a_measurement(backend):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"x": range(10), "team": pd.Categorical(list("abcdefghij"))})
    query = pd.DataFrame({"x": [9], "team": ["a"]})
    labels = ["low"] * 5 + ["high"] * 5
    assert fastnn.nn_classify((frame, labels), query, scale=True).tolist() == ["high"]


@pytest.mark.parametrize("form", ["dense", "sparse", "sparse test", "mapped", "dask", "missing"])
def test_indicators_are_not_scaled(backend, table, rng, form, tmp_path, monkeypatch):
    X, y = table
    options, regress = {"k": 4, "weights": "distance"}, fastnn.nn_regress
    if form == "missing":
        X[rng.random(X.shape) < 0.05], options["metric"] = np.nan, "nan_euclidean"
    training, test = X[:70], X[70:]
    known, queries = scaled(training, test)
    expected = oracle.regress(known, y[:70], queries, **options)
    if form.startswith("sparse"):
        sparse = pytest.importorskip("scipy.sparse").csr_array
        training, test = sparse(training) if form == "sparse" else training, sparse(test)
    elif form == "mapped":
        monkeypatch.setattr(features, "CHUNK_ELEMENTS", 100)
        np.save(tmp_path / "rows.npy", training)
        training = np.load(tmp_path / "rows.npy", mmap_mode="r")
    elif form == "dask":
        training = pytest.importorskip("dask.array").from_array(training, chunks=(16, 22))
        regress = fastnn.distributed.nn_regress
    found = regress((training, y[:70]), test, scale=True, **options)
    np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-12)


@pytest.mark.parametrize("measurements", [0, 1, 2])
def test_sparse_rows_scale_to_the_bits_of_dense_ones(backend, table, measurements):
    sparse = pytest.importorskip("scipy.sparse").csr_array
    X, y = np.delete(table[0], [9, 10][measurements:], axis=1), table[1]
    options = {"task": "regress", "weights": "distance", "scale": True, "random_state": 0}
    dense = fastnn.tune_k(X, y, **options).scores
    np.testing.assert_array_equal(fastnn.tune_k(sparse(X), y, **options).scores, dense)


def test_scaling_that_would_fill_sparse_rows_is_refused():
    X = pytest.importorskip("scipy.sparse").csr_array(2 * np.eye(9))
    with pytest.raises(ValueError, match="would make sparse features dense"):
        fastnn.nn_classify((X, np.arange(9)), X, scale=True)


def test_each_fold_decides_which_columns_are_indicators(backend, table):
    X, y = table
    X[3, 0] = 2
    expected = []
    for row in range(len(X)):
        known, query = scaled(np.delete(X, row, axis=0)[:, :11], X[row : row + 1, :11])
        expected.append(-((oracle.regress(known, np.delete(y, row), query, 3)[0] - y[row]) ** 2))
    tuning = fastnn.tune_k(X[:, :11], y, [3], cv="loo", task="regress", scale=True)
    np.testing.assert_allclose(tuning.scores[0], expected, rtol=1e-9)


def awkward_rows(rng, kind, count):
    X = rng.normal(size=(count, 4)) * [1, 30, 1e-3, 5] + [0, 1e4, 0, 0]
    if kind == "integers":
        X = rng.integers(0, [3, 7, 20, 2], (count, 4)).astype(float)
    elif kind == "copies":
        X = X[rng.integers(0, count // 8, count)]
    elif kind == "outliers":
        X[:, 3] = 0
        X[:3, [0, 3]] = [[40, 0], [8, 0], [0, 7]]
    elif kind == "nearly constant":
        X[:, 2] = 1e9 + rng.integers(0, 3, count) * 2e-7
    elif kind == "skewed":
        X = rng.lognormal(0, 2, (count, 4))
    return X


@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(["plain", "integers", "copies", "outliers", "nearly constant", "skewed"]),
    metric=st.sampled_from(["euclidean", "manhattan", "chebyshev", "minkowski", "nan_euclidean"]),
    weights=st.sampled_from(["uniform", "uniform", "distance"]),
    cv=st.sampled_from(["loo", 70, 50, "pairs"]),
)
def test_many_folds_equal_scaling_each_alone(backend, seed, kind, metric, weights, cv):
    rng = np.random.default_rng(seed)
    X, y = awkward_rows(rng, kind, 70), rng.normal(size=70)
    if metric == "nan_euclidean":
        X[:, 1:][rng.random((70, 3)) < 0.1] = np.nan
    order = np.arange(70) if cv == "loo" else np.random.default_rng(seed).permutation(70)
    tests = np.array_split(order, {"loo": 70, "pairs": 55}.get(cv, cv))
    splits = [(order[~np.isin(order, test)], test) for test in tests]
    if cv == "pairs":
        cv = splits = [(np.sort(training), test) for training, test in splits]
    options = {"metric": metric, "p": 3 if metric == "minkowski" else 2, "weights": weights}
    options |= {"task": "regress", "scale": True, "ks": [1, 2, 5]}
    alone = [fastnn.tune_k(X, y, cv=[split], **options).scores for split in splits]
    tuning = fastnn.tune_k(X, y, cv=cv, random_state=seed, **options)
    np.testing.assert_array_equal(tuning.scores, np.hstack(alone))


@pytest.mark.parametrize("kind", ["plain", "copies"])
def test_leave_one_out_takes_few_searches(rng, monkeypatch, kind):
    searches, nearest = [], Model.nearest
    monkeypatch.setattr(Model, "nearest", lambda *a, **k: searches.append(1) or nearest(*a, **k))
    X = awkward_rows(rng, kind, 600)
    fastnn.tune_k(X, rng.integers(0, 2, 600), cv="loo", scale=True)
    assert 1 <= len(searches) <= 11
