"""The estimators against scikit-learn's own, on data without ties, and against its checks."""

import inspect
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import neighbors
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning, NotFittedError, SkipTestWarning
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import fastnn

PREDICTORS = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
]
TRANSFORMERS = ["KNeighborsTransformer", "RadiusNeighborsTransformer"]
NAMES = [*PREDICTORS, *TRANSFORMERS, "NearestNeighbors", "LocalOutlierFactor"]
# Each radius gives every query some neighbours, but not all the rows.
COMPILED = [
    ({}, 0.7),
    ({"algorithm": "ball_tree"}, 0.7),
    ({"algorithm": "kd_tree", "p": 1}, 1.2),
    ({"algorithm": "brute", "metric": "cityblock", "p": 7}, 1.2),
    ({"metric": "sqeuclidean"}, 0.5),
    ({"metric": "cosine"}, 0.2),
    ({"p": np.inf}, 0.6),
    ({"p": 3}, 0.7),
    ({"metric": "nan_euclidean"}, 0.7),
    ({"p": None, "metric_params": {"p": 1.5}}, 0.9),
]
LEFT_TO_PARENT = [
    ({"metric": "canberra"}, 1.8),
    ({"metric": "correlation"}, 0.5),
    ({"metric_params": {"w": np.array([1.0, 2, 3, 4])}}, 1.2),
    ({"metric": "seuclidean", "metric_params": {"V": np.array([1.0, 2, 3, 4])}}, 0.6),
]

_rng = np.random.default_rng(1)
X, QUERIES = _rng.random((90, 4)), _rng.random((20, 4))
Y = _rng.integers(0, 3, (90, 2)) * 10.0


def pair(name, radius=0.7, **params):
    if name.startswith(("Radius", "Nearest")):
        params["radius"] = radius
    return getattr(fastnn, name)(**params), getattr(neighbors, name)(**params)


def assert_close(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, list | tuple) or expected.dtype == object:
        for left, right in zip(found, expected, strict=True):
            assert_close(left, right)
    elif sparse.issparse(expected):
        assert found.nnz == expected.nnz
        assert_close(found.toarray(), expected.toarray())
    else:
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-7)


def assert_same_answers(ours, theirs, queries):
    calls = [
        ("predict", {}),
        ("predict_proba", {}),
        ("kneighbors", {}),
        ("kneighbors", {"n_neighbors": 2, "return_distance": False}),
        ("kneighbors_graph", {"mode": "distance"}),
        ("radius_neighbors", {"sort_results": True}),
        ("radius_neighbors_graph", {}),
        *([] if queries is None else [("transform", {})]),
    ]
    for method, options in calls:
        if hasattr(theirs, method):
            assert_close(*(getattr(model, method)(queries, **options) for model in (ours, theirs)))


@pytest.mark.parametrize("name", [*NAMES, "KNNImputer"])
def test_check_estimator(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SkipTestWarning)  # the array API check needs a variable
        warnings.filterwarnings("ignore", "n_neighbors .20. is greater")  # as the parent warns
        results = estimator_checks.check_estimator(getattr(fastnn, name)())
    assert {result["status"] for result in results} - {"skipped"} == {"passed"}
    estimator_checks.check_dataframe_column_names_consistency(name, getattr(fastnn, name)())


@pytest.mark.parametrize("name", NAMES)
def test_same_interface(name):
    ours, theirs = (model.fit(X, Y[:, 0]) for model in pair(name, p=3))
    assert isinstance(ours, type(theirs))
    assert repr(ours) == repr(theirs)
    public = [attribute for attribute in dir(theirs) if not attribute.startswith("_")]
    assert [attribute for attribute in dir(ours) if not attribute.startswith("_")] == public
    for attribute in ["__init__", *public]:
        if attribute == "negative_outlier_factor_" or not hasattr(theirs, attribute):
            continue  # which has its own test, or is switched off by `novelty`
        values = getattr(ours, attribute), getattr(theirs, attribute)
        if callable(values[1]):
            values = [
                [(p.name, p.kind, p.default) for p in inspect.signature(method).parameters.values()]
                for method in values
            ]
        np.testing.assert_equal(*values)


@pytest.mark.parametrize(("params", "radius"), COMPILED, ids=str)
def test_searches(backend, params, radius):
    ours, theirs = (model.fit(X) for model in pair("NearestNeighbors", radius, **params))
    assert ours._index.backend.name == backend
    assert ours.effective_metric_ == theirs.effective_metric_
    assert_same_answers(ours, theirs, QUERIES)
    assert_same_answers(ours, theirs, None)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(("params", "radius"), COMPILED[2:] + LEFT_TO_PARENT, ids=str)
def test_predictions_across_metrics(params, radius, weights):
    for name in PREDICTORS:
        # Two outputs also keep scikit-learn off a shortcut that ignores a p in metric_params.
        ours, theirs = (
            clone(model).fit(X, Y) for model in pair(name, radius, weights=weights, **params)
        )
        assert_close(ours.predict(QUERIES), theirs.predict(QUERIES))


@pytest.mark.parametrize("y", [Y[:, 0], Y, Y[:, 0].astype("f4")], ids=["one", "two", "float32"])
@pytest.mark.parametrize("weights", ["uniform", "distance", None, lambda d: 1 / (1 + d)])
@pytest.mark.parametrize("name", PREDICTORS)
def test_predictions_across_weights(name, weights, y):
    ours, theirs = (model.fit(X, y) for model in pair(name, weights=weights))
    assert_same_answers(ours, theirs, np.vstack([QUERIES, X[:3]]))
    assert_close(ours.predict(None), theirs.predict(None))


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("name", TRANSFORMERS)
def test_transformer(backend, name, mode):
    ours, theirs = pair(name, mode=mode)
    assert_close(ours.fit_transform(X), theirs.fit_transform(X))
    np.testing.assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


@pytest.mark.parametrize("include_self", [True, False, "auto"])
@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize(
    ("name", "reach"), [("kneighbors_graph", 3), ("radius_neighbors_graph", 0.5)]
)
def test_graph_functions(name, reach, mode, include_self):
    options = {"mode": mode, "include_self": include_self, "p": 1}
    expected = getattr(neighbors, name)(X, reach, **options)
    for rows in (X, FRAME, sparse.csr_array(X), fastnn.NearestNeighbors(p=1).fit(X)):
        assert_close(getattr(fastnn, name)(rows, reach, **options), expected)
    for bad in ({"mode": "near"}, {"include_self": "yes"}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            getattr(fastnn, name)(X, reach, **bad)


def test_graphs_follow_the_configured_sparse_interface():
    if "sparse_interface" not in sklearn.get_config():
        pytest.skip("this scikit-learn always gives matrices")
    with sklearn.config_context(sparse_interface="sparray"):
        assert_close(
            fastnn.radius_neighbors_graph(X, 0.5), neighbors.radius_neighbors_graph(X, 0.5)
        )


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_local_outlier_factor(backend, dtype):
    rows, queries = (X * 30000).astype(dtype), (QUERIES * 32000).astype(dtype)
    ours, theirs = pair("LocalOutlierFactor", n_neighbors=7, contamination=0.1)
    assert_close(ours.fit_predict(rows), theirs.fit_predict(rows))
    assert_close(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    ours, theirs = (model.set_params(novelty=True).fit(rows) for model in (ours, theirs))
    assert_close(ours.decision_function(queries), theirs.decision_function(queries))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("width", [6, 5000])
def test_sparse_rows_are_searched_by_fastnn(backend, metric, width):
    rows, queries = (
        sparse.hstack([part, sparse.csr_array((len(part), width - 4))], "csc")
        for part in (X, QUERIES)
    )
    ours, theirs = (model.fit(rows) for model in pair("NearestNeighbors", 0.3, metric=metric))
    assert ours._index.backend.name == backend
    for each in (queries, queries.toarray(), None):
        assert_same_answers(ours, theirs, each)


@pytest.mark.parametrize("algorithm", ["auto", "brute", "ball_tree"])
def test_haversine(backend, algorithm):
    models = pair("NearestNeighbors", 0.2, metric="haversine", algorithm=algorithm)
    ours, theirs = (model.fit(X[:, :2]) for model in models)
    assert ours._index.backend.name == backend
    assert_same_answers(ours, theirs, QUERIES[:, :2])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("params", "data", "queries"),
    [
        ({"metric": "precomputed"}, pairwise_distances(X), pairwise_distances(QUERIES, X)),
        ({"metric": lambda a, b: abs(a[0] - b[0])}, X, QUERIES[:2]),
        ({}, sparse.csr_array(X), sparse.csr_array(QUERIES)),
        ({"algorithm": "brute", "p": 1}, X, sparse.csr_array(QUERIES)),
        ({}, X.tolist(), QUERIES.tolist()),
        ({}, pd.DataFrame(X, columns=[*"abcd"]), pd.DataFrame(QUERIES, columns=[*"abcd"])),
    ],
    ids=["precomputed", "callable", "sparse", "sparse queries", "lists", "frames"],
)
def test_other_inputs(name, params, data, queries):
    assert_same_answers(*(model.fit(data, Y) for model in pair(name, **params)), queries)


def test_fitting_a_tree_or_an_estimator():
    ours, theirs = pair("NearestNeighbors")
    theirs.fit(X)
    for source in (neighbors.KDTree(X), theirs, clone(ours).fit(X)):
        assert_close(ours.fit(X[::-1]).fit(source).kneighbors(QUERIES), theirs.kneighbors(QUERIES))


def test_a_radius_for_each_query(backend):
    radii = np.linspace(0, 0.8, len(QUERIES))
    found = fastnn.NearestNeighbors().fit(X).radius_neighbors(QUERIES, radii)
    expected = neighbors.KDTree(X).query_radius(QUERIES, radii, True, sort_results=True)
    assert_close(found, expected[::-1])
    with pytest.raises(ValueError, match="one for each"):
        fastnn.NearestNeighbors().fit(X).radius_neighbors(QUERIES, radii[1:])


@pytest.mark.parametrize(("label", "y"), [("most_frequent", Y[:, 0]), (20, Y[:, 0]), ([0, 10], Y)])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_outlier_label(label, y, weights):
    models = pair("RadiusNeighborsClassifier", 0.2, outlier_label=label, weights=weights)
    assert_same_answers(*(model.fit(X, y) for model in models), np.vstack([QUERIES, QUERIES + 9]))


def test_outliers_without_a_class():
    for model in pair("RadiusNeighborsClassifier"):
        with pytest.raises(ValueError, match=r"No neighbors found for test samples array\(\[1\]"):
            model.fit(X, Y[:, 0]).predict([X[0], X[0] + 9])
        model.set_params(outlier_label=-1).fit(X, Y[:, 0])
        with pytest.warns(UserWarning, match="Outlier label -1 is not in training classes"):
            assert model.predict(X[:1] + 9).tolist() == [-1]


@pytest.mark.parametrize("name", PREDICTORS)
def test_set_params_after_fit(name):
    changes = {"weights": "distance", "n_jobs": -2, "metric": "chebyshev"}
    changes |= {"radius": 0.8} if name.startswith("Radius") else {"n_neighbors": 9}
    models = [model.fit(X, Y[:, 0]).set_params(**changes) for model in pair(name)]
    assert_same_answers(*models, QUERIES)
    assert_same_answers(*(model.fit(X, Y[:, 0]) for model in models), QUERIES)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (NotFittedError, lambda model: clone(model).kneighbors(X)),
        (NotFittedError, lambda model: clone(model).radius_neighbors(X)),
        (ValueError, lambda model: model.kneighbors(X, 0)),
        (TypeError, lambda model: model.kneighbors(X, 2.0)),
        (ValueError, lambda model: model.kneighbors(None, 90)),
        (ValueError, lambda model: model.kneighbors(X[0])),
        (ValueError, lambda model: model.kneighbors(X[:0])),
        (ValueError, lambda model: model.kneighbors(X[:, :3])),
        (ValueError, lambda model: model.kneighbors(X[:, :, None])),
        (ValueError, lambda model: model.kneighbors(X + 1j)),
        (ValueError, lambda model: model.kneighbors([["a"] * 4])),
        (ValueError, lambda model: model.set_params(n_jobs=0).kneighbors(X)),
        (ValueError, lambda model: model.radius_neighbors(X, -1)),
        (ValueError, lambda model: model.radius_neighbors(X, 1, False, sort_results=True)),
        (ValueError, lambda model: model.set_params(metric="cosine", algorithm="kd_tree").fit(X)),
        (ValueError, lambda model: model.set_params(p=0.5, algorithm="kd_tree").fit(X)),
        (ValueError, lambda model: model.set_params(n_neighbors=0).fit(X)),
        (ValueError, lambda model: model.fit(X[:0])),
    ],
)
def test_same_errors(error, call):
    for model in pair("NearestNeighbors", algorithm="brute"):
        with pytest.raises(error):
            call(model.fit(X))


FRAME = pd.DataFrame(X, columns=[*"abcd"])


@pytest.mark.parametrize(
    ("category", "call"),
    [
        (DataConversionWarning, lambda model: model.fit(X, Y[:, :1])),
        (UserWarning, lambda model: model.fit(FRAME, Y).predict(X)),
        (UserWarning, lambda model: model.fit(X, Y).predict(FRAME)),
        (UserWarning, lambda model: model.set_params(p=0.5).fit(X, Y)),
        (UserWarning, lambda m: m.set_params(algorithm="kd_tree").fit(sparse.csr_array(X), Y)),
        (SyntaxWarning, lambda model: model.set_params(metric_params={"p": 3}).fit(X, Y)),
    ],
)
def test_same_warnings(category, call):
    messages = []
    for model in pair("KNeighborsClassifier"):
        with pytest.warns(category) as caught:
            call(model)
        messages.append([str(warning.message) for warning in caught])
    assert messages[0] == messages[1]


def test_model_selection_in_worker_processes():
    data = fastnn.datasets.load_wdbc()
    features, labels = data[:, :-1], data[:, -1]
    grid = {"kneighborsclassifier__n_neighbors": [1, 4], "kneighborsclassifier__p": [1, 2]}
    results = []
    for model, jobs in zip(pair("KNeighborsClassifier"), (2, None), strict=True):
        pipeline = make_pipeline(StandardScaler(), model)
        tuned = GridSearchCV(pipeline, grid, cv=3, n_jobs=jobs).fit(features, labels)
        areas = cross_val_score(pipeline, features, labels, scoring="roc_auc", n_jobs=jobs)
        results.append([tuned.cv_results_["mean_test_score"], tuned.predict(features), areas])
    assert_close(*results)
