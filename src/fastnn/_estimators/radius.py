"""The estimators that use the rows within a radius of each query."""

import warnings
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn import neighbors

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.csr import starts_of
from fastnn._contract.results import RaggedLists
from fastnn._estimators.base import Estimator
from fastnn._learn.voting import WEIGHTS, Votes, weights_of
from fastnn._search.exact_index import ExactIndex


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
        if self._finder is None:
            return super().radius_neighbors(X, radius, return_distance, sort_results)
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True")
        found = self._within(self._finder, X, self.radius if radius is None else radius)
        rows = _split(found.rows, found.starts)
        return (_split(found.keys, found.starts), rows) if return_distance else rows

    def _within(self, finder: ExactIndex, X: Any, radius: Any) -> RaggedLists:
        queries, skip = self._queries(finder, X)
        threads = self._threads(finder.backend)
        found = finder.within(queries, radius, name="X", skip=skip, threads=threads)
        finder.metric.report(found.keys)
        return found

    def _voters(self, finder: ExactIndex, X: Any) -> tuple[Ints, Ints, Floats | None, Ints]:
        """Each neighbour's query, row and weight, and each query's number of neighbours."""
        found = self._within(finder, X, self.radius)
        owners, weights = _owners(found), None
        if self.weights == "distance":
            # Beside its query's nearest neighbour, which may be at 0 and take all the weight.
            pairs = np.column_stack([found.keys[found.starts[owners]], found.keys])
            weights = np.asarray(weights_of(pairs, "distance"))[:, 1]
        return owners, found.rows, weights, np.diff(found.starts)


class RadiusNeighborsClassifier(RadiusSearch, neighbors.RadiusNeighborsClassifier):  # type: ignore[misc]
    """Classify by a vote of the training rows within a radius.

    A subclass of `sklearn.neighbors.RadiusNeighborsClassifier`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> model = fastnn.RadiusNeighborsClassifier(radius=2, outlier_label="most_frequent")
    >>> model.fit([[0], [1], [9]], [4, 4, 7]).predict([[8], [50]])
    array([7, 4])
    """

    __module__ = "fastnn"  # pickles name the class by its public path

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
        if self._finder is None or self.weights not in WEIGHTS:
            return super().predict_proba(X)
        _, rows, weights, counts = self._voters(self._finder, X)
        outliers = np.flatnonzero(counts == 0)
        if len(outliers) and self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for test samples {outliers!r}; raise the radius, set "
                "outlier_label, or leave those rows out"
            )
        shares = []
        for output, (classes, codes) in enumerate(self._outputs()):
            totals = Votes(codes[rows], len(classes), weights, starts_of(counts)).probabilities()
            if len(outliers):
                label = self.outlier_label_[output]
                totals[outliers] = classes == label
                if label not in classes:
                    warnings.warn(
                        f"Outlier label {label} is not in training classes, so rows without "
                        "neighbors get probability 0 for every class",
                        stacklevel=2,
                    )
            shares.append(totals)
        return shares if self.outputs_2d_ else shares[0]


class RadiusNeighborsRegressor(RadiusSearch, neighbors.RadiusNeighborsRegressor):  # type: ignore[misc]
    """Predict the mean target of the training rows within a radius.

    A subclass of `sklearn.neighbors.RadiusNeighborsRegressor`, with its parameters, methods and
    attributes. ``n_jobs=None`` means all the cores that the process may use.

    Examples
    --------
    >>> fastnn.RadiusNeighborsRegressor().fit([[0], [1], [9]], [10, 20, 90]).predict([[0.4]])
    array([15.])
    """

    __module__ = "fastnn"
    _y: Array

    def _fit(self, X: Any, y: Any = None) -> Self:
        super()._fit(X, y)
        if np.asarray(self._y).dtype.kind in "biu":
            # The parent's predict stores NaN in the targets' type, where it becomes a number.
            self._y = np.asarray(self._y, dtype=np.float64)
        return self

    def predict(self, X: Any) -> Any:
        """Predict each query's target. One without neighbours gets NaN, with a warning.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d), or None
            ``None`` predicts each training row from the others.

        Returns
        -------
        ndarray of shape (m,) or (m, n_outputs)
            The means.
        """
        if self._finder is None or self.weights not in WEIGHTS:
            return super().predict(X)
        owners, rows, weights, counts = self._voters(self._finder, X)
        targets = self._y.reshape(len(self._y), -1).astype(np.float64, copy=False)
        sums = [
            np.bincount(owners, column[rows] * (1 if weights is None else weights), len(counts))
            for column in targets.T
        ]
        with np.errstate(invalid="ignore"):
            means = np.column_stack(sums) / np.bincount(owners, weights, len(counts))[:, None]
        if not counts.all():
            warnings.warn(
                "One or more samples have no neighbors within specified radius; predicting NaN.",
                stacklevel=2,
            )
        if weights is None and self._y.dtype.kind == "f":
            means = means.astype(self._y.dtype, copy=False)
        return means.reshape(len(counts), *self._y.shape[1:])


def _owners(found: RaggedLists) -> Ints:
    """The query of each neighbour."""
    return np.repeat(np.arange(len(found.starts) - 1, dtype=np.int64), np.diff(found.starts))


def _split(values: Array, starts: Ints) -> Array:
    """An array of arrays, one a query, even if they have one length."""
    parts = (values[begin:end] for begin, end in pairwise(starts.tolist()))
    return np.fromiter(parts, dtype=object, count=len(starts) - 1)
