"""Metric names, and the relation between a reported distance and the key that orders rows."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.arguments import one_of
from fastnn._base.types import Floats

_POWERS = {
    "euclidean": 2.0,
    "sqeuclidean": 2.0,
    "cosine": 2.0,
    "manhattan": 1.0,
    "chebyshev": math.inf,
}
_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_NAMED_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
METRIC_NAMES = (*_POWERS, "minkowski", *_ALIASES)


class Metric(NamedTuple):
    """A metric. Backends see only `power`: keys are squared distances at 2, else distances."""

    name: str
    power: float

    def report(self, keys: Floats) -> Floats:
        """Turn keys into distances, in place."""
        if self.name == "euclidean":
            np.sqrt(keys, out=keys)
        elif self.name == "cosine":
            keys *= 0.5
        return keys

    def key_above(self, radius: float) -> float:
        """A key no smaller than any whose reported distance is within `radius`."""
        key = {"euclidean": radius * radius, "cosine": 2 * radius}.get(self.name, radius)
        # A root rounds to `radius` or less only from below radius^2 (1 + 2^-53)^2.
        return key * (1 + 2.0**-50)


def as_metric(metric: Any, p: Any = 2) -> Metric:
    name = one_of(metric, "metric", METRIC_NAMES)
    name = _ALIASES.get(name, name)
    if name != "minkowski":
        if p not in (2, _POWERS[name]):
            raise ValueError(f"p={p!r} has no effect on metric={metric!r}; use metric='minkowski'")
        return Metric(name, _POWERS[name])
    if not isinstance(p, Real) or not float(p) >= 1:
        raise ValueError(f"p must be a number that is at least 1, not {p!r}")
    return Metric(_NAMED_POWERS.get(float(p), name), float(p))
