"""The defining arithmetic of each metric's key, in NumPy."""

import math
from collections.abc import Callable

import numpy as np

from fastnn._base.types import Floats

# Outside this range a sum of powers has overflowed, or may have lost terms to underflow.
_SAFE_SUMS = (1e-280, 1e280)


def keys_between(left: Floats, right: Floats, power: float) -> Floats:
    """The keys of pairs of points. Axis 0 is the feature; the other axes broadcast."""
    if power == 2:
        return _fold(left, right, np.add, lambda gap: np.square(gap, out=gap))
    if power in (1, math.inf):
        return _fold(left, right, np.add if power == 1 else np.maximum, np.abs)
    # float_power is the C library's pow, as in the compiled core; `**` may round differently.
    with np.errstate(over="ignore", under="ignore"):
        sums = _fold(left, right, np.add, lambda gap: np.float_power(np.abs(gap), power))
        keys: Floats = np.float_power(sums, 1 / power)
        unsafe = (sums < _SAFE_SUMS[0]) | (sums > _SAFE_SUMS[1])
        if unsafe.any():
            widest = keys_between(left, right, math.inf)
            unit = np.where(widest > 0, widest, 1)
            sums = _fold(left, right, np.add, lambda gap: np.float_power(np.abs(gap) / unit, power))
            keys = np.where(unsafe, widest * np.float_power(sums, 1 / power), keys)
    return keys


def _fold(
    left: Floats, right: Floats, combine: np.ufunc, term: Callable[[Floats], Floats]
) -> Floats:
    """Combine the features' terms from the first to the last."""
    if np.broadcast(left[0], right[0]).size < 256:  # too few pairs to repay a Python loop
        return combine.accumulate(term(left - right), axis=0)[-1]  # type: ignore[no-any-return]
    total = term(left[0] - right[0])
    for one, other in zip(left[1:], right[1:], strict=True):
        combine(total, term(one - other), out=total)
    return total
