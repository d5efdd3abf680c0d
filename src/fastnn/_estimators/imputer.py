"""The estimator that fills in missing values."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.impute import _knn
from sklearn.utils.validation import (
    FLOAT_DTYPES,
    _check_feature_names_in,
    check_is_fitted,
    validate_data,
)

from fastnn._base.types import Array, Floats
from fastnn._contract.metric import as_metric
from fastnn._estimators.arguments import is_replaced, refuse_rounded_integers
from fastnn._estimators.donors import Donors, find_donors
from fastnn._estimators.parameters import MetricArgument, Weights
from fastnn._estimators.storage import Stored
from fastnn._inputs.features import as_training
from fastnn._inputs.frames import check_frame
from fastnn._learn.voting import mean_target, weights_of
from fastnn._search.exact_index import ExactIndex


class KNNImputer(Stored, _knn.KNNImputer):  # type: ignore[misc]
    """Fill in each missing value from the k nearest training rows that have one in its column.

    A subclass of `sklearn.impute.KNNImputer`, with its parameters, methods and attributes. It
    searches on all the cores that the process may use, and makes no matrix of distances.

    Rows that share no feature with the query do not count. If no row is left, or none has any
    weight, the value is the column's mean.

    Examples
    --------
    >>> fastnn.KNNImputer(n_neighbors=2).fit_transform([[0, 10], [1, np.nan], [2, 20], [9, 90]])[1]
    array([ 1., 15.])
    """

    if TYPE_CHECKING:  # see parameters.py

        def __init__(
            self,
            *,
            missing_values: Any = np.nan,
            n_neighbors: int = 5,
            weights: Weights = "uniform",
            metric: MetricArgument = "nan_euclidean",
            copy: bool = True,
            add_indicator: bool = False,
            keep_empty_features: bool = False,
        ) -> None: ...

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows from which missing values will be filled in.

        Parameters
        ----------
        X : array-like of shape (n, d)
            The training rows, which may have missing values themselves.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted imputer.
        """
        with self._unchanged_on_error():
            super().fit(X, y)
            refuse_rounded_integers(X, self._fit_X)
        return self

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
        if self.metric != "nan_euclidean" or is_replaced(self, "_calc_impute"):
            return super().transform(X)
        check_frame(X, "X")  # scikit-learn would turn the dates of a polars frame into numbers
        rows = checked_rows(self, X)
        refuse_rounded_integers(X, rows)
        return completed(self, rows)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name the columns that `transform` gives.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the input's columns. By default, those seen in `fit`, or x0, x1 and so on.

        Returns
        -------
        ndarray of str
            With the names of the empty columns too, if ``keep_empty_features`` is set.
        """
        if not self.keep_empty_features:
            return super().get_feature_names_out(input_features)
        check_is_fitted(self)
        names = _check_feature_names_in(self, input_features)
        return self._concatenate_indicator_feature_names_out(names, names)


# The patch calls the next two functions on scikit-learn's own class.


def checked_rows(model: Any, X: Any) -> Array:
    """`X` as an array to fill in, after the checks that scikit-learn's `transform` makes."""
    check_is_fitted(model)
    rows: Array = validate_data(
        model,
        X,
        reset=False,
        dtype=FLOAT_DTYPES,
        ensure_all_finite="allow-nan" if _is_nan(model.missing_values) else True,
        copy=model.copy,
        force_writeable=True,
    )
    return rows


def completed(model: Any, X: Array) -> Any:
    marker = model.missing_values
    is_number = isinstance(marker, int | float | np.number | np.bool_) and not _is_nan(marker)
    missing = np.equal(X, marker) if is_number else np.isnan(X)
    indicator = model._transform_indicator(missing)
    if (wanted := missing & model._valid_mask).any():
        X[wanted] = _estimates(model, np.where(missing, np.nan, X), wanted)
    if model.keep_empty_features:
        X[:, ~model._valid_mask] = 0
    elif not model._valid_mask.all():
        X = X[:, model._valid_mask]
    return model._concatenate_indicator(X, indicator)


def _is_nan(marker: Any) -> bool:
    return isinstance(marker, float | np.floating) and bool(np.isnan(marker))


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
