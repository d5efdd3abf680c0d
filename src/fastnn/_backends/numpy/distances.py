"""The defining arithmetic of each metric's key, in NumPy."""

from collections.abc import Callable

import numpy as np

from fastnn._base.types import Array, Floats
from fastnn._contract.metric import Metric

# Outside this range a sum of powers has overflowed, or may have lost terms to underflow.
_SAFE_SUMS = (1e-280, 1e280)


def keys_between(left: Floats, right: Floats, metric: Metric) -> Floats:
    """The keys of pairs of points. Axis 0 is the feature; the other axes broadcast."""
    if metric.key == "minkowski":
        return _minkowski(left, right, metric.power)
    return _KEYS[metric.key](left, right)


def _absolute_difference(one: Floats, other: Floats) -> Floats:
    difference = one - other
    return np.abs(difference, out=difference)


def _squared_difference(one: Floats, other: Floats) -> Floats:
    difference = one - other
    return np.square(difference, out=difference)


def _minkowski(left: Floats, right: Floats, power: float) -> Floats:
    # float_power is the C library's pow, as in the compiled core; `**` may round differently.
    with np.errstate(over="ignore", under="ignore"):
        sums = _fold(left, right, lambda a, b: np.float_power(_absolute_difference(a, b), power))
        keys: Floats = np.float_power(sums, 1 / power)
        unsafe = (sums < _SAFE_SUMS[0]) | (sums > _SAFE_SUMS[1])
        if unsafe.any():
            widest = _KEYS["chebyshev"](left, right)
            unit = np.where(widest > 0, widest, 1)
            sums = _fold(
                left, right, lambda a, b: np.float_power(_absolute_difference(a, b) / unit, power)
            )
            keys = np.where(unsafe, widest * np.float_power(sums, 1 / power), keys)
    return keys


def _nan_euclidean(left: Floats, right: Floats) -> Floats:
    sums = _fold(left, right, lambda a, b: np.fmax(_squared_difference(a, b), 0))  # fmax drops NaN
    shared = _count(~np.isnan(left), ~np.isnan(right), np.logical_and)
    return np.where(shared > 0, sums / np.maximum(shared, 1) * len(left), np.inf)


def _count(left: Array, right: Array, holds: np.ufunc) -> Floats:
    return _fold(left, right, lambda a, b: holds(a, b).astype(np.int32)).astype(np.float64)


def _fold(
    left: Array, right: Array, term: Callable[[Array, Array], Array], combine: np.ufunc = np.add
) -> Array:
    """Combine the features' terms from the first to the last."""
    if np.broadcast(left[0], right[0]).size < 256:  # too few pairs to repay a Python loop
        return combine.accumulate(term(left, right), axis=0)[-1]  # type: ignore[no-any-return]
    # Without broadcasting, all the terms take no more room than the points do.
    terms = iter(term(left, right)) if left.shape == right.shape else map(term, left, right)
    total: Array = np.ascontiguousarray(next(terms))
    for each in terms:
        combine(total, each, out=total)
    return total


_KEYS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "sqeuclidean": lambda left, right: _fold(left, right, _squared_difference),
    "manhattan": lambda left, right: _fold(left, right, _absolute_difference),
    "chebyshev": lambda left, right: _fold(left, right, _absolute_difference, np.maximum),
    "inner_product": lambda left, right: 0.0 - _fold(left, right, np.multiply),
    "hamming": lambda left, right: _count(left, right, np.not_equal),
    "nan_euclidean": _nan_euclidean,
}
