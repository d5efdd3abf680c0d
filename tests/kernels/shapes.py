"""Seeded data that is hard on heads, cells and product screens, beside that of `hostile`.

Each kind takes a generator and a shape, and returns rows and then queries in one matrix.
"""

import hostile
import numpy as np


def _low_rank(rng, shape):
    """Fewer dimensions than a head has axes, so that its last coordinate is rounding alone."""
    return rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1]))


def _late_variance(rng, shape):
    """The first rows, which give the axes, vary in one feature. The rest vary in all the others."""
    points = rng.normal(size=shape)
    first = min(200, shape[0] // 2)
    points[:first, 1:] = points[first:, 0] = 0
    return points


def _clusters(rng, shape):
    centres = 8 * rng.normal(size=(9, shape[1]))
    return centres[rng.integers(9, size=shape[0])] + rng.normal(size=shape)


def _lattice(rng, shape):
    """Copies, and ties that lie in different cells or on the planes between them."""
    points = np.zeros(shape)
    points[:, :2] = rng.integers(7, size=points[:, :2].shape)
    return points


def _strangers(rng, shape):
    """The last points, which become queries, are far from the others and vary in other ways."""
    points = _low_rank(rng, shape)
    last = points[-33:]
    last += rng.normal(size=last.shape) * 10.0 ** rng.integers(-1, 7, (len(last), 1))
    return points


def _varied_norms(rng, shape):
    return (0.5 + rng.normal(size=shape)) * 1000 ** rng.random((shape[0], 1))


def _mostly_zero(rng, shape):
    return rng.normal(size=shape) * (rng.random(shape) < 0.06)


KINDS = hostile.KINDS | {
    "low rank": _low_rank,
    "late variance": _late_variance,
    "clusters": _clusters,
    "lattice": _lattice,
    "strangers": _strangers,
    "varied norms": _varied_norms,
    "mostly zero": _mostly_zero,
}


def any_points(kind, rng):
    return hostile.any_problem(KINDS[kind], rng)


def any_filter(rng, rows, queries):
    """(skip, allowed). Ranges may be empty, cover everything, or reach beyond the rows."""
    skip = np.sort(rng.integers(-2, rows + 3, (queries, 2), dtype=np.int64), axis=1)
    if rng.random() < 0.5:
        skip[:] = skip[0]
    allowed = rng.random(rows) < rng.choice([0, 0.02, 0.5, 0.5, 0.95])
    return [(skip, None), (None, allowed), (skip, allowed)][rng.integers(3)]
