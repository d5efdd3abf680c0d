"""Classification and regression in one call."""

from typing import Any

from fastnn._base.arguments import neighbour_count, one_of
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.metric import Metric, as_metric
from fastnn._inputs.columns import in_training_order
from fastnn._inputs.features import Matrix, as_queries, as_training
from fastnn._inputs.labelled import Labelled, as_targets, split_labels
from fastnn._learn.scaling import standardised
from fastnn._learn.voting import WEIGHTS, mean_target, vote, weights_of
from fastnn._search.exact_index import ExactIndex


def nn_classify(
    training: Any,
    test: Any,
    k: int = 1,
    *,
    label_column: int | str = -1,
    metric: str = "euclidean",
    weights: str = "uniform",
    scale: bool = False,
    threads: int | None = None,
) -> Array:
    """Label each test row by a vote of its k nearest training rows.

    Parameters
    ----------
    training : array, list or DataFrame of shape (n, d + 1), or tuple (X, y)
        Features with labels, which may be text.
    test : array, list or DataFrame of shape (m, d) or (d,)
        Features alone. Named columns are matched by name.
    k : int, default 1
        How many neighbours vote. A tied vote goes to the smallest label.
    label_column : int or str, default -1
        The position or name of the labels in `training`. Errors number the other columns as
        `test` has them.
    metric : str, default "euclidean"
        As in `search`.
    weights : {"uniform", "distance"}, default "uniform"
        With "distance" a vote weighs 1 / distance, and neighbours at 0 take all the weight.
    scale : bool, default False
        Standardise the features by the training rows' mean and deviation.
    threads : int, optional
        By default, the cores that the process may use.

    Returns
    -------
    ndarray of shape (m,)
        The labels.

    Examples
    --------
    >>> fastnn.nn_classify([[0, 0, "cat"], [9, 9, "dog"]], [[1, 2], [8, 7]]).tolist()
    ['cat', 'dog']
    """
    data = split_labels(training, label_column, "training")
    return vote(data.labels, *_neighbours(data, test, k, metric, weights, scale, threads))


def nn_regress(
    training: Any,
    test: Any,
    k: int = 1,
    *,
    label_column: int | str = -1,
    metric: str = "euclidean",
    weights: str = "uniform",
    scale: bool = False,
    threads: int | None = None,
) -> Floats:
    """Predict each test row's target as the mean of its k nearest training rows' targets.

    Parameters
    ----------
    training, test, k, label_column, metric, weights, scale, threads
        As in `nn_classify`, with numbers for labels.

    Returns
    -------
    ndarray of shape (m,)
        The means, weighted if `weights` is "distance".

    Examples
    --------
    >>> fastnn.nn_regress([[0, 10], [1, 20], [9, 90]], [[0.4]], k=2)
    array([15.])
    """
    data = split_labels(training, label_column, "training")
    # Numbers are converted only once they are chosen, since they may be in a memory map.
    numeric = data.labels.dtype.kind in "biuf"
    targets = data.labels if numeric else as_targets(data.labels, "training")
    rows, shares = _neighbours(data, test, k, metric, weights, scale, threads)
    return mean_target(targets[rows], shares)


def NNclassifier(training: Any, test: Any, *, label_column: int | str = -1) -> Array:
    """Label each test row like its nearest training row: `nn_classify` in classroom spelling.

    Parameters
    ----------
    training, test, label_column
        As in `nn_classify`.

    Returns
    -------
    ndarray of shape (m, 1)
        The labels, as a column.

    Examples
    --------
    >>> fastnn.NNclassifier([[0, 0, 1], [9, 9, 2]], [[8, 7]])
    array([[2]])
    """
    return nn_classify(training, test, label_column=label_column)[:, None]


def weighted_neighbours(
    training: Matrix,
    test: Matrix,
    k: int,
    metric: Metric,
    weights: str,
    scale: bool,
    threads: int | None,
    *,
    skip: Ints | None = None,
    progress: bool = False,
) -> tuple[Ints, Floats | None]:
    """Each test row's k training rows, and their weights."""
    one_of(weights, "weights", WEIGHTS)
    if scale:
        training, test = standardised(training, test)
    finder = ExactIndex(training, metric, name="training", threads=threads, reused=progress)
    keys, rows = finder.nearest(test, k, name="test", skip=skip, progress=progress)
    return rows, weights_of(metric.report(keys), weights)


def _neighbours(
    data: Labelled, test: Any, k: int, metric: str, weights: str, scale: bool, threads: int | None
) -> tuple[Ints, Floats | None]:
    rows = as_training(data.features, "training")
    k = neighbour_count(k, len(rows))
    test = in_training_order(test, "test", data.names, data.label_name)
    queries = as_queries(test, "test", rows.shape[1], labelled=True)
    return weighted_neighbours(rows, queries, k, as_metric(metric), weights, scale, threads)
