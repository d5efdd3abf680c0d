"""Scoring every k from one search."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastnn._base.arguments import is_whole, neighbour_count, one_of
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.metric import Metric, as_metric
from fastnn._inputs.features import Matrix
from fastnn._inputs.labelled import as_labels, as_targets, encode
from fastnn._learn.folds import Folds, checked_features, held_out_neighbours
from fastnn._learn.predict import weighted_neighbours
from fastnn._learn.voting import Votes, running_means

_LARGEST_DEFAULT_K = 25


@dataclass(frozen=True, eq=False)
class Tuning:
    """The cross-validated scores of several values of k; higher is better.

    Attributes
    ----------
    ks : ndarray of shape (len(ks),)
        The values tried.
    scores : ndarray of shape (len(ks), folds)
        Accuracy, or the negative mean squared error.
    """

    ks: Ints
    scores: Floats

    @property
    def mean(self) -> Floats:
        """Each k's mean score over the folds."""
        mean: Floats = self.scores.mean(axis=1)
        return mean

    @property
    def best_k(self) -> int:
        """The k with the highest mean score; of several, the first in `ks`."""
        return int(self.ks[self.mean.argmax()])


def tune_k(
    X: Any,
    y: Any,
    ks: Iterable[int] | None = None,
    *,
    cv: Any = 5,
    task: str = "classify",
    metric: str = "euclidean",
    weights: str = "uniform",
    scale: bool = False,
    threads: int | None = None,
    random_state: Any = None,
) -> Tuning:
    """Cross-validate many values of k for the cost of the largest.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The features.
    y : array-like of shape (n,)
        The labels or targets.
    ks : iterable of int, optional
        By default 1 to 25, or as many as the folds allow.
    cv : int, "loo" or a scikit-learn splitter, default 5
        A number gives the folds of `n_validator`; "loo" leaves one row out at a time.
    task : {"classify", "regress"}, default "classify"
        Scored by accuracy, or by the negative mean squared error.
    metric, weights, threads
        As in `nn_classify`.
    scale : bool, default False
        Standardise the features on each training fold alone.
    random_state : int or numpy.random.Generator, optional
        Seeds the shuffle when `cv` is a number.

    Returns
    -------
    Tuning
        With ``ks``, ``scores`` (ks by folds), ``mean`` and ``best_k``.

    Examples
    --------
    >>> wdbc = fastnn.datasets.load_wdbc()
    >>> tuning = fastnn.tune_k(wdbc[:, :-1], wdbc[:, -1], [1, 5], cv="loo")
    >>> tuning.best_k, tuning.mean.round(3)
    (5, array([0.916, 0.933]))
    """
    rows = checked_features(X, "X")
    labels = as_labels(y, len(rows), "y")
    regress = one_of(task, "task", ("classify", "regress")) == "regress"
    truth = as_targets(labels, "y") if regress else encode(labels)[1]
    options = (as_metric(metric), weights, scale, threads)

    if hasattr(cv, "split") and not isinstance(cv, str):
        numbers = np.arange(len(rows), dtype=np.int64)  # a splitter may give masks or lists
        splits = ((numbers[training], numbers[test]) for training, test in cv.split(X, labels))
        return _split_by_split(rows, truth, splits, ks, regress, options)
    if is_whole(cv):
        folds = Folds.shuffled(len(rows), cv, random_state, "cv")
    elif isinstance(cv, str) and cv == "loo":
        folds = Folds.one_a_row(len(rows))
    else:
        raise ValueError(
            f"cv must be a number of folds, 'loo' or a scikit-learn splitter, not {cv!r:.60}"
        )
    tried = _as_ks(ks, folds.fewest_training_rows)
    found, shares = held_out_neighbours(rows, folds, int(tried.max()), *options)
    return Tuning(tried, fold_scores(folds, truth, found, shares, regress)[tried - 1])


def fold_scores(
    folds: Folds, truth: Array, found: Ints, weights: Floats | None, regress: bool
) -> Floats:
    """The score of each fold (columns) for k = 1, 2, ... (rows), from `held_out_neighbours`."""
    merits = _merits(truth[found], weights, truth[folds.order], regress)
    return np.array([folds.means(merit) for merit in merits])


def _split_by_split(
    rows: Matrix,
    truth: Array,
    splits: Iterator[tuple[Ints, Ints]],
    ks: Iterable[int] | None,
    regress: bool,
    options: tuple[Metric, str, bool, int | None],
) -> Tuning:
    """The splits are read one at a time: all of leave-one-out's would fill an n by n matrix."""
    tried = _as_ks(ks, sys.maxsize)
    columns = []
    for training, test in splits:
        if not len(test):
            raise ValueError("cv gave a split without test rows; use another splitter")
        if len(training) < tried.max():
            if ks is not None:  # the refusal names a k that suits the remaining splits too
                sizes = (len(other) for other, _ in splits)
                neighbour_count(int(tried.max()), min([len(training), *sizes]))
            tried = _as_ks(None, len(training))
        found, shares = weighted_neighbours(rows[training], rows[test], int(tried.max()), *options)
        merits = _merits(truth[training][found], shares, truth[test], regress)
        columns.append(np.array([merit.mean() for merit in merits]))
    if not columns:
        raise ValueError("cv gave no splits; use another splitter")
    return Tuning(tried, np.stack([column[tried - 1] for column in columns], axis=1))


def _merits(offered: Array, weights: Floats | None, truth: Array, regress: bool) -> Iterator[Array]:
    """For k = 1, 2, ...: whether each prediction is right, or its negative squared error."""
    if regress:
        return (-np.square(means - truth) for means in running_means(offered, weights).T)
    return (
        votes == truth for votes in Votes(offered, offered.max() + 1, weights).running_winners()
    )


def _as_ks(ks: Iterable[int] | None, available: int) -> Ints:
    if ks is None:
        ks = range(1, max(1, min(_LARGEST_DEFAULT_K, available)) + 1)
    if not isinstance(ks, Iterable):
        raise TypeError(f"ks must be several whole numbers, such as range(1, 26), not {ks!r}")
    tried = np.array([neighbour_count(k, available) for k in ks], dtype=np.int64)
    if not len(tried):
        raise ValueError("ks is empty; pass at least one value of k")
    return tried
