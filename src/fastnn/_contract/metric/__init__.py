"""The metrics: the key that orders rows, what each allows, and how keys become distances.

A metric that is not simply a key has a module here, with a searcher that wraps the backend's.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from fastnn._base.arguments import one_of
from fastnn._base.types import Array, Floats
from fastnn._contract.backend import Setup
from fastnn._contract.csr import Csr
from fastnn._contract.metric.cosine import CosineSearcher
from fastnn._contract.metric.hamming import HammingSearcher
from fastnn._contract.metric.haversine import HaversineSearcher, check_places
from fastnn._contract.request import Searcher
from fastnn._contract.rows import Rows

_MAX_GUESS_ERROR_IN_FLOATS = 8


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Metric:
    """Backends read only `key`, `power`, `allows_tree`, `negative_keys` and `screen`."""

    name: str
    key: str
    """What a backend computes, in float64, from the first feature to the last, with no FMA:

    sqeuclidean    the sum of difference^2
    manhattan      the sum of |difference|
    chebyshev      the largest |difference|
    minkowski      (the sum of |difference|^power)^(1 / power)
    inner_product  0.0 minus the sum of products, which starts at 0.0
    hamming        how many features differ
    nan_euclidean  sqeuclidean over the shared features / shared * width; inf if none is shared
    """
    power: float = 2.0
    screen: str | None = None
    """The name of the bound that its screens (quantised prefilters) use, if it has any."""
    wrapper: Callable[[Rows | Csr, Setup], Searcher] | None = None
    """Makes a searcher that transforms rows, queries or keys around the backend's."""
    check: Callable[[Array | Csr, str, int], None] | None = None
    """Raises for invalid rows. It takes the rows, their name and the first row's number."""
    reported_as: Literal["key", "root", "half"] = "key"
    allows_tree: bool = True
    allows_sparse: bool = False
    allows_nan: bool = False
    negative_keys: bool = False
    ignores_length: bool = False
    """It compares the rows' directions alone."""
    reads_places: bool = False
    """Its two features are a latitude and a longitude, so they must not be scaled."""
    counts_differences: bool = False
    """It only asks whether two values are equal, so a category needs one column, not one-hot."""
    refuses_underflow: bool = False
    """Its keys are sums of squares in the user's own units, so tiny differences can underflow."""

    @property
    def p(self) -> float:
        """The argument of `as_metric` that gives this metric again."""
        return self.power if self.key == "minkowski" else 2.0

    def check_options(self, algorithm: str, is_sparse: bool, name: str) -> None:
        if is_sparse and (not self.allows_sparse or algorithm == "kd_tree"):
            raise ValueError(
                f"{name} is sparse, which works with the Euclidean and cosine metrics and the "
                "inner product, and without a kd-tree; choose those, or convert it with toarray()"
            )
        if algorithm == "kd_tree" and not self.allows_tree:
            raise ValueError(
                f"a kd-tree cannot search by metric={self.name!r}; use algorithm='auto' or 'brute'"
            )

    def report(self, keys: Floats) -> Floats:
        """Turn keys into distances, in place."""
        if self.reported_as == "root" and keys.size == 1:
            keys[...] = np.sqrt(keys)  # NumPy is slow to work in place on a single value
        elif self.reported_as == "root":
            np.sqrt(keys, keys)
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
            # The loop is bounded, since under flush-to-zero all subnormal keys compare equal.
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
        Metric(
            "cosine",
            **_SQUARES,
            reported_as="half",
            wrapper=CosineSearcher,
            allows_sparse=True,
            ignores_length=True,
        ),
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
        Metric(
            "haversine",
            **_SQUARES,
            wrapper=HaversineSearcher,
            check=check_places,
            reads_places=True,
        ),
        Metric("hamming", "hamming", wrapper=HammingSearcher, counts_differences=True),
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
_METRICS |= {"l2": _METRICS["euclidean"]} | dict.fromkeys(
    ["l1", "cityblock"], _METRICS["manhattan"]
)
_NAMED_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
METRIC_NAMES = tuple(_METRICS)
# The same names, for type checkers.
MetricName: TypeAlias = Literal[
    "euclidean", "l2", "sqeuclidean", "cosine", "manhattan", "l1", "cityblock", "chebyshev",
    "minkowski", "inner_product", "haversine", "hamming", "nan_euclidean",
]  # fmt: skip


def as_metric(metric: Any, p: Any = 2) -> Metric:
    is_known = type(metric) is str and metric in _METRICS
    found = _METRICS[metric if is_known else one_of(metric, "metric", _METRICS)]
    if found.key != "minkowski":
        if p not in (2, found.power):
            raise ValueError(f"p={p!r} has no effect on metric={metric!r}; use metric='minkowski'")
        return found
    if not isinstance(p, Real) or not float(p) >= 1:
        raise ValueError(f"p must be a number that is at least 1, not {p!r}")
    if float(p) in _NAMED_POWERS:
        return _METRICS[_NAMED_POWERS[float(p)]]
    return _minkowski(float(p))


@functools.lru_cache(maxsize=64)
def _minkowski(power: float) -> Metric:
    return dataclasses.replace(_METRICS["minkowski"], power=power)
