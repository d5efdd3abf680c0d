"""The clustering estimators."""

import inspect
import types
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, Self

from scipy.sparse import issparse
from sklearn.cluster import _dbscan
from sklearn.cluster._hdbscan import hdbscan as _hdbscan
from sklearn.utils.validation import _check_sample_weight, validate_data

from fastnn._estimators import cluster_steps
from fastnn._estimators.arguments import refuse_rounded_integers, searched_metric
from fastnn._estimators.declining import Declined
from fastnn._estimators.parameters import Algorithm, MetricArgument
from fastnn._estimators.storage import Stored
from fastnn._inputs.columns import column_names
from fastnn._inputs.frames import check_frame
from fastnn._inputs.places import check_place_names
from fastnn._inputs.sparse import check_scipy
from fastnn._inputs.vectors import stacked


class HDBSCAN(Stored, _hdbscan.HDBSCAN):  # type: ignore[misc]
    """Find clusters of varying density, from an exact minimum spanning tree.

    A subclass of `sklearn.cluster.HDBSCAN`, with its parameters, methods and attributes.
    ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> fastnn.HDBSCAN(min_cluster_size=2).fit_predict([[0], [1], [10], [12], [99]])
    array([ 0,  0,  1,  1, -1])
    """

    if TYPE_CHECKING:  # see parameters.py

        def __init__(
            self,
            min_cluster_size: int = 5,
            min_samples: int | None = None,
            cluster_selection_epsilon: float = 0.0,
            max_cluster_size: int | None = None,
            metric: MetricArgument = "euclidean",
            metric_params: dict[str, Any] | None = None,
            alpha: float = 1.0,
            algorithm: Algorithm = "auto",
            leaf_size: int = 40,
            n_jobs: int | None = None,
            cluster_selection_method: Literal["eom", "leaf"] = "eom",
            allow_single_cluster: bool = False,
            store_centers: Literal["centroid", "medoid", "both"] | None = None,
            copy: bool | str = "warn",
        ) -> None: ...

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            The rows. One with an infinite value gets the label -2, and one with a NaN gets -3.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        steps = {
            "validate_data": _validated,
            "_hdbscan_brute": _hierarchy_or(_hdbscan._hdbscan_brute),
            "_hdbscan_prims": _hierarchy_or(_hdbscan._hdbscan_prims),
            "warn": warnings.warn if self.metric == "precomputed" else _warn_unless_about_copy,
        }
        with self._unchanged_on_error():
            self._validate_params()
            _with_globals(_hdbscan.HDBSCAN.fit, steps)(self, X, y)
        return self


class DBSCAN(Stored, _dbscan.DBSCAN):  # type: ignore[misc]
    """Find clusters of at least a given density, without storing the rows' neighbours.

    A subclass of `sklearn.cluster.DBSCAN`, with its parameters, methods and attributes.
    ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> fastnn.DBSCAN(eps=2, min_samples=2).fit_predict([[0], [1], [10], [12], [99]])
    array([ 0,  0,  1,  1, -1])
    """

    if TYPE_CHECKING:  # see parameters.py

        def __init__(
            self,
            eps: float = 0.5,
            *,
            min_samples: int = 5,
            metric: MetricArgument = "euclidean",
            metric_params: dict[str, Any] | None = None,
            algorithm: Algorithm = "auto",
            leaf_size: int = 30,
            p: float | None = None,
            n_jobs: int | None = None,
        ) -> None: ...

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n,), optional
            How much each row counts towards `min_samples`. It may be negative.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._unchanged_on_error():
            self._validate_params()
            with suppress(Declined):
                rows = _validated(self, X, accept_sparse="csr")
                if sample_weight is not None:
                    sample_weight = _check_sample_weight(sample_weight, rows)
                metric = cluster_steps.dbscan_metric(self, rows)
                cluster_steps.fit_dbscan(self, rows, metric, sample_weight)
                return self
            super().fit(X, y, sample_weight)
        return self


def _with_globals(method: Any, replacements: dict[str, Any]) -> Callable[..., Any]:
    """A copy of a method, without its decorators, that finds other values under these names.

    `HDBSCAN.fit` calls functions of its module, which a subclass cannot override. The copy keeps
    all that scikit-learn does around them, and leaves its module as it is for other threads.
    """
    function = inspect.unwrap(method)
    namespace = function.__globals__ | replacements
    return types.FunctionType(function.__code__, namespace, closure=function.__closure__)


def _hierarchy_or(original: Callable[..., Any]) -> Callable[..., Any]:
    def hierarchy(X: Any, **options: Any) -> Any:
        with suppress(Declined):
            metric = cluster_steps.hdbscan_metric(X, options)
            return cluster_steps.hdbscan_hierarchy(X, metric, options)
        return original(X, **options)

    return hierarchy


def _warn_unless_about_copy(message: Any, *args: Any, **options: Any) -> None:
    """scikit-learn warns that the default of `copy` will change. Only "precomputed" heeds it."""
    if "`copy`" not in str(message):
        warnings.warn(message, *args, **options)


def _validated(model: Any, X: Any, **options: Any) -> Any:
    """scikit-learn's checks, and fastnn's of the mistakes that those let through."""
    X = stacked(X, "X")
    if issparse(X):
        check_scipy(X, "X")
    check_frame(X, "X")
    rows = validate_data(model, X, **options)
    refuse_rounded_integers(X, rows)
    metric = searched_metric(model.metric, 2, None)
    if metric and metric.reads_places:
        check_place_names(column_names(X), "X")
    return rows
