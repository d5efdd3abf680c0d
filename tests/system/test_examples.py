import runpy
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))
# Every example needs an entry: a line that it prints, then the files that it writes.
OUTPUT = {
    "abalone": ["k=5: RMSE 2.17 rings"],
    "gaussians": ["k=5: accuracy 0.907"],
    "landsat": ["k=5: 193 errors of 2000 (9.65%)"],
    "pictures": [
        "Drew decision-regions.png, k-curve.png and regression.png",
        "decision-regions.png",
        "k-curve.png",
        "regression.png",
    ],
    "scene": [
        "Drew scene.png: 86.7% of the synthetic scene's pixels are classified correctly",
        "scene.png",
    ],
    "wdbc": ["5-NN, standardised features: accuracy 0.972"],
}


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(example)])
    monkeypatch.setenv("MPLBACKEND", "agg")
    runpy.run_path(str(example), run_name="__main__")
    line, *files = OUTPUT[example.stem]
    assert line in capsys.readouterr().out.splitlines()
    assert {path.name for path in tmp_path.iterdir() if path.stat().st_size} == set(files)
