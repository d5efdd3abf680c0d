"""Scoring every k from one search."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

import numpy as np

from fastnn._base.arguments import neighbour_count, one_of
from fastnn._base.types import Array, ClassScoring, Floats, Ints, NumberScoring, WeightsName
from fastnn._contract.metric import MetricName
from fastnn._inputs.features import Matrix
from fastnn._inputs.labelled import as_labels, as_targets, encode
from fastnn._learn.classes import check_classes, weights_by_class
from fastnn._learn.folds import Folds
from fastnn._learn.held_out import held_out_neighbours, held_out_votes
from fastnn._learn.model import Model, as_model
from fastnn._learn.scoring import SCORINGS, Scoring, as_scoring
from fastnn._learn.splits import as_folds
from fastnn._learn.voting import Votes, running_means

_MAX_DEFAULT_K = 25
_MAX_NESTED_FOLDS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """The cross-validated scores of several values of k; higher is better.

    Attributes
    ----------
    ks : ndarray of shape (len(ks),)
        The values tried.
    scores : ndarray of shape (len(ks), folds)
        By `tune_k`'s ``scoring``; errors are negated. If some fold cannot be scored alone, every
        column holds the score of all the folds' predictions together.
    """

    ks: Ints
    scores: Floats
    _scoring: str
    _pooled: bool = False

    def __repr__(self) -> str:
        edge = " (the largest tried)" * best_is_largest(self)
        return (
            f"Tuning(best_k={self.best_k}{edge}, {scoring_of(self).name}={self.mean.max():.4g}, "
            f"ks={len(self.ks)}, folds={self.scores.shape[1]}{', pooled=True' * self._pooled})"
        )

    @property
    def mean(self) -> Floats:
        """Each k's mean score over the folds."""
        mean: Floats = self.scores[:, 0].copy() if self._pooled else self.scores.mean(axis=1)
        return mean

    @property
    def best_k(self) -> int:
        """The k with the highest mean score; of several, the first in `ks`."""
        return int(self.ks[self.mean.argmax()])


def best_is_largest(tuning: Tuning) -> bool:
    """Whether a larger k than any that was tried may well be better."""
    return bool(tuning.ks.min() < tuning.best_k == tuning.ks.max())


def scoring_of(tuning: Tuning) -> Scoring:
    return SCORINGS[tuning._scoring]


def tune_k(
    X: Any,
    y: Any,
    ks: Iterable[int] | None = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    task: Literal["classify", "regress"] = "classify",
    scoring: ClassScoring | NumberScoring | None = None,
    metric: MetricName = "euclidean",
    p: float = 2,
    weights: WeightsName = "uniform",
    class_weight: Any = None,
    scale: bool = False,
    threads: int | None = None,
    random_state: Any = None,
) -> Tuning:
    """Cross-validate many values of k, in about the time that the largest alone would take.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix of shape (n, d)
        The features. A DataFrame's text and categorical columns are one-hot encoded.
    y : array-like of shape (n,)
        The labels or targets.
    ks : iterable of int, optional
        By default 1 to 25, or as many as the folds allow.
    cv : int, "loo", a scikit-learn splitter or a list of (train, test) pairs, default 5
        A number gives the folds of `n_validator`; "loo" leaves one row out at a time.
    groups : array-like of shape (n,), optional
        Each row's group, such as its patient. A number of folds keeps each group in one fold,
        "loo" leaves one group out at a time, and a splitter is given them.
    task : {"classify", "regress"}, default "classify"
        Whether `y` holds classes or numbers to predict.
    scoring : str, optional
        For classes: "accuracy" (the default), "balanced_accuracy", "f1_macro" or, for two
        classes, "roc_auc". For numbers: "neg_mean_squared_error" (the default),
        "neg_mean_absolute_error" or "r2". Each is as in scikit-learn, unless a fold cannot be
        scored alone because it lacks a class or, for "r2", has only one target value. The
        predictions of all the folds are then scored together.
    metric, p, weights
        As in `nn_classify`.
    class_weight : "balanced" or mapping, optional
        As in `nn_classify`; "balanced" counts each training fold alone.
    scale : bool, default False
        Standardise the features on each training fold alone. Columns of 0 and 1 are left as
        they are.
    threads : int, optional
        As in `nn_classify`.
    random_state : int or numpy.random.Generator, optional
        Seeds the shuffle when `cv` is a number.

    Returns
    -------
    Tuning
        With ``ks``, ``scores`` (ks by folds), ``mean`` and ``best_k``. The best of many means
        is optimistic, since the same folds chose it.

    Examples
    --------
    >>> wdbc = fastnn.datasets.load_wdbc()
    >>> tuning = fastnn.tune_k(wdbc[:, :-1], wdbc[:, -1], [1, 5], cv="loo")
    >>> tuning.best_k, tuning.mean.round(3)
    (5, array([0.916, 0.933]))
    """
    regress = one_of(task, "task", ("classify", "regress")) == "regress"
    if regress and class_weight is not None:
        raise ValueError("class_weight is for task='classify'; omit it")
    model = as_model(metric, p, weights, class_weight, scale, threads)
    rows = model.checked_rows(X, "X")
    labels = as_labels(y, len(rows), "y")
    if not regress:
        check_classes(labels, "y", 'pass task="regress"', held_out=True)
    splits = as_folds(cv, X, labels, groups, random_state)
    return tune(rows, labels, ks, splits, model, as_scoring(scoring, regress))[0]


def tune(
    rows: Matrix,
    labels: Array,
    ks: Iterable[int] | None,
    splits: Iterator[Folds],
    model: Model,
    scoring: Scoring,
) -> tuple[Tuning, Votes | None]:
    """`tune_k` on checked arguments. For classes, it also gives the votes in the last `Folds`."""
    classes, truth = _truth(labels, scoring)
    if classes is not None:
        _check_classes(classes, model, scoring)
    first = next(splits, None)
    if first is None:
        raise ValueError("cv gave no splits; use another splitter")
    # Folds of our own making are the only ones, so a huge range of ks is refused at once.
    tried = _as_ks(ks, first.fewest_training_rows if first.given is None else sys.maxsize)
    votes, tests, parts = None, [], []
    for folds in chain([first], splits):
        if (available := folds.fewest_training_rows) < tried.max():
            if ks is not None:  # the refusal names a k that suits the remaining splits too
                sizes = (others.fewest_training_rows for others in splits)
                neighbour_count(int(tried.max()), min([available, *sizes]))
            tried = _as_ks(None, available)
        answers, votes = _answers(rows, classes, truth, folds, tried, model, scoring)
        if scoring.stands_alone is None:
            actual = truth[folds.order]
            parts.append({k: scoring.of_folds(folds, actual, answer) for k, answer in answers})
        else:  # a later split may need pooling, so keep the predictions themselves
            parts.append(dict(answers))
            tests.append(folds._replace(given=None))
    joined = (np.concatenate([part[k] for part in parts]) for k in tried.tolist())
    if scoring.stands_alone is None:
        return Tuning(tried, np.array(list(joined)), scoring.name), votes

    folds = Folds.joined(tests)
    actual = truth[folds.order]
    pooled = scoring.needs_pooling(folds, actual)
    scored = Folds.single(len(actual)) if pooled else folds
    scores = np.array([scoring.of_folds(scored, actual, answer) for answer in joined])
    if pooled:
        scores = scores.repeat(len(folds.sizes), axis=1)
    return Tuning(tried, scores, scoring.name, pooled), votes


def nested_score(
    rows: Array,
    labels: Array,
    ks: Ints,
    folds: Folds,
    groups: Ints | None,
    model: Model,
    scoring: Scoring,
    random_state: Any,
) -> float | None:
    """The score over `folds` when each fold's k is chosen, among `ks`, without any of its rows.

    The choice is a cross-validation of the other rows. Many folds share a few choices, each made
    without all the folds that use it. The result is None if too few rows are left to choose by.
    """
    choices = min(len(folds.sizes), _MAX_NESTED_FOLDS)
    choice_of_row = folds.numbers() % choices
    chosen = np.empty(choices, dtype=np.int64)
    for choice in range(choices):
        others = np.sort(folds.order[choice_of_row != choice])
        inner_groups = None if groups is None else np.unique(groups[others], return_inverse=True)[1]
        units = len(others) if inner_groups is None else int(inner_groups.max()) + 1
        if units < 2:
            return None
        inner = next(as_folds(min(choices, units), None, others, inner_groups, random_state))
        possible = ks[ks <= inner.fewest_training_rows]
        lacks_a_class = scoring.reads_probabilities and (labels[others] == labels[others[0]]).all()
        if not len(possible) or lacks_a_class:
            return None
        tuning, _ = tune(rows[others], labels[others], possible, iter([inner]), model, scoring)
        chosen[choice] = tuning.best_k
    classes, truth = _truth(labels, scoring)
    answers = dict(_answers(rows, classes, truth, folds, chosen, model, scoring)[0])
    k_of_row = chosen[choice_of_row]
    predicted = np.select([k_of_row == k for k in answers], list(answers.values()))
    return scoring.overall(folds, truth[folds.order], predicted)


def _truth(labels: Array, scoring: Scoring) -> tuple[Array | None, Array]:
    """The classes and each row's code, or None and each row's target."""
    return (None, as_targets(labels, "y")) if scoring.regress else encode(labels)


def _answers(
    rows: Matrix,
    classes: Array | None,
    truth: Array,
    folds: Folds,
    ks: Ints,
    model: Model,
    scoring: Scoring,
) -> tuple[Iterator[tuple[int, Array]], Votes | None]:
    """Each k with what `scoring` reads of the held-out predictions; and the votes, for classes."""
    lists = held_out_neighbours(rows, folds, int(ks.max()), model)
    answers: Iterable[Array]
    votes = None
    if classes is None:
        answers = running_means(truth[lists.rows], model.weights_of(lists)).T
    else:
        votes = held_out_votes(classes, truth, folds, lists, model)
        by_share = scoring.reads_probabilities
        answers = votes.running_probabilities() if by_share else votes.running_winners()
    wanted = set(ks.tolist())
    return ((k, answer) for k, answer in enumerate(answers, start=1) if k in wanted), votes


def _check_classes(classes: Array, model: Model, scoring: Scoring) -> None:
    """Refuse before the search what would fail after it."""
    if isinstance(model.class_weight, dict):
        weights_by_class(model.class_weight, classes)
    scoring.check_classes(len(classes))


def _as_ks(ks: Iterable[int] | None, available: int) -> Ints:
    if ks is None:
        ks = range(1, max(1, min(_MAX_DEFAULT_K, available)) + 1)
    if not isinstance(ks, Iterable):
        raise TypeError(f"ks must be several whole numbers, such as range(1, 26), not {ks!r}")
    tried = np.array([neighbour_count(k, available) for k in ks], dtype=np.int64)
    if not len(tried):
        raise ValueError("ks is empty; pass at least one value of k")
    return tried
