"""Classification and regression in one call."""

from typing import Any

from fastnn._base.arguments import neighbour_count
from fastnn._base.types import Array, Floats, WeightsName
from fastnn._contract.metric import MetricName
from fastnn._inputs.columns import in_training_order
from fastnn._inputs.features import Matrix, as_queries, as_training
from fastnn._inputs.labelled import Labelled, as_targets, split_labels
from fastnn._learn.answers import classify, regress
from fastnn._learn.classes import check_classes
from fastnn._learn.model import Model, as_model


def nn_classify(
    training: Any,
    test: Any,
    k: int = 1,
    *,
    label_column: int | str = -1,
    metric: MetricName = "euclidean",
    p: float = 2,
    weights: WeightsName = "uniform",
    class_weight: Any = None,
    scale: bool = False,
    threads: int | None = None,
) -> Array:
    """Label each test row by a vote of its k nearest training rows.

    Parameters
    ----------
    training : array, list or DataFrame of shape (n, d + 1), or tuple (X, y)
        Features with labels, which may be text. Text and categorical features are one-hot
        encoded, ordered categories become ranks, and dates become days.
    test : array, list or DataFrame of shape (m, d) or (d,)
        Features alone. Named columns are matched by name.
    k : int, default 1
        How many neighbours vote. A tied vote goes to the smallest label.
    label_column : int or str, default -1
        The position or name of the labels in `training`. Errors number the other columns as
        `test` has them.
    metric : str, default "euclidean"
        As in `search`. With "nan_euclidean", features may have missing values, and a row that
        shares no feature with the test row has no vote.
    p : float, default 2
        The power of the "minkowski" metric.
    weights : {"uniform", "distance"}, default "uniform"
        With "distance" a vote weighs 1 / distance, and neighbours at 0 take all the weight.
    class_weight : "balanced" or mapping, optional
        A vote is multiplied by its class's weight: 1 / the class's training rows if "balanced",
        and otherwise its label's entry, or 1 without one.
    scale : bool, default False
        Standardise the features by the training rows' mean and standard deviation. Columns of 0
        and 1 are left as they are.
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
    model = as_model(metric, p, weights, class_weight, scale, threads)
    rows, queries, k = _checked(data, test, k, model)
    if k > 1:  # one neighbour's label is a fair answer even for numbers
        check_classes(data.labels, "training", "use nn_regress", held_out=False)
    return classify(model, rows, data.labels, queries, k)


def nn_regress(
    training: Any,
    test: Any,
    k: int = 1,
    *,
    label_column: int | str = -1,
    metric: MetricName = "euclidean",
    p: float = 2,
    weights: WeightsName = "uniform",
    scale: bool = False,
    threads: int | None = None,
) -> Floats:
    """Predict each test row's target as the mean of its k nearest training rows' targets.

    Parameters
    ----------
    training, test, k, label_column, metric, p, weights, scale, threads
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
    model = as_model(metric, p, weights, None, scale, threads)
    rows, queries, k = _checked(data, test, k, model)
    return regress(model, rows, targets, queries, k)


def NNclassifier(training: Any, test: Any, *, label_column: int | str = -1) -> Array:
    """Label each test row like its nearest training row, and return the labels as a column.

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


def _checked(data: Labelled, test: Any, k: int, model: Model) -> tuple[Matrix, Matrix, int]:
    features, encoding = model.encoded(data.features, "training")
    rows = as_training(features, "training", model.metric)
    k = neighbour_count(k, len(rows))
    test = in_training_order(test, "test", data.names, data.label_name)
    if encoding is not None:
        test = encoding.transform(test, "test", model.metric.allows_nan)
    return rows, as_queries(test, "test", rows.shape[1], labelled=True, metric=model.metric), k
