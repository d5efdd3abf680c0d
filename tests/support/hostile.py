"""Seeded data that is hard on screens, bounds and tie rules."""

import numpy as np
from hypothesis import strategies as st


def _offset(rng, shape):
    return 10.0 ** rng.integers(3, 13) + rng.integers(-9, 9, shape) / 8


def _mixed_scales(rng, shape):
    return rng.normal(size=shape) * 10.0 ** rng.integers(-8, 9, shape[1])


def _near_ties(rng, shape):
    """A few points, each repeated with differences far below float32's resolution."""
    centres = rng.normal(size=(3, shape[1]))
    return centres[rng.integers(3, size=shape[0])] + rng.normal(size=shape) * 1e-9


def _half_steps(rng, shape):
    """Values midway between the levels of a coarse grid, where rounding errs the most."""
    return rng.choice([-127.5, -0.51, -0.49, 0.49, 0.51, 127.5], shape)


def _outliers(rng, shape):
    wild = rng.random((shape[0], 1)) < 0.03
    return rng.normal(size=shape) * np.where(wild, 10.0 ** rng.integers(2, 40), 1)


KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(3, size=shape) * 0.1,
    "constant": lambda rng, shape: np.full(shape, 0.3),
    "saturated": lambda rng, shape: rng.choice([0, 255], shape).astype(np.uint8),
    "bytes": lambda rng, shape: rng.integers(256, size=shape, dtype=np.uint8),
    "float32": lambda rng, shape: (30_000 + rng.normal(size=shape)).astype(np.float32),
    "sorted": lambda rng, shape: np.sort(rng.normal(size=shape), axis=0),
    "huge": lambda rng, shape: rng.normal(size=shape) * 1e149,
    "small": lambda rng, shape: rng.integers(-99, 99, shape) * 1e-133,
    "exponential": lambda rng, shape: 2.0 ** rng.integers(-200, 200, shape),
    "offset": _offset,
    "mixed scales": _mixed_scales,
    "near ties": _near_ties,
    "half steps": _half_steps,
    "outliers": _outliers,
}


def any_problem(make_points, rng):
    """(rows, queries, k), in sizes on both sides of the edges of tiles, words and lists."""
    rows = rng.choice([1, 2, 15, 16, 17, 63, 64, 65, 129, 400, 1100, 2500])
    width = rng.choice([1, 2, 3, 4, 5, 7, 8, 9, 16, 31, 33, 70])
    queries = rng.choice([1, 2, 3, 5, 6, 7, 13, 33])
    k = min(rows, rng.choice([1, 1, 2, 5, 17, 48, 49, 300]))
    points = make_points(rng, (rows + queries, width))
    return points[:rows], points[rows:], int(k)


def problems(kind):
    """A strategy for `any_problem`. Hypothesis draws only the seed."""
    generators = st.integers(0, 2**32).map(np.random.default_rng)
    return generators.map(lambda rng: any_problem(KINDS[kind], rng))
