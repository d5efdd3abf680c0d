"""scikit-learn's neighbour estimators, with fastnn's search."""

from fastnn._base.extras import needs_extra

with needs_extra("sklearn", "A scikit-learn estimator"):
    from fastnn._estimators.nearest import (
        KNeighborsClassifier,
        KNeighborsRegressor,
        KNeighborsTransformer,
    )
    from fastnn._estimators.radius import RadiusNeighborsClassifier, RadiusNeighborsRegressor
    from fastnn._estimators.unsupervised import NearestNeighbors

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
]
