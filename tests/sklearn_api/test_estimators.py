"""Where the estimators follow fastnn's definition of the answer, which is stricter."""

import subprocess
import sys

import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fastnn
from fastnn._search.exact_index import ExactIndex


def column(values, width=1, dtype=float):
    """`values` as the first feature of `width`; the others are zero."""
    return np.pad(np.array(values, dtype=dtype)[:, None], ((0, 0), (0, width - 1)))


widths = pytest.mark.parametrize("width", [1, 16, 128])


@st.composite
def tied_problems(draw):
    count, width = draw(st.integers(1, 30)), draw(st.integers(1, 4))
    small = st.integers(-2, 2)
    data = draw(arrays(float, (count, width), elements=small, fill=st.nothing()))
    queries = draw(arrays(float, (5, width), elements=small))
    return data, draw(arrays(int, count, elements=small, fill=st.nothing())), queries


metrics = st.sampled_from(["euclidean", "cosine", "manhattan", "chebyshev"])
weightings = st.sampled_from(["uniform", "distance"])


@given(tied_problems(), st.integers(1, 8), metrics, weightings)
def test_nearest_with_ties(backend, problem, k, metric, weights):
    data, labels, queries = problem
    k = min(k, len(data))
    model = fastnn.KNeighborsClassifier(k, metric=metric, weights=weights).fit(data, labels)
    oracle.assert_same(model.kneighbors(queries), oracle.search(data, queries, k, metric))
    expected = oracle.classify(data, labels, queries, k, metric, weights)
    assert model.predict(queries).tolist() == expected
    assert model.classes_[model.predict_proba(queries).argmax(axis=1)].tolist() == expected
    means = fastnn.KNeighborsRegressor(**model.get_params()).fit(data, labels).predict(queries)
    expected = oracle.regress(data, labels, queries, k, metric, weights)
    np.testing.assert_allclose(means, expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore:One or more samples", "ignore:Outlier label")
@given(tied_problems(), st.sampled_from([0, 1, 2**0.5, 3]), metrics, weightings)
def test_radius_with_ties(backend, problem, radius, metric, weights):
    data, labels, queries = problem
    params = {"radius": radius, "metric": metric, "weights": weights}
    voter = fastnn.RadiusNeighborsClassifier(outlier_label=9, **params).fit(data, labels)
    means = fastnn.RadiusNeighborsRegressor(**params).fit(data, labels).predict(queries)
    votes, (distances, rows) = voter.predict(queries), voter.radius_neighbors(queries)
    every_distance, every_row = oracle.search(data, queries, len(data), metric)
    for i, k in enumerate((every_distance <= radius).sum(axis=1)):
        oracle.assert_same((distances[i], rows[i]), (every_distance[i, :k], every_row[i, :k]))
        arguments = data, labels, queries[[i]], k, metric, weights
        assert votes[i] == (oracle.classify(*arguments)[0] if k else 9)
        expected = oracle.regress(*arguments)[0] if k else np.nan
        np.testing.assert_allclose(means[i], expected, atol=1e-12)


def test_a_vote_won_by_the_last_bit_shows_in_predict_proba(rng):
    # Three classes with one vote each, the first two a hair apart.
    blurred = 0
    for near in rng.uniform(1, 2, 60):
        rows = [np.nextafter(near, 3), near, 2.5]
        model = fastnn.KNeighborsClassifier(3, weights="distance", p=1).fit(column(rows), [0, 1, 2])
        totals = 1 / np.array(rows)
        blurred += (totals / totals.sum()).argmax() != totals.argmax()
        assert model.predict([[0]])[0] == model.predict_proba([[0]]).argmax() == totals.argmax()
    assert blurred


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_many_classes_and_queries(rng, weights):
    data, queries, labels = rng.random((1200, 2)), rng.random((700, 2)), np.arange(1200) // 3
    model = fastnn.KNeighborsClassifier(9, weights=weights).fit(data, labels)
    expected = oracle.classify(data, labels, queries, 9, weights=weights)
    assert model.predict(queries).tolist() == expected


@widths
@pytest.mark.parametrize(
    ("rows", "query", "dtype", "params", "distances", "indices"),
    [
        (1.7e9 + np.array([0, 3, 7, 12]), 1.7e9 + 8, float, {}, [1, 4], [2, 3]),
        ([30000, 30003, 30007], 30006, np.float32, {}, [1], [2]),
        ([30, 10, 20], 0, float, {"p": 400}, [10], [1]),
        ([1, -1] * 40, 0, float, {}, [1, 1, 1], [0, 1, 2]),
        ([26, 13], 10, np.uint8, {}, [3], [1]),
    ],
    ids=["cancellation", "float32", "large p", "ties", "unsigned"],
)
def test_hard_searches(backend, width, rows, query, dtype, params, distances, indices):
    model = fastnn.NearestNeighbors(**params).fit(column(rows, width, dtype))
    found = model.kneighbors(column([query], width, dtype), len(indices))
    oracle.assert_same(found, ([distances], [indices]))


@widths
def test_a_row_is_not_its_own_neighbour(backend, width):
    model = fastnn.NearestNeighbors(n_neighbors=1).fit(column([4, 4, 4, 9], width))
    assert model.kneighbors(return_distance=False).tolist() == [[1], [0], [0], [0]]
    found = model.radius_neighbors(radius=0, return_distance=False)
    assert [rows.tolist() for rows in found] == [[1, 2], [0, 2], [0, 1], []]


@widths
@pytest.mark.parametrize(
    ("name", "reach"), [("KNeighborsRegressor", 3), ("RadiusNeighborsRegressor", 4.0)]
)
def test_neighbours_at_zero_take_all_the_weight(backend, width, name, reach):
    model = getattr(fastnn, name)(reach, weights="distance")
    model.fit(column([2, 2, 5], width), [10, 20, 90])
    assert model.predict(column([2], width)).tolist() == [15]


@widths
@pytest.mark.parametrize(
    "params", [{}, {"weights": "distance"}, {"weights": lambda d: d}, {"metric": "canberra"}]
)
def test_an_empty_radius_predicts_nan(backend, width, params):
    model = fastnn.RadiusNeighborsRegressor(0.9, **params).fit(column([0, 1], width), [3, 4])
    with pytest.warns(UserWarning, match="no neighbors within"):
        assert np.isnan(model.predict(column([50], width))).all()


@pytest.mark.parametrize(
    "labels", [["b", "a"], pd.Categorical(["b", "a"]), [20, 10], [7, 7], [True, False]], ids=str
)
@pytest.mark.parametrize("name", ["KNeighborsClassifier", "RadiusNeighborsClassifier"])
def test_labels_come_back_as_given(name, labels):
    predicted = getattr(fastnn, name)(1).fit([[0], [5]], labels).predict([[0], [5]]).tolist()
    assert [(type(label), label) for label in predicted] == [(type(y), y) for y in labels]


def test_columns_are_never_matched_by_position():
    frame = pd.DataFrame({"a": [0, 9], "b": [9, 0]})
    with pytest.raises(ValueError, match="same order"):
        fastnn.KNeighborsClassifier(1).fit(frame, [0, 1]).predict(frame[["b", "a"]])
    frame.columns = [2020, 2021]
    model = fastnn.KNeighborsClassifier(1).fit(frame, [0, 1])
    assert model.predict(frame[[2021, 2020]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "convert",
    [np.asfortranarray, lambda a: a.repeat(2, 1)[:, ::2], ">f8", "f2", "i8", "?", "O", "g"],
)
def test_layouts(backend, rng, convert):
    data = rng.integers(0, 2, (40, 6)).astype(float)
    given_as = convert(data) if callable(convert) else data.astype(convert)
    found = fastnn.NearestNeighbors().fit(given_as).kneighbors(given_as)
    oracle.assert_same(found, oracle.search(data, data, 5))


@pytest.mark.parametrize("wrap", [np.asarray, lambda data: pd.DataFrame(data, copy=False)])
def test_changing_the_rows_after_fit_changes_nothing(backend, rng, wrap):
    data = rng.random((50, 3))
    expected = oracle.search(data, None, 5)
    model = fastnn.NearestNeighbors().fit(wrap(data))
    data[:] = 0
    oracle.assert_same(model.kneighbors(), expected)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0, 0], [0, np.nan]], [0, 1], "X has NaN at row 1, column 1"),
        ([[0, 1e200], [0, 0]], [0, 1], "X has 1e.200 at row 0, column 1"),
        ([[0], [1]], [0, np.inf], "y has .* at row 1"),
        ([[0], [1]], ["a", np.nan], "y has .* at row 1"),
        ([[0], [1]], [[0, np.nan], [0, 1]], "y has .* at row 0"),
        ([[0, 0], [1, 1]], [0.5, 1.5], "Unknown label type"),
    ],
)
def test_a_failed_fit_keeps_the_last_one(X, y, message):
    model = fastnn.KNeighborsClassifier(1).fit([[5], [0]], [3, 4])
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert model.predict([[1], [4]]).tolist() == [4, 3]


@pytest.mark.parametrize("method", ["kneighbors", "radius_neighbors"])
@pytest.mark.parametrize("wrap", [np.array, list])
def test_a_bad_query_is_located(backend, method, wrap):
    model = fastnn.NearestNeighbors(n_neighbors=1).fit([[0, 0]])
    with pytest.raises(ValueError, match="X has infinity at row 1, column 0"):
        getattr(model, method)(wrap([[0, 0], [np.inf, 0]]))


def test_too_many_neighbours():
    with pytest.raises(ValueError, match=r"n_neighbors=4 .* largest k that works is 3"):
        fastnn.KNeighborsClassifier(4).fit([[0], [1], [2]], [0, 1, 0]).predict([[0]])


@pytest.mark.parametrize(
    "X", [np.array([[2**53 + 1]]), pd.DataFrame({"time": [2**53 + 1], "size": [0.5]})]
)
def test_rounded_integers_get_a_warning(X):
    model = fastnn.NearestNeighbors(n_neighbors=1)
    for call in (model.fit, model.kneighbors):
        with pytest.warns(UserWarning, match="X has integers beyond"):
            call(X)


@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 8), (-1, 8), (-3, 6), (-99, 1), (3, 3)])
def test_n_jobs(monkeypatch, n_jobs, threads):
    model = fastnn.NearestNeighbors(n_neighbors=1, n_jobs=5).fit([[0]]).set_params(n_jobs=n_jobs)
    asked, nearest = [], ExactIndex.nearest

    def spy(*args, **kwargs):
        asked.append(kwargs["threads"])
        return nearest(*args, **kwargs)

    monkeypatch.setattr("fastnn._estimators.base.thread_count", lambda *_: 8)
    monkeypatch.setattr(ExactIndex, "nearest", spy)
    model.kneighbors([[0]])
    model.radius_neighbors([[0]])
    assert set(asked) == {threads}


def test_scikit_learn_is_needed_only_on_first_use():
    script = """
import sys, fastnn
fastnn.nn_classify(fastnn.datasets.load_wdbc(), [0] * 30)
assert "sklearn" not in sys.modules
sys.modules["sklearn"] = sys.modules["scipy"] = None
fastnn.KNeighborsClassifier
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "fastnn-exact[sklearn]" in run.stderr.splitlines()[-1]
