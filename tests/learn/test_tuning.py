"""`tune_k` against the oracle and against scikit-learn's grid search."""

import numpy as np
import oracle
import pytest

import fastnn

KS = [1, 2, 7, 4]


@pytest.fixture
def X(rng):
    return rng.normal(size=(83, 3)) * [1, 5, 30]


@pytest.fixture
def y(X, rng):
    return np.digitize(X[:, 0] + rng.normal(size=len(X)), [-0.7, 0.7])


class Splitter:
    def __init__(self, splits):
        self.splits = splits

    def split(self, X, y):
        return self.splits


def shuffled_splits(rows, count, seed):
    order = np.random.default_rng(seed).permutation(rows)
    return [(order[~np.isin(order, test)], test) for test in np.array_split(order, count)]


def naive_scores(X, y, splits, task, **options):
    def score(k, training, test):
        known = X[training], y[training], X[test], k
        if task == "classify":
            return np.mean(oracle.classify(*known, **options) == y[test])
        return -np.mean((oracle.regress(*known, **options) - y[test]) ** 2)

    return [[score(k, *split) for split in splits] for k in KS]


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("classes", [3, 20])
@pytest.mark.parametrize("cv", [4, "loo", "splitter"])
def test_equals_the_oracle_among_ties(backend, rng, task, weights, classes, cv):
    X, y = rng.integers(0, 4, (42, 2)), rng.integers(0, classes, 42)
    splits = shuffled_splits(42, 4, seed=5)
    if cv == "loo":
        splits = [(np.delete(np.arange(42), row), [row]) for row in range(42)]
    options = {"task": task, "weights": weights, "metric": "manhattan"}
    cv = Splitter(splits) if cv == "splitter" else cv
    tuning = fastnn.tune_k(X, y, KS, cv=cv, random_state=5, **options)
    assert tuning.ks.tolist() == KS
    np.testing.assert_allclose(tuning.scores, naive_scores(X, y, splits, **options), atol=1e-12)


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("stratified", [False, True])
def test_equals_grid_search(X, y, task, weights, scale, stratified):
    pytest.importorskip("sklearn")
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    model, scoring = {
        "classify": (KNeighborsClassifier, "accuracy"),
        "regress": (KNeighborsRegressor, "neg_mean_squared_error"),
    }[task]
    steps = [("scale", StandardScaler() if scale else None), ("knn", model(weights=weights))]
    cv = StratifiedKFold(3, shuffle=True, random_state=0) if stratified else 3
    splits = cv if stratified else shuffled_splits(len(X), 3, seed=0)
    grid = GridSearchCV(Pipeline(steps), {"knn__n_neighbors": KS}, cv=splits, scoring=scoring)
    results = grid.fit(X, y).cv_results_

    tuning = fastnn.tune_k(X, y, KS, cv=cv, task=task, weights=weights, scale=scale, random_state=0)
    expected = [results[f"split{fold}_test_score"] for fold in range(3)]
    np.testing.assert_allclose(tuning.scores.T, expected, rtol=1e-12)
    np.testing.assert_allclose(tuning.mean, results["mean_test_score"], rtol=1e-12)
    assert tuning.best_k == grid.best_params_["knn__n_neighbors"]


def test_has_the_folds_of_n_validator(X, y):
    names = np.array(["low", "mid", "high"])[y]
    accuracies = [
        fastnn.n_validator((X, names), 5, fastnn.nn_classify, k, random_state=8) for k in KS
    ]
    np.testing.assert_allclose(fastnn.tune_k(X, names, KS, random_state=8).mean, accuracies)


def test_default_ks(X, y):
    assert fastnn.tune_k(X, y).ks.tolist() == list(range(1, 26))
    assert fastnn.tune_k(X[:11], y[:11]).scores.shape == (8, 5)


def test_the_first_of_equal_scores_is_best(X):
    assert fastnn.tune_k(X, np.zeros(len(X)), iter([5, 1, 3])).best_k == 5


def test_the_smallest_split_limits_k(X, y):
    cv = Splitter([(np.arange(size), np.arange(50, 60)) for size in (40, 9, 6, 30)])
    limited = fastnn.tune_k(X, y, cv=cv)
    assert limited.ks.tolist() == [1, 2, 3, 4, 5, 6]
    np.testing.assert_array_equal(limited.scores, fastnn.tune_k(X, y, range(1, 7), cv=cv).scores)
    with pytest.raises(ValueError, match="the largest k that works is 6"):
        fastnn.tune_k(X, y, [10], cv=cv)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"ks": 5}, TypeError, "ks must be several whole numbers"),
        ({"ks": []}, ValueError, "ks is empty"),
        ({"ks": [0, 1]}, ValueError, "k must be at least 1"),
        ({"cv": 1}, ValueError, "cv must be at least 2"),
        ({"cv": 84}, ValueError, "cv=84 is more folds than the 83 rows"),
        ({"cv": "kfold"}, ValueError, "cv must be a number of folds, 'loo' or a"),
        ({"cv": 0.2}, ValueError, "cv must be a number of folds, 'loo' or a"),
        ({"cv": Splitter([])}, ValueError, "cv gave no splits"),
        ({"cv": Splitter([([0, 1], [])])}, ValueError, "cv gave a split without test rows"),
        ({"task": "regression"}, ValueError, "task must be one of 'classify', 'regress'"),
        ({"weights": None}, ValueError, "weights must be one of"),
    ],
)
def test_bad_arguments(X, y, options, error, message):
    with pytest.raises(error, match=message):
        fastnn.tune_k(X, y, **options)


def test_a_splitter_may_give_masks(X, y):
    mask = np.arange(len(X)) < 10
    found = fastnn.tune_k(X, y, cv=Splitter([(mask, ~mask)]))
    expected = fastnn.tune_k(X, y, cv=Splitter([(np.flatnonzero(mask), np.flatnonzero(~mask))]))
    assert found.ks.tolist() == list(range(1, 11))
    np.testing.assert_array_equal(found.scores, expected.scores)


def test_the_repr_is_short_and_tells_of_an_edge():
    X, y = np.arange(40.0)[:, None], np.arange(40) % 2
    assert repr(fastnn.tune_k(X, y, [4, 1], cv="loo")) == (
        "Tuning(best_k=4 (the largest tried), accuracy=0.475, ks=2, folds=40)"
    )
    assert repr(fastnn.tune_k(X, y, [1], cv="loo", scoring="f1_macro")) == (
        "Tuning(best_k=1, f1_macro=0, ks=1, folds=40, pooled=True)"
    )
