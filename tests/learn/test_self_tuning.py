"""`KNeighborsClassifierCV` and `KNeighborsRegressorCV`: their choices and their answers."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._learn.auto import tuner
from fastnn._learn.auto.space import Weighting

pytest.importorskip("sklearn")
pd = pytest.importorskip("pandas")
Classifier, Regressor = fastnn.KNeighborsClassifierCV, fastnn.KNeighborsRegressorCV
PLAIN = {"learn_feature_weights": False, "metric": "euclidean", "weights": "uniform"}


@pytest.fixture
def X(rng):
    return rng.normal(size=(150, 5)) * [1, 20, 1, 300, 1]


@pytest.fixture
def target(X, rng):
    return X[:, 0] + np.abs(X[:, 1]) / 20 + rng.normal(0, 0.3, len(X))


@pytest.fixture
def y(target):
    return np.digitize(target, [0, 1.2])


def standardised(X, test):
    return (X - X.mean(axis=0)) / X.std(axis=0), (test - X.mean(axis=0)) / X.std(axis=0)


def messy(rng, rows=240):
    """Only `income` and `plan` bear on the label."""
    income, plan = rng.lognormal(10, 0.5, rows), rng.choice(["basic", "plus", "pro"], rows)
    frame = pd.DataFrame(
        {
            "n": np.arange(rows),
            "customer": [f"C{7919 * row:07d}" for row in range(rows)],
            "income": np.where(rng.random(rows) < 0.05, np.nan, income),
            "plan": plan,
            "size": pd.Categorical(rng.choice(list("SML"), rows), list("SML"), ordered=True),
            "town": np.where(rng.random(rows) < 0.1, None, rng.zipf(1.6, rows).clip(0, 40)),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
            "remark": [f"rang on day {row} about the bill, and was cross" for row in range(rows)],
        }
    )
    frame["town"] = frame["town"].map("town {}".format, na_action="ignore")
    frame.index = [f"r{row}" for row in range(rows)]
    return frame, np.where((income > 22_000) ^ (plan == "pro"), "stays", "leaves")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore::fastnn.FastnnWarning")
@pytest.mark.parametrize("estimator", [Classifier, Regressor])
def test_check_estimator(estimator):
    from sklearn.utils.estimator_checks import check_estimator

    assert "failed" not in {result["status"] for result in check_estimator(estimator())}


def test_pipelines_and_searches(X, y, target):
    from sklearn.decomposition import PCA
    from sklearn.model_selection import GridSearchCV, cross_val_score
    from sklearn.pipeline import make_pipeline

    assert cross_val_score(make_pipeline(PCA(), Regressor()), X, target, cv=3).min() > 0.6
    grid = GridSearchCV(Classifier(), {"learn_feature_weights": [False, True]}, cv=3).fit(X, y)
    assert grid.best_params_ == {"learn_feature_weights": True}
    assert repr(Classifier(n_neighbors=3).fit(X, y)) == "KNeighborsClassifierCV(n_neighbors=3)"


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
def test_with_everything_fixed_it_is_scaled_k_nn(backend, X, target, weights, metric):
    options = {"metric": metric, "weights": weights}
    model = Regressor(n_neighbors=5, learn_feature_weights=False, **options)
    known, test = standardised(X[:120], X[110:])
    expected = oracle.regress(known, target[:120], test, 5, **options)
    np.testing.assert_allclose(model.fit(X[:120], target[:120]).predict(X[110:]), expected)


@pytest.mark.parametrize(
    "scoring",
    [
        *("neg_brier_score", "accuracy", "balanced_accuracy", "f1_macro", "roc_auc"),
        *("neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error", "r2"),
    ],
)
@pytest.mark.parametrize("grouped", [False, True])
def test_scores_are_those_of_leaving_each_group_out(rng, X, target, scoring, grouped):
    from sklearn import metrics

    regress = "error" in scoring or scoring == "r2"
    truth, groups = target if regress else (target > 1) * 1, np.arange(150)
    groups = rng.integers(0, 20, 150) if grouped else groups
    model = (Regressor if regress else Classifier)(n_neighbors=[1, 5, 9], scoring=scoring, **PLAIN)
    model.fit(X, truth, groups if grouped else None)

    Z, expected = standardised(X, X)[0], []
    distances = np.linalg.norm(Z[:, None] - Z, axis=2) + 1e9 * (groups[:, None] == groups)
    for k in (1, 5, 9):
        means = truth[distances.argsort(axis=1)[:, :k]].mean(axis=1)
        scorer = metrics.get_scorer(scoring)
        answers = means if regress or scoring in ("neg_brier_score", "roc_auc") else means > 0.5
        expected.append(scorer._sign * scorer._score_func(truth, answers, **scorer._kwargs))
    np.testing.assert_allclose(model.cv_results_["mean_test_score"], expected)
    assert model.best_score_ == pytest.approx(max(expected))
    assert model.cv_results_["params"][model.cv_results_["rank_test_score"].argmin()] == (
        model.best_params_
    )


def test_log_loss_can_be_the_score(X, y):
    model = Classifier(scoring="neg_log_loss").fit(X, y)
    assert -np.log(3) / 1.5 < model.best_score_ == model.cv_results_["mean_test_score"].max() < 0


def test_it_finds_two_features_among_noise(rng):
    X = rng.normal(size=(900, 15))
    y = X[:, 3] * X[:, 8] > 0
    model = Classifier().fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.9
    assert model.feature_importances_[[3, 8]].sum() > 0.7
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_it_follows_correlated_features_and_wide_rows(rng):
    X = rng.normal(size=(500, 1)) * 10 + rng.normal(size=(500, 12))
    assert (
        Regressor().fit(X[:300], X[:300, 0] - X[:300, 1]).score(X[300:], X[300:, 0] - X[300:, 1])
        > 0.8
    )
    X, y = rng.normal(size=(300, 300)), rng.integers(0, 2, 300)
    X[:, :15] += y[:, None]
    assert Classifier().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_not_learnt_and_the_range_of_k_grows(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(1300, 20)), rng.random(1300) < 0.3
    model = Classifier().fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > np.mean(~y[300:]) - 0.02
    assert model.best_params_["n_neighbors"] > 45
    assert -model.best_score_ > 0.95 * y[:300].var()


def test_groups_stop_it_from_tuning_for_copies(rng):
    groups = np.arange(80).repeat(3)
    X = rng.normal(size=(80, 4))[groups] + rng.normal(0, 0.01, (240, 4))
    y = rng.normal(size=80)[groups]
    assert Regressor(scoring="r2").fit(X, y).best_score_ > 0.95
    assert Regressor(scoring="r2").fit(X, y, groups=groups).best_score_ < 0.1


@pytest.mark.parametrize("class_weight", ["balanced", {True: 20}])
def test_class_weights_find_a_rare_class(rng, class_weight):
    y = rng.random(2600) < 0.05
    X = rng.normal(size=(2600, 3)) + y[:, None] * [1.5, 0, 0]
    recalls = [
        Classifier(class_weight=given).fit(X[:600], y[:600]).predict(X[600:][y[600:]]).mean()
        for given in (None, class_weight)
    ]
    assert recalls[0] < 0.35 < 0.55 < recalls[1]


@pytest.mark.parametrize("labels", [["a", "b"], ["b", "a"]])
def test_a_tied_vote_goes_to_the_nearest_class(backend, labels):
    model = Classifier(n_neighbors=2, **PLAIN).fit([[0.5], [2.5], [9.5]], [*labels, "c"])
    assert model.predict([[1], [2]]).tolist() == labels
    assert model.classes_[model.predict_proba([[1], [2]]).argmax(axis=1)].tolist() == labels


def fingerprint(model, test):
    more = model.predict_interval if isinstance(model, Regressor) else model.predict_proba
    scores = model.cv_results_["mean_test_score"]
    return [a.tobytes() for a in (more(test), scores, model.feature_importances_)]


@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize("is_large", [False, True])
def test_the_model_is_the_same_on_any_backend_and_threads(
    backend, rng, monkeypatch, regress, is_large
):
    frame, labels = messy(rng, 150)
    labels = (labels == "stays") + frame["size"].cat.codes * (0.37 if regress else 2)
    if is_large:  # samples, one held-out fold, and float32
        limits = {"_MAX_SAMPLED_ROWS": 120, "_MAX_HELD_OUT_ROWS": 30, "_MIN_HELD_OUT_ROWS": 9}
        for name, value in (limits | {"_MAX_FLOAT64_VALUES": 0, "_MIN_ROWS_OF_LARGE": 0}).items():
            monkeypatch.setattr(tuner, name, value)
    estimator = Regressor if regress else Classifier
    model = estimator(n_jobs=2).fit(frame, labels)
    assert model.best_params_["learn_feature_weights"]
    found = fingerprint(model, frame)
    with fastnn.use_backend(fastnn.available_backends()[0]):
        assert found == fingerprint(estimator(n_jobs=1).fit(frame, labels), frame)


@given(seed=st.integers(0, 2**32), class_weight=st.sampled_from([None, "balanced"]))
def test_the_names_of_classes_and_groups_play_no_part(seed, class_weight):
    rng = np.random.default_rng(seed)
    X, groups = rng.integers(0, 3, (70, 3)), rng.integers(0, 25, 70)
    y, names = (X[:, 0] + rng.integers(0, 2, 70)), rng.permutation(list("abcd"))
    model = Classifier(class_weight=class_weight, weights=["uniform", "shepard"])
    predicted, probabilities = model.fit(X, y, groups).predict(X), model.predict_proba(X)
    order = names[model.classes_].argsort()
    assert model.fit(X, names[y], -groups).predict(X).tolist() == names[predicted].tolist()
    np.testing.assert_array_equal(model.predict_proba(X), probabilities[:, order])


@given(
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([2, 3, 12, 31, 60]),
    kind=st.sampled_from(["constant", "copies", "huge", "empty", "binary"]),
    classes=st.integers(1, 4),
    group_count=st.sampled_from([None, 2, 3, 7]),
)
def test_degenerate_tables_give_finite_answers(seed, rows, kind, classes, group_count):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows, 3)), rng.integers(0, classes, rows)
    if kind == "empty":
        X[:, 1], X[1:, 2] = np.nan, np.nan
    X = {"constant": X * 0 + 0.1, "copies": X[y % 2], "huge": X * 1e100, "binary": X > 1}.get(
        kind, X
    )
    groups = None if group_count is None else np.arange(rows) % group_count
    test = np.array([[0, 0, 0], [np.nan] * 3, [1e140, -1e140, 0]])
    probabilities = Classifier().fit(X, y, groups).predict_proba(test)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    model = Regressor().fit(X, y, groups)
    assert (np.abs(model.predict(test) - 1.5) <= 1.5 + 1e-9).all()
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_table_is_taken_as_it_comes(rng, library):
    frame, labels = messy(rng, 400)
    new = frame[300:].assign(town="Atlantis", size=None)
    training = frame[:300]
    if library != "pandas":
        module = pytest.importorskip(library)
        pytest.importorskip("pyarrow")
        convert = module.from_pandas if library == "polars" else module.Table.from_pandas
        training = convert(training.reset_index(drop=True))
    model = Classifier().fit(training, labels[:300])
    assert model.left_out_ == {"n": "row counter", "customer": "identifier", "remark": "free text"}
    importances = pd.Series(model.feature_importances_, model.feature_names_in_)
    assert set(importances.nlargest(2).index) == {"income", "plan"}
    assert not importances[list(model.left_out_)].any()
    assert model.score(new[new.columns[::-1]].drop(columns="remark"), labels[300:]) > 0.85
    assert model.explain(new[:1])["customer"].str.match("C").all()


def test_declared_categories(rng):
    codes = rng.integers(0, 9, 200)
    X = np.column_stack([codes * 1111, rng.normal(size=200)])
    model = Regressor(categorical_features=[0], n_neighbors=1, **PLAIN).fit(X, codes)
    distances = model.explain([[1, 0.0], [99_999, 0.0]])["distance"]
    assert distances[0] == distances[1]


@pytest.mark.parametrize("regress", [False, True])
def test_an_explanation_adds_up_to_the_prediction(backend, rng, regress):
    frame, labels = messy(rng, 120)
    labels = pd.Series(frame["size"].cat.codes * 1.5 if regress else labels, frame.index)
    training, test = frame[:100].copy(), frame[100:]
    model = Regressor() if regress else Classifier(class_weight={"stays": 2})
    model.fit(training, labels[:100])
    training.loc[:, "income"] = 0.0  # the model has its own copy
    reasons = model.explain(test)

    assert list(reasons) == ["query", "row", *frame, "label", "distance", "share"]
    assert reasons["query"].tolist() == list(test.index.repeat(model.best_params_["n_neighbors"]))
    given = frame.assign(label=labels).loc[reasons["row"]].reset_index(drop=True)
    pd.testing.assert_frame_equal(reasons[list(given)].astype(object), given.astype(object))
    by_query = reasons.groupby("query", sort=False)
    assert by_query["distance"].is_monotonic_increasing.all()
    np.testing.assert_allclose(by_query["share"].sum(), 1)
    votes = reasons["share"] * (reasons["label"] if regress else reasons["label"] == "stays")
    totals = votes.groupby(reasons["query"], sort=False).sum()
    if regress:
        np.testing.assert_allclose(totals, model.predict(test))
    else:
        assert ((totals > 0.5) == (model.predict(test) == "stays")).all()
        assert np.corrcoef(totals, model.predict_proba(test)[:, 1])[0, 1] == pytest.approx(1)


def test_intervals_cover_and_widen_with_the_noise(rng):
    X = rng.uniform(size=(3000, 3))
    y = 5 * X[:, 0] + rng.normal(size=3000) * (0.2 + X[:, 1])
    model = Regressor().fit(X[:900], y[:900])
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(X[900:], coverage).T
        assert np.mean((low <= y[900:]) & (y[900:] <= high)) == pytest.approx(coverage, abs=0.04)
    assert np.corrcoef(high - low, X[900:, 1])[0, 1] > 0.3
    with pytest.warns(fastnn.FastnnWarning, match="at most 0.9988"):
        assert np.isinf(model.predict_interval(X[:1], 0.9999)).all()
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(X, 90)


def test_a_rare_class_is_not_lost_in_the_samples(rng, monkeypatch):
    monkeypatch.setattr(tuner, "_MAX_SAMPLED_ROWS", 1500)
    monkeypatch.setattr(tuner, "_MAX_HELD_OUT_ROWS", 400)
    y = rng.random(12_000) < 0.01
    X = rng.normal(size=(12_000, 8)) + y[:, None] * np.eye(8)[2] * 3
    model = Classifier(scoring="accuracy").fit(X, y)
    assert model.feature_importances_.argmax() == 2
    assert model.best_score_ == pytest.approx(0.993, abs=0.005)


def test_a_large_table_stops_raising_k_when_that_gains_little(rng, monkeypatch):
    monkeypatch.setattr(tuner, "_MIN_ROWS_OF_LARGE", 1000)
    X, y = rng.normal(size=(1500, 20)), rng.random(1500) < 0.3
    assert Classifier().fit(X, y).cv_results_["param_n_neighbors"].max() in (128, 180)


def test_splitting_a_wide_coordinate_changes_no_distance(rng):
    rows, weights = rng.normal(size=(2, 20)), np.r_[50, 0, rng.random(18)]
    points = Weighting.of(weights, np.ones(20))(rows)
    assert points.shape == (2, 21)
    assert np.abs(points[0] - points[1]).sum() == pytest.approx(np.abs(rows[0] - rows[1]) @ weights)


def test_progress(X, y, capsys):
    pytest.importorskip("tqdm")
    Classifier().fit(X, y)
    assert not capsys.readouterr().err
    Classifier(verbose=True).fit(X, y)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"n_neighbors": 0}, {}, "at least 1"),
        ({"n_neighbors": 2.5}, {}, "whole number"),
        ({"n_neighbors": []}, {}, "1 to 2000 values"),
        ({"n_neighbors": range(1, 10**12)}, {}, "1 to 2000 values"),
        ({"n_neighbors": 150}, {}, "more than the 149"),
        ({"metric": "haversine"}, {}, "metric must be one of"),
        ({"weights": ["uniform", "gauss"]}, {}, "weights must be one of"),
        ({"scoring": "r2"}, {}, "scoring must be one of"),
        ({"scoring": "roc_auc"}, {}, "two classes, not 3"),
        ({"learn_feature_weights": "no"}, {}, "True or False"),
        ({"class_weight": {"x": 2}}, {}, "not among the labels"),
        ({"categorical_features": ["zip"]}, {}, "neither the name nor the position"),
        ({"n_jobs": "all"}, {}, "n_jobs must be"),
        ({"random_state": -1}, {}, "random_state must be"),
        ({}, {"y": np.linspace(0, 1, 150)}, "KNeighborsRegressorCV"),
        ({}, {"y": [0, 1]}, "one label per row"),
        ({}, {"y": [0, None] * 75}, "missing"),
        ({}, {"groups": [1] * 150}, "single group"),
        ({}, {"X": np.full((150, 2), np.inf)}, "inf at row 0"),
        ({}, {"X": np.ones((1, 2)), "y": [0]}, "1 sample"),
    ],
)
def test_bad_input_leaves_an_earlier_fit_in_place(X, y, parameters, arguments, message):
    model = Classifier(n_neighbors=3, **PLAIN).fit(X, y)
    before, expected = model.get_params(), model.predict_proba(X)
    with pytest.raises((ValueError, TypeError), match=message):
        model.set_params(**parameters).fit(**{"X": X[:, :2], "y": y} | arguments)
    np.testing.assert_array_equal(model.set_params(**before).predict_proba(X), expected)


def test_labels_that_differ_only_in_spelling_draw_a_warning():
    with pytest.warns(fastnn.FastnnWarning, match="'Yes' and 'yes'.*different classes"):
        model = Classifier().fit([[n / 7] for n in range(12)], ["Yes", "no", "yes"] * 4)
    assert model.classes_.tolist() == ["Yes", "no", "yes"]


def test_a_file_name_in_place_of_a_table_says_how_to_read_it():
    with pytest.raises(ValueError, match=r"not a file's name.*read_csv"):
        Classifier().fit("train.csv", "churn")


def test_n_validator_refers_an_estimator_to_cross_val_score():
    with pytest.raises(TypeError, match="cross_val_score"):
        fastnn.n_validator([[0, 0], [1, 1]], 2, Classifier())
