"""What an editor or a notebook sees of fastnn: its names, help, source and types."""

import ast
import inspect
import pydoc
import subprocess
import sys
import textwrap
import typing

import numpy as np
import pytest
from test_public import ESTIMATORS, MODULES, NAMES, resolve

import fastnn
from fastnn._contract.metric import METRIC_NAMES
from fastnn._learn.scoring import SCORINGS
from fastnn._learn.voting import WEIGHTS
from fastnn._search.exact_index import ALGORITHMS


def test_dir_lists_every_public_name():
    pytest.importorskip("sklearn")
    pytest.importorskip("dask")
    script = "import fastnn, sys; print(*dir(fastnn), *sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name for name in NAMES if "." not in name} <= set(printed)
    assert "sklearn" not in printed


def test_help_starts_with_an_overview():
    start = pydoc.render_doc(fastnn, renderer=pydoc.plaintext).partition("PACKAGE CONTENTS")[0]
    for name in ("nn_classify", "Index", "patch_sklearn", "KNeighborsClassifierCV", "read_table"):
        assert name in start


def test_help_needs_no_extra():
    script = (
        "import sys; sys.modules.update(dict.fromkeys('sklearn scipy pandas dask'.split()));"
        "import fastnn, pydoc; print(pydoc.render_doc(fastnn, renderer=pydoc.plaintext))"
    )
    assert "class Index" in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in MODULES])
def test_the_source_is_found(name):
    found = resolve(name)
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(found))).body
    assert definition.name == name.rpartition(".")[2]
    assert ast.get_docstring(definition) == inspect.getdoc(found)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_declared_parameters_are_scikit_learns(name):
    estimator = resolve(name)
    nodes = ast.walk(ast.parse(inspect.getsource(estimator)))
    (declared,) = (node for node in nodes if getattr(node, "name", "") == "__init__")
    namespace = {"np": np}
    exec(f"from __future__ import annotations\n{ast.unparse(declared)}", namespace)

    def described(function):
        parameters = inspect.signature(function).parameters.values()
        return [(each.name, each.kind, repr(each.default)) for each in parameters]

    assert described(namespace["__init__"]) == described(estimator.__init__)


def literals(annotation):
    """The strings that an annotation allows."""
    if isinstance(annotation, str):
        return {annotation}
    return set().union(*map(literals, typing.get_args(annotation)))


@pytest.mark.parametrize(
    ("function", "parameter", "accepted"),
    [
        (fastnn.search, "metric", METRIC_NAMES),
        (fastnn.search, "algorithm", ALGORITHMS),
        (fastnn.tune_k, "weights", WEIGHTS),
        (fastnn.tune_k, "scoring", SCORINGS),
    ],
)
def test_an_annotation_lists_the_accepted_values(function, parameter, accepted):
    assert literals(function.__annotations__[parameter]) == set(accepted)


def test_the_estimators_annotation_has_scikit_learns_metrics():
    by_algorithm = pytest.importorskip("sklearn.neighbors").VALID_METRICS
    # Older SciPy has this one too.
    expected = set().union(*by_algorithm.values()) - {"kulsinski"}
    assert expected <= literals(fastnn.kneighbors_graph.__annotations__["metric"])


def test_an_option_may_be_any_str_at_run_time():
    class Setting(str):
        pass

    assert fastnn.search([[3, 4]], [0, 0], metric=Setting("manhattan")).distances == 7


@pytest.mark.slow
def test_a_type_checker_finds_misspellings(tmp_path):
    pytest.importorskip("mypy")
    right = [
        "import fastnn",
        "fastnn.KNeighborsClassifier(3, weights='distance').fit([[0]], [0]).score([[0]], [0])",
        "fastnn.nn_classify, fastnn.read_table, fastnn.plot.k_curve, fastnn.KNeighborsRegressorCV",
        "fastnn.search([], [], metric='cosine', algorithm='brute')",
        "fastnn.NearestNeighbors(metric='canberra'), fastnn.DBSCAN(metric=lambda a, b: 0)",
        "fastnn.KNeighborsClassifierCV(metric=['l1', 'cosine'], scoring='neg_log_loss')",
    ]
    with_metric = [
        *("search([], [],", "Index([],", "nn_classify([], [],", "nn_regress([], [],"),
        *("tune_k([], [],", "DocumentIndex([],", "kneighbors_graph([], 1,"),
        *("distributed.search([], [],", "plot.decision_regions([],"),
        *("KNeighborsClassifierCV(", "KNeighborsRegressorCV("),
        *(f"{name}(" for name in ESTIMATORS),
    ]
    wrong = [
        "fastnn.nn_clasify",
        "fastnn.KNeighborsClassifier(neighbors=3)",
        "fastnn.KNeighborsClassifier(n_neighbors='3')",
        "fastnn.nn_classify([], [], weights='distances')",
        "fastnn.tune_k([], [], scoring='acuracy')",
        "fastnn.Index([], algorithm='kdtree')",
        *(f"fastnn.{call} metric='cosin')" for call in with_metric),
    ]
    lines = right + wrong
    (tmp_path / "user.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "user.py"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    errors = [int(line.split(":")[1]) for line in printed.splitlines() if ": error:" in line]
    assert [lines[number - 1] for number in errors] == wrong, printed
