"""From encoded features to the points that are searched."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._learn import loops
from fastnn._learn.auto.directions import MAX_SOLVED_WIDTH
from fastnn._learn.scaling import Scaler, indicator_columns

KNOTS = 64
_SQUARE_SCALE = 0.3
_MIN_WIDTH_TO_SPLIT = 12
_COLUMNS_PER_SPLIT = 8
_MAX_SPLITS = 16
_FENCE_SPANS = 2
_MAX_STANDARDISED = 1e15
"""A query beyond this many deviations is moved to it, which keeps it within float32's range."""
_VALUES_PER_BLOCK = 2**16


class Standard(NamedTuple):
    """Standardising as `scale=True` does, and filling in missing values."""

    mean: Floats
    deviation: Floats
    fill: Floats
    """What stands for a missing value, after scaling: the median, or an indicator's mean."""
    incomplete: Ints
    """The columns with missing training values. Each gains an indicator of where those are."""

    @classmethod
    def fit(cls, features: Array, sample: Array) -> "Standard":
        """`sample` is some of the rows of `features`."""
        incomplete = np.zeros(features.shape[1], dtype=bool)
        for part in slices(len(features), _VALUES_PER_BLOCK // features.shape[1]):
            if (missing := np.isnan(features[part])).any():
                incomplete |= missing.any(axis=0)
        scaler = Scaler.fit(features, bool(incomplete.any()))
        scaled = scaler(sample)
        present = np.count_nonzero(~np.isnan(scaled), axis=0)
        medians = np.sort(scaled, axis=0)[present // 2, np.arange(len(present), dtype=np.int64)]
        means = np.nansum(scaled, axis=0) / np.maximum(present, 1)
        fill = np.where(indicator_columns(scaled), means, medians)
        return cls(*scaler, fill, np.flatnonzero(incomplete).astype(np.int64))

    @property
    def width(self) -> int:
        return len(self.mean) + len(self.incomplete)

    def __call__(self, features: Array) -> Floats:
        with np.errstate(over="ignore"):
            scaled = Scaler(self.mean, self.deviation)(features)
        scaled.clip(-_MAX_STANDARDISED, _MAX_STANDARDISED, out=scaled)
        missing = np.isnan(scaled)
        np.copyto(scaled, self.fill, where=missing)
        return np.hstack([scaled, missing[:, self.incomplete]]) if len(self.incomplete) else scaled


class Robust(NamedTuple):
    """Versions of the standardised columns that outliers and skew do not dominate."""

    low: Floats
    high: Floats
    deviation: Floats
    knots: Floats
    ranks: Floats
    slopes: Floats
    curved: Ints
    """The columns whose squares are terms too, so that a direction can follow a curve."""
    tailed: Ints
    """The columns of which the part that clipping cuts off is a term too."""

    @classmethod
    def fit(cls, rows: Floats) -> "Robust":
        ordered, indicator = np.sort(rows, axis=0), indicator_columns(rows)
        first, last = ordered[len(rows) // 10], ordered[-1 - len(rows) // 10]
        # Values far outside the middle 80%, such as -9999 for "unknown", are clipped.
        reach = np.where(last > first, _FENCE_SPANS * (last - first), _MAX_STANDARDISED)
        low, high = first - reach, last + reach
        deviation = ordered.clip(low, high).std(axis=0)
        deviation[indicator | (ordered[0] == ordered[-1]) | (deviation == 0)] = 1

        steps = np.arange(KNOTS, dtype=np.int64)
        knots = np.ascontiguousarray(ordered[steps * (len(rows) - 1) // (KNOTS - 1)].T)
        # Equal knots share their mean rank. Ranks are scaled to a variance of about 1.
        below = (knots[:, None, :] < knots[:, :, None]).sum(axis=2)
        equal = (knots[:, None, :] == knots[:, :, None]).sum(axis=2)
        ranks = ((below + equal / 2) / KNOTS - 0.5) * math.sqrt(12)
        knots[indicator] = ranks[indicator] = steps > 0  # 0 stays 0, and 1 stays 1
        widths, slopes = np.diff(knots), np.zeros(knots.shape)
        np.divide(np.diff(ranks), widths, out=slopes[:, :-1], where=widths > 1e-100)

        curved = np.flatnonzero((ranks[:, 1:] > ranks[:, :-1]).sum(axis=1) > 1)
        tailed = curved[((ordered[0] < low) | (ordered[-1] > high))[curved]]
        if len(low) + len(curved) + len(tailed) > MAX_SOLVED_WIDTH:
            curved = tailed = curved[:0]
        return cls(low, high, deviation, knots, ranks, slopes, curved, tailed)

    @property
    def term_sources(self) -> Ints:
        """The column from which each term comes."""
        return np.concatenate([np.arange(len(self.low), dtype=np.int64), self.curved, self.tailed])

    def __call__(self, rows: Floats) -> tuple[Floats, Floats]:
        """The columns, halfway between clipped values and ranks; and the terms for regressions."""
        fenced = rows.clip(self.low, self.high)
        clipped = fenced / self.deviation
        columns = loops.interpolate(rows, self.knots, self.ranks, self.slopes)
        columns += clipped
        columns *= 0.5
        if not len(self.curved):
            return columns, clipped
        squares = np.square(columns.take(self.curved, axis=1)) * _SQUARE_SCALE
        tails = rows.take(self.tailed, axis=1) - fenced.take(self.tailed, axis=1)
        return columns, np.concatenate([clipped, squares, tails], axis=1)


class Weighting(NamedTuple):
    """Coordinate i of a point is column `columns[i]` times `factors[i]`."""

    columns: Ints
    factors: Floats

    @classmethod
    def of(cls, weights: Floats, ranges: Floats | None = None) -> "Weighting":
        """Without the columns of weight 0.

        Given the columns' `ranges`, the widest are split into equal parts, which is no change to a
        Manhattan distance. A search rules rows out by rounding all coordinates on one grid of
        bytes, so it is faster when no coordinate is far wider than the others.
        """
        parts = (weights > 0).astype(np.int64)
        if ranges is not None and parts.sum() >= _MIN_WIDTH_TO_SPLIT:
            spans = weights * ranges
            for _ in range(min(parts.sum() // _COLUMNS_PER_SPLIT, _MAX_SPLITS)):
                parts[(spans / np.maximum(parts, 1)).argmax()] += spans.any()
        columns = np.arange(len(weights), dtype=np.int64).repeat(parts)
        return cls(columns, weights[columns] / parts[columns])

    def __call__(self, rows: Array) -> Array:
        points: Array = rows.take(self.columns, axis=1)
        points *= self.factors
        return points


class Learnt(NamedTuple):
    """The robust columns, then their terms' projections on `directions`, each with a weight."""

    robust: Robust
    directions: Floats
    weighting: Weighting

    def unweighted(self, rows: Floats) -> Floats:
        columns, terms = self.robust(rows)
        return np.concatenate([columns, loops.product(terms, self.directions)], axis=1)


class Space(NamedTuple):
    standard: Standard
    learnt: Learnt | None

    @property
    def width(self) -> int:
        if self.learnt is None:
            return self.standard.width
        return len(self.learnt.weighting.columns)

    def points(self, features: Array, dtype: DTypeLike, order: Ints | None = None) -> Array:
        """Of the rows `order`, or of all. Each row's point depends on that row alone."""
        count = len(features if order is None else order)
        points: Array = np.empty((count, self.width), dtype)
        for part in slices(count, _VALUES_PER_BLOCK // self.standard.width):
            rows = self.standard(features[part if order is None else order[part]])
            if self.learnt is not None:
                rows = self.learnt.weighting(self.learnt.unweighted(rows))
            points[part] = rows
        return points

    def importances(self, sample: Array) -> Floats:
        """Each feature's part of the mean Manhattan distance between rows of a shuffled `sample`.

        A projection's part is shared among the features by how much each moves it.
        """

        def spreads(columns: Floats) -> Floats:
            means: Floats = np.abs(np.diff(columns, axis=0)).mean(axis=0)
            return means

        rows = self.standard(sample)
        if self.learnt is None:
            parts = spreads(rows)
        else:
            robust, directions, weighting = self.learnt
            weights = np.bincount(*weighting, minlength=rows.shape[1] + directions.shape[1])
            parts, projected = np.split(
                spreads(self.learnt.unweighted(rows)) * weights, [rows.shape[1]]
            )
            moves = np.square(directions * spreads(robust(rows)[1])[:, None])
            totals = moves.sum(axis=0)
            by_term = (moves * (projected / np.where(totals > 0, totals, 1))).sum(axis=1)
            parts += np.bincount(robust.term_sources, by_term)
        features = len(self.standard.mean)
        parts[self.standard.incomplete] += parts[features:]
        return parts[:features]
