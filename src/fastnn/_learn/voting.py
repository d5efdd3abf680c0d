"""From neighbours to predictions: weights, votes and means.

Lists of neighbours come in two forms: an (m, k) array with the nearest first, or a flat array in
which query i has `starts[i]:starts[i + 1]`. Sums are taken in the order of each list.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._inputs.labelled import encode

WEIGHTS = ("uniform", "distance")
NO_WINNER = -1
_MAX_UNCOMPACTED_CELLS = 2**18


def weights_of(distances: Floats, weights: str, starts: Ints | None = None) -> Floats | None:
    """Each neighbour's weight, or None if all weigh the same.

    A neighbour at infinity shares no feature with its query, so it has no say, unless all of that
    query's neighbours are at infinity. With "distance", neighbours at 0 take all the weight.
    """
    farthest = distances[:, -1:] if starts is None else distances
    if weights == "uniform" and not np.isinf(farthest).any():
        return None
    if starts is None:
        nearest = distances[:, :1]
    else:
        lengths = np.diff(starts)
        filled = lengths > 0
        nearest = np.minimum.reduceat(distances, starts[:-1][filled]).repeat(lengths[filled])
    if weights == "uniform":
        return np.where((distances < np.inf) | (nearest == np.inf), 1.0, 0.0)
    # 1 / distance, times a power of two that brings a query's largest weight to about 1. That
    # changes no bit of a vote or a mean, except that they stay within the range of float64.
    # The exponent of infinity depends on the C library, and is not used.
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        unit = np.ldexp(0.5, np.frexp(nearest)[1])
        return np.where(
            (nearest == 0) | (nearest == np.inf), distances == nearest, unit / distances
        )


class ClassWeights(NamedTuple):
    """For each neighbour, the number that scales its class's total."""

    values: Array
    operation: np.ufunc = np.multiply
    """Balanced weights divide by the class's size, so that equal fractions are equal floats."""


class Votes(NamedTuple):
    """Each query's neighbours, as votes for the classes 0 to `classes` - 1."""

    codes: Array
    classes: int
    weights: Floats | None = None
    starts: Ints | None = None
    class_weights: ClassWeights | None = None

    def winners(self) -> Array:
        """Each query's class with the largest total; of several, the smallest.

        A flat list that is empty, or whose weights are all 0, gets NO_WINNER.
        """
        queries, cells = self._cells()
        cells, used = compacted(cells, queries * self.classes)
        if used is None:
            table = self._totals(cells, queries * self.classes).reshape(queries, self.classes)
            winners: Array = table.argmax(axis=1)
            if self.starts is not None:
                winners[table.max(axis=1) <= 0] = NO_WINNER
            return winners
        winners = np.full(queries, NO_WINNER, dtype=np.int64)
        totals = self._totals(cells, len(used))
        owners, codes = np.divmod(used, self.classes)
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        largest = np.zeros(queries)
        largest[owners[firsts]] = np.maximum.reduceat(totals, firsts)
        leading = np.where(totals == largest[owners], codes, self.classes)
        winners[owners[firsts]] = np.minimum.reduceat(leading, firsts)
        if self.starts is not None:
            winners[largest == 0] = NO_WINNER
        return winners

    def probabilities(self) -> Floats:
        """Each class's share of each query's total, whose argmax is the winner; 0 without votes."""
        queries, cells = self._cells()
        totals = self._totals(cells, queries * self.classes).reshape(queries, self.classes)
        if self.class_weights is not None:
            np.maximum(totals, 0, out=totals)
        sums = totals.sum(axis=1, keepdims=True)
        shares: Floats = totals / np.where(sums > 0, sums, 1)
        # Division can round two totals to one share, and argmax would then name the loser.
        winners = totals.argmax(axis=1)
        if len(blurred := np.flatnonzero(shares.argmax(axis=1) != winners)):
            places = blurred, winners[blurred]
            shares[places] = np.nextafter(shares[places], 1)
        return shares

    def running_winners(self) -> Iterator[Array]:
        """`winners` after one neighbour, after two, and so on, for (m, k) lists."""
        leader, lead = self.codes[:, 0], np.zeros(len(self.codes))
        for code, total in self._running_totals():
            leader = np.where((total > lead) | ((total == lead) & (code < leader)), code, leader)
            lead = np.maximum(lead, total)
            yield leader

    def running_probabilities(self) -> Iterator[Floats]:
        """Of two classes, the second's share after one neighbour, after two, and so on."""
        first = second = np.zeros(len(self.codes))
        for code, total in self._running_totals():
            first, second = np.where(code, first, total), np.where(code, total, second)
            both = first + second
            yield second / np.where(both > 0, both, 1)

    def _cells(self) -> tuple[int, Ints]:
        """The number of queries, and each vote's place in a table of queries by classes."""
        queries = len(self.codes) if self.starts is None else len(self.starts) - 1
        if queries == 1:
            return 1, self.codes.astype(np.int64, copy=False).ravel()
        firsts = np.arange(0, queries * self.classes, self.classes, dtype=np.int64)
        if self.starts is None:
            return queries, (self.codes + firsts[:, None]).ravel()
        return queries, self.codes + firsts.repeat(np.diff(self.starts))

    def _totals(self, cells: Ints, size: int) -> Array:
        totals = np.bincount(cells, None if self.weights is None else self.weights.ravel(), size)
        if self.class_weights is None:
            return totals
        values, operation = self.class_weights
        scaled = np.full(size, -1.0)  # a class without votes loses even to one of weight 0
        scaled[cells] = operation(totals[cells], values.ravel())
        return scaled

    def _running_totals(self) -> Iterator[tuple[Array, Floats]]:
        """Neighbour by neighbour, its class and that class's total so far."""
        queries, cells = self._cells()
        cells, used = compacted(cells, queries * self.classes)
        totals = np.zeros(queries * self.classes if used is None else len(used))
        columns = zip(self.codes.T.copy(), cells.reshape(self.codes.shape).T.copy(), strict=True)
        for place, (code, cell) in enumerate(columns):
            total = totals[cell] + (1 if self.weights is None else self.weights[:, place])
            totals[cell] = total
            if self.class_weights is not None:
                total = self.class_weights.operation(total, self.class_weights.values[:, place])
            yield code, total


def compacted(cells: Ints, size: int) -> tuple[Ints, Ints | None]:
    """Places in a table of `size` cells, renumbered if that table would be large and mostly empty.

    The second result is then the old number of each cell that is left, and otherwise None.
    """
    if size <= _MAX_UNCOMPACTED_CELLS or size <= 4 * len(cells):
        return cells, None
    used, places = np.unique(cells, return_inverse=True)
    return places, used


def vote(labels: Array, rows: Ints, weights: Floats | None) -> Array:
    """The winning label among each query's k `rows`; a tie goes to the smallest label."""
    if rows.shape[1] == 1 or not len(rows):
        return labels[rows[:, 0]]
    if rows.size < len(labels):
        classes, codes = encode(labels[rows])
    else:
        classes, codes = encode(labels)
        codes = codes[rows]
    winners: Array = classes[Votes(codes, len(classes), weights).winners()]
    return winners


def running_means(targets: Floats, weights: Floats | None) -> Floats:
    """Column j is the mean of each query's first j + 1 targets."""
    if weights is None:
        return np.cumsum(targets, axis=1) / np.arange(1, targets.shape[1] + 1, dtype=np.int64)
    return np.cumsum(targets * weights, axis=1) / np.cumsum(weights, axis=1)


def mean_target(targets: Array, weights: Floats | None, starts: Ints | None = None) -> Floats:
    """Each query's mean of its neighbours' `targets`; NaN for a flat list without weight."""
    targets = targets.astype(np.float64, copy=False)
    if starts is None:
        return running_means(targets, weights)[:, -1].copy()
    queries = len(starts) - 1
    owners = np.arange(queries, dtype=np.int64).repeat(np.diff(starts))
    sums = np.bincount(owners, targets if weights is None else targets * weights, queries)
    with np.errstate(invalid="ignore"):
        means: Floats = sums / np.bincount(owners, weights, queries)
    return means
