"""From neighbours to predictions: weights, votes and means."""

from collections.abc import Iterator

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._inputs.labelled import encode

WEIGHTS = ("uniform", "distance")


def weights_of(distances: Floats, weights: str) -> Floats | None:
    """None for uniform weights. Neighbours at distance 0 take all of a query's weight."""
    if weights == "uniform":
        return None
    # 1 / distance, times a power of two that brings a query's largest weight to about 1. That
    # changes no bit of a vote or a mean, except that they stay within the range of float64.
    nearest = distances[:, :1]
    unit = np.ldexp(0.5, np.frexp(nearest)[1])
    with np.errstate(divide="ignore", over="ignore"):
        return np.where(nearest == 0, distances == 0, unit / distances)


def tally(codes: Ints, classes: int, weights: Floats | None) -> Array:
    """Each query's total weight for each class, added from the nearest neighbour on."""
    cells = codes + np.arange(0, len(codes) * classes, classes)[:, None]
    totals = np.bincount(
        cells.ravel(), None if weights is None else weights.ravel(), len(codes) * classes
    )
    return totals.reshape(len(codes), classes)


def vote(labels: Array, rows: Ints, weights: Floats | None) -> Array:
    """The winning label among each query's `rows`; a tie goes to the smallest label."""
    if rows.shape[1] == 1 or not len(rows):
        return labels[rows[:, 0]]
    if rows.size < len(labels):
        classes, codes = encode(labels[rows])
    else:
        classes, codes = encode(labels)
        codes = codes[rows]
    seats, seated = _seats(codes, len(classes))
    best = tally(seats, seated.shape[1], weights).argmax(axis=1)
    winners: Array = classes[seated[np.arange(len(rows)), best]]
    return winners


def running_votes(codes: Ints, classes: int, weights: Floats | None) -> Iterator[Ints]:
    """The winning class after one neighbour, after two, and so on."""
    seats, seated = _seats(codes, classes)
    queries = np.arange(len(codes))
    totals = np.zeros(seated.shape)
    leader, lead = seats[:, 0], np.zeros(len(codes))
    for place, seat in enumerate(seats.T):
        total = totals[queries, seat] + (1 if weights is None else weights[:, place])
        totals[queries, seat] = total
        leader = np.where((total > lead) | ((total == lead) & (seat < leader)), seat, leader)
        lead = np.maximum(lead, total)
        yield seated[queries, leader]


def running_means(targets: Floats, weights: Floats | None) -> Floats:
    """Column j is the mean of each query's first j + 1 targets."""
    if weights is None:
        return np.cumsum(targets, axis=1) / np.arange(1, targets.shape[1] + 1)
    return np.cumsum(targets * weights, axis=1) / np.cumsum(weights, axis=1)


def mean_target(targets: Array, weights: Floats | None) -> Floats:
    """Each query's mean of its neighbours' `targets`, as `running_means` gives it."""
    return running_means(targets.astype(np.float64, copy=False), weights)[:, -1].copy()


def _seats(codes: Ints, classes: int) -> tuple[Ints, Ints]:
    """Renumber the classes query by query, in order, so that a tally needs at most k columns.

    Returns each neighbour's seat, and the class in each seat.
    """
    if classes <= codes.shape[1]:
        return codes, np.broadcast_to(np.arange(classes), (len(codes), classes))
    order = np.argsort(codes, axis=1)
    ascending = np.take_along_axis(codes, order, axis=1)
    is_new = np.diff(ascending, axis=1, prepend=ascending[:, :1]) > 0
    ranks = np.cumsum(is_new, axis=1, dtype=np.int64)
    seats, seated = np.empty_like(codes), np.zeros_like(codes)
    np.put_along_axis(seats, order, ranks, axis=1)
    np.put_along_axis(seated, ranks, ascending, axis=1)
    return seats, seated
