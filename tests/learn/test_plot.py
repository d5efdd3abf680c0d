"""What the pictures hold, against the oracle."""

import io
import runpy
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest

import fastnn
from fastnn import plot

pytest.importorskip("matplotlib").use("agg")
pyplot = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_each_region_has_the_tint_of_the_oracle_s_class(backend, rng):
    points, labels = rng.normal(size=(30, 2)) * [1, 3], rng.integers(3, size=30)
    ax = plot.decision_regions((points, labels), 3)
    (image,) = ax.images
    pixels = np.asarray(image.get_array())
    left, right, bottom, top = image.get_extent()
    rows, columns = rng.integers(len(pixels), size=(2, 300))
    across = left + (columns + 0.5) * (right - left) / len(pixels)
    up = bottom + (rows + 0.5) * (top - bottom) / len(pixels)
    expected = oracle.classify(points, labels, np.column_stack([across, up]), 3)
    colours = np.array([marks.get_facecolor()[0, :3] for marks in ax.collections])
    assert image.origin == "lower"
    np.testing.assert_allclose(pixels[rows, columns], 0.75 + colours[expected] / 4)
    for label, marks in enumerate(ax.collections):
        np.testing.assert_array_equal(marks.get_offsets(), points[labels == label])


def test_regression_lines_are_the_oracle_s_means(backend, rng):
    lengths, rings = rng.normal(size=(2, 25))
    given = pyplot.figure().add_subplot()
    assert plot.regression((lengths, rings), ax=given) is given
    for k, line in zip((1, 5), given.lines, strict=True):
        across, up = line.get_xydata()[::20].T
        np.testing.assert_allclose(up, oracle.regress(lengths[:, None], rings, across[:, None], k))


@pytest.mark.parametrize(
    ("task", "sign", "name"), [("classify", 1, "Accuracy"), ("regress", -1, "Mean squared error")]
)
def test_k_curve(task, sign, name):
    data = fastnn.datasets.make_gaussians(80, random_state=0)
    tuning = fastnn.tune_k(data[:, :2], data[:, 2], [9, 1, 4], task=task, random_state=0)
    ax = plot.k_curve(tuning)
    curve, best = ax.lines
    np.testing.assert_allclose(curve.get_data(), [[1, 4, 9], sign * tuning.mean[[1, 2, 0]]])
    np.testing.assert_allclose(best.get_xydata(), [[tuning.best_k, sign * tuning.mean.max()]])
    assert ax.get_ylabel() == name


def test_a_perfect_regression_is_not_an_accuracy_of_0():
    tuning = fastnn.tune_k(np.eye(10), np.ones(10), task="regress")
    assert plot.k_curve(tuning).get_ylabel() == "Mean squared error"


def test_a_range_is_one_feature():
    assert len(plot.regression((range(6), range(6))).lines) == 2


def test_long_class_numbers_stay_apart():
    legend = plot.decision_regions([[0, 0, 1234567.0], [1, 1, 1234568.0]]).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["1234567", "1234568"]


def test_names_are_drawn_as_typed():
    pandas = pytest.importorskip("pandas")
    data = pandas.DataFrame({r"$\oops$": [0, 1], "y": [5, 5], "kind": ["$^$", "_b"]})
    ax = plot.decision_regions(data)
    ax.figure.savefig(io.BytesIO())  # mathtext would fail here
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$^$", "_b"]
    assert ax.get_xlabel() == r"$\oops$"


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda: plot.decision_regions(np.eye(4)), ValueError, "3 features"),
        (lambda: plot.decision_regions(np.arange(60).reshape(20, 3)), ValueError, "20 classes"),
        (lambda: plot.decision_regions([[0, np.nan, 1]]), ValueError, "NaN at row 0"),
        (lambda: plot.decision_regions(np.eye(2)), ValueError, "1 feature but .* shows 2$"),
        (lambda: plot.regression(np.eye(3)), ValueError, "2 features"),
        (lambda: plot.regression(np.eye(2)), ValueError, "largest k that works is 2"),
        (lambda: plot.k_curve([0.9, 0.8]), TypeError, "tune_k"),
    ],
)
def test_bad_input_leaves_no_figure(draw, error, message):
    with pytest.raises(error, match=message):
        draw()
    assert not pyplot.get_fignums()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ModuleNotFoundError, match=r"fastnn-exact\[plot\]"):
        plot.regression(np.eye(2), 1)


@pytest.mark.parametrize(("example", "count"), [("pictures.py", 3), ("scene.py", 1)])
def test_examples_draw_into_the_current_folder(example, count, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / example))
    assert [path.read_bytes()[1:4] for path in tmp_path.iterdir()] == [b"PNG"] * count
    assert example != "scene.py" or names["accuracy"] > 0.8


def test_the_k_curve_keeps_the_sign_of_r2(rng):
    X, y = rng.normal(size=(40, 2)), rng.normal(size=40)
    tuning = fastnn.tune_k(X, y, [1, 2], task="regress", scoring="r2", random_state=0)
    ax = fastnn.plot.k_curve(tuning)
    assert (ax.get_ylabel(), ax.lines[0].get_ydata().tolist()) == ("R²", tuning.mean.tolist())
    assert tuning.mean.max() < 0


def test_feature_importances(rng):
    pd = pytest.importorskip("pandas")
    pytest.importorskip("sklearn")
    X = pd.DataFrame(rng.normal(size=(120, 30))).add_prefix("$f_").assign(id=range(120))
    model = fastnn.KNeighborsRegressorCV()
    with pytest.raises(TypeError, match="has been fitted"):
        fastnn.plot.feature_importances(model)
    ax = fastnn.plot.feature_importances(model.fit(X, X["$f_7"]))
    ax.figure.canvas.draw()
    names, widths = (
        [t.get_text() for t in ax.get_yticklabels()],
        [b.get_width() for b in ax.patches],
    )
    assert (names[0], names[-1], len(names)) == ("$f_7", "6 others", 25)
    assert widths[:24] == sorted(model.feature_importances_, reverse=True)[:24]
    assert sum(widths) == pytest.approx(1)
