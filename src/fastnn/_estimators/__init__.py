"""scikit-learn's neighbour estimators with fastnn's search, and the patch for its own.

The classes are in nearest.py, radius.py, unsupervised.py and imputer.py (with donors.py), and the
two functions in graphs.py. base.py fits an index, labels.py encodes `y`, and storage.py pickles.
Parents come from scikit-learn's private modules, because other libraries replace the public names.

The patch: patch.py swaps a few of scikit-learn's names for the functions of routing.py. These keep
each model's index in prepared.py, and hand a call back through declining.py if fastnn cannot answer
it, or if costs.py finds that it would not gain. workers.py extends the patch to joblib's workers.

Both use arguments.py for parameters and input, and ragged.py for the results of a radius search.

Clustering has its classes in cluster.py, its part of the patch in cluster_routing.py, and the work
that they share in cluster_steps.py.
"""

from fastnn._base.extras import needs_extra

with needs_extra("sklearn", "A scikit-learn estimator or patch"):
    from fastnn._estimators.cluster import DBSCAN, HDBSCAN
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
    "DBSCAN",
    "HDBSCAN",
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
