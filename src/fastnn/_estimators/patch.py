"""Putting the functions of routing.py in the place of scikit-learn's, and back."""

import importlib
import inspect
import threading
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, NamedTuple

import sklearn
from sklearn import impute, neighbors

from fastnn._estimators import routing


class _Point(NamedTuple):
    """A name that scikit-learn looks up at each call, so that the order of imports is no matter."""

    path: str
    parameters: str
    """Those that the replacement was written for. For a class, they are those of `compute`."""
    replace: Callable[[Any], Any]
    """From the original to its replacement."""


_POINTS = (
    _Point(
        "neighbors._base:KNeighborsMixin.kneighbors",
        "self X n_neighbors return_distance",
        routing.kneighbors,
    ),
    _Point(
        "neighbors._base:RadiusNeighborsMixin.radius_neighbors",
        "self X radius return_distance sort_results",
        routing.radius_neighbors,
    ),
    _Point("impute:KNNImputer.transform", "self X", routing.imputer_transform),
    # These three are shortcuts that bypass the first two.
    _Point(
        "metrics.pairwise:ArgKmin",
        "X Y k metric chunk_size metric_kwargs strategy return_distance",
        routing.argmin,
    ),
    _Point(
        "neighbors._classification:ArgKminClassMode",
        "X Y k weights Y_labels unique_Y_labels metric chunk_size metric_kwargs strategy",
        routing.nearest_vote,
    ),
    _Point(
        "neighbors._classification:RadiusNeighborsClassMode",
        "X Y radius weights Y_labels unique_Y_labels outlier_label metric chunk_size "
        "metric_kwargs strategy",
        routing.radius_vote,
    ),
)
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
        except (ImportError, AttributeError, TypeError) as error:
            warnings.warn(
                f"scikit-learn {sklearn.__version__} is left unpatched, because its internals are "
                f"not those that this version of fastnn knows: {error}",
                stacklevel=2,
            )
            return restore
        for point, (owner, name, original) in zip(_POINTS, originals, strict=True):
            _originals.append((owner, name, original))
            setattr(owner, name, point.replace(original))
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
    function = getattr(original, "compute", original)
    if list(inspect.signature(function).parameters) != point.parameters.split():
        raise TypeError(f"{path} has other parameters")
    return owner, name, original


def _check_fitted_attributes() -> None:
    """Raise AttributeError unless fitted models have the private attributes that are read."""
    for model, names in (
        (neighbors.NearestNeighbors(), "_fit_X _fit_method _tree"),
        (
            impute.KNNImputer(),
            "_fit_X _mask_fit_X _valid_mask _transform_indicator _concatenate_indicator",
        ),
    ):
        model.fit([[0.0]])
        for name in names.split():
            getattr(model, name)
