"""Where the estimators follow fastnn's definition of the answer, which is stricter."""

import pickle
import subprocess
import sys
import tracemalloc
from importlib.util import find_spec

import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn import neighbors
from sklearn.exceptions import NotFittedError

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


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
@pytest.mark.parametrize("zeros", [np.zeros_like, lambda d: d * 0, lambda d: [0] * len(d)])
def test_neighbours_without_weight_count_as_none(metric, zeros):
    def weights(distances):
        return [distances[0] + 1, *zeros(distances[1:])]

    params, rows = {"radius": 0.1, "weights": weights, "metric": metric}, [[1], [5], [5]]
    voter = fastnn.RadiusNeighborsClassifier(outlier_label=8, **params).fit(rows, [7, 9, 8])
    assert voter.predict([[1], [5]]).tolist() == [7, 8]
    assert voter.predict_proba([[1], [5]]).tolist() == [[1, 0, 0], [0, 1, 0]]
    voter.set_params(outlier_label=None).fit(rows, [7, 9, 8])
    for method in (voter.predict, voter.predict_proba):
        with pytest.raises(ValueError, match=r"array\(\[1\].*\), or none with any weight"):
            method([[1], [5]])
    with pytest.warns(UserWarning, match="predicting NaN"):
        means = fastnn.RadiusNeighborsRegressor(**params).fit(rows, [7, 9, 8]).predict([[1], [5]])
    np.testing.assert_equal(means, [7, np.nan])


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(
    "params", [{}, {"weights": "distance"}, {"weights": lambda d: d + 1}, {"metric": "braycurtis"}]
)
def test_a_radius_vote_needs_no_array_of_queries_by_classes(params):
    rows, radius = column(range(1, 3001)), 1e-6 if "metric" in params else 0.5
    model = fastnn.RadiusNeighborsClassifier(radius, **params).fit(rows, range(3000))
    tracemalloc.start()
    predicted, peak = model.predict(rows), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert predicted.tolist() == list(range(3000))
    assert peak < 3000 * 3000 * 4


@pytest.mark.parametrize("library", [fastnn, neighbors])
@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_fitting_on_an_estimator_takes_its_rows_alone(library, algorithm):
    rows = 1.7e9 + np.array([[0, 0], [3, 0], [7, 1], [12, 0]])
    other = library.NearestNeighbors(algorithm=algorithm, metric="manhattan").fit(rows)
    model = fastnn.NearestNeighbors(algorithm="brute").fit(other)
    query = 1.7e9 + np.array([[8, 0]])
    for each in (model, pickle.loads(pickle.dumps(model))):
        oracle.assert_same(each.kneighbors(query, 2), ([[2**0.5, 4]], [[2, 3]]))
    assert fastnn.KNeighborsClassifier(1).fit(other, [*"abcd"]).predict(query) == ["c"]
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        fastnn.KNeighborsClassifier(1).fit(other, [0, 1])
    with pytest.raises(NotFittedError):
        model.fit(library.NearestNeighbors())


def test_fitting_on_an_estimator_keeps_its_column_names():
    frame = pd.DataFrame({"a": [0, 9], "b": [9, 0]})
    model = fastnn.NearestNeighbors(n_neighbors=1).fit(frame)
    with pytest.raises(ValueError, match="same order"):
        model.fit(model).kneighbors(frame[["b", "a"]])


@pytest.mark.parametrize("kind", [neighbors.KDTree, neighbors.BallTree])
def test_a_given_tree_keeps_its_metric_in_a_pickle(kind):
    model = fastnn.KNeighborsRegressor(1).fit([[0]], [0])
    model.fit(kind(np.array([[0.0, 0], [9, 9]]), metric="manhattan"), [10, 20])
    for each in (model, pickle.loads(pickle.dumps(model))):
        oracle.assert_same(each.kneighbors([[3, 4]]), ([[7]], [[0]]))


@pytest.mark.parametrize("metric", ["inner_product", "hamming", "nan_euclidean"])
def test_more_metrics(backend, rng, metric):
    data, queries = (rng.integers(-2, 3, (count, 4)).astype(float) for count in (40, 9))
    if metric == "nan_euclidean":
        data[rng.random(data.shape) < 0.4] = queries[0, :3] = np.nan
    model = fastnn.NearestNeighbors(n_neighbors=40, metric=metric).fit(data)
    distances, rows = expected = oracle.search(data, queries, 40, metric)
    oracle.assert_same(pickle.loads(pickle.dumps(model)).kneighbors(queries), expected)
    radius = distances[1, 5]  # below 0 for the inner product
    found = model.set_params(radius=radius).fit(data).radius_neighbors(queries[1:2])
    inside = distances[1] <= radius
    oracle.assert_same([each[0] for each in found], (distances[1, inside], rows[1, inside]))


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("KNeighborsRegressor", {"weights": "distance"}, "weights='distance'"),
        ("KNeighborsRegressor", {"n_neighbors": 0}, "n_neighbors"),
        ("NearestNeighbors", {"algorithm": "ball_tree"}, "without a tree"),
        ("LocalOutlierFactor", {}, "a density needs"),
    ],
)
def test_what_the_inner_product_refuses(name, params, message):
    with pytest.raises(ValueError, match=message):
        getattr(fastnn, name)(metric="inner_product", **params).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("wrap", [np.array, sparse.csr_array])
def test_the_fitted_rows_as_queries_are_a_self_search(backend, rng, monkeypatch, wrap):
    data = rng.integers(0, 3, (300, 4)).astype(float)
    changed = np.vstack([data[:-1], [[1, 2, 3, 4]]])
    model, asked, nearest = fastnn.NearestNeighbors().fit(wrap(data)), [], ExactIndex.nearest

    def spy(index, queries, *args, **kwargs):
        asked.append(queries is index.rows)
        return nearest(index, queries, *args, **kwargs)

    monkeypatch.setattr(ExactIndex, "nearest", spy)
    for queries in (data, changed):
        oracle.assert_same(model.kneighbors(wrap(queries)), oracle.search(data, queries, 5))
    assert asked == [True, False]


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_a_damaged_sparse_matrix_is_refused(layout):
    damaged = layout((np.ones(4), [0, 1, 2, 5], [0, 2, 3, 4]), shape=(3, 3))
    model = fastnn.NearestNeighbors(n_neighbors=1).fit(layout(np.eye(3)))
    for call in (model.fit, model.kneighbors):
        with pytest.raises(ValueError, match=r"^X "):
            call(damaged)


def test_dates_in_a_polars_frame_are_refused():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"day": np.arange(2).astype("M8[D]"), "size": [0.5, 1]})
    with pytest.raises(ValueError, match="has dates"):
        fastnn.NearestNeighbors().fit(frame)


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
    "X",
    [
        np.array([[2**53 + 1]]),
        np.array([[2**53 + 1]], dtype=object),
        pd.DataFrame({"time": [2**53 + 1], "size": [0.5]}),
    ],
)
def test_integers_that_would_be_rounded_are_refused(X):
    zeros = np.zeros(X.shape) if isinstance(X, np.ndarray) else X * 0
    model = fastnn.NearestNeighbors(n_neighbors=1).fit(zeros)
    calls = [model.fit, model.kneighbors, fastnn.KNNImputer().fit]
    calls += [fastnn.KNNImputer().fit(zeros).transform, model.radius_neighbors]
    for call in calls:
        with pytest.raises(ValueError, match="subtract an offset"):
            call(X)


@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 8), (-1, 8), (-3, 6), (-99, 1), (3, 3)])
def test_n_jobs(monkeypatch, n_jobs, threads):
    model = fastnn.NearestNeighbors(n_neighbors=1, n_jobs=5).fit([[0]]).set_params(n_jobs=n_jobs)
    asked = []

    def spy(method):
        def call(*args, **kwargs):
            asked.append(kwargs["threads"])
            return method(*args, **kwargs)

        return call

    monkeypatch.setattr("fastnn._estimators.arguments.thread_count", lambda *_: 8)
    for name in ("nearest", "within"):
        monkeypatch.setattr(ExactIndex, name, spy(getattr(ExactIndex, name)))
    model.kneighbors([[0]])
    model.radius_neighbors([[0]])
    assert asked == [threads] * 2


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


NAN = np.nan
INCOMPARABLE = [[NAN, 1000], [1, NAN], [NAN, 7]]


@pytest.mark.parametrize("weights", ["uniform", "distance", None, np.ones_like])
@pytest.mark.parametrize(("kind", "reach"), [("KNeighbors", 3), ("RadiusNeighbors", np.inf)])
def test_rows_that_share_no_feature_do_not_vote(backend, kind, reach, weights):
    params, query = {"metric": "nan_euclidean", "weights": weights}, [[2, NAN]]
    if callable(weights) and kind != "KNeighbors":
        params["weights"] = lambda lists: [1] * len(lists)
    regressor = getattr(fastnn, f"{kind}Regressor")(reach, **params)
    assert regressor.fit(INCOMPARABLE, [1000, 10, 2000]).predict(query).tolist() == [10]
    both = regressor.fit(INCOMPARABLE, [[1000, 5], [10, 6], [2000, 7]]).predict(query)
    assert both.tolist() == [[10, 6]]
    classifier = getattr(fastnn, f"{kind}Classifier")(reach, **params).fit(INCOMPARABLE, [*"aba"])
    assert classifier.predict(query).tolist() == ["b"]
    assert classifier.predict_proba(query).tolist() == [[0, 1]]


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_a_row_of_nan_gets_what_the_functions_give(backend, weights):
    params, query = {"metric": "nan_euclidean", "weights": weights}, [[NAN, NAN], [1, 1]]
    training = INCOMPARABLE, [1000, 10, 2000]
    for kind, function in [("Regressor", fastnn.nn_regress), ("Classifier", fastnn.nn_classify)]:
        found = getattr(fastnn, f"KNeighbors{kind}")(2, **params).fit(*training).predict(query)
        assert np.isfinite(found).all()
        np.testing.assert_array_equal(found, function(training, query, 2, **params))


def test_an_outlier_score_needs_comparable_rows():
    model = fastnn.LocalOutlierFactor(2, metric="nan_euclidean", novelty=True)
    rows = [[0, 0], [1, 0], [0, 2], [NAN, NAN]]
    with pytest.raises(ValueError, match="row 3 of X shares a feature with fewer than 2"):
        model.fit(rows)
    with pytest.raises(ValueError, match="NaN"):  # scikit-learn's own check of new rows
        model.fit(rows[:3]).predict(rows)


@pytest.mark.parametrize(
    "wrap",
    [list, tuple, np.array, pd.Series, pd.Categorical, lambda y: np.array(y, dtype=object)],
)
def test_text_labels_are_never_sorted_in_full(rng, monkeypatch, wrap):
    rows, labels = rng.random((400, 2)), wrap(rng.choice(["b", "ccc", "a"], 400).tolist())
    expected = neighbors.KNeighborsClassifier().fit(rows, labels)
    sizes, unique = [], np.unique

    def spy(values, *args, **kwargs):
        sizes.append(np.size(values) * np.asarray(values).dtype.hasobject)
        return unique(values, *args, **kwargs)

    monkeypatch.setattr(np, "unique", spy)
    found = fastnn.KNeighborsClassifier().fit(rows, labels)
    assert max(sizes) < 10
    np.testing.assert_array_equal(found.classes_, expected.classes_, strict=True)
    np.testing.assert_array_equal(found.predict(rows), expected.predict(rows), strict=True)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        found.fit(rows[1:], labels)


AFTER_INTELS_PATCH = """
import sklearnex, pytest
sklearnex.patch_sklearn()
import fastnn

times, query = [[1.7e9 + seconds] for seconds in (0, 3, 7, 12)], [[1.7e9 + 8]]
for name in "NearestNeighbors KNeighborsClassifier KNeighborsRegressor LocalOutlierFactor".split():
    model = getattr(fastnn, name)(n_neighbors=2, algorithm="brute").fit(times, [0, 0, 1, 1])
    assert model.kneighbors(query)[1].tolist() == [[2, 3]], name
with pytest.warns(fastnn.FastnnWarning, match="sklearnex has replaced"):
    fastnn.patch_sklearn()
"""


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("sklearnex"), reason="needs scikit-learn-intelex")
def test_another_librarys_patch_does_not_reach_the_classes():
    subprocess.run([sys.executable, "-c", AFTER_INTELS_PATCH], check=True)


def test_a_fit_that_bypasses_fastnn_is_an_error(monkeypatch):
    model = fastnn.NearestNeighbors(n_neighbors=1).fit([[5], [0]])
    monkeypatch.setattr(neighbors.NearestNeighbors, "fit", lambda self, X, y=None: self)
    with pytest.raises(RuntimeError, match="never reached fastnn"):
        model.fit([[0], [5]])
    assert model.kneighbors([[1]])[1].tolist() == [[1]]


def test_a_column_of_vectors_is_taken_as_rows(rng):
    rows = rng.random((9, 4))
    vectors = pd.Series(list(rows))
    found = fastnn.NearestNeighbors().fit(vectors).kneighbors(vectors[:3])
    oracle.assert_same(found, oracle.search(rows, rows[:3], 5))


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_places_with_the_longitude_first_are_refused():
    places = pd.DataFrame({"lon": [10.75, 18.07], "lat": [59.91, 59.33]}).map(np.radians)
    model = fastnn.NearestNeighbors(n_neighbors=1, metric="haversine")
    with pytest.raises(ValueError, match="latitude first"):
        model.fit(places)
    with pytest.raises(ValueError, match="latitude first"):
        fastnn.kneighbors_graph(places, 1, metric="haversine")
    in_order = places[["lat", "lon"]]
    assert round(6371 * model.fit(in_order).kneighbors()[0][0, 0]) == 416
    with pytest.raises(ValueError, match="latitude first"):
        model.fit(in_order.to_numpy()).kneighbors(places)


def test_a_blank_cell_is_located_by_its_columns_name():
    frame = pd.DataFrame({"age": [30.0, 40], "weight": [70, NAN]})
    model = fastnn.NearestNeighbors(n_neighbors=1).fit(frame[:1])
    for call in (model.fit, model.kneighbors):
        with pytest.raises(ValueError, match="row 1, column 'weight'"):
            call(frame)


@pytest.mark.parametrize("k", [4, 5])
def test_a_vote_that_stops_early_has_the_winner_of_the_full_list(backend, rng, k):
    rows, queries = rng.normal(size=(12_000, 20)).round(), rng.normal(size=(2000, 20)).round()
    labels = np.where(rows[:, 0] + rows[:, 1] > 3, "rare", "usual")
    queries[:300, :2] = 3
    model = fastnn.KNeighborsClassifier(k).fit(rows, labels)
    found = model.predict(queries)
    assert found.tolist() == model.classes_[model.predict_proba(queries).argmax(axis=1)].tolist()
    assert found[:40].tolist() == oracle.classify(rows, labels, queries[:40], k)
