"""Running the command in tests."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from fastnn._cli import main

PETS = "id,kilos,coat,kind\n1,4,short,cat\n2,5,long,cat\n3,30,long,dog\n4,35,short,dog\n"


EXTRAS = ["pandas", "matplotlib", "sklearn", "scipy", "tqdm"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, after writing the files given as keywords."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0, **files):
        for name, content in files.items():
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        found = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert found == status, err
        if status:
            assert not out
            assert [line for line in err.splitlines() if "warning:" not in line] == [
                err.splitlines()[-1]
            ]
        return out, err

    return run


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows.tolist())


def in_subprocess(arguments, without, **environment):
    """Runs ``python -m fastnn`` where the packages `without` cannot be imported."""
    code = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({without!r})); "
        "runpy.run_module('fastnn', run_name='__main__')"
    )
    return subprocess.run(
        [sys.executable, "-c", code, *arguments],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | environment,
        check=False,
    )
