"""What `patch_sklearn` puts in `sklearn.cluster`, under the rules of routing.py."""

import functools
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics._dist_metrics import METRIC_MAPPING64
from sklearn.utils.validation import _check_sample_weight, validate_data

from fastnn._backends.registry import current_backend
from fastnn._estimators import cluster_steps, costs
from fastnn._estimators.declining import Declined, declining_beyond_limits
from fastnn._estimators.routing import route, routed_method
from fastnn._inputs.sparse import check_scipy


def hdbscan_hierarchy(original: Any) -> Any:
    def ours(X: Any, **options: Any) -> Any:
        costs.check_backend(current_backend())
        metric = cluster_steps.hdbscan_metric(X, options)
        costs.check_spanning_tree(X.shape)
        with declining_beyond_limits(metric, X.tocsr() if issparse(X) else X):
            return cluster_steps.hdbscan_hierarchy(X, metric, options)

    @functools.wraps(original)
    def hierarchy(*args: Any, **options: Any) -> Any:
        if args:  # `HDBSCAN.fit` passes every argument by name
            return original(*args, **options)
        return route("HDBSCAN.fit", ours, original, args, options)

    return hierarchy


def dbscan_fit(original: Any) -> Any:
    def ours(self: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        costs.check_backend(current_backend())
        self._validate_params()
        if issparse(X):
            check_scipy(X, "X")  # converting a damaged matrix would crash
        rows = validate_data(self, X, accept_sparse="csr")
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, rows)
        metric = cluster_steps.dbscan_metric(self, rows)
        with declining_beyond_limits(metric, rows):
            cluster_steps.fit_dbscan(self, rows, metric, sample_weight)
        return self

    return routed_method(original, ours)


def linkage_tree(original: Any) -> Any:
    """`AgglomerativeClustering` and `FeatureAgglomeration` use this for all linkages but Ward's."""

    def ours(X: Any, **options: Any) -> Any:
        costs.check_backend(current_backend())
        if options.get("connectivity") is not None or options.get("n_clusters") is not None:
            raise Declined("the tree is limited by connectivity or n_clusters")
        if not isinstance(X, np.ndarray) or X.ndim != 2 or not np.isfinite(X).all():
            raise Declined("the rows are not a matrix of finite numbers")
        name = options.get("affinity", "euclidean")
        metric = cluster_steps.clustering_metric(X, name, 2, None)
        if metric.allows_nan or (metric.ignores_length and not X.any(axis=1).all()):
            raise Declined("scikit-learn refuses this metric, or a zero row under it")
        costs.check_spanning_tree(X.shape)
        with declining_beyond_limits(metric, X):
            matrix = cluster_steps.single_linkage(X, metric)
        children = matrix[:, :2].astype(np.intp)
        if name not in METRIC_MAPPING64:  # these go to SciPy, which puts the smaller child first
            children.sort(axis=1)
        tree = children, 1, len(X), None
        return (*tree, matrix[:, 2]) if options.get("return_distance") else tree

    @functools.wraps(original)
    def tree(X: Any, *args: Any, **options: Any) -> Any:
        if args or options.get("linkage") != "single":
            return original(X, *args, **options)
        return route("AgglomerativeClustering.fit", ours, original, (X,), options)

    return tree
