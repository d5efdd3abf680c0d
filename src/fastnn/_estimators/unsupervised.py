"""The estimators that need no labels."""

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


class LocalOutlierFactor(NearestSearch, neighbors.LocalOutlierFactor):  # type: ignore[misc]
    """Find the rows whose surroundings are sparser than those of their k nearest rows.

    A subclass of `sklearn.neighbors.LocalOutlierFactor`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> fastnn.LocalOutlierFactor(n_neighbors=2).fit_predict([[0], [1], [2], [50]])
    array([ 1,  1,  1, -1])
    """

    def _validate_params(self) -> None:
        if self.metric == "inner_product":
            raise ValueError(
                "a density needs distances from 0 up, and those of metric='inner_product' may be "
                "negative; use metric='cosine'"
            )
        super()._validate_params()
