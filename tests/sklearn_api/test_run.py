"""`fastnn run`: a script behaves as under `python`, and scikit-learn is patched throughout."""

import subprocess
import sys

import joblib
import pytest

import fastnn
from fastnn._cli import main

LIKE_PYTHON = """
import atexit, os, pickle, sys
import beside

class Own:
    pass

os.chdir(os.path.dirname(__file__))
print(__name__, __file__, __spec__, __package__, type(__builtins__), sys.argv, sys.path[0])
atexit.register(lambda: print(pickle.loads(pickle.dumps(Own())).__class__, sys.argv[0]))
raise KeyError("its own")
"""
IN_WORKERS = """
import os, threading
import joblib

def probe():
    from sklearn.metrics import pairwise
    return pairwise.ArgKmin.__module__.startswith("fastnn"), os.getpid() != PARENT, os.getcwd()

def report(**options):
    patched, elsewhere, folder = joblib.Parallel(2, **options)([joblib.delayed(probe)()])[0]
    print(patched, elsewhere, os.path.basename(folder) == "inner")

PARENT = int(os.environ.setdefault("PARENT", str(os.getpid())))
if __name__ == "__main__":
    report(prefer="threads")
    thread = threading.Thread(target=report)
    thread.start()
    thread.join()
    report(backend="multiprocessing")
    if tuple(map(int, joblib.__version__.split(".")[:2])) >= (1, 5):
        with joblib.parallel_config("loky", initializer=os.chdir, initargs=("inner",)):
            report()
"""


def outcome(folder, *arguments):
    run = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    return run.returncode, run.stdout, run.stderr


@pytest.mark.slow
def test_a_script_behaves_as_under_python(tmp_path):
    (tmp_path / "beside.py").touch()
    (tmp_path / "job.py").write_text(LIKE_PYTHON)
    arguments = "job.py", "--", "-h", "run"
    expected = outcome(tmp_path, *arguments)
    assert (expected[0], expected[2].splitlines()[-1]) == (1, "KeyError: 'its own'")
    assert outcome(tmp_path, "-m", "fastnn", "run", *arguments) == expected


@pytest.mark.slow
def test_joblibs_workers_are_patched(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "job.py").write_text(IN_WORKERS)
    status, printed, errors = outcome(tmp_path, "-m", "fastnn", "run", "job.py")
    assert status == 0, errors
    lines = printed.splitlines()
    assert lines[:3] == ["True False False", "True True False", "True True False"]
    assert lines[3:] in ([], ["True True True"])


def test_the_exit_status_is_passed_on(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(joblib.parallel, "BACKENDS", joblib.parallel.BACKENDS.copy())
    (tmp_path / "job.py").write_text("import sys; sys.exit(int(sys.argv[1]))")
    with fastnn.patch_sklearn(), pytest.raises(SystemExit, match="7"):
        main(["run", str(tmp_path / "job.py"), "7"])


def test_a_missing_script_is_named(tmp_path, capsys):
    assert main(["run", str(tmp_path / "absent.py")]) == 1
    assert "absent.py: No such file" in capsys.readouterr().err
    assert main(["run"]) == 2


SEARCHES = """
import joblib
from sklearn.neighbors import NearestNeighbors

def search():
    for metric in ("euclidean", "euclidean", "canberra"):
        NearestNeighbors(n_neighbors=1, metric=metric).fit([[1], [2], [4]]).kneighbors([[3]])

search()
joblib.Parallel(2)([joblib.delayed(search)()])
"""


@pytest.mark.slow
def test_verbose_reports_each_kind_of_call_once_per_process(tmp_path):
    (tmp_path / "job.py").write_text(SEARCHES)
    status, printed, errors = outcome(tmp_path, "-m", "fastnn", "run", "--verbose", "job.py")
    assert (status, printed) == (0, ""), errors
    reports = [line.split(": ", 3) for line in errors.splitlines() if ".kneighbors: " in line]
    assert len({process for _, process, _, _ in reports}) == 2
    assert len({tuple(report) for report in reports}) == len(reports)
    if fastnn.available_backends()[0] != "numpy":
        assert [library.split()[0] for *_, library in reports] == ["fastnn", "scikit-learn"] * 2
