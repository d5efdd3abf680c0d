"""Putting the functions of routing.py in the place of scikit-learn's, and back."""

import importlib
import inspect
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, NamedTuple

import sklearn
from sklearn import neighbors
from sklearn.impute._knn import KNNImputer
from sklearn.neighbors._unsupervised import NearestNeighbors

from fastnn._base.advice import advise
from fastnn._estimators import cluster_routing, routing


class _Point(NamedTuple):
    """A name that scikit-learn looks up at each call, so that the order of imports is no matter."""

    path: str
    replace: Callable[[Any], Any]
    """From the original to its replacement."""
    parameters: dict[str, str]
    """Those that the replacement was written for: a class's by method, a function's under ""."""


# To patch one more name, write its replacement in routing.py and add it here.
_POINTS = (
    _Point(
        "neighbors._base:KNeighborsMixin.kneighbors",
        routing.kneighbors,
        {"": "self X n_neighbors return_distance"},
    ),
    _Point(
        "neighbors._base:RadiusNeighborsMixin.radius_neighbors",
        routing.radius_neighbors,
        {"": "self X radius return_distance sort_results"},
    ),
    _Point("impute._knn:KNNImputer.transform", routing.imputer_transform, {"": "self X"}),
    # These three are shortcuts that bypass the first two.
    _Point(
        "metrics.pairwise:ArgKmin",
        routing.argmin,
        {
            "is_usable_for": "X Y metric",
            "compute": "X Y k metric chunk_size metric_kwargs strategy return_distance",
        },
    ),
    _Point(
        "neighbors._classification:ArgKminClassMode",
        routing.nearest_vote,
        {
            "is_usable_for": "X Y metric",
            "compute": "X Y k weights Y_labels unique_Y_labels metric chunk_size metric_kwargs "
            "strategy",
        },
    ),
    _Point(
        "neighbors._classification:RadiusNeighborsClassMode",
        routing.radius_vote,
        {
            "is_usable_for": "X Y metric",
            "compute": "X Y radius weights Y_labels unique_Y_labels outlier_label metric "
            "chunk_size metric_kwargs strategy",
        },
    ),
    _Point(
        "cluster._dbscan:DBSCAN.fit", cluster_routing.dbscan_fit, {"": "self X y sample_weight"}
    ),
    _Point(
        "cluster._hdbscan.hdbscan:_hdbscan_brute",
        cluster_routing.hdbscan_hierarchy,
        {"": "X min_samples alpha metric n_jobs copy metric_params"},
    ),
    _Point(
        "cluster._hdbscan.hdbscan:_hdbscan_prims",
        cluster_routing.hdbscan_hierarchy,
        {"": "X algo min_samples alpha metric leaf_size n_jobs metric_params"},
    ),
    _Point(
        "cluster._agglomerative:linkage_tree",
        cluster_routing.linkage_tree,
        {"": "X connectivity n_clusters linkage affinity return_distance"},
    ),
)
# The private attributes that the replacements read from a fitted model of each class.
_FITTED_ATTRIBUTES = {
    NearestNeighbors: "_fit_X _fit_method _tree _kneighbors_reduce_func "
    "_radius_neighbors_reduce_func",
    KNNImputer: "_fit_X _mask_fit_X _valid_mask _calc_impute _transform_indicator "
    "_concatenate_indicator",
}
_lock = threading.Lock()
_originals: list[tuple[Any, str, Any]] = []


def patch_sklearn() -> AbstractContextManager[Any]:
    """Make scikit-learn's own classes and functions search for neighbours with fastnn.

    It holds for every thread of this process, whatever has been imported or fitted already, until
    `unpatch_sklearn`. A call that fastnn cannot answer, or would slow down, stays with
    scikit-learn; the logger ``fastnn.sklearn`` says which, at level ``INFO``. If scikit-learn's
    internals are not the expected ones, this warns and changes nothing.

    Returns
    -------
    context manager
        In a ``with`` statement, it restores what was in force before the call.

    Examples
    --------
    >>> from sklearn.cluster import DBSCAN
    >>> with fastnn.patch_sklearn():
    ...     DBSCAN(eps=2, min_samples=2).fit_predict([[0], [1], [9]])
    array([ 0,  0, -1])
    """
    restore = ExitStack()
    with _lock:
        if _originals:
            return restore
        try:
            _check_fitted_attributes()
            originals = [_find(point) for point in _POINTS]
            replacements = [
                point.replace(original)
                for point, (_, _, original) in zip(_POINTS, originals, strict=True)
            ]
        except (ImportError, AttributeError, TypeError) as error:
            advise(
                f"scikit-learn {sklearn.__version__} is left unpatched, because its internals are "
                f"not those that this version of fastnn knows: {error}"
            )
            return restore
        _advise_of_other_patches()
        for replacement, (owner, name, original) in zip(replacements, originals, strict=True):
            _originals.append((owner, name, original))
            setattr(owner, name, replacement)
    restore.callback(unpatch_sklearn)
    return restore


def unpatch_sklearn() -> None:
    """Undo `patch_sklearn`, if it is in force. Objects fitted under it go on working.

    Examples
    --------
    >>> _ = fastnn.patch_sklearn()
    >>> fastnn.unpatch_sklearn()
    """
    with _lock:
        while _originals:
            setattr(*_originals.pop())


def _find(point: _Point) -> tuple[Any, str, Any]:
    """The module or class that holds the name, the name, and its value."""
    module, _, path = point.path.partition(":")
    holder, _, name = path.rpartition(".")
    owner = importlib.import_module(f"sklearn.{module}")
    if holder:
        owner = getattr(owner, holder)
    original = getattr(owner, name)
    for method, parameters in point.parameters.items():
        function = getattr(original, method) if method else original
        if list(inspect.signature(function).parameters) != parameters.split():
            raise TypeError(f"{path}.{method}".rstrip(".") + " has other parameters")
    return owner, name, original


def _check_fitted_attributes() -> None:
    """Raise AttributeError unless fitted models have the private attributes that are read."""
    for kind, names in _FITTED_ATTRIBUTES.items():
        model = kind().fit([[0.0]])
        for name in names.split():
            getattr(model, name)


def _advise_of_other_patches() -> None:
    """Some libraries, such as sklearnex, put classes of their own in `sklearn.neighbors`."""
    classes = [each for each in vars(neighbors).values() if isinstance(each, type)]
    packages = {each.__module__.partition(".")[0] for each in classes}
    for package in sorted(packages - {"sklearn", "fastnn"}):
        advise(
            f"{package} has replaced classes of sklearn.neighbors, and they do not search with "
            "fastnn; undo that patch, or import the classes from fastnn"
        )
