"""The floating-point screen: a matrix product that can only rule rows out.

Let q and x be a query and a row, moved by a common centre and scaled by a power of two, u the
unit roundoff of the screen's type, t the number of products, and N = |q|^2 + |x|^2. The score is

    q.x - (1 - slack) |x|^2 / 2,

so in exact arithmetic (1 - slack) |q|^2 - 2 score = |q - x|^2 - slack N. Rounding adds at most

- 8 u N from centring and narrowing the points: each coordinate moves by at most 2u of itself, so
  |q - x| moves by at most 2u (|q| + |x|), and |q - x| <= |q| + |x| <= sqrt(2N);
- 2 (t + 1) u N from the product, in any order, with or without FMA: its t + 1 terms have
  magnitudes that sum to at most N;
- (t + 4) u N from the two norms and the floor;
- 2 (t + 2) u N from the key itself, whose relative error is (t + 2) u, as |q - x|^2 <= 2N.

That is (5t + 18) u N to first order. slack = (6t + 32) u covers the higher orders while it is
below 1/16, and beyond that the screen is not used. Underflow adds under one smallest normal
number a product, and a key loses under one a term; `floors` adds both. So every row whose key is
within the limit reaches the floor.
"""

import numpy as np
from numpy.typing import DTypeLike

from fastnn._base.types import Array, Floats

MOST_SLACK = 1 / 16


def slack(terms: int, dtype: DTypeLike) -> float:
    return (6 * terms + 32) * float(np.finfo(dtype).eps) / 2


def floors(limits: Floats, query_terms: Floats, scale: float, terms: int, like: Array) -> Array:
    """The least score of a row within `limits`; `query_terms` is (1 - slack) |q|^2."""
    underflow = 4 * terms * float(np.finfo(like.dtype).tiny)
    with np.errstate(over="ignore", under="ignore"):
        reach = (limits + terms * np.finfo(np.float64).tiny) * scale * scale + underflow
        lowest = ((query_terms - reach) / 2).astype(like.dtype)
        rounded_down: Array = np.nextafter(lowest, like.dtype.type(-np.inf))
    return rounded_down
