"""One cross-validation, from which the scores of every k and the predictions are read."""

from argparse import Namespace
from typing import NamedTuple

import numpy as np

from fastnn._base.resources import refuse_huge_output
from fastnn._base.types import Array, Floats, Ints
from fastnn._cli.output import shows_progress
from fastnn._contract.metric import as_metric
from fastnn._inputs.labelled import as_targets, encode
from fastnn._learn.folds import Folds, checked_features, held_out_neighbours
from fastnn._learn.tuning import Tuning, fold_scores
from fastnn._learn.voting import vote

_LEAST_ROWS_A_BAR = 500


class Validation(NamedTuple):
    tuning: Tuning
    actual: Array
    predicted: Array | None
    """The held-out predictions of classes with the best k, in the order of `actual`."""


def as_ks(ranges: list[range], available: int) -> Ints:
    largest = max(each.stop - 1 for each in ranges)
    if largest > available:
        raise ValueError(
            f"-k {largest} is more than the {available} training rows available; "
            f"the largest k that works is {available}"
        )
    return np.unique(np.concatenate([np.arange(each.start, each.stop) for each in ranges]))


def as_folds(rows: int, options: Namespace) -> Folds:
    if options.folds > rows:
        fix = f"pass --folds {rows} or fewer" if rows > 1 else "cross-validation needs more rows"
        raise ValueError(f"--folds {options.folds} is more than the number of rows, {rows}; {fix}")
    return Folds.shuffled(rows, options.folds, options.seed, "--folds")


def cross_validate(
    features: Floats, labels: Array, folds: Folds, ks: Ints, options: Namespace
) -> Validation:
    refuse_huge_output(len(labels) * int(ks[-1]))
    # Scaling makes each fold a search, and so a bar, of its own.
    progress = shows_progress() and (not options.scale or folds.edges[1] >= _LEAST_ROWS_A_BAR)
    rows = checked_features(features, options.data)
    found, _ = held_out_neighbours(
        rows, folds, int(ks[-1]), as_metric("euclidean"), "uniform", options.scale, None, progress
    )
    truth = as_targets(labels, options.data) if options.regress else encode(labels)[1]
    tuning = Tuning(ks, fold_scores(folds, truth, found, None, options.regress)[ks - 1])
    predicted = None if options.regress else vote(labels, found[:, : tuning.best_k], None)
    return Validation(tuning, labels[folds.order], predicted)


def score_name(regress: bool) -> str:
    return "mean squared error" if regress else "accuracy"


def score_text(score: float, regress: bool) -> str:
    return f"{abs(score):.5g}" if regress else f"{score:.4f}"
