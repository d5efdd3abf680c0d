"""Bad input gets an exception that names the argument and the fix."""

import decimal
import sys

import numpy as np
import pytest

import fastnn
from fastnn._base import resources as _resources

ROWS = [[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "data has no rows"),
        (np.empty((0, 2)), "data has no rows"),
        (np.empty((3, 0)), "data has no features"),
        ([1, 2, 3], r"data must be a 2-D table.*reshape\(-1, 1\)"),
        (np.zeros((2, 2, 2)), r"data must be a 2-D table.*\(2, 2, 2\)"),
        (None, "data must be a 2-D table"),
        ("data.csv", "data must be a 2-D table"),
        ([[1, 2], [3]], "data is ragged"),
        ([[1, 2], [3, "x"]], "data has the non-numeric value 'x' at row 1, column 1"),
        ([[1, 2], [None, 3]], "data has NaN at row 1, column 0"),
        ([[1, 2], [10**400, 3]], "data has the .* at row 1, column 0"),
        ([[1j, 2]], "data has dtype complex128"),
        (np.zeros((2, 2), "datetime64[D]"), "data has dtype datetime64"),
        (np.ma.masked_equal(ROWS, 3), "data has a masked value at row 1, column 1"),
        ([[0, 0], [0, -1e200]], r"data has -1e\+200 at row 1, column 1.*rescale"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(ValueError, match=message):
        fastnn.search(data, [[0, 0]])
    if getattr(data, "shape", None) != (0, 2):  # which is an index to add to
        with pytest.raises(ValueError, match=message):
            fastnn.Index(data)


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ([[1, 2, 3]], "queries has 3 features but the training rows have 2"),
        ([1], "queries has 1 features but the training rows have 2"),
        (1.0, "queries must be a 2-D table"),
        ([[1, 2], [3]], "queries is ragged"),
        ([["a", "b"]], "queries has the non-numeric value 'a' at row 0, column 0"),
        ([[0, 0], [0, np.inf]], "queries has infinity at row 1, column 1"),
    ],
)
def test_bad_queries_leave_the_index_usable(backend, queries, message):
    index = fastnn.Index(ROWS)
    with pytest.raises(ValueError, match=message):
        index.search(queries)
    with pytest.raises(ValueError, match=message):
        index.within(queries, 1)
    assert index.search([4, 4]).indices.tolist() == [[2]]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": 0}, ValueError, "k must be at least 1"),
        ({"k": 4}, ValueError, "the largest k that works is 3"),
        ({"k": 1.0}, TypeError, "k must be a whole number"),
        ({"k": True}, TypeError, "k must be a whole number"),
        ({"k": np.array([1, 2])}, TypeError, "k must be a whole number"),
        ({"metric": "jaccard"}, ValueError, "metric must be one of 'euclidean'"),
        ({"metric": len}, ValueError, "metric must be one of"),
        ({"p": 3}, ValueError, "use metric='minkowski'"),
        ({"metric": "minkowski", "p": 0.5}, ValueError, "p must be .* at least 1"),
        ({"metric": "minkowski", "p": np.nan}, ValueError, "p must be .* at least 1"),
        ({"algorithm": "ball_tree"}, ValueError, "algorithm must be one of 'auto'"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
        ({"threads": "2"}, TypeError, "threads must be a whole number"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        fastnn.search(ROWS, ROWS, **options)


def test_a_row_is_not_its_own_neighbour():
    with pytest.raises(ValueError, match="the largest k that works is 2"):
        fastnn.search(ROWS, None, 3)
    with pytest.raises(ValueError, match="add more rows"):
        fastnn.search(ROWS[:1], None)


@pytest.mark.parametrize(
    ("training", "options", "message"),
    [
        ([], {}, "training has no rows"),
        ([[1], [2]], {}, "training must be a 2-D table with features and a label column"),
        ((ROWS, [0, 1]), {}, r"training has 3 rows but its labels have shape \(2,\)"),
        ((ROWS, iter("aba")), {}, "labels of training must be a list or an array, not str_"),
        ((1, 2), {}, r"must be \(X, y\)"),
        ((ROWS, ["a", None, "b"]), {}, "label None at row 1"),
        ((ROWS, ["a", "b", np.nan]), {}, "label nan at row 2"),
        ((ROWS, ["a", 1, "b"]), {"k": 3}, "the labels mix kinds"),
        (
            [[1, 1, 2], ["a", 1, 2]],
            {},
            "training, row 1, has 'a' in column 0, which is non-numeric",
        ),
        ([[0, 1, 2]], {"label_column": 3}, "label_column=3 is outside the 3 columns"),
        ([[0, 1, 2]], {"label_column": "y"}, "training has no column names"),
        ([[0, 1, 2]], {"weights": "inverse"}, "weights must be one of"),
        ([[0, np.nan, 2]], {"scale": True}, "training has NaN at row 0, column 1"),
    ],
)
def test_bad_training(training, options, message):
    with pytest.raises(ValueError, match=message):
        fastnn.nn_classify(training, [[0, 0]], **options)


@pytest.mark.parametrize("label_column", [1.0, True, None])
def test_label_column_of_the_wrong_type(label_column):
    with pytest.raises(TypeError, match="label_column must be a position or a name"):
        fastnn.nn_classify(ROWS, [[0]], label_column=label_column)


@pytest.mark.parametrize("targets", [["a", "b", "c"], [1j, 2, 3], np.zeros(3, "datetime64[D]")])
def test_regression_needs_real_numbers(targets):
    with pytest.raises(ValueError, match=r"labels of training must be .*numbers for regression"):
        fastnn.nn_regress((ROWS, targets), [[0, 0]])


def test_scaling_refuses_a_feature_that_it_would_lose():
    training = [[3e-200, 0, "a"], [1e-200, 1, "b"], [2e-200, 2, "c"]]
    with pytest.raises(ValueError, match="cannot standardise column 0"):
        fastnn.nn_classify(training, [[1e-200, 0]], scale=True)


def test_tiny_values_that_decide_nothing_are_accepted(backend):
    found = fastnn.search([[1e-200, 5], [1e-200, 0]], [[1e-200, 0], [0, 4]])
    assert (found.indices.tolist(), found.distances.tolist()) == ([[1], [0]], [[0], [1]])


@pytest.mark.parametrize(
    "data",
    [
        np.int64([[2**53 + 1, 0]]),
        np.int64([[-(2**53) - 1, 0]]),
        np.uint64([[2**64 - 1, 0]]),
        [[2**53 + 1, 0.5]],
        [[2**70 + 1, 0]],
        [["1700000000000000100", "0"]],
        np.array([[b"1700000000000000100", b"0"]]),
        [[decimal.Decimal(2**53 + 1), 0]],
    ],
)
def test_integers_that_float64_rounds_are_refused(data):
    index = fastnn.Index(ROWS)
    for call in (
        fastnn.Index,
        index.add,
        index.search,
        lambda rows: fastnn.nn_classify((rows, [0]), [[0, 0]]),
        lambda rows: fastnn.nn_regress((ROWS, [0, 1, 2]), rows),
    ):
        with pytest.raises(ValueError, match=r"row 0, .*column 0, .* subtract an offset"):
            call(data)
    assert len(index) == len(ROWS)


def test_large_integers_that_float64_holds_are_accepted():
    assert fastnn.search(np.int64([[2**60]]), [[0]]).distances.tolist() == [[2.0**60]]


def test_missing_value_in_a_frame():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": pd.array([1, None], dtype="Int64")})
    with pytest.raises(ValueError, match="NaN at row 1, column"):
        fastnn.Index(frame)
    for blank in (frame, frame.astype(float), pd.DataFrame({"a": [1, 2], "b": ["1", " "]})):
        for training, test in [(blank, [[0, 0]]), (blank[:1], blank)]:
            with pytest.raises(ValueError, match=r"row 1, .*column 'b'"):
                fastnn.nn_classify((training, [0] * len(training)), test)
    with pytest.raises(ValueError, match=r"label .* at row 1"):
        fastnn.nn_classify(frame, [[0]])


def test_a_result_larger_than_memory_is_refused(monkeypatch):
    monkeypatch.setattr(_resources, "memory_limit", lambda: 2**30)
    rows = np.zeros((20_000, 1))
    with pytest.raises(MemoryError, match=r"needs 6\.0 GiB.*fewer neighbours"):
        fastnn.search(rows, rows, len(rows))


def test_a_sparse_matrix_with_too_many_rows_is_refused_unread():
    tall = pytest.importorskip("scipy.sparse").coo_array(([1.0], ([0], [0])), shape=(2**31, 2))
    for call in (fastnn.Index, fastnn.Index(ROWS).search):
        with pytest.raises(ValueError, match="2,147,483,648 rows, and the limit"):
            call(tall)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ModuleNotFoundError, match=r"fastnn-exact\[tables\]"):
        fastnn.search(ROWS, ROWS, progress=True)


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
def test_a_missing_label_among_variable_width_strings():
    labels = np.array(["a", np.nan], dtype=np.dtypes.StringDType(na_object=np.nan))
    with pytest.raises(ValueError, match="label nan at row 1"):
        fastnn.nn_classify(([[0], [1]], labels), [[0]])


def test_a_target_beyond_float64():
    with pytest.raises(ValueError, match="labels of training must be numbers"):
        fastnn.nn_regress([[0, 10**400]], [[0]])
