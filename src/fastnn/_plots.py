"""The functions of `fastnn.plot`."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastnn._base.arguments import neighbour_count
from fastnn._base.extras import needs_extra
from fastnn._base.printable import printable
from fastnn._base.types import Floats, WeightsName
from fastnn._contract.metric import MetricName
from fastnn._inputs.labelled import Labelled, as_targets, encode, split_labels
from fastnn._learn.model import checked_features
from fastnn._learn.predict import nn_classify, nn_regress
from fastnn._learn.tuning import Tuning, best_is_largest, scoring_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID = 400
_MAX_CLASSES = 10
_MAX_BARS = 25
_MAX_NAME_LENGTH = 32
_MARKERS = "o^sDvP*X<>"


def decision_regions(
    data: Any,
    k: int = 1,
    *,
    label_column: int | str = -1,
    metric: MetricName = "euclidean",
    weights: WeightsName = "uniform",
    scale: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw rows of two features over the class that each point of the plane would get.

    Parameters
    ----------
    data : array, list or DataFrame of shape (n, 3), or tuple (X, y)
        Two features, with labels of up to ten classes.
    k, label_column, metric, weights, scale
        As in `fastnn.nn_classify`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        What was drawn on.

    Examples
    --------
    >>> fastnn.plot.decision_regions(fastnn.datasets.make_gaussians(), k=15).get_title()
    '15 nearest neighbours'
    """
    labelled = split_labels(data, label_column, "data")
    points = _points(labelled, 2)
    classes, codes = encode(labelled.labels)
    if len(classes) > _MAX_CLASSES:
        raise ValueError(
            f"data has {len(classes)} classes, and at most {_MAX_CLASSES} can be told apart in a "
            "picture; check label_column, or pass the rows of fewer classes"
        )
    across, up = (_span(feature, _GRID) for feature in points.T)
    plane = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    regions = nn_classify((points, codes), plane, k, metric=metric, weights=weights, scale=scale)

    ax = _axes(ax)
    from matplotlib import colormaps

    colours = colormaps["tab10"](np.arange(len(classes), dtype=np.int64))[:, :3]
    tints = 1 - (1 - colours) / 4
    ax.imshow(
        tints[regions.reshape(_GRID, _GRID)],
        origin="lower",
        extent=(*_outer_edges(across), *_outer_edges(up)),
        aspect="auto",
    )
    marks = [
        ax.scatter(
            points[codes == code, 0],
            points[codes == code, 1],
            s=22,
            color=colour,
            marker=_MARKERS[code],
            edgecolors="white",
            linewidths=0.4,
        )
        for code, colour in enumerate(colours)
    ]
    names = [f"{label:.15g}" if isinstance(label, float) else label for label in classes.tolist()]
    # Named afterwards, as Matplotlib hides an entry that starts with an underscore.
    legend = ax.legend(marks, ["class"] * len(marks), loc="upper right")
    for entry, name in zip(legend.get_texts(), names, strict=True):
        entry.set(text=printable(name), parse_math=False)
    _name_axes(ax, *(labelled.names or ("Feature 0", "Feature 1")))
    ax.set_title(_neighbours(k))
    return ax


def k_curve(tuning: Tuning, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the cross-validated score against k, and mark the best k.

    Parameters
    ----------
    tuning : Tuning
        The result of `fastnn.tune_k`. Negated errors are drawn without their minus sign.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        What was drawn on.

    Examples
    --------
    >>> wdbc = fastnn.datasets.load_wdbc()
    >>> fastnn.plot.k_curve(fastnn.tune_k(wdbc[:, :-1], wdbc[:, -1])).get_ylabel()
    'Accuracy'
    """
    if not isinstance(tuning, Tuning):
        raise TypeError(f"tuning must be the result of fastnn.tune_k, not {type(tuning).__name__}")
    order, scoring = np.argsort(tuning.ks), scoring_of(tuning)
    ks, scores = tuning.ks[order], scoring.shown(tuning.scores[order])
    mean, folds = scores.mean(axis=1), scores.shape[1]

    ax = _axes(ax)
    from matplotlib.ticker import MaxNLocator

    label = f"{folds} folds, scored together" if tuning._pooled else f"Mean of {folds} folds"
    (line,) = ax.plot(ks, mean, marker="o", markersize=4, label=label)
    if folds > 1 and not tuning._pooled:
        error = scores.std(axis=1, ddof=1) / np.sqrt(folds)
        band: dict[str, Any] = {"color": line.get_color(), "alpha": 0.15, "linewidth": 0}
        ax.fill_between(ks, mean - error, mean + error, label="± 1 standard error", **band)
    best = mean[ks == tuning.best_k][0]
    edge = ", the largest tried" * best_is_largest(tuning)
    ax.plot(tuning.best_k, best, "*", markersize=14, label=f"Best: k = {tuning.best_k}{edge}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _name_axes(ax, "Neighbours, k", scoring.heading)
    ax.legend()
    return ax


def feature_importances(model: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a bar for each column that a self-tuning model uses, the most important first.

    Parameters
    ----------
    model : KNeighborsClassifierCV or KNeighborsRegressorCV
        Fitted. Beyond 25 columns, the least important share one bar.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        What was drawn on.

    Examples
    --------
    >>> abalone = fastnn.datasets.load_abalone()[:300]
    >>> model = fastnn.KNeighborsRegressorCV().fit(abalone[:, :-1], abalone[:, -1])
    >>> len(fastnn.plot.feature_importances(model).patches)
    10
    """
    if not hasattr(model, "feature_importances_"):
        raise TypeError(
            "model must be a KNeighborsClassifierCV or KNeighborsRegressorCV that has been fitted, "
            f"not {model!r:.60}"
        )
    shares = np.asarray(model.feature_importances_)
    names = list(getattr(model, "feature_names_in_", (f"x{i}" for i in range(len(shares)))))
    used = [i for i, name in enumerate(names) if name not in getattr(model, "left_out_", ())]
    return draw_importances([names[i] for i in used], shares[used], ax)


def draw_importances(names: list[str], shares: Floats, ax: "Axes | None") -> "Axes":
    order = np.argsort(-shares, kind="stable").tolist()
    shown = order if len(order) <= _MAX_BARS else order[: _MAX_BARS - 1]
    labels, widths = [_shortened(printable(names[i])) for i in shown], shares[shown].tolist()
    colours = ["C0"] * len(shown)
    if rest := order[len(shown) :]:
        labels.append(f"{len(rest)} others")
        widths.append(shares[rest].sum())
        colours.append("0.7")

    ax = _axes(ax)
    ax.barh(range(len(widths)), widths, color=colours)
    ax.set_yticks(range(len(widths)), labels, parse_math=False)
    ax.set_ylim(len(widths) - 0.4, -0.6)
    ax.set_xlabel("Share of the distance between rows")
    return ax


def _shortened(name: str) -> str:
    return name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 1] + "…"


def regression(
    data: Any,
    k: int | Iterable[int] = (1, 5),
    *,
    label_column: int | str = -1,
    weights: WeightsName = "uniform",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw targets against one feature, with the predictions for each k as a line.

    Parameters
    ----------
    data : array, list or DataFrame of shape (n, 2), or tuple (X, y)
        One feature, with targets.
    k : int or iterable of int, default (1, 5)
        The numbers of neighbours to compare.
    label_column, weights
        As in `fastnn.nn_regress`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        What was drawn on.

    Examples
    --------
    >>> abalone = fastnn.datasets.load_abalone()[:100]
    >>> len(fastnn.plot.regression(abalone[:, [3, -1]], k=(1, 5)).lines)
    2
    """
    labelled = split_labels(data, label_column, "data")
    if getattr(labelled.features, "ndim", None) == 1 or (
        isinstance(labelled.features, Sequence) and np.ndim(labelled.features[:1]) == 1
    ):
        name = getattr(labelled.features, "name", None)
        column = np.reshape(np.asarray(labelled.features), (-1, 1))
        labelled = labelled._replace(features=column, names=None if name is None else (name,))
    points, targets = _points(labelled, 1), as_targets(labelled.labels, "data")
    ks = [neighbour_count(each, len(points)) for each in (k if isinstance(k, Iterable) else [k])]
    across = _span(points[:, 0], 5 * _GRID)
    curves = [nn_regress((points, targets), across[:, None], each, weights=weights) for each in ks]

    ax = _axes(ax)
    ax.scatter(points[:, 0], targets, s=16, color="0.3", linewidths=0, zorder=3, label="Rows")
    for each, curve in zip(ks, curves, strict=True):
        ax.plot(across, curve, linewidth=2 if each == max(ks) else 1, label=_neighbours(each))
    target = "Target" if labelled.label_name is None else labelled.label_name
    _name_axes(ax, *(labelled.names or ("Feature",)), target)
    ax.legend()
    return ax


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    with needs_extra("plot", "fastnn.plot"):
        from matplotlib import pyplot
    return pyplot.figure(layout="constrained").add_subplot()


def _points(data: Labelled, width: int) -> Floats:
    features = data.features.toarray() if hasattr(data.features, "toarray") else data.features
    rows = checked_features(features, "data")
    if rows.shape[1] != width:
        fix = f"; pass only those to draw, as in (X[:, :{width}], y)" * (rows.shape[1] > width)
        count = f"{rows.shape[1]} feature{'s' * (rows.shape[1] != 1)}"
        raise ValueError(f"data has {count} but this picture shows {width}{fix}")
    return np.asarray(rows[:], dtype=np.float64)


def _span(values: Floats, steps: int) -> Floats:
    """Even steps over the values and a margin."""
    low, high = float(values.min()), float(values.max())
    margin = (high - low or abs(high) or 1) / 20
    return np.linspace(low - margin, high + margin, steps)


def _outer_edges(centres: Floats) -> tuple[float, float]:
    half = (centres[1] - centres[0]) / 2
    return centres[0] - half, centres[-1] + half


def _name_axes(ax: "Axes", *names: object) -> None:
    ax.set_xlabel(printable(names[0]), parse_math=False)
    ax.set_ylabel(printable(names[1]), parse_math=False)


def _neighbours(k: int) -> str:
    return f"{k} nearest neighbour{'s' * (k != 1)}"
