"""The estimators that need no labels."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.neighbors import _lof, _unsupervised

from fastnn._base.types import Array
from fastnn._estimators.nearest import NearestSearch
from fastnn._estimators.parameters import Algorithm, MetricArgument
from fastnn._estimators.radius import RadiusSearch


class NearestNeighbors(NearestSearch, RadiusSearch, _unsupervised.NearestNeighbors):  # type: ignore[misc]
    """Find the k nearest training rows, or those within a radius.

    A subclass of `sklearn.neighbors.NearestNeighbors`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> fastnn.NearestNeighbors(n_neighbors=2).fit([[0], [1], [5]]).kneighbors([[4]])
    (array([[1., 3.]]), array([[2, 1]]))
    """

    if TYPE_CHECKING:  # see parameters.py

        def __init__(
            self,
            *,
            n_neighbors: int = 5,
            radius: float = 1.0,
            algorithm: Algorithm = "auto",
            leaf_size: int = 30,
            metric: MetricArgument = "minkowski",
            p: float | None = 2,
            metric_params: dict[str, Any] | None = None,
            n_jobs: int | None = None,
        ) -> None: ...


class LocalOutlierFactor(NearestSearch, _lof.LocalOutlierFactor):  # type: ignore[misc]
    """Find the rows whose surroundings are sparser than those of their k nearest rows.

    A subclass of `sklearn.neighbors.LocalOutlierFactor`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> fastnn.LocalOutlierFactor(n_neighbors=2).fit_predict([[0], [1], [2], [50]])
    array([ 1,  1,  1, -1])
    """

    if TYPE_CHECKING:  # see parameters.py

        def __init__(
            self,
            n_neighbors: int = 20,
            *,
            algorithm: Algorithm = "auto",
            leaf_size: int = 30,
            metric: MetricArgument = "minkowski",
            p: float | None = 2,
            metric_params: dict[str, Any] | None = None,
            contamination: float | str = "auto",
            novelty: bool = False,
            n_jobs: int | None = None,
        ) -> None: ...

    def _validate_params(self) -> None:
        if self.metric == "inner_product":
            raise ValueError(
                "a density needs distances from 0 up, and those of metric='inner_product' may be "
                "negative; use metric='cosine'"
            )
        super()._validate_params()

    def _local_reachability_density(self, distances_X: Array, neighbors_indices: Array) -> Any:
        """One infinite distance would make scores NaN, and a NaN score passes for an inlier."""
        if self._index is not None and (lonely := np.isinf(distances_X[:, -1])).any():
            raise ValueError(
                f"row {lonely.argmax()} of X shares a feature with fewer than "
                f"{distances_X.shape[1]} other rows, so its density is unknown; remove it, fill in "
                "its missing values, or lower n_neighbors"
            )
        return super()._local_reachability_density(distances_X, neighbors_indices)
