"""The costly steps of scikit-learn's clustering, done by fastnn for its classes and for the patch.

Each raises `Declined` for parameters that it leaves to scikit-learn, whether valid or not.
"""

import sys
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import csgraph, csr_array, issparse
from sklearn.neighbors._unsupervised import NearestNeighbors

from fastnn._backends.registry import current_backend, in_default_float_mode
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.metric import Metric
from fastnn._estimators.arguments import can_search, searched_metric, threads_for
from fastnn._estimators.declining import Declined
from fastnn._inputs.features import as_training
from fastnn._search.density import dbscan
from fastnn._search.exact_index import ExactIndex
from fastnn._search.spanning_tree import spanning_tree

# The parameters of `_hdbscan_brute` and `_hdbscan_prims`. The others are the metric's.
_TREE_OPTIONS = ("min_samples", "alpha", "metric", "n_jobs", "copy", "algo", "leaf_size")


def clustering_metric(X: Any, name: Any, p: Any, params: dict[str, Any] | None) -> Metric:
    is_number = isinstance((params or {}).get("p", p), int | float | np.number | None)
    metric = searched_metric(name, p, params) if is_number else None
    if metric is None or metric.negative_keys or not can_search(metric, X):
        raise Declined(f"fastnn lacks the metric {name!r} for these rows and parameters")
    if metric.reads_places and X.shape[1] != 2:
        raise Declined("a place needs two features")
    return metric


def hdbscan_metric(X: Any, options: dict[str, Any]) -> Metric:
    """`options` are the keywords with which `HDBSCAN.fit` asks for its hierarchy."""
    if "algo" in options and options["alpha"] != 1:
        raise Declined("with a tree, alpha scales the distances but not the core distances")
    params = {name: value for name, value in options.items() if name not in _TREE_OPTIONS}
    return clustering_metric(X, options["metric"], None, params)


def hdbscan_hierarchy(X: Any, metric: Metric, options: dict[str, Any]) -> Array:
    """The single-linkage hierarchy under mutual reachability."""
    from sklearn.cluster._hdbscan._linkage import MST_edge_dtype, make_single_linkage

    parents, children, weights = _rooted_tree(
        _index(X, metric, options["n_jobs"]), int(options["min_samples"])
    )
    edges = np.empty(len(weights), dtype=MST_edge_dtype)
    edges["current_node"], edges["next_node"] = parents, children
    edges["distance"] = weights / options["alpha"]
    hierarchy: Array = make_single_linkage(edges)
    return hierarchy


def single_linkage(X: Array, metric: Metric) -> Floats:
    """The linkage matrix, in SciPy's layout."""
    from sklearn.cluster._hierarchical_fast import single_linkage_label

    matrix: Floats = single_linkage_label(np.column_stack(_rooted_tree(_index(X, metric, None), 1)))
    return matrix


def dbscan_metric(model: Any, X: Any) -> Metric:
    metric = clustering_metric(X, model.metric, model.p, model.metric_params)
    if issparse(X) and model.algorithm not in ("auto", "brute"):
        raise Declined("a tree takes no sparse rows")
    names = ("algorithm", "metric", "metric_params", "p")
    try:
        NearestNeighbors(**{name: getattr(model, name) for name in names})._check_algorithm_metric()
    except ValueError as error:
        raise Declined(str(error)) from error
    return metric


def fit_dbscan(model: Any, X: Any, metric: Metric, weights: Array | None) -> None:
    """Set the fitted attributes, from rows and weights that scikit-learn has checked."""
    index = _index(X, metric, model.n_jobs)
    threshold = in_default_float_mode(_threshold, metric, float(model.eps))
    cores, labels = in_default_float_mode(dbscan, index, threshold, int(model.min_samples), weights)
    model.core_sample_indices_ = cores.astype(np.intp, copy=False)
    model.labels_ = labels.astype(np.intp, copy=False)
    model.components_ = X[cores] if len(cores) else np.empty((0, X.shape[1]))


def _threshold(metric: Metric, eps: float) -> float:
    """The largest key within the radius."""
    if metric.reported_as == "root" and not metric.allows_nan:
        # scikit-learn compares squared distances with eps * eps, and at the boundary that can
        # differ from comparing their roots with eps. The floor lets a search notice underflow.
        return max(eps * eps, sys.float_info.min)
    return float(metric.largest_keys(np.array([eps]))[0])


def _index(X: Any, metric: Metric, n_jobs: Any) -> ExactIndex:
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise Declined("n_jobs is invalid")
    threads = threads_for(None if n_jobs is None else int(n_jobs), current_backend())
    rows = as_training(X, "X")
    return ExactIndex(rows, metric, name="X", threads=threads, reused=True, in_place=True)


def _rooted_tree(index: ExactIndex, min_samples: int) -> tuple[Ints, Ints, Floats]:
    """The tree's edges, lightest first, each pointing away from row 0.

    scikit-learn's do so, since Prim's method starts there. It decides how clusters are numbered.
    """
    tree = spanning_tree(index, min_samples)
    low, high = tree.ends()
    ends = low.astype(np.int32), high.astype(np.int32)
    graph = csr_array((np.ones(len(low)), ends), shape=(index.size, index.size))
    parents = csgraph.breadth_first_order(graph, 0, directed=False)[1]
    children = np.where(parents[high] == low, high, low)
    return low + high - children, children, tree.weights
