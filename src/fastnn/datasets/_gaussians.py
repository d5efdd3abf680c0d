"""Synthetic data: two Gaussian classes."""

from typing import Any

import numpy as np

from fastnn._base.arguments import whole_number
from fastnn._base.types import Floats
from fastnn._learn.folds import as_generator

_PLANE_MEANS = ((1, 3), (3.5, -2.5))
_PLANE_COVARIANCES = (((1, 0), (0, 25)), ((2, 1), (1, 15)))
_GAP_BETWEEN_MEANS = 2


def make_gaussians(n: int = 600, d: int = 2, *, random_state: Any = None) -> Floats:
    """Draw two overlapping Gaussian classes of equal size, in shuffled order.

    For ``d=2``, class 0 has mean (1, 3) and covariance [[1, 0], [0, 25]], and class 1 has mean
    (3.5, -2.5) and covariance [[2, 1], [1, 15]]. For any other `d`, both have unit variance, and
    their means lie 2 apart, differing equally in every feature.

    Parameters
    ----------
    n : int, default 600
        How many rows. If it is odd, class 0 gets the extra one.
    d : int, default 2
        How many features.
    random_state : int or numpy.random.Generator, optional
        Makes the draw repeatable.

    Returns
    -------
    ndarray of shape (n, d + 1)
        The features, then the class: 0 or 1.

    Examples
    --------
    >>> data = fastnn.datasets.make_gaussians(random_state=0)
    >>> data.shape, int(data[:, -1].sum())
    ((600, 3), 300)
    """
    n, d = whole_number(n, "n"), whole_number(d, "d")
    rng = as_generator(random_state)
    labels = rng.permutation(n) % 2
    points = rng.standard_normal((n, d))
    if d == 2:
        for label, root in enumerate(np.linalg.cholesky(_PLANE_COVARIANCES)):
            members = labels == label
            points[members] = points[members] @ root.T + _PLANE_MEANS[label]
    else:
        points += labels[:, None] * (_GAP_BETWEEN_MEANS / np.sqrt(d))
    return np.column_stack([points, labels])
