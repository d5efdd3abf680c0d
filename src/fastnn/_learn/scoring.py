"""Scores under scikit-learn's names and definitions, for all folds at once. Higher is better."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.arguments import one_of
from fastnn._base.types import Array, Floats, Ints
from fastnn._learn.folds import Folds
from fastnn._learn.voting import compacted


class UndefinedScoreError(ValueError):
    """Rows on which the score has no value."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause, self.fix = cause, fix

    def __str__(self) -> str:
        return f"{self.cause}; {self.fix}"


class Scoring(NamedTuple):
    name: str
    title: str
    """Of what is shown to people: an error is shown without its minus sign."""
    of_folds: Callable[[Folds, Array, Array], Floats]
    """From the true and predicted codes or targets, in the order of the folds."""
    regress: bool = False
    reads_probabilities: bool = False
    stands_alone: Callable[[Folds, Array], bool] | None = None
    """Whether each fold's true values are enough for a score. None if they always are."""

    def check_classes(self, count: int) -> None:
        if self.reads_probabilities and count != 2:
            raise ValueError(
                f"{self.title} is for two classes, not {count}; "
                "score by balanced_accuracy or f1_macro"
            )

    def needs_pooling(self, folds: Folds, truth: Array) -> bool:
        """Whether the folds' predictions must be scored together, rather than fold by fold."""
        if self.stands_alone is None or len(folds.sizes) == 1:
            return False
        return not self.stands_alone(folds, truth)

    def overall(self, folds: Folds, truth: Array, predicted: Array) -> float:
        """The mean of the folds' scores or, where they need pooling, the score of all together."""
        if self.needs_pooling(folds, truth):
            folds = Folds.single(len(truth))
        return float(self.of_folds(folds, truth, predicted).mean())

    @property
    def is_error(self) -> bool:
        return self.name.startswith("neg_")

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    def shown(self, scores: Any) -> Any:
        return np.abs(scores) if self.is_error else scores


def _accuracy(folds: Folds, truth: Array, predicted: Array) -> Floats:
    return folds.means(predicted == truth)


def _balanced_accuracy(folds: Folds, truth: Array, predicted: Array) -> Floats:
    """The mean recall of the classes that a fold has."""
    (cells,), fold_of_cell = _cells(folds, truth)
    right = np.bincount(cells, predicted == truth, len(fold_of_cell))
    return _mean_ratio(right, np.bincount(cells, minlength=len(right)), fold_of_cell)


def _f1_macro(folds: Folds, truth: Array, predicted: Array) -> Floats:
    """The mean F1 of the classes that a fold has or predicts."""
    cells, fold_of_cell = _cells(folds, truth, predicted)
    right = np.bincount(cells[0], predicted == truth, len(fold_of_cell))
    return _mean_ratio(2 * right, np.bincount(cells.ravel(), minlength=len(right)), fold_of_cell)


def _roc_auc(folds: Folds, truth: Array, probabilities: Array) -> Floats:
    """The share of (positive, negative) pairs that are in the right order; a tie counts half."""
    positives = np.add.reduceat(truth, folds.edges[:-1], dtype=np.int64)
    negatives = folds.sizes - positives
    if not (positives * negatives).all():
        raise UndefinedScoreError(
            "ROC AUC needs both classes, but the held-out rows have only one",
            "hold out rows of each class",
        )
    (cells,), fold_of_cell = _cells(folds, np.unique(probabilities, return_inverse=True)[1])
    positive = np.bincount(cells, truth, len(fold_of_cell))
    negative = np.bincount(cells, 1 - truth, len(fold_of_cell))
    in_earlier_folds = np.cumsum(negatives) - negatives
    below = np.cumsum(negative) - negative / 2 - in_earlier_folds[fold_of_cell]
    scores: Floats = np.bincount(fold_of_cell, positive * below) / (positives * negatives)
    return scores


def _negative_absolute_error(folds: Folds, truth: Array, predicted: Array) -> Floats:
    return -folds.means(np.abs(predicted - truth))


def _negative_squared_error(folds: Folds, truth: Array, predicted: Array) -> Floats:
    return -folds.means(np.square(predicted - truth))


def _r2(folds: Folds, truth: Array, predicted: Array) -> Floats:
    """A fold whose targets are all equal scores 1 if it has no error, and otherwise 0."""
    if folds.sizes.min() < 2:
        raise UndefinedScoreError("R² needs two held-out rows, but there is one", "hold out more")
    error = folds.means(np.square(predicted - truth))
    variance = folds.means(np.square(truth - folds.means(truth).repeat(folds.sizes)))
    varies = _targets_vary(folds, truth) & (variance > 0)
    scores: Floats = 1 - np.divide(error, variance, out=np.sign(error), where=varies)
    return scores


def _targets_vary(folds: Folds, truth: Array) -> Array:
    starts = folds.edges[:-1]
    varies: Array = np.maximum.reduceat(truth, starts) > np.minimum.reduceat(truth, starts)
    return varies


def _each_varies(folds: Folds, truth: Array) -> bool:
    return bool(_targets_vary(folds, truth).all())


def _each_has_all_classes(folds: Folds, truth: Array) -> bool:
    (cells,), _ = _cells(folds, truth)
    pairs = np.count_nonzero(np.bincount(cells))
    return bool(pairs == np.count_nonzero(np.bincount(truth)) * len(folds.sizes))


def _cells(folds: Folds, *columns: Ints) -> tuple[Ints, Ints]:
    """The place of each value in a table of folds by values, and the fold of each place."""
    values = np.stack(columns)
    width = int(values.max()) + 1
    size = width * len(folds.sizes)
    cells, used = compacted((values + width * folds.numbers()).ravel(), size)
    places = np.arange(size, dtype=np.int64) if used is None else used
    return cells.reshape(values.shape), places // width


def _mean_ratio(parts: Array, wholes: Array, fold_of_cell: Ints) -> Floats:
    present = wholes > 0
    folds = fold_of_cell[present]
    means: Floats = np.bincount(folds, parts[present] / wholes[present]) / np.bincount(folds)
    return means


SCORINGS = {
    scoring.name: scoring
    for scoring in (
        Scoring("accuracy", "accuracy", _accuracy),
        Scoring(
            "balanced_accuracy",
            "balanced accuracy",
            _balanced_accuracy,
            stands_alone=_each_has_all_classes,
        ),
        Scoring("f1_macro", "macro F1", _f1_macro, stands_alone=_each_has_all_classes),
        Scoring(
            "roc_auc",
            "ROC AUC",
            _roc_auc,
            reads_probabilities=True,
            stands_alone=_each_has_all_classes,
        ),
        Scoring("neg_mean_squared_error", "mean squared error", _negative_squared_error, True),
        Scoring("neg_mean_absolute_error", "mean absolute error", _negative_absolute_error, True),
        Scoring("r2", "R²", _r2, True, stands_alone=_each_varies),
    )
}


def default_scoring(regress: bool) -> Scoring:
    return SCORINGS["neg_mean_squared_error" if regress else "accuracy"]


def as_scoring(name: Any, regress: bool) -> Scoring:
    if name is None:
        return default_scoring(regress)
    scoring = SCORINGS[one_of(name, "scoring", SCORINGS)]
    if scoring.regress != regress:
        task = "regress" if scoring.regress else "classify"
        raise ValueError(f"scoring={name!r} is for task={task!r}; pass that, or another scoring")
    return scoring
