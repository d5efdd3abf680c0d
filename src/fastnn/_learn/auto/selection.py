"""Scoring each k and kernel from the neighbours of held-out rows."""

import math
from typing import NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats
from fastnn._learn import loops
from fastnn._learn.auto.calibration import best_smoothing
from fastnn._learn.auto.options import BRIER, LOG_LOSS, RMSE
from fastnn._learn.folds import Folds
from fastnn._learn.scoring import SCORINGS

_MIN_STANDARD_ERRORS = 1


class Setting(NamedTuple):
    """Under the names of the estimators' parameters."""

    n_neighbors: int
    metric: str
    weights: str
    learn_feature_weights: bool


class Trial(NamedTuple):
    setting: Setting
    score: float
    loss: float
    """The Brier score or the mean squared error, which settles ties between scores."""

    @property
    def merit(self) -> tuple[float, float]:
        return self.score, -self.loss


class Lists(NamedTuple):
    """The neighbours of the held-out rows, nearest first."""

    distances: Floats
    truth: Array


class Judge(NamedTuple):
    """The held-out rows, and how predictions of them are scored."""

    truth: Array
    scoring: str
    class_weights: Floats | None
    """None for a regression."""
    represented: Floats
    """How many training rows each held-out row stands for, since rare classes are oversampled."""

    def trial(self, lists: Lists, setting: Setting) -> Trial:
        k, kernel = setting.n_neighbors, setting.weights
        if self.class_weights is None:
            predicted = loops.means(*lists, k, kernel)
            loss = float(np.square(predicted - self.truth).mean())
            score = -math.sqrt(loss) if self.scoring == RMSE else self._named(predicted)
            return Trial(setting, score, loss)

        tally = loops.tally(*lists, self.truth, self.class_weights, k, kernel)
        classes, weights = len(self.class_weights), self.row_weights
        loss = float((_brier(tally) * weights).sum() / weights.sum())
        if self.scoring == BRIER:
            score = -loss / 2 if classes == 2 else -loss  # as in scikit-learn
        elif self.scoring == LOG_LOSS:
            score = -best_smoothing(tally.shares, weights, classes)[1]
        elif self.scoring == "accuracy":
            score = float(np.average(tally.winners == self.truth, weights=self.represented))
        elif SCORINGS[self.scoring].reads_probabilities:
            second = np.ones(len(self.truth), dtype=np.int64)
            score = self._named(loops.tally(*lists, second, self.class_weights, k, kernel).shares)
        else:
            score = self._named(tally.winners)
        return Trial(setting, score, loss)

    def is_clearly_better(self, one: tuple[Lists, Setting], other: tuple[Lists, Setting]) -> bool:
        """Whether `one` has the lower loss by more than a standard error of the difference."""
        gains = (self._losses(*other) - self._losses(*one)) * self.row_weights
        return bool(gains.mean() > _MIN_STANDARD_ERRORS * gains.std() / math.sqrt(len(gains)))

    def _losses(self, lists: Lists, setting: Setting) -> Floats:
        k, kernel = setting.n_neighbors, setting.weights
        if self.class_weights is None:
            return np.square(loops.means(*lists, k, kernel) - self.truth)
        return _brier(loops.tally(*lists, self.truth, self.class_weights, k, kernel))

    @property
    def row_weights(self) -> Floats:
        """A class weight counts a row as several, so the weighted vote estimates this mixture."""
        if self.class_weights is None:
            return self.represented
        return self.represented * self.class_weights[self.truth]

    def _named(self, predicted: Array) -> float:
        return SCORINGS[self.scoring].overall(Folds.single(len(predicted)), self.truth, predicted)


def _brier(tally: loops.Tally) -> Floats:
    """Each row's squared distance from its classes' shares to certainty of the true class."""
    return 1 - 2 * tally.shares + tally.squares
