"""``fastnn demo``. Without ``--plot`` it needs NumPy alone."""

import time
from argparse import Namespace
from pathlib import Path

import numpy as np

import fastnn
from fastnn import datasets
from fastnn._backends.registry import current_backend
from fastnn._base.extras import needs_extra
from fastnn._base.types import Array, Floats
from fastnn._cli.output import Picture, print_columns

_ROWS, _FEATURES, _QUERIES = 50_000, 30, 4_000
_SHELL_LENGTH = 3


def demo(options: Namespace) -> None:
    if options.plot is not None:
        with needs_extra("plot", "--plot"):
            import matplotlib  # noqa: F401

        folder = Path(options.plot).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
    current_backend()  # a warning about the backend comes before the results
    wdbc, gaussians = datasets.load_wdbc(), datasets.make_gaussians(600, random_state=0)
    print("Accuracy of the nearest neighbour, in 5-fold cross-validation:")
    print_columns(
        [
            [name, f"{fastnn.n_validator(data, 5, fastnn.NNclassifier, random_state=0):.3f}"]
            for name, data in [
                ("WDBC: 569 breast tumours, 30 features", wdbc),
                ("Gaussians: 600 points, 2 features", gaussians),
            ]
        ]
    )
    _compare_backends()
    if options.plot is not None:
        _draw(folder, wdbc, gaussians)


def _compare_backends() -> None:
    print(
        f"\nClassifying {_QUERIES:,} Gaussian points by {_ROWS:,} others, {_FEATURES} features:",
        flush=True,
    )
    data = datasets.make_gaussians(_ROWS + _QUERIES, _FEATURES, random_state=0)
    training, test = data[:_ROWS], data[_ROWS:, :-1]
    fastest = fastnn.available_backends()[0]
    slow, expected = _timed("numpy", training, test)
    if fastest == "numpy":
        print_columns([["NumPy", f"{slow:.3f} s"]])
        print("The compiled backend is not installed, so there is nothing to compare with.")
        return
    fast, labels = _timed(fastest, training, test)
    print_columns([["NumPy", f"{slow:.3f} s"], [f"compiled ({fastest})", f"{fast:.3f} s"]])
    if not np.array_equal(labels, expected):
        raise RuntimeError(f"the {fastest} and numpy backends disagree; please report this")
    print(f"The compiled backend is {slow / fast:.1f} times as fast, with the same answers.")


def _timed(backend: str, training: Floats, test: Floats) -> tuple[float, Array]:
    with fastnn.use_backend(backend):
        fastnn.nn_classify(training[:1000], test[:100])  # starts the threads
        start = time.perf_counter()
        labels = fastnn.nn_classify(training, test)
        return time.perf_counter() - start, labels


def _draw(folder: Path, wdbc: Floats, gaussians: Floats) -> None:
    picture = Picture(folder / "decision-regions.png")
    fastnn.plot.decision_regions(gaussians, 15, ax=picture.ax)
    picture.ax.set_title("600 Gaussian points, 15 nearest neighbours")
    picture.save()

    picture = Picture(folder / "k-curve.png")
    tuning = fastnn.tune_k(wdbc[:, :-1], wdbc[:, -1], scale=True, random_state=0)
    fastnn.plot.k_curve(tuning, ax=picture.ax).set_title("WDBC, scaled")
    picture.save()

    picture = Picture(folder / "regression.png")
    abalone = np.random.default_rng(0).permutation(datasets.load_abalone())[:100]
    fastnn.plot.regression(abalone[:, [_SHELL_LENGTH, -1]], (1, 5), ax=picture.ax)
    picture.ax.set(title="100 abalone", xlabel="Shell length", ylabel="Rings")
    picture.save()
