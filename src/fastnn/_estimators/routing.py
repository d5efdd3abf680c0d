"""What `patch_sklearn` puts in scikit-learn. Each public function makes one replacement.

`fit` is untouched and nothing is kept between calls: a search reads the model's rows afresh. So a
model is the same with and without the patch, and its index cannot go stale.

fastnn declines a call by raising ValueError or TypeError, whether the input is bad, beyond its
limits or not worth it. The original then answers, or gives its own error.
"""

import functools
import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context, get_config
from sklearn.metrics import pairwise_distances_argmin_min

from fastnn._backends.registry import current_backend
from fastnn._base.arguments import neighbour_count
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.metric import Metric
from fastnn._estimators import costs
from fastnn._estimators.arguments import (
    can_search,
    is_plain,
    rows_if_equal,
    searched_metric,
    threads_for,
    validated,
)
from fastnn._estimators.imputer import KNNImputer
from fastnn._estimators.ragged import Ragged
from fastnn._inputs.features import Matrix, as_queries, as_training
from fastnn._learn.voting import Votes
from fastnn._search.exact_index import ExactIndex, own_rows

_log = logging.getLogger("fastnn.sklearn")
_DECLINED = (ValueError, TypeError)
_BY_PRODUCT = ("cosine", "euclidean", "l2")  # scikit-learn's fallback keeps float32 for these
_ARGMIN_METRICS = (*_BY_PRODUCT, "sqeuclidean", "manhattan", "cityblock", "l1")
_NORM_HINTS = ("X_norm_squared", "Y_norm_squared")  # Birch passes one, to save a sum


def kneighbors(original: Any) -> Any:
    def ours(
        self: Any, X: Any = None, n_neighbors: Any = None, return_distance: bool = True
    ) -> Any:
        metric = _fitted_metric(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        k = neighbour_count(k, self.n_samples_fit_ - (X is None), "n_neighbors")
        costs.check_nearest(_job(self, X, metric), k)
        index, queries, skip = _prepare(self, metric, X)
        keys, rows = index.nearest(queries, k, name="X", skip=skip)
        if not return_distance:
            return rows
        return _as_given(index.metric.report(keys), metric, self._fit_X, X), rows

    return _method(original, ours)


def radius_neighbors(original: Any) -> Any:
    def ours(
        self: Any,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        metric = _fitted_metric(self)
        if sort_results and not return_distance:
            raise ValueError("sort_results needs return_distance")
        radius = self.radius if radius is None else radius
        job = _job(self, X, metric)
        costs.check_radius(job, sort_results)
        if metric.name == "nan_euclidean" and np.max(radius) == np.inf:
            raise ValueError("scikit-learn puts rows that share no feature outside every radius")
        index, queries, skip = _prepare(self, metric, X)
        costs.check_output(job, index, queries, radius, sort_results)
        lists = index.within(queries, radius, name="X", skip=skip, by_row=not sort_results)
        found = Ragged.reported(lists, metric)
        if return_distance:
            found = found._replace(distances=_as_given(found.distances, metric, self._fit_X, X))
        return found.as_objects(return_distance)

    return _method(original, ours)


def imputer_transform(original: Any) -> Any:
    def ours(self: Any, X: Any) -> Any:
        _metric(self.metric, None, None)
        return KNNImputer.transform(self, X)

    return _method(original, ours)


def argmin(original: Any) -> Any:
    """`pairwise_distances_argmin` and `pairwise_distances_argmin_min` use this class."""

    def ours(X: Any, Y: Any, metric: Any, params: Any) -> tuple[Array, Ints]:
        if metric == "euclidean" and params:
            params = {name: value for name, value in params.items() if name not in _NORM_HINTS}
        searched = _metric(metric, params, Y)
        distances, rows = _nearest(X, Y, 1, searched)
        if metric in _BY_PRODUCT and not original.is_usable_for(X, Y, metric):
            return distances.astype(np.result_type(X.dtype, Y.dtype), copy=False), rows
        return _as_given(distances, searched, Y, X), rows

    def theirs(X: Any, Y: Any, metric: Any, params: Any) -> Any:
        if original.is_usable_for(X, Y, metric):
            return original.compute(X, Y, 1, metric, metric_kwargs=params, return_distance=True)
        with config_context(enable_cython_pairwise_dist=False):
            return pairwise_distances_argmin_min(X, Y, metric=metric, metric_kwargs=params)[::-1]

    class ArgKmin(original):  # type: ignore[misc]
        @classmethod
        def is_usable_for(cls, X: Any, Y: Any, metric: Any) -> bool:
            # scikit-learn's own class lacks the cosine metric, and a DataFrame's Fortran order.
            return bool(original.is_usable_for(X, Y, metric)) or (
                metric in _ARGMIN_METRICS
                and get_config()["enable_cython_pairwise_dist"]
                and all(isinstance(rows, np.ndarray) or issparse(rows) for rows in (X, Y))
            )

        @classmethod
        def compute(cls, X: Any, Y: Any, k: int, metric: Any, **options: Any) -> Any:
            if k != 1:
                return original.compute(X, Y, k, metric, **options)
            arguments = X, Y, metric, options.get("metric_kwargs")
            distances, rows = _route("pairwise_distances_argmin", ours, theirs, arguments, {})
            return (distances, rows) if options.get("return_distance") else rows

    return ArgKmin


def nearest_vote(original: Any) -> Any:
    """`KNeighborsClassifier.predict_proba` uses this class for uniform weights and brute force."""

    def ours(X: Any, Y: Any, *, k: int, metric: Any, weights: str, **options: Any) -> Floats:
        if weights != "uniform":
            raise ValueError("the weights are not uniform")
        searched = _metric(metric, options["metric_kwargs"], Y)
        _, rows = _nearest(X, Y, neighbour_count(k, Y.shape[0], "n_neighbors"), searched)
        return Votes(options["Y_labels"][rows], len(options["unique_Y_labels"])).probabilities()

    class ArgKminClassMode(original):  # type: ignore[misc]
        @classmethod
        def compute(cls, *args: Any, **options: Any) -> Any:
            name = "KNeighborsClassifier.predict_proba"
            return _route(name, ours, original.compute, args, options)

    return ArgKminClassMode


def radius_vote(original: Any) -> Any:
    """`RadiusNeighborsClassifier` calls `radius_neighbors` where this class is not usable."""

    class RadiusNeighborsClassMode(original):  # type: ignore[misc]
        @classmethod
        def is_usable_for(cls, X: Any, Y: Any, metric: Any) -> bool:
            if not original.is_usable_for(X, Y, metric):
                return False
            try:
                costs.check_radius_vote(costs.Job(X.shape[0], Y, _metric(metric, None, Y)))
            except _DECLINED as reason:
                _log.info("RadiusNeighborsClassifier.predict_proba: scikit-learn (%s)", reason)
                return True
            return False

    return RadiusNeighborsClassMode


def _method(original: Any, ours: Callable[..., Any]) -> Any:
    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        name = f"{type(args[0]).__name__}.{original.__name__}" if args else original.__name__
        return _route(name, ours, original, args, kwargs)

    return method


def _route(
    name: str, ours: Callable[..., Any], theirs: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    try:
        result = ours(*args, **kwargs)
    except _DECLINED as reason:
        _log.info("%s: scikit-learn (%s)", name, str(reason))
    else:
        _log.info("%s: fastnn", name)
        return result
    return theirs(*args, **kwargs)  # outside the handler, so that its errors stand alone


def _metric(name: Any, params: dict[str, Any] | None, rows: Any) -> Metric:
    costs.check_backend(current_backend())
    metric = searched_metric(name, 2, params)
    if metric is None or not can_search(metric, rows):
        raise ValueError(f"fastnn lacks the metric {name!r} for these rows and parameters")
    return metric


def _fitted_metric(model: Any) -> Metric:
    rows = getattr(model, "_fit_X", None)
    # A tree that was passed to `fit` has a metric of its own, and leaves a memory view here.
    if not (isinstance(rows, np.ndarray) or issparse(rows)):
        raise ValueError("the model was not fitted on an array")
    if model.metric == "precomputed":
        raise ValueError("the distances are precomputed")
    return _metric(model.effective_metric_, model.effective_metric_params_, rows)


def _job(model: Any, X: Any, metric: Metric) -> costs.Job:
    tree = None if model._fit_method == "brute" else model._tree
    if tree is not None and issparse(X):
        raise ValueError("a tree takes no sparse queries")
    if X is None:
        return costs.Job(model.n_samples_fit_, model._fit_X, metric, tree)
    return costs.Job(X.shape[0] if issparse(X) else len(X), model._fit_X, metric, tree)


def _prepare(model: Any, metric: Metric, X: Any) -> tuple[ExactIndex, Matrix, Ints | None]:
    """An index of the model's rows, the queries, and the rows that each must skip."""
    threads = threads_for(model.n_jobs, current_backend())
    if model._fit_method == "brute" and not issparse(model._fit_X) and metric.name != "cosine":
        threads = threads_for(None, current_backend())  # as in scikit-learn, whatever n_jobs says
    own = X is model._fit_X and not hasattr(model, "feature_names_in_")
    if X is not None and not own and not is_plain(model, X):
        X = validated(model, X, reset=False)
    index = ExactIndex(as_training(model._fit_X, "X"), metric, name="X", threads=threads)
    if X is None or own:
        return index, index.rows, None if own else own_rows(len(index.rows))
    return index, rows_if_equal(index.rows, as_queries(X, "X", index.rows.shape[1])), None


def _nearest(X: Any, Y: Any, k: int, metric: Metric) -> tuple[Floats, Ints]:
    costs.check_nearest(costs.Job(X.shape[0], Y, metric), k)
    index = ExactIndex(as_training(Y, "Y"), metric, name="Y")
    queries = rows_if_equal(index.rows, as_queries(X, "X", Y.shape[1]))
    keys, rows = index.nearest(queries, k, name="X")
    return index.metric.report(keys), rows


def _as_given(distances: Floats, metric: Metric, rows: Any, X: Any) -> Array:
    """The distances in scikit-learn's conventions."""
    if metric.name == "nan_euclidean":
        distances[distances == np.inf] = np.nan
    # These it takes from a matrix product, in the type of the input.
    by_product = metric.name in ("cosine", "nan_euclidean") or issparse(rows)
    queries = rows if X is None else X
    if by_product and rows.dtype == getattr(queries, "dtype", None) == np.float32:
        return distances.astype(np.float32)
    return distances
