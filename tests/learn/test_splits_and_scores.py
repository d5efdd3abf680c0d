"""`tune_k`'s splits, groups, scores and class weights, against scikit-learn and naive sums."""

import functools
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._learn.folds import Folds
from fastnn._learn.model import Model

KS = [1, 2, 7, 4]
FOR_CLASSES = ["accuracy", "balanced_accuracy", "f1_macro", "roc_auc"]
FOR_NUMBERS = ["neg_mean_squared_error", "neg_mean_absolute_error", "r2"]


@pytest.fixture
def selection():
    return pytest.importorskip("sklearn.model_selection")


@pytest.fixture
def searches(monkeypatch):
    """The number of queries of each search."""
    counts, nearest = [], Model.nearest

    def counted(self, training, test, *args, **kwargs):
        counts.append(len(training if test is None else test))
        return nearest(self, training, test, *args, **kwargs)

    monkeypatch.setattr(Model, "nearest", counted)
    return counts


def splits_of(folds):
    return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in np.unique(folds)]


def grid_scores(selection, model, X, y, cv, scoring, groups=None, name="n_neighbors"):
    grid = selection.GridSearchCV(model, {name: KS}, cv=cv, scoring=scoring, refit=False)
    results = grid.fit(X, y, groups=groups).cv_results_
    return np.transpose([results[f"split{fold}_test_score"] for fold in range(grid.n_splits_)])


def naive_classify(X, y, test, k, class_weight, weights="uniform"):
    """In exact arithmetic."""
    if class_weight == "balanced":
        class_weight = {label: Fraction(1, size) for label, size in Counter(y).items()}
    winners = []
    for distances, rows in zip(*oracle.search(X, test, k), strict=True):
        totals = Counter()
        for label, share in zip(y[rows], oracle.shares(distances, weights), strict=True):
            totals[label] += Fraction(share) * Fraction(class_weight.get(label, 1))
        winners.append(min(totals, key=lambda label: (-totals[label], label)))
    return winners


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("scoring", FOR_CLASSES + FOR_NUMBERS)
def test_scores_equal_grid_search(selection, rng, scoring, weights):
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    X, groups = rng.normal(size=(90, 3)), rng.integers(0, 17, 90)
    y, task, model = X[:, 0] + rng.normal(size=90), "regress", KNeighborsRegressor
    if scoring in FOR_CLASSES:
        borders = [0.5] if scoring == "roc_auc" else [-1, 0, 1]
        y, task, model = np.digitize(y, borders).astype(str), "classify", KNeighborsClassifier
    cv, options = selection.GroupKFold(3), {"weights": weights, "metric": "minkowski", "p": 3}
    tuning = fastnn.tune_k(X, y, KS, cv=cv, groups=groups, task=task, scoring=scoring, **options)
    expected = grid_scores(selection, model(**options), X, y, cv, scoring, groups)
    np.testing.assert_allclose(tuning.scores, expected, rtol=1e-12)


@pytest.mark.parametrize("scale", [False, True])
def test_missing_values_equal_grid_search(backend, selection, rng, scale):
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    X, y = rng.normal(3, 1, (60, 5)) * [1, 5, 30, 1, 2], rng.integers(0, 3, 60)
    X[:, 1:][rng.random((60, 4)) < 0.25] = np.nan
    cv, options = splits_of(np.arange(60) % 2), {"metric": "nan_euclidean", "scale": scale}
    knn = KNeighborsClassifier(metric="nan_euclidean")
    model = Pipeline([("scale", StandardScaler() if scale else None), ("knn", knn)])
    expected = grid_scores(selection, model, X, y, cv, "accuracy", name="knn__n_neighbors")
    np.testing.assert_allclose(fastnn.tune_k(X, y, KS, cv=cv, **options).scores, expected)
    predicted = fastnn.nn_classify((X[:40], y[:40]), X[40:], 5, **options)
    np.testing.assert_array_equal(predicted, model.fit(X[:40], y[:40]).predict(X[40:]))

    classifier = functools.partial(fastnn.nn_classify, **options)
    accuracy = fastnn.n_validator((X, y), 3, classifier, random_state=0)
    assert accuracy == fastnn.n_validator(
        (X, y),
        3,
        lambda *fold, **given: fastnn.nn_classify(*fold, **given),
        random_state=0,
        **options,
    )


def test_rows_that_share_no_feature_weigh_alike(backend):
    X, options = [[1, np.nan], [2, np.nan]], {"weights": "distance", "scale": True}
    means = fastnn.nn_regress((X, [10, 20]), [[np.nan, 5]], 2, metric="nan_euclidean", **options)
    assert means.tolist() == [15]


@given(
    seed=st.integers(0, 2**32),
    folds=st.sampled_from([2, 3, 40]),
    values=st.sampled_from([2, 12]),
    shuffled=st.sampled_from([0, 0.5, 1]),
)
def test_ties_follow_each_split_s_training_rows(backend, seed, folds, values, shuffled):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, values, (190, 2)), rng.normal(size=190)
    splits = [
        (rng.permutation(training) if rng.random() < shuffled else training, rng.permutation(test))
        for training, test in splits_of(rng.integers(0, folds, 190))
    ]
    expected = []
    for training, test in splits:
        targets = y[training][oracle.search(X[training], X[test], 7)[1]]
        expected.append([-np.mean((targets[:, :k].mean(axis=1) - y[test]) ** 2) for k in KS])
    tuning = fastnn.tune_k(X, y, KS, cv=splits, task="regress")
    np.testing.assert_allclose(tuning.scores.T, expected, rtol=1e-11)


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("KFold", {}, 1),
        ("StratifiedKFold", {"shuffle": True, "random_state": 0}, 1),
        ("LeaveOneOut", {}, 1),
        ("RepeatedKFold", {"n_repeats": 2, "random_state": 0}, 2),
        ("ShuffleSplit", {"n_splits": 3, "test_size": 0.3, "random_state": 0}, 3),
        ("TimeSeriesSplit", {"n_splits": 3}, 3),
    ],
)
def test_each_partition_takes_one_search(selection, searches, rng, name, options, count):
    X, y = rng.normal(size=(40, 3)), rng.integers(0, 2, 40)
    cv = getattr(selection, name)(**options)
    scores = fastnn.tune_k(X, y, [3], cv=cv).scores
    assert len(searches) == count
    expected = [np.mean(oracle.classify(X[a], y[a], X[b], 3) == y[b]) for a, b in cv.split(X, y)]
    np.testing.assert_allclose(scores[0], expected)


def test_k_may_be_all_of_a_fold_s_training_rows(backend):
    cv = [([1, 3], [0, 2]), ((0, 2), (3, 1))]
    tuning = fastnn.tune_k(np.zeros((4, 1)), [1, 2, 3, 4], cv=iter(cv), task="regress")
    assert tuning.scores.tolist() == [[-1, -5], [-2, -2]]


@pytest.mark.parametrize("cv", [3, "loo"])
def test_groups_alone_stay_in_one_fold(rng, searches, cv):
    """Each group has a place and a label of its own, so only a leak can give a right answer."""
    groups = rng.integers(0, 12, 80)
    X, names = groups[:, None] + rng.normal(0, 0.01, (80, 1)), [f"p{g}" for g in groups]
    scores = fastnn.tune_k(X, groups, [1], cv=cv, groups=names).scores
    assert (scores.tolist(), searches) == ([[0] * (3 if cv == 3 else 12)], [80])
    assert fastnn.tune_k(X, groups, [1], cv=cv, random_state=0).mean > 0.9


@given(seed=st.integers(0, 2**32), count=st.integers(2, 9))
def test_grouped_folds_are_as_even_as_the_groups_allow(seed, count):
    groups = np.random.default_rng(seed).permutation(
        np.arange(9).repeat([1, 9, 4, 4, 2, 7, 1, 1, 3])
    )
    folds = Folds.grouped(groups, count, seed, "cv")
    assert sorted(folds.order) == list(range(32))
    assert sum(len(set(groups[folds.test(fold)])) for fold in range(count)) == 9
    assert np.ptp(folds.sizes) < 9
    assert folds.order.tolist() == Folds.grouped(8 - groups, count, seed, "cv").order.tolist()


def test_splits_that_cut_a_group_get_a_warning(rng):
    with pytest.warns(fastnn.FastnnWarning, match="one group on both sides") as caught:
        fastnn.tune_k(np.eye(4), [0, 1] * 2, cv=splits_of(np.arange(4) % 2), groups=[7, 7, 8, 8])
    assert caught[0].filename == __file__


@given(
    seed=st.integers(0, 2**32),
    class_weight=st.sampled_from(["balanced", {"a": 3}, {"a": 0, "b": 0.5, "c": 2}]),
    weights=st.sampled_from(["uniform", "distance"]),
    folds=st.sampled_from([3, 36]),
)
def test_class_weights_come_from_each_fold(backend, seed, class_weight, weights, folds):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(36, 2)), rng.permutation(np.repeat(["a", "b", "c"], [4, 8, 24]))
    order = np.random.default_rng(seed).permutation(36)
    splits = [(order[~np.isin(order, test)], test) for test in np.array_split(order, folds)]
    options = {"class_weight": class_weight, "weights": weights}
    answers = [naive_classify(X[a], y[a], X[b], 7, **options) for a, b in splits]
    expected = [np.mean(answer == y[b]) for answer, (_, b) in zip(answers, splits, strict=True)]

    tuning = fastnn.tune_k(X, y, [9, 7], cv=folds, random_state=seed, **options)
    assert tuning.scores[1].tolist() == expected
    assert fastnn.tune_k(X, y, [7], cv=splits[:2], **options).scores[0].tolist() == expected[:2]
    accuracy = fastnn.n_validator(
        (X, y), folds, fastnn.nn_classify, 7, random_state=seed, **options
    )
    assert accuracy == np.mean(expected)
    known = np.flatnonzero(~np.isin(np.arange(36), [0, 1]))
    predicted = fastnn.nn_classify((X[known], y[known]), X, 7, **options)
    assert predicted.tolist() == naive_classify(X[known], y[known], X, 7, **options)


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1_macro"])
def test_many_folds_of_many_classes(rng, scoring):
    metrics = pytest.importorskip("sklearn.metrics")
    y = np.arange(1200) // 3
    X, options = y[:, None] + rng.normal(size=(1200, 1)), {"cv": "loo", "class_weight": "balanced"}
    others = oracle.search(X, None, 3)[1]
    sizes = 3 - (y[others] == y[:, None])
    totals = (y[others][:, :, None] == y[others][:, None, :]).sum(axis=2) / sizes
    winners = np.where(totals == totals.max(axis=1, keepdims=True), y[others], 999).min(axis=1)
    scores = fastnn.tune_k(X, y, [3], scoring=scoring, **options).scores
    f1 = metrics.f1_score(y, winners, average="macro")
    np.testing.assert_allclose(scores[0], f1 if scoring == "f1_macro" else np.mean(winners == y))


def test_r2_of_equal_targets():
    cv, y = splits_of(np.array([0, 0, 1, 1, 2, 2])), [5, 5, 5, 5, 8, 8]
    tuning = fastnn.tune_k(np.zeros((6, 1)), y, [1], cv=cv, task="regress", scoring="r2")
    assert tuning.scores.tolist() == [[1 - 18 / 12] * 3]
    equal = fastnn.tune_k(np.zeros((6, 1)), [0.1] * 6, [1], cv=2, task="regress", scoring="r2")
    assert equal.mean.tolist() == [1]


@pytest.mark.parametrize("cv", ["loo", 5])
@pytest.mark.parametrize(("scoring", "right"), [("balanced_accuracy", 0.5), ("f1_macro", 9 / 19)])
def test_a_class_that_is_never_found_lowers_the_score(backend, cv, scoring, right):
    X, y = np.arange(20.0)[:, None], ([0] * 9 + [1]) * 2
    tuning = fastnn.tune_k(X, y, [5], cv=cv, scoring=scoring, random_state=0)
    assert tuning.mean.tolist() == [pytest.approx(right)]
    assert tuning.scores.shape == (1, 20 if cv == "loo" else 5)


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1_macro", "roc_auc", "r2"])
@pytest.mark.parametrize("splitter", ["LeaveOneOut", "ShuffleSplit"])
def test_folds_that_cannot_be_scored_alone_are_pooled(selection, rng, scoring, splitter):
    from sklearn import metrics

    X = rng.normal(size=(40, 2))
    y = (X[:, 0] + rng.normal(size=40) > 0.8).astype(int)
    options = {"n_splits": 12, "test_size": 3, "random_state": 0} if "Split" in splitter else {}
    splits = list(getattr(selection, splitter)(**options).split(X))
    truth = np.concatenate([y[test] for _, test in splits])
    means = np.concatenate([oracle.regress(X[a], y[a], X[b], 3) for a, b in splits])
    expected = {
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, means > 0.5),
        "f1_macro": metrics.f1_score(truth, means > 0.5, average="macro"),
        "roc_auc": metrics.roc_auc_score(truth, means),
        "r2": metrics.r2_score(truth, means),
    }[scoring]
    task = "regress" if scoring == "r2" else "classify"
    tuning = fastnn.tune_k(X, y, [3], cv=splits, task=task, scoring=scoring)
    np.testing.assert_allclose(tuning.scores, np.full((1, len(splits)), expected))


@pytest.mark.parametrize("box", [int, bool, float, np.int32, Decimal, bytes, lambda n: 2**70 + n])
def test_labels_may_be_objects(selection, rng, box):
    X, y = rng.normal(size=(30, 2)), rng.integers(0, 2, 30)
    boxed, cv = np.array(list(map(box, y.tolist())), dtype=object), selection.StratifiedKFold(3)
    np.testing.assert_array_equal(*(fastnn.tune_k(X, z, cv=cv).scores for z in (boxed, y)))


@pytest.mark.parametrize("form", [np.array, np.float32, list, lambda y: y.astype(object)])
@pytest.mark.parametrize(("rows", "digits"), [(10, 9), (900, 1)])
def test_fractions_as_classes_are_refused(rng, form, rows, digits):
    X, y = rng.normal(size=(rows, 2)), form(rng.normal(size=rows).round(digits))
    with pytest.raises(ValueError, match=r'fractions such as.*task="regress"'):
        fastnn.tune_k(X, y, [1])


def test_prices_are_not_classes_but_half_stars_are(rng):
    X = rng.normal(size=(60, 2))
    with pytest.warns(UserWarning, match='hardly ever repeat.*task="regress"'):
        fastnn.tune_k(X, rng.integers(1e5, 1e6, 60))
    assert fastnn.tune_k(X, np.clip(np.rint(X[:, 0] * 2) / 2, -1, 1), [1], cv="loo").mean > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "f1"}, "scoring must be one of"),
        ({"scoring": "r2"}, "is for task='regress'"),
        ({"scoring": "accuracy", "task": "regress"}, "is for task='classify'"),
        ({"scoring": "roc_auc", "cv": [([0, 1], [2, 4])]}, "needs both classes"),
        ({"scoring": "roc_auc", "y": [0, 1, 2] * 4}, "for two classes, not 3"),
        ({"scoring": "r2", "cv": [([0, 1], [2])], "task": "regress"}, "needs two held-out rows"),
        ({"groups": [0, 1] * 6}, "cv=5 is more folds than the 2 groups"),
        ({"groups": [0] * 12, "cv": "loo"}, "a single group"),
        ({"groups": [0, 1]}, "groups must label each row"),
        ({"groups": [0, None] * 6}, "groups must.*missing.*row 1"),
        ({"cv": ([0, 1, 2], [3, 4])}, r"\(train, test\) pairs"),
        ({"cv": [[0, 1], [2, 3]]}, r"\(train, test\) pairs"),
        ({"cv": [([0, 1], [12])]}, "among the 12 rows"),
        ({"class_weight": "auto"}, "class_weight must be"),
        ({"class_weight": {0: -1}}, "finite numbers from 0 up"),
        ({"class_weight": {0: np.nan}}, "finite numbers from 0 up"),
        ({"class_weight": {0: 0, 1: 0}}, "every class the weight 0"),
        ({"class_weight": {"1": 2}}, "names '1', which is not among the labels"),
        ({"class_weight": "balanced", "task": "regress"}, "class_weight is for"),
        ({"metric": "inner_product", "weights": "distance"}, "weights='distance'.*inner_product"),
        ({"metric": "haversine", "scale": True}, "scale=True would move"),
        ({"p": 3}, "use metric='minkowski'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        fastnn.tune_k(**({"X": np.eye(12), "y": [0, 1] * 6} | options))
