"""The estimator that fills in missing values."""

from typing import Any

import numpy as np
from sklearn import impute
from sklearn.utils.validation import FLOAT_DTYPES, check_is_fitted, validate_data

from fastnn._base.types import Array, Floats
from fastnn._contract.metric import as_metric
from fastnn._estimators.donors import Donors, find_donors
from fastnn._estimators.storage import Stored
from fastnn._inputs.features import as_training
from fastnn._inputs.frames import check_frame
from fastnn._learn.voting import mean_target, weights_of
from fastnn._search.exact_index import ExactIndex


class KNNImputer(Stored, impute.KNNImputer):  # type: ignore[misc]
    """Fill in each missing value from the k nearest training rows that have one in its column.

    A subclass of `sklearn.impute.KNNImputer`, with its parameters, methods and attributes. It
    searches on all the cores that the process may use, and makes no matrix of distances.

    Examples
    --------
    >>> fastnn.KNNImputer(n_neighbors=2).fit_transform([[0, 10], [1, np.nan], [2, 20], [9, 90]])[1]
    array([ 1., 15.])
    """

    def transform(self, X: Any) -> Any:
        """Fill in the missing values. Of training rows at equal distances, the earlier is used.

        Parameters
        ----------
        X : array-like of shape (m, d)
            The rows to complete.

        Returns
        -------
        ndarray of shape (m, n_output_features)
            Without the columns that were empty in `fit`, unless ``keep_empty_features`` is set.
        """
        if self.metric != "nan_euclidean":
            return super().transform(X)
        # The patch calls this on scikit-learn's own class too, so it uses nothing of the subclass.
        check_is_fitted(self)
        check_frame(X, "X")  # scikit-learn would turn the dates of a polars frame into numbers
        marker = self.missing_values
        marked_by_nan = isinstance(marker, float | np.floating) and np.isnan(marker)
        X = validate_data(
            self,
            X,
            reset=False,
            dtype=FLOAT_DTYPES,
            ensure_all_finite="allow-nan" if marked_by_nan else True,
            copy=self.copy,
            force_writeable=True,
        )
        is_number = isinstance(marker, int | float | np.number | np.bool_) and not marked_by_nan
        missing = np.equal(X, marker) if is_number else np.isnan(X)
        indicator = self._transform_indicator(missing)
        if (wanted := missing & self._valid_mask).any():
            X[wanted] = _estimates(self, np.where(missing, np.nan, X), wanted)
        if self.keep_empty_features:
            X[:, ~self._valid_mask] = 0
        elif not self._valid_mask.all():
            X = X[:, self._valid_mask]
        return self._concatenate_indicator(X, indicator)


def _estimates(model: Any, queries: Array, wanted: Array) -> Array:
    """A value for each true cell of `wanted`, row by row."""
    present = ~model._mask_fit_X
    rows = np.where(present, model._fit_X, np.nan)
    index = ExactIndex(as_training(rows, "X"), as_metric("nan_euclidean"), name="X")
    queries = np.ascontiguousarray(queries)
    filled = np.empty_like(queries)
    for donors in find_donors(index, present, queries, wanted.copy(), model.n_neighbors):
        if not len(donors.queries):
            continue
        column = rows[:, donors.column]
        values = np.where(donors.distances < np.inf, column[donors.rows], 0)
        with np.errstate(invalid="ignore"):
            means = mean_target(values, _weights(donors, model.weights))
        if (without_donors := np.isnan(means)).any():
            means[without_donors] = np.nanmean(column, dtype=np.float64)
        filled[donors.queries, donors.column] = means
    estimates: Array = filled[wanted]
    return estimates


def _weights(donors: Donors, weights: Any) -> Floats:
    """A row that shares no feature with the query has none."""
    comparable = donors.distances < np.inf
    if callable(weights):
        given = weights(np.where(comparable, donors.distances, np.nan))
    else:
        given = weights_of(donors.distances, weights or "uniform")
    if given is None:
        return comparable.astype(np.float64)
    return np.where(comparable & ~np.isnan(given), given, 0.0)
