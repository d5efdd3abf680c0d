"""The estimators that use each query's k nearest rows."""

from typing import Any

import numpy as np
from sklearn import neighbors

from fastnn._base.arguments import neighbour_count
from fastnn._base.types import Floats, Ints
from fastnn._estimators.arguments import threads_for
from fastnn._estimators.base import Estimator
from fastnn._learn.voting import WEIGHTS, Votes, weights_of


class NearestSearch(Estimator):
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each query's nearest training rows; equal distances are in the order of their rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d), optional
            By default, each training row is searched against the others.
        n_neighbors : int, optional
            By default, the estimator's own.
        return_distance : bool, default True
            With ``False``, return the indices alone.

        Returns
        -------
        distances, indices : ndarray of shape (m, n_neighbors)
            Nearest first.
        """
        index = self._index
        if index is None:
            return super().kneighbors(X, n_neighbors, return_distance)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        queries, skip = self._queries(index, X)
        if X is None and len(index.rows) == 1:
            raise ValueError("the model was fitted on 1 sample, which has no neighbours; add rows")
        k = neighbour_count(k, len(index.rows) - (X is None), "n_neighbors")
        is_default = self.n_jobs is None and index.threads is None
        threads = None if is_default else threads_for(self.n_jobs, index.backend)
        keys, rows = index.nearest(queries, k, name="X", skip=skip, threads=threads)
        return (index.metric.report(keys), rows) if return_distance else rows


class KNeighborsClassifier(NearestSearch, neighbors.KNeighborsClassifier):  # type: ignore[misc]
    """Classify by a vote of the k nearest training rows.

    A subclass of `sklearn.neighbors.KNeighborsClassifier`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> model = fastnn.KNeighborsClassifier(n_neighbors=3).fit([[0], [1], [2], [9]], [4, 4, 7, 7])
    >>> model.predict([[0.5], [8]])
    array([4, 7])
    """

    def predict(self, X: Any) -> Any:
        """Predict each query's label. A tied vote goes to the smallest label.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d), or None
            ``None`` predicts each training row from the others.

        Returns
        -------
        ndarray of shape (m,) or (m, n_outputs)
            The labels.
        """
        if self._index is None or self.weights not in WEIGHTS:
            return super().predict(X)
        rows, weights = self._voters(X)
        labels = [
            classes[Votes(codes[rows], len(classes), weights).winners()]
            for classes, codes in self._outputs()
        ]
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
        if self._index is None or self.weights not in WEIGHTS:
            return super().predict_proba(X)
        rows, weights = self._voters(X)
        shares = [
            Votes(codes[rows], len(classes), weights).probabilities()
            for classes, codes in self._outputs()
        ]
        return shares if self.outputs_2d_ else shares[0]

    def _voters(self, X: Any) -> tuple[Ints, Floats | None]:
        if self.weights == "uniform":
            return self.kneighbors(X, return_distance=False), None
        distances, rows = self.kneighbors(X)
        return rows, weights_of(distances, self.weights)


class KNeighborsRegressor(NearestSearch, neighbors.KNeighborsRegressor):  # type: ignore[misc]
    """Predict the mean target of the k nearest training rows.

    A subclass of `sklearn.neighbors.KNeighborsRegressor`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> fastnn.KNeighborsRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0.4]])
    array([15.])
    """


class KNeighborsTransformer(NearestSearch, neighbors.KNeighborsTransformer):  # type: ignore[misc]
    """Turn rows into a sparse graph of their k nearest training rows.

    A subclass of `sklearn.neighbors.KNeighborsTransformer`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> fastnn.KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """
