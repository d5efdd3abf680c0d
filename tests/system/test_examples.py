import runpy
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))
KNOWN_OUTPUT = {
    "landsat": "k=5: 193 errors of 2000 (9.65%)",
    "abalone": "k=5: RMSE 2.17 rings",
}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(example)])
    monkeypatch.setenv("MPLBACKEND", "agg")
    runpy.run_path(str(example), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed or any(tmp_path.iterdir()), "an example prints something or writes a file"
    assert KNOWN_OUTPUT.get(example.stem, "") in printed
