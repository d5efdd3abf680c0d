"""The metrics: the key that orders rows, what each allows, and how keys become distances."""

import dataclasses
import math
from numbers import Real
from typing import Any, Literal

import numpy as np

from fastnn._base.arguments import one_of
from fastnn._base.types import Floats

_MAX_GUESS_ERROR_IN_FLOATS = 8


@dataclasses.dataclass(frozen=True, slots=True)
class Metric:
    """Backends read only `key`, `power`, `allows_tree` and `screen`."""

    name: str
    key: str
    """What a backend computes, in float64, from the first feature to the last, with no FMA:

    sqeuclidean    the sum of gap^2
    manhattan      the sum of |gap|
    chebyshev      the largest |gap|
    minkowski      (the sum of |gap|^power)^(1 / power)
    inner_product  0.0 minus the sum of products, which starts at 0.0
    hamming        how many features differ
    nan_euclidean  the sum of gap^2 over shared features / shared * width; inf if none is shared

    For cosine, haversine and hamming, the search layer puts a searcher in front of the backend's.
    """
    power: float = 2.0
    screen: str | None = None
    """The bound by which a narrow type can rule rows out."""
    reported_as: Literal["key", "root", "half"] = "key"
    allows_tree: bool = True
    allows_sparse: bool = False
    allows_nan: bool = False
    negative_keys: bool = False
    reads_places: bool = False
    """Its two features are a latitude and a longitude, so they must not be scaled."""
    counts_differences: bool = False
    """It only asks whether two values are equal, so a category needs one column, not one-hot."""
    refuses_underflow: bool = False
    """Its keys are sums of squares in the user's own units, which may be too small for that."""

    def report(self, keys: Floats) -> Floats:
        """Turn keys into distances, in place."""
        if self.reported_as == "root":
            np.sqrt(keys, out=keys)
        elif self.reported_as == "half":
            keys *= 0.5
        return keys

    def largest_keys(self, radii: Floats) -> Floats:
        """For each radius, the largest key whose reported distance is within it."""
        if self.reported_as == "key":
            return radii.copy()
        with np.errstate(over="ignore", under="ignore"):
            keys = radii * (radii if self.reported_as == "root" else 2)
            # Reporting is monotonic, and the first guess is within a few floats of the boundary.
            # The steps are counted, since flush-to-zero would make subnormal keys all look alike.
            for _ in range(_MAX_GUESS_ERROR_IN_FLOATS):
                beyond = self.report(keys.copy()) > radii
                above = np.nextafter(keys, np.inf)
                inside = (self.report(above.copy()) <= radii) & (above > keys)
                if not (beyond | inside).any():
                    break
                keys = np.where(inside, above, np.where(beyond, np.nextafter(keys, -np.inf), keys))
        return keys

    def check_weights(self, weights: Any) -> None:
        if self.negative_keys and isinstance(weights, str) and weights == "distance":
            raise ValueError(
                f"weights='distance' has no meaning with metric={self.name!r}, whose distances "
                "can be negative; use weights='uniform', or metric='cosine'"
            )


_SQUARES: dict[str, Any] = {"key": "sqeuclidean", "screen": "sqeuclidean"}
_METRICS = {
    metric.name: metric
    for metric in (
        Metric(
            "euclidean", **_SQUARES, reported_as="root", allows_sparse=True, refuses_underflow=True
        ),
        Metric("sqeuclidean", **_SQUARES, allows_sparse=True, refuses_underflow=True),
        Metric("cosine", **_SQUARES, reported_as="half", allows_sparse=True),
        Metric("manhattan", "manhattan", power=1.0, screen="manhattan"),
        Metric("chebyshev", "chebyshev", power=math.inf),
        Metric("minkowski", "minkowski"),
        Metric(
            "inner_product",
            "inner_product",
            screen="inner_product",
            allows_tree=False,
            allows_sparse=True,
            negative_keys=True,
        ),
        Metric("haversine", **_SQUARES, reads_places=True),
        Metric("hamming", "hamming", counts_differences=True),
        Metric(
            "nan_euclidean",
            "nan_euclidean",
            reported_as="root",
            allows_tree=False,
            allows_nan=True,
            refuses_underflow=True,
        ),
    )
}
_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_NAMED_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
METRIC_NAMES = (*_METRICS, *_ALIASES)


def as_metric(metric: Any, p: Any = 2) -> Metric:
    name = one_of(metric, "metric", METRIC_NAMES)
    found = _METRICS[_ALIASES.get(name, name)]
    if name != "minkowski":
        if p not in (2, found.power):
            raise ValueError(f"p={p!r} has no effect on metric={metric!r}; use metric='minkowski'")
        return found
    if not isinstance(p, Real) or not float(p) >= 1:
        raise ValueError(f"p must be a number that is at least 1, not {p!r}")
    if float(p) in _NAMED_POWERS:
        return _METRICS[_NAMED_POWERS[float(p)]]
    return dataclasses.replace(found, power=float(p))
