"""The estimator that offers both searches and predicts nothing."""

from sklearn import neighbors

from fastnn._estimators.nearest import NearestSearch
from fastnn._estimators.radius import RadiusSearch


class NearestNeighbors(NearestSearch, RadiusSearch, neighbors.NearestNeighbors):  # type: ignore[misc]
    """Find the k nearest training rows, or those within a radius.

    A subclass of `sklearn.neighbors.NearestNeighbors`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> fastnn.NearestNeighbors(n_neighbors=2).fit([[0], [1], [5]]).kneighbors([[4]])
    (array([[1., 3.]]), array([[2, 1]]))
    """

    __module__ = "fastnn"
