"""Learning a weight for each column of a Manhattan distance.

This is neighbourhood components analysis, restricted to each row's nearest neighbours. A row is
predicted by a softmax vote of its neighbours, and Adam lowers the loss of those predictions: the
log loss for classes, and the squared error for targets. The neighbours are found again under the
current weights at the start of each of a few rounds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.metric import as_metric
from fastnn._learn import loops
from fastnn._learn.auto.space import Weighting
from fastnn._search.exact_index import ExactIndex

ROUNDS = 3
MIN_NEIGHBOURS = 8
_NEIGHBOURS = 20
_STEPS_PER_ROUND = 12
_QUERIES_PER_STEP = 128
_INITIAL_SPREAD = 3.0
"""The weights start at a scale where a query's first and last neighbours are this far apart."""
_RATE = 0.2
_RATE_DECAY = 0.8
_MOMENTUM = 0.7
_SQUARE_MOMENTUM = 0.95
_PENALTY = 0.5
"""On the squared weights, against the loss summed over the rows."""
_LOG_OFFSET = 0.1
"""Added to a probability in the log loss, so that hopeless rows do not dominate."""
_MIN_RELATIVE_WEIGHT = 0.1
_MANHATTAN = as_metric("manhattan")


class Examples(NamedTuple):
    """The rows to learn from, sorted by group."""

    rows: Floats
    queries: Floats
    """The same rows as they would be if they were new: with held-out projections."""
    truth: Array
    """Class codes, or standardised targets."""
    groups: Ints
    class_weights: Floats | None
    """None for a regression."""


def own_groups(groups: Ints, queries: Ints) -> Ints:
    """The range of rows that each query must skip, if the rows are sorted by group."""
    own = groups[queries]
    return np.column_stack([groups.searchsorted(own), groups.searchsorted(own, side="right")])


def rows_outside_largest(groups: Ints) -> int:
    """How many neighbours every row can have."""
    return len(groups) - int(np.bincount(groups).max())


def learn(
    examples: Examples,
    weights: Floats,
    generator: np.random.Generator,
    threads: int | None,
    after_round: Callable[[], object],
) -> Floats:
    """Improve the initial `weights`."""
    count, width = examples.rows.shape
    rows, queries = _padded(examples.rows), _padded(examples.queries)
    k = min(_NEIGHBOURS, rows_outside_largest(examples.groups))
    batch = min(count, _QUERIES_PER_STEP)
    optimiser = _Adam()
    for round_number in range(ROUNDS):
        drawn = _draw(examples, batch * _STEPS_PER_ROUND, generator)
        distinct, places = np.unique(drawn, return_inverse=True)
        weighted = Weighting.of(weights)
        index = ExactIndex(weighted(rows), _MANHATTAN, threads=threads)
        distances, neighbours = index.nearest(
            weighted(queries[distinct]), k, skip=own_groups(examples.groups, distinct)
        )
        if round_number == 0:
            spread = float((distances[:, -1] - distances[:, 0]).mean())
            weights = weights * (_INITIAL_SPREAD / max(spread, 1e-2))
        for own in places.reshape(_STEPS_PER_ROUND, batch):
            pairs = rows, queries[distinct[own]], neighbours[own]
            slopes = _loss_slopes(
                loops.weighted_distances(*pairs, _padded(weights[None])[0]),
                examples.truth[distinct[own], None],
                examples.truth[neighbours[own]],
                examples.class_weights,
            )
            gradient = loops.summed_differences(*pairs, slopes.astype(np.float32))[:width]
            weights = optimiser.step(weights, gradient / batch + _PENALTY / count * weights)
        after_round()
    return without_negligible(weights)


def without_negligible(weights: Floats) -> Floats:
    return np.where(weights < _MIN_RELATIVE_WEIGHT * weights.mean(), 0, weights)


def _padded(values: Floats) -> Array:
    padded = np.zeros((len(values), -(-values.shape[1] // loops.LANES) * loops.LANES), np.float32)
    padded[:, : values.shape[1]] = values
    return padded


def _draw(examples: Examples, size: int, generator: np.random.Generator) -> Ints:
    """Rows in random order, each about as often as its class weight deserves."""
    order = generator.permutation(len(examples.rows))
    weights = np.ones(len(order))
    if examples.class_weights is not None:
        weights = examples.class_weights[examples.truth[order]]
    ends = weights.cumsum()
    drawn = order[ends.searchsorted((np.arange(size, dtype=np.int64) + 0.5) * (ends[-1] / size))]
    return generator.permutation(drawn).astype(np.int64, copy=False)


def _loss_slopes(
    distances: Array, truth: Array, offered: Array, class_weights: Floats | None
) -> Floats:
    """The derivative of each query's loss by its distance to each neighbour."""
    excess = distances.astype(np.float64)
    excess -= excess.min(axis=1, keepdims=True)
    # (1 - x / 32)^32 stands for exp(-x), whose last bit depends on the C library.
    shares: Floats = np.maximum(1 - excess / 32, 1 / 8)
    for _ in range(5):
        shares *= shares
    if class_weights is not None:
        shares *= class_weights[offered]
    shares /= shares.sum(axis=1, keepdims=True)
    if class_weights is None:
        mean = (shares * offered).sum(axis=1, keepdims=True)
        slopes: Floats = shares * (offered - mean) * (2 * (truth - mean))
    else:
        agrees = offered == truth
        right = (shares * agrees).sum(axis=1, keepdims=True)
        slopes = shares * (agrees - right) / (right + _LOG_OFFSET)
    slopes[np.abs(slopes) < 1e-6] = 0  # the sum over the pairs skips these
    return slopes


class _Adam:
    """Adam with a falling rate, for weights that stay non-negative and have no natural scale."""

    def __init__(self) -> None:
        self._steps = 0
        self._mean: Floats | float = 0.0
        self._square: Floats | float = 0.0
        self._mean_bias = self._square_bias = 1.0

    def step(self, weights: Floats, gradient: Floats) -> Floats:
        self._steps += 1
        self._mean_bias *= _MOMENTUM
        self._square_bias *= _SQUARE_MOMENTUM
        squares = gradient * gradient
        # Sharing half of the scale keeps a column with a faint gradient from moving at full speed.
        squares = (squares + squares.mean()) / 2
        self._mean = _MOMENTUM * self._mean + (1 - _MOMENTUM) * gradient
        self._square = _SQUARE_MOMENTUM * self._square + (1 - _SQUARE_MOMENTUM) * squares
        scale = np.sqrt(self._square / (1 - self._square_bias)) + 1e-8
        direction = self._mean / (1 - self._mean_bias) / scale
        rate = _RATE * (1 - _RATE_DECAY * self._steps / (ROUNDS * _STEPS_PER_ROUND))
        # Half of the step is relative, so that a large weight can grow and a zero one can recover.
        moved: Floats = np.maximum(weights - rate * direction * (weights + weights.mean()) / 2, 0)
        return moved if moved.any() else weights
