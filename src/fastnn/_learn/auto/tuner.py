"""Choosing the space, the metric, k and the kernel, on rows that are held out from each choice."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fastnn._base.extras import needs_extra
from fastnn._base.resources import refuse_huge_output
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.metric import as_metric
from fastnn._learn import loops
from fastnn._learn.auto import calibration, comparison, directions, feature_weights
from fastnn._learn.auto.feature_weights import Examples, own_groups, rows_outside_largest
from fastnn._learn.auto.options import Options, scoring_names
from fastnn._learn.auto.selection import Judge, Lists, Setting, Trial
from fastnn._learn.auto.space import Learnt, Robust, Space, Standard, Weighting
from fastnn._learn.folds import as_generator
from fastnn._search.exact_index import ExactIndex
from fastnn._search.searchable import as_distances

_MIN_ROWS_OF_LARGE = 10_000
_FOLDS = 3
_PARTS = 2 * _FOLDS
"""The directions are fitted on more of the rows than the weights are, since that is cheap."""
_MAX_HELD_OUT_ROWS = 3000
_MIN_HELD_OUT_ROWS = 400
_MAX_CROSS_FITTED_VALUES = 60_000
_MAX_SAMPLED_ROWS = 24_000
_MAX_SAMPLED_VALUES = 2**23
_MIN_ROWS_TO_LEARN = 30
_MAX_FLOAT64_VALUES = 2**20
_RARE_CLASS_SHARE = 0.1
_DIRECTION_WEIGHT = 0.7


class Data(NamedTuple):
    features: Array
    truth: Array
    """Class codes, or targets."""
    groups: Ints | None
    class_weights: Floats | None
    """None for a regression."""


class Tuned(NamedTuple):
    space: Space
    points: Array
    setting: Setting
    trials: list[Trial]
    importances: Floats
    """One per encoded feature, in arbitrary units."""
    smoothing: float
    """For classes: the share of the vote that probabilities spread evenly."""
    error_ratios: Floats
    spread_floor: float
    """For a regression: these two are from `calibration.relative_errors`."""


class _Fold(NamedTuple):
    """Some held-out rows, and a space that was learnt without them."""

    space: Space
    rows: Ints
    points: Array


class _Candidate(NamedTuple):
    space: Space
    metric: str
    folds: list[_Fold]


def tune(data: Data, options: Options, threads: int | None, progress: bool) -> Tuned:
    steps = feature_weights.ROUNDS * _FOLDS + 2 * len(options.metrics or ["the default"])
    with _progress_bar(progress, steps) as advance:
        return _Tuner(data, options, threads, advance).run()


@contextlib.contextmanager
def _progress_bar(shown: bool, steps: int) -> Iterator[Callable[[int], object]]:
    if not shown:
        yield lambda _: None
        return
    with needs_extra("tables", "verbose=True"):
        from tqdm.auto import tqdm

    with tqdm(total=steps, desc="Tuning", unit=" steps") as bar:
        yield bar.update
        bar.update(steps - bar.n)


class _Tuner:
    """It numbers the rows in order of their groups, so that a search can skip a group's range."""

    def __init__(
        self, data: Data, options: Options, threads: int | None, advance: Callable[[int], object]
    ) -> None:
        count, width = data.features.shape
        self._data, self._options, self._threads, self._advance = data, options, threads, advance
        self._generator = as_generator(options.random_state)
        self._order = self._groups = np.arange(count, dtype=np.int64)
        if data.groups is not None:
            self._order = np.argsort(data.groups, kind="stable")
            self._groups = data.groups[self._order]
        self._truth = data.truth[self._order]
        self._available = rows_outside_largest(self._groups)
        self._is_large = count > _MIN_ROWS_OF_LARGE
        self._dtype = np.float64 if count * width <= _MAX_FLOAT64_VALUES else np.float32
        size = np.clip(_MAX_SAMPLED_VALUES // width, _MAX_HELD_OUT_ROWS, _MAX_SAMPLED_ROWS)
        self._sample = self._sampled(np.arange(count, dtype=np.int64), int(size))

    def run(self) -> Tuned:
        ks = comparison.allowed_ks(self._options, self._available, len(self._truth))
        sample = self._data.features[self._order[self._sample]]
        standard = Standard.fit(self._data.features, sample)
        plain = Space(standard, None)
        learnt = self._learn(standard, sample) if self._options.learn_feature_weights else None
        if learnt is None:
            held_out = self._sampled(self._sample, _MAX_HELD_OUT_ROWS)
        else:
            held_out = np.concatenate([fold.rows for fold in learnt[1]])
        metrics = self._options.metrics
        folds = [_Fold(plain, held_out, self._points(plain, held_out))]
        # The weights are learnt for Manhattan, and standardised Euclidean is the usual k-NN.
        defaults = ("euclidean",) if learnt else ("euclidean", "manhattan")
        candidates = [_Candidate(plain, metric, folds) for metric in metrics or defaults]
        if learnt is not None:
            space, folds = learnt
            candidates[:0] = [_Candidate(space, name, folds) for name in metrics or ["manhattan"]]
        judge = self._judge(held_out)
        contenders = [
            comparison.Contender(
                each.metric, each.space.learnt is not None, partial(self._search, each)
            )
            for each in candidates
        ]
        winner = comparison.compare(
            contenders, ks, self._options, judge, self._is_large, self._advance
        )
        best, lists = winner.best, winner.lists
        trials = [trial for each in contenders for trial in each.trials]

        smoothing, ratios, floor = 0.0, np.zeros(0), 0.0
        k, kernel = best.setting.n_neighbors, best.setting.weights
        if judge.class_weights is None:
            predicted = loops.means(*lists, k, kernel)
            spreads = calibration.spreads(lists.truth, predicted, k)
            ratios, floor = calibration.relative_errors(predicted - judge.truth, spreads)
        else:
            shares = loops.tally(*lists, judge.truth, judge.class_weights, k, kernel).shares
            classes = len(judge.class_weights)
            smoothing = calibration.best_smoothing(shares, judge.row_weights, classes)[0]
        space = candidates[contenders.index(winner)].space
        shuffled = self._generator.permutation(len(sample))[:_MAX_HELD_OUT_ROWS]
        importances = space.importances(sample[shuffled])
        points = space.points(self._data.features, self._dtype)
        return Tuned(space, points, best.setting, trials, importances, smoothing, ratios, floor)

    def _sampled(self, rows: Ints, size: int) -> Ints:
        """About `size` of the `rows`, in order, with more than their share of rare classes."""
        if len(rows) <= size:
            return rows
        rows = self._generator.permutation(rows)
        # F1 depends on the classes' proportions in a way that weights cannot simply restore.
        if self._options.regress or self._options.scoring == "f1_macro":
            return np.sort(rows[:size])
        codes = self._truth[rows]
        counts = np.bincount(codes)
        least = int(_RARE_CLASS_SHARE * size) // np.count_nonzero(counts)
        quotas = np.maximum(counts * size // len(rows), least)
        by_class = np.argsort(codes, kind="stable")
        places = np.arange(len(rows), dtype=np.int64) - (counts.cumsum() - counts).repeat(counts)
        chosen = np.zeros(len(rows), dtype=bool)
        chosen[by_class] = places < quotas.repeat(counts)
        chosen[np.flatnonzero(~chosen)[: max(0, size - np.count_nonzero(chosen))]] = True
        return np.sort(rows[chosen])

    def _points(self, space: Space, rows: Ints | None = None) -> Array:
        order = self._order if rows is None else self._order[rows]
        return space.points(self._data.features, self._dtype, order)

    def _learn(self, standard: Standard, sample: Array) -> tuple[Space, list[_Fold]] | None:
        """The learnt space, and the folds that test it. None if there are too few rows.

        A small table is learnt from three times, without each third in turn, and the weights are
        averaged. A larger one has enough rows to hold out once.
        """
        groups = np.unique(self._groups[self._sample], return_inverse=True)[1]
        part_of_row = self._generator.permutation(int(groups.max()) + 1)[groups] % _PARTS
        parts = np.arange(part_of_row.max() + 1, dtype=np.int64)
        tests = [np.flatnonzero(part_of_row % _FOLDS == fold) for fold in range(_FOLDS)]
        if len(sample) < _MIN_ROWS_TO_LEARN or len(parts) < _FOLDS:
            return None
        is_costly = len(sample) > _MAX_HELD_OUT_ROWS or sample.size > _MAX_CROSS_FITTED_VALUES
        if is_costly and len(tests[0]) >= _MIN_HELD_OUT_ROWS:
            tests = tests[:1]
        trainings = [np.delete(np.arange(len(sample), dtype=np.int64), test) for test in tests]
        if min(rows_outside_largest(groups[t]) for t in trainings) < feature_weights.MIN_NEIGHBOURS:
            return None

        truth, rows = self._truth[self._sample], standard(sample)
        if self._options.regress:
            truth = truth - truth.mean()
            truth /= np.abs(truth).max() or 1  # so that its squares do not underflow
            truth /= truth.std() or 1
        robust = Robust.fit(rows)
        responses = directions.responses_of(truth, self._options.regress)
        columns, terms = robust(rows)
        linear = directions.fit(terms, responses, part_of_row)
        queries = np.hstack([columns, linear.held_out])
        columns = np.hstack([columns, loops.product(terms, linear.vectors)])

        is_manhattan = self._options.metrics in (None, ("manhattan",))
        ranges = np.ptp(columns, axis=0) if is_manhattan and self._is_large else None

        def space_of(weights: Floats) -> Space:
            return Space(standard, Learnt(robust, linear.vectors, Weighting.of(weights, ranges)))

        folds, all_weights = [], []
        for fold, (training, test) in enumerate(zip(trainings, tests, strict=True)):
            examples = Examples(
                columns[training],
                queries[training],
                truth[training],
                groups[training],
                self._data.class_weights,
            )
            weights = feature_weights.learn(
                examples,
                _initial_weights(robust, linear, parts % _FOLDS != fold),
                self._generator,
                self._threads,
                lambda: self._advance(_FOLDS // len(tests)),
            )
            held_out = self._sampled(self._sample[test], _MAX_HELD_OUT_ROWS)
            points = Weighting.of(weights, ranges)(queries[self._sample.searchsorted(held_out)])
            folds.append(_Fold(space_of(weights), held_out, points.astype(self._dtype)))
            all_weights.append(weights)
        mean = feature_weights.without_negligible(np.mean(all_weights, axis=0))
        return space_of(mean), folds

    def _judge(self, held_out: Ints) -> Judge:
        truth, represented = self._truth[held_out], np.ones(len(held_out))
        if not self._options.regress:
            represented = np.bincount(self._truth)[truth] / np.bincount(truth)[truth]
        scoring = self._options.scoring or scoring_names(self._options.regress)[0]
        return Judge(truth, scoring, self._data.class_weights, represented)

    def _search(self, candidate: _Candidate, k: int) -> Lists:
        """The kernels need one neighbour beyond the k-th, and intervals a few in any case."""
        length = min(max(k + 1, calibration.SPREAD_NEIGHBOURS), self._available)
        refuse_huge_output(length * sum(len(fold.rows) for fold in candidate.folds))
        metric, found = as_metric(candidate.metric), []
        for space, rows, points in candidate.folds:
            index = ExactIndex(self._points(space), metric, name="X", threads=self._threads)
            found.append(index.nearest(points, length, skip=own_groups(self._groups, rows)))
        keys, neighbours = map(np.concatenate, zip(*found, strict=True))
        return Lists(as_distances(metric, keys), self._truth[neighbours])


def _initial_weights(robust: Robust, linear: directions.Directions, parts: Array) -> Floats:
    """Columns start heavier the more they correlate with the label in these parts of the rows."""
    relevance = np.bincount(robust.term_sources, linear.relevance(parts))
    weights = np.sqrt(relevance / (relevance.mean() or 1) + 0.25)
    projections = _DIRECTION_WEIGHT * np.sqrt(len(weights)) * linear.correlations
    return np.concatenate([weights / weights.mean(), projections])
