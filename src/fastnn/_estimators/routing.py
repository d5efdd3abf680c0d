"""What `patch_sklearn` puts in scikit-learn. Most functions here make one replacement.

A neighbour model's `fit` is untouched, so it is the same with and without the patch. A replacement
raises `Declined` for a call that is invalid, beyond fastnn's limits or not worth taking. The
original then answers, or gives its own error. Any other exception reaches the user.
"""

import functools
import logging
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context, get_config
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils import _set_output
from sklearn.utils.validation import validate_data

from fastnn._backends.registry import current_backend
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.metric import Metric
from fastnn._estimators import costs, imputer
from fastnn._estimators.arguments import (
    can_search,
    is_plain,
    is_replaced,
    rows_if_equal,
    searched_metric,
    threads_for,
)
from fastnn._estimators.declining import Declined, declining_beyond_limits
from fastnn._estimators.prepared import Prepared, prepared_for
from fastnn._estimators.ragged import Ragged
from fastnn._inputs.features import Matrix, as_queries
from fastnn._inputs.sparse import check_scipy
from fastnn._learn.voting import Votes
from fastnn._search.exact_index import ExactIndex, own_rows
from fastnn._search.searchable import as_distances

_log = logging.getLogger("fastnn.sklearn")
_BY_PRODUCT = ("cosine", "euclidean", "l2")  # scikit-learn's fallback keeps float32 for these
_ARGMIN_METRICS = (*_BY_PRODUCT, "sqeuclidean", "manhattan", "cityblock", "l1")
_FLOAT32_METRICS = ("cosine", "nan_euclidean")  # and its estimators do for these
_NORM_HINTS = ("X_norm_squared", "Y_norm_squared")  # Birch passes one, to save a sum


def kneighbors(original: Any) -> Any:
    def ours(
        self: Any, X: Any = None, n_neighbors: Any = None, return_distance: bool = True
    ) -> Any:
        prepared = _prepared(self, "_kneighbors_reduce_func")
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        _check_k(k, prepared.rows.shape[0] - (X is None))
        queries = _checked_queries(self, prepared, X)
        distances, rows = _nearest(prepared, queries, int(k), _threads(self, prepared))
        if not return_distance:
            return rows
        return _as_given(distances, prepared.metric, self._fit_X, X), rows

    return routed_method(original, ours)


def radius_neighbors(original: Any) -> Any:
    def ours(
        self: Any,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        prepared = _prepared(self, "_radius_neighbors_reduce_func")
        metric, radius = prepared.metric, self.radius if radius is None else radius
        if sort_results and not return_distance:
            raise Declined("sort_results needs return_distance")
        if not sort_results and isinstance(radius, Real) and float(radius) >= 0:
            costs.check_unsorted_radius(prepared, float(radius))
        queries, threads = _checked_queries(self, prepared, X), _threads(self, prepared)
        _check_radius(radius, prepared, queries)
        with declining_beyond_limits(metric, prepared.rows, queries):
            index, matrix, skip = _search_terms(prepared, queries, threads)
            lists = index.within(
                matrix, radius, name="X", skip=skip, threads=threads, by_row=not sort_results
            )
        found = Ragged.reported(lists, metric)
        if return_distance:
            found = found._replace(distances=_as_given(found.distances, metric, self._fit_X, X))
        return found.as_objects(return_distance)

    return routed_method(original, ours)


def imputer_transform(original: Any) -> Any:
    def ours(self: Any, X: Any) -> Any:
        metric = _metric(self.metric, None, None)
        if not metric.allows_nan or is_replaced(self, "_calc_impute"):
            raise Declined("the metric or _calc_impute is not scikit-learn's usual one")
        rows = imputer.checked_rows(self, X)
        with declining_beyond_limits(metric, self._fit_X, rows):
            return imputer.completed(self, rows)

    # The original has the same wrapper, which makes the frames that `set_output` asks for.
    return routed_method(
        original, _set_output._wrap_method_output(_named(ours, original), "transform")
    )


def argmin(original: Any) -> Any:
    """`pairwise_distances_argmin` and `pairwise_distances_argmin_min` use this class."""

    def ours(X: Any, Y: Any, metric: Any, params: Any) -> tuple[Array, Ints]:
        if metric == "euclidean" and params:
            params = {name: value for name, value in params.items() if name not in _NORM_HINTS}
        searched = _metric(metric, params, Y)
        if is_usable := original.is_usable_for(X, Y, metric):
            costs.check_argmin(Y.shape[0])
        distances, rows = _nearest(Prepared(Y, searched), X, 1)
        if metric in _BY_PRODUCT and not is_usable:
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
            distances, rows = route("pairwise_distances_argmin", ours, theirs, arguments, {})
            return (distances, rows) if options.get("return_distance") else rows

    return ArgKmin


def nearest_vote(original: Any) -> Any:
    """`KNeighborsClassifier.predict_proba` uses this class for uniform weights and brute force."""

    def ours(X: Any, Y: Any, *, k: int, metric: Any, weights: str, **options: Any) -> Floats:
        if weights != "uniform":
            raise Declined("the weights are not uniform")
        searched, labels = _metric(metric, options["metric_kwargs"], Y), options["Y_labels"]
        _check_k(k, Y.shape[0])
        if X.shape[1] != Y.shape[1]:
            raise Declined("the queries have another number of features")
        # The model is not passed, but its encoded labels last exactly as long as its fit.
        _, rows = _nearest(prepared_for(labels, Y, searched), X, int(k))
        return Votes(labels[rows], len(options["unique_Y_labels"])).probabilities()

    class ArgKminClassMode(original):  # type: ignore[misc]
        @classmethod
        def compute(cls, *args: Any, **options: Any) -> Any:
            name = "KNeighborsClassifier.predict_proba"
            return route(name, ours, original.compute, args, options)

    return ArgKminClassMode


def radius_vote(original: Any) -> Any:
    """`RadiusNeighborsClassifier` calls `radius_neighbors` where this class is not usable."""

    class RadiusNeighborsClassMode(original):  # type: ignore[misc]
        @classmethod
        def is_usable_for(cls, X: Any, Y: Any, metric: Any) -> bool:
            if not original.is_usable_for(X, Y, metric):
                return False
            try:
                _metric(metric, None, Y)
                costs.check_radius_vote(Y.shape)
            except Declined as reason:
                _log.info("RadiusNeighborsClassifier.predict_proba: scikit-learn (%s)", reason)
                return True
            return False

    return RadiusNeighborsClassMode


def _named(ours: Callable[..., Any], original: Any) -> Callable[..., Any]:
    """Python's message for a call with wrong arguments then names scikit-learn's method."""
    ours.__qualname__ = original.__qualname__
    return ours


def routed_method(original: Any, ours: Callable[..., Any]) -> Any:
    ours = _named(ours, original)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        name = f"{type(args[0]).__name__}.{original.__name__}" if args else original.__name__
        return route(name, ours, original, args, kwargs)

    return method


def route(
    name: str, ours: Callable[..., Any], theirs: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    try:
        result = ours(*args, **kwargs)
    except Declined as reason:
        _log.info("%s: scikit-learn (%s)", name, str(reason))
    else:
        _log.info("%s: fastnn", name)
        return result
    return theirs(*args, **kwargs)  # outside the handler, so that its errors stand alone


def _metric(name: Any, params: dict[str, Any] | None, rows: Any) -> Metric:
    costs.check_backend(current_backend())
    metric = searched_metric(name, 2, params)
    if metric is None or not can_search(metric, rows):
        raise Declined(f"fastnn lacks the metric {name!r} for these rows and parameters")
    return metric


def _prepared(model: Any, step: str) -> Prepared:
    """`step` is the private method, called by the original, that a subclass may have changed."""
    rows = getattr(model, "_fit_X", None)
    # A tree that was passed to `fit` has a metric of its own, and leaves a memory view here.
    if not (isinstance(rows, np.ndarray) or issparse(rows)):
        raise Declined("the model was not fitted on an array")
    if model.metric == "precomputed":
        raise Declined("the distances are precomputed")
    if is_replaced(model, step):
        raise Declined(f"the model has its own {step}")
    metric = _metric(model.effective_metric_, model.effective_metric_params_, rows)
    if model._fit_method == "brute":
        return prepared_for(model, rows, metric)
    if type(model._tree) not in (KDTree, BallTree):
        raise Declined("the model has its own kind of tree")
    return prepared_for(model, model._tree, metric)


def _check_k(k: Any, available: int) -> None:
    if not isinstance(k, Integral) or not 0 < int(k) <= available:
        raise Declined("n_neighbors is invalid")


def _check_radius(radius: Any, prepared: Prepared, queries: Any) -> None:
    radii = np.asarray(radius)
    count = (prepared.rows if queries is None else queries).shape[0]
    shapes = [()] if prepared.tree is None else [(), (count,)]
    if radii.dtype.kind not in "iuf" or radii.shape not in shapes or not (radii >= 0).all():
        raise Declined("the radius is invalid")
    if prepared.metric.allows_nan and radius == np.inf:
        raise Declined("scikit-learn puts rows that share no feature outside every radius")


def _threads(model: Any, prepared: Prepared) -> int | None:
    """None for all the cores. scikit-learn's compiled brute force uses them whatever n_jobs is."""
    if model.n_jobs is None:
        return None
    if not isinstance(model.n_jobs, Integral) or not model.n_jobs:
        raise Declined("n_jobs is invalid")
    is_compiled = prepared.tree is None and not issparse(prepared.rows)
    if is_compiled and model.effective_metric_ != "cosine":
        return None
    return threads_for(int(model.n_jobs), prepared.backend)


def _checked_queries(model: Any, prepared: Prepared, X: Any) -> Any:
    """`X` as an array or a sparse matrix. Any error here is the one that the original gives."""
    if X is None or (X is prepared.source and not hasattr(model, "feature_names_in_")):
        return X
    if not is_plain(model, X):
        if issparse(X):
            check_scipy(X, "X")  # converting a damaged matrix would crash
        X = validate_data(model, X, accept_sparse="csr", ensure_all_finite=False, reset=False)
    if prepared.tree is not None and issparse(X):
        raise Declined("a tree takes no sparse queries")
    if X.shape[1] != prepared.rows.shape[1]:  # a model fitted on another has no n_features_in_
        raise Declined("the queries have another number of features")
    return X


def _search_terms(
    prepared: Prepared, X: Any, threads: int | None
) -> tuple[ExactIndex, Matrix, Ints | None]:
    """An index of the rows, the queries, and the rows that each query must skip."""
    count, width = prepared.rows.shape
    index = prepared.index(count if X is None else X.shape[0], threads)
    if X is None:
        return index, index.rows, own_rows(count)
    if X is prepared.source:
        return index, index.rows, None
    return index, rows_if_equal(index.rows, as_queries(X, "X", width)), None


def _nearest(prepared: Prepared, X: Any, k: int, threads: int | None = None) -> tuple[Floats, Ints]:
    with declining_beyond_limits(prepared.metric, prepared.rows, X):
        index, queries, skip = _search_terms(prepared, X, threads)
        keys, rows = index.nearest(queries, k, name="X", skip=skip, threads=threads)
    return as_distances(prepared.metric, keys), rows


def _as_given(distances: Floats, metric: Metric, rows: Any, X: Any) -> Array:
    """The distances in scikit-learn's conventions."""
    if metric.allows_nan:
        distances[distances == np.inf] = np.nan
    # scikit-learn computes these by a matrix product, in the type of the input.
    by_product = metric.name in _FLOAT32_METRICS or issparse(rows)
    queries = rows if X is None else X
    if by_product and rows.dtype == getattr(queries, "dtype", None) == np.float32:
        return distances.astype(np.float32)
    return distances
