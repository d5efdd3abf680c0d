"""`nn_classify`, `nn_regress` and `NNclassifier`."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn


@given(
    seed=st.integers(0, 2**32),
    classes=st.sampled_from([1, 2, 5, 60]),
    k=st.integers(1, 12),
    queries=st.sampled_from([1, 20]),
    metric=st.sampled_from(["euclidean", "cosine", "manhattan"]),
    weights=st.sampled_from(["uniform", "distance"]),
)
def test_equal_the_oracle_among_ties(backend, seed, classes, k, queries, metric, weights):
    rng = np.random.default_rng(seed)
    X, test = rng.integers(0, 4, (60, 3)), rng.integers(0, 4, (queries, 3))
    y = rng.integers(0, classes, 60) * 10 - 20
    options = {"k": k, "metric": metric, "weights": weights}
    labels = fastnn.nn_classify((X, y), test, **options)
    assert labels.tolist() == oracle.classify(X, y, test, **options)
    means = fastnn.nn_regress((X, y), test, **options)
    np.testing.assert_allclose(means, oracle.regress(X, y, test, **options), atol=1e-11)


@pytest.mark.parametrize("labels", [[7, 3], ["b", "a"]])
def test_a_tied_vote_goes_to_the_smallest_label(backend, labels):
    assert fastnn.nn_classify(([[0], [5]], labels), [[0]], 2).tolist() == [labels[1]]


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.ndarray.tolist])
@pytest.mark.parametrize("column", [0, 1, 3, -1, -3])
def test_labels_in_any_column(backend, rng, form, column):
    table, test = rng.normal(size=(40, 4)), rng.normal(size=(9, 3))
    table[:, column] = rng.integers(0, 3, 40)
    X, y = np.delete(table, column, axis=1), table[:, column]
    labels = fastnn.nn_classify(form(table), form(test), 3, label_column=column)
    assert labels.tolist() == oracle.classify(X, y, test, 3)
    means = fastnn.nn_regress(form(table), form(test), 3, label_column=column)
    np.testing.assert_allclose(means, oracle.regress(X, y, test, 3))


@pytest.mark.parametrize("form", [list, np.array, lambda rows: np.array(rows, dtype=object)])
def test_text_labels_in_the_table(form):
    training = form([["cat", 0.1, 0], ["dog", 0.3, 0]])
    assert fastnn.nn_classify(training, [0.25, 0], label_column=0).tolist() == ["dog"]


def test_integer_labels_beside_fractions_stay_exact():
    assert fastnn.nn_classify([[0.5, 2**53 + 1], [9.5, 0]], [[1]]).tolist() == [2**53 + 1]


def test_shapes(backend):
    training = [[0, 0, 1], [9, 9, 2]]
    assert fastnn.NNclassifier(training, [[8, 7], [1, 1]]).tolist() == [[2], [1]]
    assert fastnn.NNclassifier(training, [0, 2], label_column=0).tolist() == [[0]]
    assert fastnn.nn_classify(([[0], [9]], [[1], [2]]), [8]).tolist() == [2]
    for predict in (fastnn.nn_classify, fastnn.nn_regress):
        assert predict(training, np.empty((0, 2)), 2, weights="distance").shape == (0,)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_means_are_taken_in_float64(dtype):
    mean = fastnn.nn_regress((np.zeros((3, 1)), np.array([255, 255, 254], dtype)), [[0]], 3)
    assert (mean.dtype, mean.tolist()) == (np.float64, [764 / 3])


@pytest.mark.parametrize("rows", [80, 9000])
def test_scale_uses_the_training_rows_alone(backend, rng, rows):
    units = [1e-3, 1, 1e4]
    X, test = rng.normal(5, 1, (rows, 3)) * units, rng.normal(6, 2, (30, 3)) * units
    y, before = rng.integers(0, 9, rows), (X.copy(), test.copy())
    scaled = [(part - X.mean(axis=0)) / X.std(axis=0) for part in (X, test)]
    labels = fastnn.nn_classify((X, y), test, 3, scale=True)
    assert labels.tolist() == oracle.classify(scaled[0], y, scaled[1], 3)
    np.testing.assert_array_equal(np.vstack([X, test]), np.vstack(before))


@pytest.mark.parametrize("constant", [0, 0.1, 1e9 / 3, 1e-200 / 3])
def test_scale_does_not_magnify_a_constant_feature(backend, constant):
    X = np.column_stack([np.arange(77), np.full(77, constant)])
    assert fastnn.nn_classify((X, np.arange(77)), [40.1, constant + 1], scale=True).tolist() == [40]


@pytest.fixture(params=["pandas.DataFrame", "polars.DataFrame", "pyarrow.table"])
def frame(request):
    library, constructor = request.param.split(".")
    return getattr(pytest.importorskip(library), constructor)


@pytest.mark.parametrize("labels", [["cat", "dog"], [10, 20]])
@pytest.mark.parametrize("label_column", ["kind", 1])
def test_frames_are_matched_by_name(frame, labels, label_column):
    training = frame({"a": [0.0, 9.0], "kind": labels, "b": [9.0, 0.0]})
    test = frame({"b": [8.0, 1.0], "a": [0.0, 9.0]})
    predicted = fastnn.nn_classify(training, test, label_column=label_column).tolist()
    assert list(map(repr, predicted)) == list(map(repr, labels))
    with pytest.raises(ValueError, match="test still has the label column 'kind'"):
        fastnn.nn_classify(training, training, label_column=label_column)
    with pytest.raises(ValueError, match="pass the same columns"):
        fastnn.nn_classify(training, frame({"a": [0], "c": [0]}), label_column=label_column)


def test_a_frame_can_be_cross_validated(frame, rng):
    table = rng.integers(0, 3, (30, 3))
    data = frame(dict(zip("abc", table.T, strict=True)))
    expected = fastnn.n_validator(table, 3, fastnn.nn_classify, random_state=0)
    for classifier in (fastnn.nn_classify, lambda *fold: fastnn.nn_classify(*fold)):
        assert fastnn.n_validator(data, 3, classifier, random_state=0) == expected


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("scale", [False, True])
def test_text_features_are_one_hot_encoded(frame, rng, gaps, scale):
    size, codes, y = rng.normal(size=40), rng.integers(0, 3, 40), rng.integers(0, 3, 40)
    coat, X = [["long", "rough", "short"][code] for code in codes], np.c_[np.eye(3)[codes], size]
    options = {"scale": scale, "metric": "nan_euclidean" if gaps else "euclidean"}
    if gaps:
        coat[3], X[3, :3], size[5], X[5, 3] = None, np.nan, np.nan, np.nan
    features, data = (
        frame({"coat": coat, "size": size}),
        frame({"coat": coat, "size": size, "y": y}),
    )
    for predict in (fastnn.nn_classify, fastnn.nn_regress):
        found = predict(data, frame({"size": size[:9], "coat": coat[:9]}), 3, **options)
        np.testing.assert_array_equal(found, predict((X, y), X[:9], 3, **options))
    options["random_state"] = 0
    expected = fastnn.tune_k(X, y, [3], **options)
    np.testing.assert_array_equal(
        fastnn.tune_k(features, y, [3], **options).scores, expected.scores
    )
    for classifier in (fastnn.nn_classify, lambda *a, **kw: fastnn.nn_classify(*a, **kw)):
        assert fastnn.n_validator(data, 5, classifier, 3, **options) == expected.mean[0]
    if gaps:
        with pytest.raises(ValueError, match="nan_euclidean"):
            fastnn.n_validator(data, 5, fastnn.nn_classify)


def test_an_unseen_category_gets_a_warning(frame):
    training = frame({"coat": ["long", "short"], "kilos": [30, 4], "kind": ["dog", "cat"]})
    with pytest.warns(UserWarning, match="'wiry'"):
        assert fastnn.nn_classify(training, ["wiry", 5]).tolist() == ["cat"]


def test_the_minkowski_power(backend, rng):
    X, y, test = rng.normal(size=(50, 4)), np.arange(50), rng.normal(size=(30, 4))
    expected = oracle.search(X, test, 1, "minkowski", 5)[1].ravel()
    for predict in (fastnn.nn_classify, fastnn.nn_regress):
        np.testing.assert_array_equal(predict((X, y), test, metric="minkowski", p=5), expected)


def test_a_series_is_one_observation():
    pd = pytest.importorskip("pandas")
    training = pd.DataFrame({"a": [0, 9], "b": [9, 0], "y": [1, 2]})
    assert fastnn.nn_classify(training, pd.Series({"b": 8, "a": 0})).tolist() == [1]


def test_numbered_columns_are_positions_but_years_are_names():
    pd = pytest.importorskip("pandas")
    training, test = pd.DataFrame([[1, 0, 9], [2, 9, 0]]), pd.DataFrame([[0, 8]])
    assert fastnn.nn_classify(training, test, label_column=0).tolist() == [1]
    training.columns, test.columns = ["y", 2019, 2020], [2020, 2021]
    with pytest.raises(ValueError, match="pass the same columns"):
        fastnn.nn_classify(training, test, label_column=0)


@pytest.mark.parametrize("select", [[1, 2], [2, 1], [2, 0]])
def test_numbered_columns_are_not_paired_with_other_numbers(select):
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame([[0, 9, 1], [9, 0, 2]])
    with pytest.raises(ValueError, match="test still has the label column 2"):
        fastnn.nn_classify(table, table[select])
    with pytest.raises(ValueError, match="pass the same columns"):
        fastnn.search(table[[0, 1]], table[select])


def test_a_list_of_series_is_matched_by_name():
    pd = pytest.importorskip("pandas")
    training = pd.DataFrame({"a": [0, 9], "b": [9, 0], "y": [1, 2]})
    test = [pd.Series({"b": 8, "a": 0}), pd.Series({"a": 8, "b": 0})]
    assert fastnn.nn_classify(training, test).tolist() == [1, 2]
    rows = [row for _, row in training.iterrows()]
    assert fastnn.nn_classify(rows, [[0, 8]]).tolist() == [1]


@pytest.mark.parametrize("labels", [[2**63 + 1, 2], [2**53 + 1, 0.5], [1, b"a"], [1e20, 2.0]])
def test_a_list_of_labels_is_not_converted(labels):
    predicted = fastnn.nn_classify(([[0], [9]], labels), [[0], [9]]).tolist()
    assert list(map(repr, predicted)) == list(map(repr, labels))


def test_large_integers_beside_fractional_labels_are_refused():
    with pytest.raises(ValueError, match=r"training.* integer beyond 2\*\*53"):
        fastnn.nn_regress([[2**60 + 1, 0.5], [0, 1.5]], [[0]])


@pytest.mark.parametrize("unit", [2.0**-1074, 2.0**-1022, 2.0**490])
@pytest.mark.parametrize("size", [2.0**-700, 2.0**700])
def test_distance_weights_do_not_depend_on_the_unit(backend, unit, size):
    X, options = np.array([[1], [3], [4]]), {"k": 3, "metric": "manhattan", "weights": "distance"}
    assert fastnn.nn_classify((X * unit, [7, 2, 2]), [0], **options).tolist() == [7]
    y = np.array([10, 20, 90])
    expected = fastnn.nn_regress((X, y), [0], **options) * size
    assert fastnn.nn_regress((X * unit, y * size), [0], **options) == expected


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_rows_that_share_no_feature_with_the_query_have_no_vote(backend, weights):
    X, query = [[np.nan, 1000], [1, np.nan], [np.nan, 7]], [[2, np.nan]]
    options = {"k": 3, "metric": "nan_euclidean", "weights": weights}
    assert fastnn.nn_regress((X, [1000, 10, 2000]), query, **options) == pytest.approx([10])
    for class_weight in (None, {"a": 9}):
        found = fastnn.nn_classify((X, list("aba")), query, class_weight=class_weight, **options)
        assert found.tolist() == ["b"]


def test_measurements_are_not_voted_on(rng):
    X, y = rng.normal(size=(50, 2)), rng.normal(size=50)
    for labels in (y, y.astype(str), y.astype(object)):
        with pytest.raises(ValueError, match=r"fractions such as.*nn_regress"):
            fastnn.nn_classify((X, labels), X, 3)
    assert fastnn.nn_classify((X, y), X).tolist() == y.tolist()


@pytest.mark.parametrize(
    "names", [("lon", "lat"), ("pickup_longitude", "pickup_latitude"), ("x", "startLat")]
)
def test_a_longitude_before_the_latitude_is_refused(names):
    places = pytest.importorskip("pandas").DataFrame([[0.19, 1.05], [0.32, 1.04]], columns=names)
    for call in (
        lambda: fastnn.nn_classify((places, [0, 1]), [[1, 0]], metric="haversine"),
        lambda: fastnn.nn_regress(([[1, 0]], [0]), places, metric="haversine"),
        lambda: fastnn.tune_k(places, [0, 1], cv=2, metric="haversine"),
    ):
        with pytest.raises(ValueError, match="latitude first"):
            call()
    in_order = places[list(names[::-1])]
    assert fastnn.nn_classify((in_order, [0, 1]), places, metric="haversine").tolist() == [0, 1]
