"""Neighbour graphs in one call."""

from typing import Any

from sklearn import neighbors
from sklearn.base import BaseEstimator

from fastnn._estimators.parameters import GraphMode, MetricArgument
from fastnn._estimators.unsupervised import NearestNeighbors


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: GraphMode = "connectivity",
    metric: MetricArgument = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Make the sparse graph that joins each row to its k nearest rows.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d), or a fitted `NearestNeighbors`
        The rows. A fitted estimator does the search itself.
    n_neighbors : int
        The number of edges from each row.
    mode : {"connectivity", "distance"}, default "connectivity"
        Whether an edge holds 1 or the distance.
    metric, p, metric_params
        As for `NearestNeighbors`.
    include_self : bool or "auto", default False
        Whether a row counts among its own neighbours; ``"auto"`` means in a connectivity graph.
    n_jobs : int, optional
        By default, all the cores that the process may use.

    Returns
    -------
    sparse matrix of shape (n, n)
        In CSR form, with each row's edges stored nearest first.

    Examples
    --------
    >>> fastnn.kneighbors_graph([[0], [1], [5]], 1, mode="distance").toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """
    options: dict[str, Any]
    options = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    if isinstance(X, BaseEstimator):
        return neighbors.kneighbors_graph(
            X, n_neighbors, mode=mode, include_self=include_self, **options
        )
    model = NearestNeighbors(n_neighbors=n_neighbors, **options).fit(X)
    return model.kneighbors_graph(_queries(model, include_self, mode), mode=mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: GraphMode = "connectivity",
    metric: MetricArgument = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Make the sparse graph that joins each row to those at most `radius` from it.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d), or a fitted `NearestNeighbors`
        The rows. A fitted estimator does the search itself.
    radius : float
        The boundary is included.
    mode : {"connectivity", "distance"}, default "connectivity"
        Whether an edge holds 1 or the distance.
    metric, p, metric_params
        As for `NearestNeighbors`.
    include_self : bool or "auto", default False
        Whether a row counts among its own neighbours; ``"auto"`` means in a connectivity graph.
    n_jobs : int, optional
        By default, all the cores that the process may use.

    Returns
    -------
    sparse matrix of shape (n, n)
        In CSR form. Each row's distances are stored nearest first.

    Examples
    --------
    >>> fastnn.radius_neighbors_graph([[0], [1], [5]], 2).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 0., 0.]])
    """
    options: dict[str, Any]
    options = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    if isinstance(X, BaseEstimator):
        return neighbors.radius_neighbors_graph(
            X, radius, mode=mode, include_self=include_self, **options
        )
    model = NearestNeighbors(radius=radius, **options).fit(X)
    return model.radius_neighbors_graph(_queries(model, include_self, mode), mode=mode)


def _queries(model: NearestNeighbors, include_self: Any, mode: str) -> Any:
    if include_self not in (True, False, "auto"):
        raise ValueError(f"include_self must be True, False or 'auto', not {include_self!r}")
    included = mode == "connectivity" if include_self == "auto" else include_self
    return model._fit_X if included else None
