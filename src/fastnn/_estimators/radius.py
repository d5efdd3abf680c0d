"""The estimators that use the rows within a radius of each query."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.neighbors import _classification, _graph, _regression

from fastnn._base.advice import advise
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.results import RaggedLists
from fastnn._estimators.arguments import among_comparable, threads_for
from fastnn._estimators.base import Estimator, Supervised
from fastnn._estimators.parameters import Algorithm, GraphMode, MetricArgument, Weights
from fastnn._estimators.ragged import Ragged
from fastnn._learn.voting import NO_WINNER, Votes, weights_of
from fastnn._search.exact_index import ExactIndex
from fastnn._search.searchable import as_distances


class RadiusSearch(Estimator):
    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows at most `radius` from each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d), optional
            By default, each training row is searched against the others.
        radius : float or array-like of shape (m,), optional
            By default, the estimator's own. The boundary is included.
        return_distance : bool, default True
            With ``False``, return the indices alone.
        sort_results : bool, default False
            Ask for the nearest first. fastnn's own search always gives that order.

        Returns
        -------
        distances, indices : ndarray of shape (m,)
            Each element is one query's array.
        """
        if self._index is None:
            return super().radius_neighbors(X, radius, return_distance, sort_results)
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True")
        return self._within(X, radius).as_objects(return_distance)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: GraphMode = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Make the sparse graph that joins each query to the training rows within `radius`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d), optional
            By default, each training row is searched against the others.
        radius : float or array-like of shape (m,), optional
            By default, the estimator's own. The boundary is included.
        mode : {"connectivity", "distance"}, default "connectivity"
            Whether an edge holds 1 or the distance. A distance of 0 is stored too.
        sort_results : bool, default False
            Ask for each row's edges nearest first, which is how distances are always stored.

        Returns
        -------
        sparse matrix of shape (m, n)
            In CSR form.
        """
        if self._index is None or mode not in ("connectivity", "distance"):
            return super().radius_neighbors_graph(X, radius, mode, sort_results)
        by_row = mode == "connectivity" and not sort_results
        starts, values, rows = self._keys_within(self._index, X, radius, by_row)
        if mode == "connectivity":
            values.fill(1)
        else:
            as_distances(self._index.metric, values)
        graph = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        return graph((values, rows, starts), shape=(len(starts) - 1, self.n_samples_fit_))

    def _within(self, X: Any, radius: Any = None, by_row: bool = False) -> Ragged:
        index = self._index
        if index is None:
            return Ragged.from_objects(*super().radius_neighbors(X, radius, True, True))
        return Ragged.reported(self._keys_within(index, X, radius, by_row), index.metric)

    def _keys_within(self, index: ExactIndex, X: Any, radius: Any, by_row: bool) -> RaggedLists:
        queries, skip = self._queries(index, X)
        threads = threads_for(self.n_jobs, index.backend)
        radius = self.radius if radius is None else radius
        return index.within(queries, radius, name="X", skip=skip, threads=threads, by_row=by_row)

    def _weights(self, found: Ragged) -> Floats | None:
        if not callable(self.weights):
            return weights_of(found.distances, self.weights or "uniform", found.starts)
        # The function gets an array of arrays, and may answer a query with a single number.
        given = zip(self.weights(found.split(found.distances)), np.diff(found.starts), strict=True)
        lists = [each if np.ndim(each) else np.full(length, each) for each, length in given]
        weights = np.concatenate(lists).astype(np.float64, copy=False)
        return among_comparable(weights, found.distances, found.starts)


class RadiusNeighborsClassifier(
    Supervised,
    RadiusSearch,
    _classification.RadiusNeighborsClassifier,  # type: ignore[misc]
):
    """Classify by a vote of the training rows within a radius.

    A subclass of `sklearn.neighbors.RadiusNeighborsClassifier`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> model = fastnn.RadiusNeighborsClassifier(radius=2, outlier_label="most_frequent")
    >>> model.fit([[0], [1], [9]], [4, 4, 7]).predict([[8], [50]])
    array([7, 4])
    """

    if TYPE_CHECKING:  # see parameters.py

        def __init__(
            self,
            radius: float = 1.0,
            *,
            weights: Weights = "uniform",
            algorithm: Algorithm = "auto",
            leaf_size: int = 30,
            p: float | None = 2,
            metric: MetricArgument = "minkowski",
            outlier_label: Any = None,
            metric_params: dict[str, Any] | None = None,
            n_jobs: int | None = None,
        ) -> None: ...

    def predict(self, X: Any) -> Any:
        """Predict each query's label. A tied vote goes to the smallest label.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d), or None
            ``None`` predicts each training row from the others.

        Returns
        -------
        ndarray of shape (m,) or (m, n_outputs)
            The labels: ``outlier_label`` for a query whose neighbours are none or have no weight.
        """
        labels = []
        for output, (classes, votes) in enumerate(self._votes(X)):
            winners = votes.winners()
            labels.append(classes[winners])
            if len(outliers := np.flatnonzero(winners == NO_WINNER)):
                labels[-1][outliers] = self._outlier_label(output, classes, outliers)
        return np.column_stack(labels) if self.outputs_2d_ else labels[0]

    def predict_proba(self, X: Any) -> Any:
        """Give each class's share of each query's vote.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d), or None
            ``None`` predicts each training row from the others.

        Returns
        -------
        ndarray of shape (m, n_classes), or a list of them with one for each output
            The columns are in the order of ``classes_``.
        """
        shares = []
        for output, (classes, votes) in enumerate(self._votes(X)):
            shares.append(votes.probabilities())
            if len(outliers := np.flatnonzero(~shares[-1].any(axis=1))):
                shares[-1][outliers] = classes == self._outlier_label(output, classes, outliers)
        return shares if self.outputs_2d_ else shares[0]

    def _votes(self, X: Any) -> list[tuple[Array, Votes]]:
        # Whole votes add up to the same in any order, so the cheaper one will do.
        found = self._within(X, by_row=self.weights == "uniform")
        weights = self._weights(found)
        return [
            (classes, Votes(codes[found.rows], len(classes), weights, found.starts))
            for classes, codes in self._outputs()
        ]

    def _outlier_label(self, output: int, classes: Array, outliers: Ints) -> Any:
        if self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for test samples {outliers!r}, or none with any weight; raise "
                "the radius, set outlier_label, or leave those rows out"
            )
        label = self.outlier_label_[output]
        if label not in classes:
            advise(
                f"Outlier label {label} is not in training classes. All class probabilities of "
                "outliers are 0."
            )
        return label


class RadiusNeighborsRegressor(Supervised, RadiusSearch, _regression.RadiusNeighborsRegressor):  # type: ignore[misc]
    """Predict the mean target of the training rows within a radius.

    A subclass of `sklearn.neighbors.RadiusNeighborsRegressor`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> fastnn.RadiusNeighborsRegressor().fit([[0], [1], [9]], [10, 20, 90]).predict([[0.4]])
    array([15.])
    """

    if TYPE_CHECKING:  # see parameters.py

        def __init__(
            self,
            radius: float = 1.0,
            *,
            weights: Weights = "uniform",
            algorithm: Algorithm = "auto",
            leaf_size: int = 30,
            p: float | None = 2,
            metric: MetricArgument = "minkowski",
            metric_params: dict[str, Any] | None = None,
            n_jobs: int | None = None,
        ) -> None: ...

    def predict(self, X: Any) -> Any:
        """Predict each query's target. One whose neighbours are none or have no weight gets NaN.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d), or None
            ``None`` predicts each training row from the others.

        Returns
        -------
        ndarray of shape (m,) or (m, n_outputs)
            The means. A NaN comes with a warning.
        """
        found = self._within(X)
        means = self._means(found.rows, self._weights(found), found.starts)
        if np.isnan(means).any():
            advise("One or more samples have no neighbors within specified radius; predicting NaN.")
        return means


class RadiusNeighborsTransformer(RadiusSearch, _graph.RadiusNeighborsTransformer):  # type: ignore[misc]
    """Turn rows into a sparse graph of the training rows within a radius.

    A subclass of `sklearn.neighbors.RadiusNeighborsTransformer`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> fastnn.RadiusNeighborsTransformer(radius=4).fit_transform([[0], [1], [5]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 4.],
           [0., 4., 0.]])
    """

    if TYPE_CHECKING:  # see parameters.py

        def __init__(
            self,
            *,
            mode: GraphMode = "distance",
            radius: float = 1.0,
            algorithm: Algorithm = "auto",
            leaf_size: int = 30,
            metric: MetricArgument = "minkowski",
            p: float | None = 2,
            metric_params: dict[str, Any] | None = None,
            n_jobs: int | None = None,
        ) -> None: ...
