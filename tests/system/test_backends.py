"""Choosing a backend, and what a new process does on import."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import fastnn
from fastnn._backends import registry as _backends

WITHOUT_THE_CORE = "import sys; sys.modules['fastnn._backends.native'] = None; "
SEARCH_TWICE = "import fastnn; [print(fastnn.search([[0], [5]], [4]).indices) for _ in 'ab']"


def run(code, backend=""):
    return subprocess.run(
        [sys.executable, "-W", "always", "-c", code],
        env=os.environ | {"FASTNN_BACKEND": backend},
        capture_output=True,
        text=True,
    )


def current():
    return _backends.current_backend().name


def test_numpy_is_the_last_resort():
    names = fastnn.available_backends()
    assert names[-1] == "numpy"
    assert len(set(names)) == len(names)


def test_the_choice_ends_with_its_block(backend):
    with pytest.raises(KeyError), fastnn.use_backend("numpy"):
        raise KeyError(current())
    assert current() == backend


def test_the_choice_is_local_to_the_thread(monkeypatch):
    other = _backends.NumpyBackend()
    other.name = "other"
    monkeypatch.setitem(_backends._BACKENDS, "other", other)
    default = current()
    with fastnn.use_backend("other"), ThreadPoolExecutor(1) as pool:
        assert (current(), pool.submit(current).result()) == ("other", default)


def test_an_index_keeps_its_backend(backend):
    index = fastnn.Index([[0], [5]])
    with fastnn.use_backend("numpy"):
        assert index.search([4]).indices.tolist() == [[1]]
        assert repr(index) == f"<fastnn.Index: 2 x 1, euclidean, {backend}>"


def test_an_unknown_backend_is_refused():
    with pytest.raises(ValueError, match=r"'numpy', not 'gpu'"), fastnn.use_backend("gpu"):
        pass
    assert "FASTNN_BACKEND must be one of" in run(SEARCH_TWICE, "gpu").stderr


def test_show_config(backend, capsys):
    fastnn.show_config()
    shown = dict(line.split(": ", 1) for line in capsys.readouterr().out.splitlines())
    assert (shown["fastnn"], shown["backend"]) == (fastnn.__version__, backend)
    assert shown["available"].split(", ") == fastnn.available_backends()
    assert int(shown["threads"]) >= 1


@pytest.mark.parametrize("asked", ["", "numpy"])
def test_the_variable_sets_the_default(asked):
    shown = run("import fastnn; fastnn.show_config()", asked).stdout
    assert f"backend: {asked or fastnn.available_backends()[0]}\n" in shown


def test_an_unrequested_fallback_warns_once_with_the_cause():
    result = run(WITHOUT_THE_CORE + SEARCH_TWICE)
    assert result.stdout == "[[1]]\n" * 2
    assert result.stderr.count("slower NumPy backend") == 1
    assert "fastnn._backends.native" in result.stderr


def test_a_requested_fallback_is_silent():
    result = run(WITHOUT_THE_CORE + SEARCH_TWICE, "numpy")
    assert (result.stdout, result.stderr) == ("[[1]]\n" * 2, "")


def test_a_search_imports_no_optional_library():
    loaded = run(f"{SEARCH_TWICE}; import sys; print(*sys.modules)", "numpy").stdout.split()
    assert "numpy" in loaded
    assert {"sklearn", "scipy", "pandas", "dask", "matplotlib", "tqdm"}.isdisjoint(loaded)
