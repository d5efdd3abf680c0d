"""Public objects that version 0.1.0 pickled under private names load. New pickles use public names.

That version wrote the fixtures. Never rewrite them.
"""

import functools
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest

import fastnn
from fastnn._base.pickling import MOVED

FIXTURES = Path(__file__).parents[1] / "fixtures"
DATA = np.arange(24).reshape(8, 3) ** 2 % 11
LABELS = [0, 1] * 4


def fixture(name):
    return pickle.loads((FIXTURES / f"{name}-0.1.0.pickle").read_bytes())


def test_every_public_function_and_class_loads():
    stored = fixture("functions")["public"]
    assert len(stored) == 24
    for name, found in stored.items():
        assert found is functools.reduce(getattr, name.split("."), fastnn)


def test_the_dask_calls_load():
    pytest.importorskip("dask.array")
    names = ["nn_classify", "nn_regress", "search"]
    assert fixture("distributed") == {name: getattr(fastnn.distributed, name) for name in names}


def test_a_users_object_that_holds_a_function_works(backend):
    found = fixture("functions")["model"].classify((DATA, LABELS), DATA + 1)
    assert found.tolist() == oracle.classify(DATA, LABELS, DATA + 1, 3)


def test_loading_needs_no_earlier_import_and_no_extra():
    code = (
        "import pickle, sys; print(pickle.loads(b'cfastnn._predict\\nnn_classify\\n.').__module__);"
        "pickle.load(open(sys.argv[1], 'rb')); print(*sys.modules)"
    )
    command = [sys.executable, "-c", code, FIXTURES / "functions-0.1.0.pickle"]
    module, *loaded = subprocess.check_output(command, text=True).split()
    assert module == "fastnn"
    assert {"sklearn", "scipy", "pandas", "matplotlib", "dask"}.isdisjoint(loaded)


def test_a_search_result_loads():
    stored = pickle.loads(b"\x80\2cfastnn._index\nNeighbors\nK\3K\7\x86\x81.")
    assert (type(stored), stored) == (fastnn.Neighbors, (3, 7))


@pytest.mark.parametrize("former", MOVED)
def test_each_moved_name_is_where_the_table_says(former):
    for name in MOVED[former]:
        assert pickle.loads(f"c{former}\n{name}\n.".encode()) is getattr(fastnn, name)
    assert not hasattr(sys.modules[former], "anything_else")


@pytest.mark.parametrize("module", ["", "datasets", "plot", "distributed"])
def test_public_objects_pickle_under_public_names(module):
    if module == "distributed":
        pytest.importorskip("dask.array")
    owner = getattr(fastnn, module) if module else fastnn
    objects = [getattr(owner, name) for name in owner.__all__ if name != "datasets"]
    for each in [*objects, fastnn.Index.search]:
        stored = pickle.dumps(each)
        assert b"._" not in stored
        assert pickle.loads(stored) is each


def test_so_do_those_that_need_scikit_learn():
    pytest.importorskip("sklearn")
    for name in fastnn._IMPORTED_ON_FIRST_USE:
        assert b"._" not in pickle.dumps(getattr(fastnn, name))
