"""Directions along which the label changes: ridge regressions of the target, or of each class.

Weights on the columns alone cannot follow a label that depends on a combination of correlated
features. So the learnt space gains a few projections, which get weights like any other column. For
classes, they span what linear discriminant analysis would find.
"""

from typing import NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._learn import loops

_MAX_DIRECTIONS = 12
_MAX_CLASSES = 32
MAX_SOLVED_WIDTH = 256
"""Wider rows are treated as if their columns were uncorrelated, since solving takes width^3."""
_RIDGE_PER_COLUMN = 0.25
_RIDGE_PER_ROW = 3e-4
_MIN_SIGNIFICANCE = 4
"""Under noise, the rows times the squared correlation is about 1."""


class Directions(NamedTuple):
    vectors: Floats
    """(columns, directions). Each projection has a deviation of 1."""
    held_out: Floats
    """Each row's projections by vectors that were fitted without its part of the rows."""
    correlations: Floats
    """Of `held_out` with what it predicts."""
    covariances: Floats
    """(parts, columns, responses): sums of products, scaled as for correlations."""

    def relevance(self, parts: Array) -> Floats:
        """Each column's squared correlation with the label in these parts, in arbitrary units."""
        relevance: Floats = np.square(self.covariances[parts].sum(axis=0)).sum(axis=1)
        return relevance


def responses_of(truth: Array, regress: bool) -> Floats:
    """What the regressions predict: the target, or indicators of the commonest classes."""
    if regress:
        return truth[:, None]
    sizes = np.bincount(truth)
    classes = np.argsort(-sizes, kind="stable")[: min(_MAX_CLASSES, np.count_nonzero(sizes))]
    if len(classes) == 2:  # the second would only mirror the first
        classes = classes[:1]
    return np.asarray(truth[:, None] == classes, dtype=np.float64)


def fit(rows: Floats, responses: Floats, part_of_row: Ints) -> Directions:
    """`part_of_row` numbers the parts from 0, and none is empty."""
    count, width = rows.shape
    mean, variance = rows.mean(axis=0), rows.var(axis=0)
    centred = responses - responses.mean(axis=0)
    members = [np.flatnonzero(part_of_row == part) for part in range(part_of_row.max() + 1)]
    # The rows themselves stay uncentred in the products, which skip their zeros.
    cross = np.stack(
        [
            loops.product(rows[own].T, centred[own]) - mean[:, None] * centred[own].sum(axis=0)
            for own in members
        ]
    )
    ridge = (_RIDGE_PER_COLUMN * width + _RIDGE_PER_ROW * count) * max(variance.mean(), 1e-6)
    if width <= MAX_SOLVED_WIDTH:
        gram = _without_each(np.stack([_scatter(rows[own], mean) for own in members]))
        solutions = _solve(gram + ridge * np.eye(width), _without_each(cross))
    else:
        sizes = _without_each(np.array([len(own) for own in members], dtype=np.float64))
        solutions = _without_each(cross) / (sizes[:, None] * variance + ridge)[..., None]

    vectors, held_out = solutions[-1], np.empty(centred.shape)
    for own, solution in zip(members, solutions, strict=False):
        shift = loops.product(mean[None], vectors - solution)  # so that all agree at the mean
        held_out[own] = loops.product(rows[own], solution) + shift
    spread, response_spread = loops.product(rows, vectors).std(axis=0), centred.std(axis=0)
    correlations = _ratio((held_out * centred).mean(axis=0), held_out.std(axis=0) * response_spread)
    best = np.argsort(-correlations, kind="stable")[:_MAX_DIRECTIONS]
    best = best[(correlations[best] > np.sqrt(_MIN_SIGNIFICANCE / count)) & (spread[best] > 0)]
    return Directions(
        np.ascontiguousarray(vectors[:, best] / spread[best]),
        held_out[:, best] / spread[best],
        correlations[best],
        _ratio(cross, np.sqrt(variance)[:, None] * response_spread),
    )


def _ratio(numerators: Floats, denominators: Floats) -> Floats:
    """0 where the denominator is no more than rounding error."""
    ratios: Floats = numerators / np.where(denominators > 1e-12, denominators, np.inf)
    return ratios


def _scatter(rows: Floats, mean: Floats) -> Floats:
    """(rows - mean)^T (rows - mean)."""
    offset = mean[:, None] * (rows.sum(axis=0) - len(rows) / 2 * mean)
    scatter: Floats = loops.product(rows.T, rows) - offset - offset.T
    return scatter


def _without_each(sums: Floats) -> Floats:
    """The total less each part's sums in turn, and then the whole total."""
    total = sums.sum(axis=0, keepdims=True)
    return np.concatenate([total - sums, total])


def _solve(matrices: Floats, sides: Floats) -> Floats:
    """A stack of positive definite systems, by Gaussian elimination, which needs no pivoting."""
    width = matrices.shape[1]
    work = np.concatenate([matrices, sides], axis=2)
    for j in range(width):
        work[:, j, j + 1 :] /= work[:, j, j, None]
        work[:, j + 1 :, j + 1 :] -= work[:, j + 1 :, j, None] * work[:, j, None, j + 1 :]
    solutions = work[:, :, width:].copy()
    for j in reversed(range(width)):
        solutions[:, :j] -= work[:, :j, j, None] * solutions[:, j, None]
    return solutions
