"""Cross-validation of any classifier."""

import contextlib
import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from fastnn._base.arguments import neighbour_count
from fastnn._base.types import Array, Ints
from fastnn._contract.metric import METRIC_NAMES, as_metric
from fastnn._inputs.labelled import (
    Labelled,
    as_cells,
    is_pair,
    label_position,
    split_labels,
)
from fastnn._inputs.numbers import NotNumericError
from fastnn._learn.answers import classify
from fastnn._learn.classes import check_classes
from fastnn._learn.folds import Folds
from fastnn._learn.model import as_model, checked_features
from fastnn._learn.predict import NNclassifier, nn_classify, nn_regress

_OWN_KEYWORDS = frozenset({"k", "metric", "p", "weights", "class_weight", "scale", "threads"})
_SCORE_A_REGRESSION = 'score nn_regress with tune_k(X, y, task="regress")'


def n_validator(
    data: Any,
    p: int,
    classifier: Callable[..., Any],
    *args: Any,
    label_column: int | str = -1,
    random_state: Any = None,
    **kwargs: Any,
) -> float:
    """Estimate a classifier's accuracy by p-fold cross-validation.

    The rows are ordered by ``default_rng(random_state).permutation(n)`` and cut by
    ``np.array_split``. With `nn_classify` or `NNclassifier` all folds take one search.

    Parameters
    ----------
    data : array, list or DataFrame of shape (n, d + 1), or tuple (X, y)
        Features with labels.
    p : int
        The number of folds, from 2 to n.
    classifier : callable
        Called once per fold as ``classifier(training, test, *args, **kwargs)``. `training` has
        the form of `data`, and `test` has no labels. It returns shape (m,) or (m, 1).
    *args
        Passed to `classifier`.
    label_column : int or str, default -1
        The position or name of the labels. Passed on if `classifier` declares this keyword.
    random_state : int or numpy.random.Generator, optional
        Seeds the shuffle.
    **kwargs
        Passed to `classifier`. Features may have missing values if these, or the keywords of a
        `functools.partial`, have ``metric="nan_euclidean"``. A partial also carries the
        Minkowski ``p``.

    Returns
    -------
    float
        The mean of the p accuracies.

    Raises
    ------
    ValueError
        If the labels or the predictions are measurements, for which accuracy has no meaning.
        ``tune_k(task="regress")`` scores a regression.

    Examples
    --------
    >>> wdbc = fastnn.datasets.load_wdbc()
    >>> round(fastnn.n_validator(wdbc, len(wdbc), fastnn.nn_classify) * len(wdbc))
    521
    """
    if not callable(classifier):
        hint = "; for an estimator, use scikit-learn's cross_val_score(estimator, X, y)"
        raise TypeError(
            f"classifier must be a function of (training, test), not {classifier!r:.60}"
            + hint * hasattr(classifier, "fit")
        )
    labelled = split_labels(data, label_column, "data")
    folds = Folds.shuffled(len(labelled.labels), p, random_state, "p")
    function, keywords = classifier, kwargs
    if type(classifier) is functools.partial and not classifier.args:
        function, keywords = classifier.func, classifier.keywords | kwargs
    if function is nn_regress:
        raise _not_a_classifier("nn_regress predicts numbers")
    check_classes(labelled.labels, "data", _SCORE_A_REGRESSION, held_out=True)
    if (function is NNclassifier and not args and not keywords) or (
        function is nn_classify
        and len(args) + ("k" in keywords) <= 1
        and keywords.keys() <= _OWN_KEYWORDS
    ):
        predicted = _by_one_search(labelled, folds, *args, **keywords)
    else:
        if _takes_label_column(classifier, len(args)):
            _refuse_another_column(classifier, label_column)
            kwargs["label_column"] = label_column
        _check_if_numbers(labelled.features, keywords.get("metric"))
        predicted = _fold_by_fold(
            data, labelled, label_column, folds, lambda *fold: classifier(*fold, *args, **kwargs)
        )
    return float(folds.means(predicted == labelled.labels[folds.order]).mean())


def _by_one_search(data: Labelled, folds: Folds, k: int = 1, **options: Any) -> Array:
    k, model = neighbour_count(k, folds.fewest_training_rows), as_model(**options)
    return classify(model, model.checked_rows(data.features, "data"), data.labels, folds, k)


def _not_a_classifier(cause: str) -> ValueError:
    return ValueError(
        f"{cause}, but n_validator measures accuracy, which is for classes; {_SCORE_A_REGRESSION}"
    )


def _check_if_numbers(features: Any, metric: Any) -> None:
    """Another classifier may well read text or images, so only a table of numbers is checked."""
    allows_nan = isinstance(metric, str) and metric in METRIC_NAMES and as_metric(metric).allows_nan
    if len(features.shape) == 2 if hasattr(features, "shape") else np.ndim(features[0]) == 1:
        with contextlib.suppress(NotNumericError):
            checked_features(features, "data", as_metric(metric if allows_nan else "euclidean"))


def _fold_by_fold(
    data: Any,
    labelled: Labelled,
    label_column: int | str,
    folds: Folds,
    predict: Callable[[Any, Any], Any],
) -> Array:
    features, paired = labelled.features, is_pair(data)
    if isinstance(data, list | tuple) and not paired:
        column = label_position(label_column, len(data[0]), None, "data")
        features = [[*row[:column], *row[column + 1 :]] for row in data]

    answers = []
    for fold in range(len(folds.sizes)):
        training, test = folds.training(fold), folds.test(fold)
        known = tuple(_take(part, training) for part in data) if paired else _take(data, training)
        answer = as_cells(predict(known, _take(features, test)), "the classifier's answer")
        if answer.shape not in ((len(test),), (len(test), 1)):
            raise ValueError(
                f"classifier returned shape {answer.shape} for {len(test)} test rows; it must "
                f"return one label per row, as ({len(test)},) or ({len(test)}, 1)"
            )
        answers.append(answer.ravel())
    # If only some folds answer with text, NumPy would turn the others' numbers into text too.
    is_mixed = len({answer.dtype.kind for answer in answers}) > 1
    predicted = np.concatenate(answers, dtype=object if is_mixed else None)
    labels, found = set(labelled.labels.tolist()), set(predicted.tolist())
    means = [x for x in found - labels if isinstance(x, float) and x % 1 > 0]
    if means and all(isinstance(label, int | float) for label in labels):
        raise _not_a_classifier(
            f"classifier predicts {min(means):g}, which is not a label (check label_column="
            f"{label_column!r} if it is not a regressor)"
        )
    if labels.isdisjoint(found):
        raise ValueError(
            f"none of the classifier's predictions (such as {predicted.tolist()[0]!r:.40}) is a "
            f"label of data; check that it reads the labels from label_column={label_column!r}"
        )
    return predicted


def _take(table: Any, rows: Ints) -> Any:
    if hasattr(table, "iloc"):
        return table.iloc[rows]
    if hasattr(table, "tocsr"):
        return table.tocsr()[rows]
    if isinstance(table, list | tuple | range):
        # Rows are copied, as an array's are: a classifier may change what it is given.
        return [copy.copy(table[row]) for row in rows]
    return table.take(rows) if type(table).__module__.startswith("pyarrow") else table[rows]


def _refuse_another_column(classifier: Callable[..., Any], label_column: int | str) -> None:
    """Passing `label_column` on would silently replace the one that a partial has fixed."""
    if isinstance(classifier, functools.partial):
        fixed = classifier.keywords.get("label_column", label_column)
        if fixed != label_column:
            raise ValueError(
                f"classifier has label_column={fixed!r} but n_validator has {label_column!r}; "
                f"pass label_column={fixed!r} to n_validator"
            )


def _takes_label_column(classifier: Callable[..., Any], extra_arguments: int) -> bool:
    """Whether `classifier` declares that keyword, and the other arguments leave it open."""
    try:
        signature = inspect.signature(classifier)
        bound = signature.bind_partial(*range(2 + extra_arguments), label_column=None)
    except (TypeError, ValueError):  # ValueError: some compiled callables have no signature
        return False
    return "label_column" in bound.arguments
