"""The public surface: its names, its signatures and its docstrings."""

import dataclasses
import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpydoc.docscrape import ClassDoc
from numpydoc.validate import get_doc_object, validate

import fastnn

SEARCH = (
    '(data, queries, k=1, *, metric="euclidean", p=2, algorithm="auto", threads=None, '
    "progress=False)"
)
VOTING = 'metric="euclidean", weights="uniform", scale=False'
CLASSIFY = (
    '(training, test, k=1, *, label_column=-1, metric="euclidean", p=2, weights="uniform", '
    "class_weight=None, scale=False, threads=None)"
)
REGRESS = (
    '(training, test, k=1, *, label_column=-1, metric="euclidean", p=2, weights="uniform", '
    "scale=False, threads=None)"
)
GRAPH = (
    '*, mode="connectivity", metric="minkowski", p=2, metric_params=None, include_self=False, '
    "n_jobs=None"
)
SKLEARN_FUNCTIONS = {
    "kneighbors_graph": f"(X, n_neighbors, {GRAPH})",
    "radius_neighbors_graph": f"(X, radius, {GRAPH})",
    "patch_sklearn": "()",
    "unpatch_sklearn": "()",
}
TUNED = "n_neighbors=None, metric=None, weights=None, learn_feature_weights=True"
TUNING = "scoring=None, categorical_features=None, n_jobs=None, random_state=0, verbose=False"
SELF_TUNING = {
    "KNeighborsClassifierCV": f"(*, {TUNED}, class_weight=None, {TUNING})",
    "KNeighborsRegressorCV": f"(*, {TUNED}, {TUNING})",
}
SELF_TUNING_METHODS = {
    "fit": "(X, y, groups=None)",
    "predict": "(X)",
    "explain": "(X)",
    "save": "(path)",
    "load": "(path)",
}
SIGNATURES = {
    **SELF_TUNING,
    **{
        f"{name}.{method}": signature
        for name in SELF_TUNING
        for method, signature in SELF_TUNING_METHODS.items()
    },
    "KNeighborsClassifierCV.predict_proba": "(X)",
    "KNeighborsRegressorCV.predict_interval": "(X, coverage=0.9)",
    **SKLEARN_FUNCTIONS,
    "nn_classify": CLASSIFY,
    "nn_regress": REGRESS,
    "NNclassifier": "(training, test, *, label_column=-1)",
    "n_validator": "(data, p, classifier, *args, label_column=-1, random_state=None, **kwargs)",
    "tune_k": (
        '(X, y, ks=None, *, cv=5, groups=None, task="classify", scoring=None, metric="euclidean", '
        'p=2, weights="uniform", class_weight=None, scale=False, threads=None, random_state=None)'
    ),
    "search": SEARCH,
    "Neighbors": "(distances, indices)",
    "Index": '(data, *, metric="euclidean", p=2, algorithm="auto", threads=None, copy=True)',
    "Index.search": "(queries, k=1, *, where=None, allow_fewer=False, progress=False)",
    "Index.rows": "(numbers)",
    "Index.within": "(queries, radius, *, where=None)",
    "Index.count": "(queries, radius, *, where=None)",
    "Index.pairs": "(radius)",
    "Index.spanning_tree": "(min_samples=1)",
    "Index.add": "(rows)",
    "Index.remove": "(numbers)",
    "Index.save": "(path)",
    "Index.load": "(path, *, mmap=False)",
    "DocumentIndex": '(texts, labels=None, *, weighting="tfidf", metric="cosine", tokenizer=None)',
    "DocumentIndex.search": "(text, k=10)",
    "DocumentIndex.search_many": "(texts, k=10)",
    "DocumentIndex.similar": "(row, k=10)",
    "DocumentIndex.classify": "(texts, k=5)",
    "DocumentIndex.idf": "(word)",
    "DocumentIndex.save": "(path)",
    "DocumentIndex.load": "(path, *, tokenizer=None)",
    "patch_features": "(image, size=3)",
    "read_table": (
        "(path, *, label_column=-1, drop=(), categorical=(), like=None, header=None, "
        'separator=None, decimal=None, encoding="utf-8-sig", skip_rows=0, drop_incomplete=False, '
        "keep_incomplete=False)"
    ),
    "available_backends": "()",
    "use_backend": "(name)",
    "show_config": "()",
    "datasets.load_wdbc": "()",
    "datasets.load_landsat": "()",
    "datasets.load_abalone": "()",
    "datasets.make_gaussians": "(n=600, d=2, *, random_state=None)",
    "distributed.search": SEARCH,
    "distributed.nn_classify": CLASSIFY,
    "distributed.nn_regress": REGRESS,
    "plot.decision_regions": f"(data, k=1, *, label_column=-1, {VOTING}, ax=None)",
    "plot.feature_importances": "(model, *, ax=None)",
    "plot.k_curve": "(tuning, *, ax=None)",
    "plot.regression": '(data, k=(1, 5), *, label_column=-1, weights="uniform", ax=None)',
}
MODULES = ["datasets", "distributed", "plot"]
ESTIMATORS = [
    "DBSCAN",
    "HDBSCAN",
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
]
NAMES = [*SIGNATURES, *MODULES, *ESTIMATORS, "FastnnWarning"]
OPTIONAL = {
    "sklearn",
    "scipy",
    "pandas",
    "tqdm",
    "matplotlib",
    "dask",
    "distributed",
    "polars",
    "pyarrow",
}
UNWANTED_RULES = {
    *("ES01", "SA01", "EX01"),  # an extended summary, See Also and Examples are optional
    *("RT01", "RT02", "RT03", "RT04", "RT05", "YD01"),  # so is Returns, in any wording
    *("PR03", "PR04"),  # parameters that are "as in" another function's share one entry
}


def resolve(name):
    """The object with this public name. Skips the test if its extra is missing."""
    first, *rest = name.split(".")
    if first in (*ESTIMATORS, *SELF_TUNING, *SKLEARN_FUNCTIONS):
        pytest.importorskip("sklearn")
    if first == "distributed":
        pytest.importorskip("dask.array")
    found = getattr(fastnn, first)
    for part in rest:
        found = getattr(found, part)
    return found


def public(names):
    return {name for name in names if not name.startswith("_")}


def members(owner):
    return {name.partition(".")[2] for name in NAMES if name.startswith(f"{owner}.")}


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [each.replace(annotation=each.empty) for each in found if each.name != "self"]


def attributes(kind):
    """The attributes that the docstring of a class describes."""
    entries = ClassDoc(kind, config={"show_class_members": False})["Attributes"]
    return {name for entry in entries if entry.desc for name in entry.name.split(", ")}


def check_docstring(documented):
    errors = validate(get_doc_object(documented))["errors"]
    unwanted = UNWANTED_RULES
    if hasattr(documented, "_fields"):  # a named tuple's parameters are its attributes
        assert attributes(documented) == set(documented._fields)
        unwanted = unwanted | {"PR01"}
    assert [error for error in errors if error[0] not in unwanted] == []


def test_the_package_has_these_names_and_no_others():
    expected = {name for name in NAMES if "." not in name}
    assert public([*dir(fastnn), *fastnn._SUBMODULES, *fastnn._IMPORTED_ON_FIRST_USE]) == expected
    assert set(fastnn.__all__) == expected - {
        *ESTIMATORS,
        *SELF_TUNING,
        *SKLEARN_FUNCTIONS,
        "distributed",
        "plot",
    }


def test_advice_is_a_kind_of_user_warning():
    assert issubclass(fastnn.FastnnWarning, UserWarning)
    check_docstring(fastnn.FastnnWarning)


def test_every_other_module_is_private():
    entries = Path(fastnn.__file__).parent.iterdir()
    found = public(path.stem for path in entries if path.is_dir() or path.suffix == ".py")
    assert found == set(MODULES)


@pytest.mark.parametrize("name", MODULES)
def test_a_module_has_these_names_and_no_others(name):
    module = resolve(name)
    assert public(dir(module)) == set(module.__all__) == members(name)
    assert module.__doc__


def test_an_index_has_these_methods_and_no_others():
    assert public(dir(fastnn.Index([[0]]))) == {*members("Index"), "numbers"}
    assert public(dir(fastnn.DocumentIndex(["a", "b", "c"]))) == members("DocumentIndex")


def test_a_tuning_has_these_attributes():
    tuning = fastnn.tune_k(np.eye(6), [0, 1] * 3)
    assert public(dir(tuning)) == {"ks", "scores", "mean", "best_k"}
    assert attributes(type(tuning)) == public(field.name for field in dataclasses.fields(tuning))


def test_a_table_has_these_attributes(tmp_path):
    pytest.importorskip("pandas")
    (tmp_path / "pets.csv").write_text("kilos,kind\n4,cat\n30,dog\n")
    table = fastnn.read_table(tmp_path / "pets.csv")
    expected = {"features", "labels", "names"}
    assert public(dir(table)) == attributes(type(table)) == expected


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature(name):
    found = inspect.Signature(parameters(resolve(name)))
    assert str(found).replace("'", '"') == SIGNATURES[name]


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_docstring_is_valid(name):
    check_docstring(resolve(name))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_has_the_surface_of_its_parent(name):
    estimator = resolve(name)
    homes = {"KNNImputer": "impute", "DBSCAN": "cluster", "HDBSCAN": "cluster"}
    module = f"sklearn.{homes.get(name, 'neighbors')}"
    parent = getattr(pytest.importorskip(module), name)
    assert issubclass(estimator, parent)
    assert public(dir(estimator)) == public(dir(parent))
    assert estimator.__init__ is parent.__init__
    assert f"`{module}.{name}`, with its parameters" in estimator.__doc__
    for attribute, method in inspect.getmembers(estimator, inspect.isfunction):
        if not attribute.startswith("_") and method.__module__.startswith("fastnn"):
            assert parameters(method) == parameters(getattr(parent, attribute))
            check_docstring(method)


@pytest.mark.parametrize("statement", ["import fastnn", "from fastnn import *"])
def test_importing_loads_no_optional_dependency(statement):
    code = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "fastnn" in loaded
    assert OPTIONAL.isdisjoint(loaded)
