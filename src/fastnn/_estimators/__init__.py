"""scikit-learn's neighbour estimators with fastnn's search, and the patch for its own.

Subclasses: base.py fits an index and storage.py pickles; nearest.py, radius.py, unsupervised.py and
imputer.py (with donors.py) hold the classes, and graphs.py the two functions.

The patch: patch.py swaps a few of scikit-learn's names for the functions of routing.py, which ask
costs.py whether a call is worth taking.

Both use arguments.py for parameters and input, and ragged.py for the results of a radius search.
"""

from fastnn._base.extras import needs_extra

with needs_extra("sklearn", "A scikit-learn estimator or patch"):
    from fastnn._estimators.graphs import kneighbors_graph, radius_neighbors_graph
    from fastnn._estimators.imputer import KNNImputer
    from fastnn._estimators.nearest import (
        KNeighborsClassifier,
        KNeighborsRegressor,
        KNeighborsTransformer,
    )
    from fastnn._estimators.patch import patch_sklearn, unpatch_sklearn
    from fastnn._estimators.radius import (
        RadiusNeighborsClassifier,
        RadiusNeighborsRegressor,
        RadiusNeighborsTransformer,
    )
    from fastnn._estimators.unsupervised import LocalOutlierFactor, NearestNeighbors

__all__ = [
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "patch_sklearn",
    "radius_neighbors_graph",
    "unpatch_sklearn",
]
