"""The estimators that use each query's k nearest rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.neighbors import _classification, _graph, _regression

from fastnn._base.arguments import neighbour_count
from fastnn._base.types import Floats, Ints
from fastnn._contract.results import NeighborLists
from fastnn._estimators.arguments import among_comparable, threads_for
from fastnn._estimators.base import Estimator, Supervised
from fastnn._estimators.parameters import Algorithm, GraphMode, MetricArgument, Weights
from fastnn._learn.voting import Votes, weights_of
from fastnn._search.exact_index import ExactIndex
from fastnn._search.searchable import as_distances

_MIN_ROWS_TO_STOP_EARLY = 1000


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
        keys, rows = self._nearest(
            index, X, self.n_neighbors if n_neighbors is None else n_neighbors
        )
        return (as_distances(index.metric, keys), rows) if return_distance else rows

    def _nearest(
        self, index: ExactIndex, X: Any, k: Any, classes: Ints | None = None
    ) -> NeighborLists:
        """With each row's class, the lists need only give the right winner of a uniform vote."""
        queries, skip = self._queries(index, X)
        if X is None and len(index.rows) == 1:
            raise ValueError("the model was fitted on 1 sample, which has no neighbours; add rows")
        k = neighbour_count(k, len(index.rows) - (X is None), "n_neighbors")
        is_default = self.n_jobs is None and index.threads is None
        threads = None if is_default else threads_for(self.n_jobs, index.backend)
        if min(len(queries), len(index.rows)) < _MIN_ROWS_TO_STOP_EARLY:
            classes = None
        return index.nearest(queries, k, name="X", skip=skip, threads=threads, classes=classes)

    def _may_meet_incomparable_rows(self) -> bool:
        return self._index is not None and self._index.metric.allows_nan

    def _voters(self, X: Any) -> tuple[Ints, Floats | None]:
        """Each query's neighbours, and their weights if those differ."""
        if self.weights in ("uniform", None) and not self._may_meet_incomparable_rows():
            return self.kneighbors(X, return_distance=False), None
        distances, rows = self.kneighbors(X)
        if not callable(self.weights):
            return rows, weights_of(distances, self.weights or "uniform")
        weights = among_comparable(self.weights(distances.copy()), distances)
        if not (has_weight := weights.any(axis=1)).all():
            raise ValueError(
                f"All neighbors of row {has_weight.argmin()} of X are getting zero weights; change "
                "the function that was passed as weights"
            )
        return rows, weights


class KNeighborsClassifier(Supervised, NearestSearch, _classification.KNeighborsClassifier):  # type: ignore[misc]
    """Classify by a vote of the k nearest training rows.

    A subclass of `sklearn.neighbors.KNeighborsClassifier`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> model = fastnn.KNeighborsClassifier(n_neighbors=3).fit([[0], [1], [2], [9]], [4, 4, 7, 7])
    >>> model.predict([[0.5], [8]])
    array([4, 7])
    """

    if TYPE_CHECKING:  # see parameters.py

        def __init__(
            self,
            n_neighbors: int = 5,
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
        if self._index is not None and self._needs_only_the_winner():
            rows, weights = self._nearest(self._index, X, self.n_neighbors, self._y).rows, None
        elif self._parent_votes():
            return super().predict(X)
        else:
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
        if self._parent_votes():
            return super().predict_proba(X)
        rows, weights = self._voters(X)
        shares = [
            Votes(codes[rows], len(classes), weights).probabilities()
            for classes, codes in self._outputs()
        ]
        return shares if self.outputs_2d_ else shares[0]

    def _needs_only_the_winner(self) -> bool:
        """Whether the search may stop once the vote is certain. A subclass may want the lists."""
        return (
            self.weights in ("uniform", None)
            and not self.outputs_2d_
            and not self._may_meet_incomparable_rows()
            and getattr(self.kneighbors, "__func__", None) is NearestSearch.kneighbors
        )

    def _parent_votes(self) -> bool:
        is_custom = callable(self.weights) and not self._may_meet_incomparable_rows()
        return self._index is None or is_custom


class KNeighborsRegressor(Supervised, NearestSearch, _regression.KNeighborsRegressor):  # type: ignore[misc]
    """Predict the mean target of the k nearest training rows.

    A subclass of `sklearn.neighbors.KNeighborsRegressor`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> fastnn.KNeighborsRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0.4]])
    array([15.])
    """

    if TYPE_CHECKING:  # see parameters.py

        def __init__(
            self,
            n_neighbors: int = 5,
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
        """Predict each query's target. Rows that share no feature with it do not count.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d), or None
            ``None`` predicts each training row from the others.

        Returns
        -------
        ndarray of shape (m,) or (m, n_outputs)
            The means.
        """
        if not self._may_meet_incomparable_rows():
            return super().predict(X)
        rows, weights = self._voters(X)
        return self._means(rows, weights)


class KNeighborsTransformer(NearestSearch, _graph.KNeighborsTransformer):  # type: ignore[misc]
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

    if TYPE_CHECKING:  # see parameters.py

        def __init__(
            self,
            *,
            mode: GraphMode = "distance",
            n_neighbors: int = 5,
            algorithm: Algorithm = "auto",
            leaf_size: int = 30,
            metric: MetricArgument = "minkowski",
            p: float | None = 2,
            metric_params: dict[str, Any] | None = None,
            n_jobs: int | None = None,
        ) -> None: ...
