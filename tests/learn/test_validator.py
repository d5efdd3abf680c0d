"""`n_validator`: its folds, what a classifier is handed, and the one-search shortcut."""

import functools

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn


@pytest.fixture
def table(rng):
    return np.column_stack([rng.integers(0, 4, (47, 3)), rng.integers(10, 13, 47)])


def naive_accuracy(table, p, seed, classify):
    parts = np.array_split(table[np.random.default_rng(seed).permutation(len(table))], p)
    accuracies = []
    for held_out, test in enumerate(parts):
        training = np.concatenate(parts[:held_out] + parts[held_out + 1 :])
        accuracies.append(np.mean(classify(training, test[:, :-1]) == test[:, -1]))
    return np.mean(accuracies)


def naive_classifier(training, test, *args, **kwargs):
    return oracle.classify(training[:, :-1], training[:, -1], test, *args, **kwargs)


@given(
    seed=st.integers(0, 2**32),
    p=st.sampled_from([2, 5, 13, 47]),
    k=st.integers(1, 23),
    metric=st.sampled_from(["euclidean", "cosine", "chebyshev"]),
    weights=st.sampled_from(["uniform", "distance"]),
)
def test_one_search_equals_fold_by_fold_among_ties(backend, table, seed, p, k, metric, weights):
    options = {"k": k, "metric": metric, "weights": weights}
    expected = naive_accuracy(table, p, seed, lambda *fold: naive_classifier(*fold, **options))
    assert (
        fastnn.n_validator(table, p, fastnn.nn_classify, random_state=seed, **options) == expected
    )


@pytest.mark.parametrize("shape", [(3000, 3), (1200, 21)])
def test_one_search_on_more_rows(backend, rng, shape):
    table = rng.integers(0, 6, shape)
    expected = naive_accuracy(table, 4, 1, lambda *fold: fastnn.nn_classify(*fold, 3))
    assert fastnn.n_validator(table, 4, fastnn.nn_classify, 3, random_state=1) == expected


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_scaling_is_fold_by_fold(backend, table, weights):
    options = {"k": 3, "scale": True, "weights": weights}
    expected = naive_accuracy(table, 5, 0, lambda *fold: fastnn.nn_classify(*fold, **options))
    assert fastnn.n_validator(table, 5, fastnn.nn_classify, random_state=0, **options) == expected


@pytest.mark.parametrize(
    "classifier",
    [
        fastnn.NNclassifier,
        fastnn.nn_classify,
        lambda training, test: fastnn.NNclassifier(training, test),
        lambda training, test: fastnn.nn_classify(training, test).tolist(),
    ],
)
@pytest.mark.parametrize(
    "form", [np.asarray, np.ndarray.tolist, lambda table: (table[:, :-1], table[:, -1].tolist())]
)
def test_every_form_scores_alike(table, classifier, form):
    accuracy = fastnn.n_validator(form(table), 5, classifier, random_state=3)
    assert type(accuracy) is float
    assert accuracy == naive_accuracy(table, 5, 3, naive_classifier)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
def test_what_the_classifier_is_handed(table, form):
    calls = []

    def classifier(training, test, *args, **kwargs):
        calls.append((training, test, args, kwargs))
        return [10] * len(test)

    fastnn.n_validator(form(table), 3, classifier, 7, "x", random_state=2, depth=4)
    parts = np.array_split(table[np.random.default_rng(2).permutation(47)], 3)
    assert len(calls) == 3
    for fold, (training, test, args, kwargs) in enumerate(calls):
        assert type(training) is type(test) is type(form(table))
        np.testing.assert_array_equal(training, np.concatenate(parts[:fold] + parts[fold + 1 :]))
        np.testing.assert_array_equal(test, parts[fold][:, :-1])
        assert (args, kwargs) == ((7, "x"), {"depth": 4})


def test_a_frame_stays_a_frame(table):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(table[:, [0, 3, 1, 2]], columns=list("aybc"), index=range(99, 52, -1))

    def classifier(training, test, *, label_column):
        assert (list(training), list(test)) == (list("aybc"), list("abc"))
        return fastnn.nn_classify(training, test, label_column=label_column)

    accuracy = fastnn.n_validator(frame, 5, classifier, label_column="y", random_state=0)
    assert accuracy == naive_accuracy(table, 5, 0, naive_classifier)


@pytest.mark.parametrize("args", [(), (0,)])
def test_label_column_reaches_a_classifier_that_declares_it(table, args):
    def classifier(training, test, label_column=-1):
        return fastnn.nn_classify(training, test, label_column=label_column)

    first = np.roll(table, 1, axis=1)
    accuracy = fastnn.n_validator(first, 5, classifier, *args, label_column=0, random_state=0)
    assert accuracy == naive_accuracy(table, 5, 0, naive_classifier)


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, lambda table: list(table.copy())])
def test_a_classifier_cannot_spoil_the_data(table, form):
    def classifier(training, test):
        for row in [*training, *test]:
            row[0] = -1
        return [10] * len(test)

    data = form(table)
    fastnn.n_validator(data, 3, classifier)
    np.testing.assert_array_equal(data, table)


@pytest.mark.parametrize(
    "X", [["a", "b"] * 4, np.array(["a", "b"] * 4), [["a"], ["b"]] * 4, np.zeros((8, 2, 2))]
)
def test_other_classifiers_may_read_text_or_images(X):
    assert fastnn.n_validator((X, [0, 1] * 4), 4, lambda _, test: [0] * len(test)) == 0.5


@pytest.mark.parametrize(
    ("p", "classifier", "error", "message"),
    [
        (1, fastnn.nn_classify, ValueError, "p must be at least 2"),
        (48, fastnn.nn_classify, ValueError, "p=48 is more folds than the 47 rows"),
        (2.5, fastnn.nn_classify, TypeError, "p must be a whole number"),
        (5, "knn", TypeError, "classifier must be a function"),
        (5, lambda _, test: None, ValueError, r"returned shape \(\) for 10 test rows"),
        (5, lambda _, test: test, ValueError, r"returned shape \(10, 3\)"),
        (5, lambda _, test: test[:, :1].T, ValueError, r"returned shape \(1, 10\)"),
        (5, lambda _, test: [[1], [1, 2]], ValueError, "the classifier's answer is ragged"),
        (5, lambda _, test: test[:, 0], ValueError, "reads the labels from label_column=-1"),
    ],
)
def test_bad_arguments(table, p, classifier, error, message):
    with pytest.raises(error, match=message):
        fastnn.n_validator(table, p, classifier)


@pytest.mark.parametrize("random_state", [-1, 0.5])
def test_bad_random_state(table, random_state):
    with pytest.raises((TypeError, ValueError), match="random_state must be"):
        fastnn.n_validator(table, 5, fastnn.nn_classify, random_state=random_state)


@pytest.mark.parametrize("classifier", [fastnn.nn_classify, naive_classifier])
def test_an_error_names_the_row_before_the_shuffle(table, classifier):
    table = table.astype(float)
    table[31, 2] = np.nan
    with pytest.raises(ValueError, match="data has NaN at row 31, column 2"):
        fastnn.n_validator(table, 5, classifier)


def test_a_partial_s_label_column_is_not_replaced(table):
    classifier = functools.partial(fastnn.nn_classify, label_column=0)
    with pytest.raises(ValueError, match="pass label_column=0 to n_validator"):
        fastnn.n_validator(table, 3, classifier)
    options = {"label_column": 0, "random_state": 0}
    expected = fastnn.n_validator(table, 3, fastnn.nn_classify, **options)
    assert fastnn.n_validator(table, 3, classifier, **options) == expected


@pytest.mark.parametrize("p", [2, 4])
def test_a_classifier_may_abstain_with_text(p):
    def classifier(training, test):
        return ["unsure" if row[0] == 0 else 7 for row in test]

    assert fastnn.n_validator([[0, 7], [1, 7], [2, 7], [3, 7]], p, classifier) == 0.75


def test_k_given_twice_is_blamed_on_the_classifier(table):
    with pytest.raises(TypeError, match=r"nn_classify.*multiple values"):
        fastnn.n_validator(table, 3, fastnn.nn_classify, 3, k=3)


def test_a_regression_is_not_scored_by_accuracy(rng):
    abalone = fastnn.datasets.load_abalone()[:200]
    for data, classifier in [
        (abalone, functools.partial(fastnn.nn_regress, k=1)),
        (abalone, lambda training, test: fastnn.nn_regress(training, test, 11)),
        (rng.normal(size=(50, 3)), fastnn.nn_classify),
    ]:
        with pytest.raises(ValueError, match=r'tune_k\(X, y, task="regress"\)'):
            fastnn.n_validator(data, 5, classifier)


def test_prices_draw_advice_and_numbered_classes_none(rng):
    X, classes = rng.normal(size=(4340, 2)), rng.integers(445, size=4340)
    with pytest.warns(fastnn.FastnnWarning, match="445 different values in 4340 rows") as caught:
        prices = fastnn.n_validator((X, classes * 5000), 5, fastnn.nn_classify, random_state=0)
    assert caught[0].filename == __file__
    assert fastnn.n_validator((X, classes), 5, fastnn.nn_classify, random_state=0) == prices
