"""Probabilities and intervals, calibrated on the errors of held-out predictions."""

import math

import numpy as np

from fastnn._base.advice import advise
from fastnn._base.types import Array, Floats
from fastnn._learn import loops

SPREAD_NEIGHBOURS = 16
_SMOOTHINGS = (0.0003, 0.001, 0.003, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.5)
_FLOOR_SHARE = 0.5
_LOG_2 = 0.6931471805599453


def smoothed(shares: Floats, smoothing: float, classes: int) -> Floats:
    """A class that no neighbour has is still possible, so a little of the vote is spread evenly."""
    return shares * (1 - smoothing) + smoothing / classes


def best_smoothing(shares: Floats, weights: Floats, classes: int) -> tuple[float, float]:
    """The smoothing with the least log loss, and that loss. `shares` are of the true classes."""
    losses = [
        float(np.average(-_log(smoothed(shares, smoothing, classes)), weights=weights))
        for smoothing in _SMOOTHINGS
    ]
    # A few held-out rows cannot show that misses are rarer than one in their number.
    allowed = [i for i, each in enumerate(_SMOOTHINGS) if each >= min(0.5, 1 / len(shares))]
    best = min(allowed, key=losses.__getitem__)
    return _SMOOTHINGS[best], losses[best]


def _log(values: Floats) -> Floats:
    """The natural logarithm to about 1e-10, with the same bits on every machine."""
    fractions, exponents = np.frexp(values)
    ratios = (fractions - 1) / (fractions + 1)  # log(x) = 2 atanh((x - 1) / (x + 1))
    series = np.zeros(len(values))
    for power in range(19, 0, -2):
        series = series * ratios * ratios + 2 / power
    logs: Floats = series * ratios + exponents * _LOG_2
    return logs


def spreads(targets: Floats, predictions: Floats, k: int) -> Floats:
    """How far the nearest neighbours' `targets` typically are from each prediction."""
    near = targets[:, : max(k, SPREAD_NEIGHBOURS)]
    means: Floats = loops.row_sums(np.abs(near - predictions[:, None])) / near.shape[1]
    return means


def relative_errors(errors: Floats, spread: Floats) -> tuple[Array, float]:
    """The sorted ratios of error to spread, and the floor that is added to each spread."""
    floor = _FLOOR_SHARE * float(spread.mean() + np.abs(errors).mean()) / 2 or 1.0
    return np.sort(np.abs(errors) / (spread + floor)), floor


def interval_factor(ratios: Floats, coverage: float) -> float:
    """The multiple of a spread that covers this share of new rows, by conformal prediction."""
    rank = math.ceil(round((len(ratios) + 1) * coverage, 9))
    if rank <= len(ratios):
        return float(ratios[max(rank, 1) - 1])
    advise(
        f"{len(ratios)} held-out rows cannot bound an interval of coverage {coverage:g}, so it is "
        f"infinite; ask for at most {math.floor(1e4 * len(ratios) / (len(ratios) + 1)) / 1e4:g}"
    )
    return math.inf
