"""What the estimators of `sklearn.neighbors` share: fitting, checking queries and pickling."""

from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from fastnn._backends.registry import current_backend
from fastnn._base.advice import advise
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.metric import Metric, as_metric
from fastnn._estimators.arguments import (
    can_search,
    is_plain,
    rows_if_equal,
    searched_metric,
    threads_for,
    validated,
)
from fastnn._estimators.labels import checked_labels, encoded_classes
from fastnn._estimators.storage import Stored
from fastnn._inputs.columns import Names, column_names, in_training_order
from fastnn._inputs.features import Matrix, as_queries, as_training
from fastnn._inputs.vectors import stacked
from fastnn._learn.voting import mean_target
from fastnn._search.exact_index import ALGORITHMS, ExactIndex, own_rows

_TREES = {"ball_tree": BallTree, "kd_tree": KDTree}


class Estimator(Stored):
    """Goes before a scikit-learn class, which searches when fitting made no `_index`."""

    _index: ExactIndex | None = None
    _columns: Names = None
    """Column names that are not text, which scikit-learn would match by position."""
    _tree_was_given = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Prepare the training rows for searching.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            The training rows, which are copied.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._unchanged_on_error():
            self._awaits_fit = True  # until `_fit` is called
            super().fit(X, y)
            if "_awaits_fit" in vars(self):
                raise RuntimeError(
                    f"{type(self).__name__}.fit never reached fastnn, so the neighbours would not "
                    "be exact. Another library or base class has replaced scikit-learn's fit; "
                    "undo its patch, or leave that class out"
                )
        return self

    def _validate_params(self) -> None:
        if self.metric != "inner_product":
            super()._validate_params()
            return
        # The parent lacks this metric, and knows no distance below 0.
        if self.algorithm in _TREES or self.metric_params:
            raise ValueError("metric='inner_product' works without a tree or metric_params")
        as_metric(self.metric).check_weights(getattr(self, "weights", None))
        stand_in = clone(self)
        stand_in.metric = "cosine"
        if isinstance(self.radius, Real):
            stand_in.radius = abs(self.radius)
        stand_in._validate_params()

    def _check_algorithm_metric(self) -> None:
        if self.metric != "inner_product":
            super()._check_algorithm_metric()

    def _fit(self, X: Any, y: Any = None) -> Self:
        """The step of the parent's `fit` that follows its check of the parameters."""
        self.__dict__.pop("_awaits_fit", None)
        if isinstance(X, BaseEstimator):
            self._fit_rows_of(X, y)
        else:
            self._fit_in_place(X, y)
        return self

    def _fit_rows_of(self, source: Any, y: Any) -> None:
        """Take a fitted estimator's rows and column names. The parameters stay this one's own."""
        if not hasattr(source, "kneighbors") and not hasattr(source, "radius_neighbors"):
            raise ValueError(f"X is a {type(source).__name__}; pass the training rows")
        check_is_fitted(source)
        rows, names = source._fit_X, vars(source).get("feature_names_in_")
        columns = getattr(source, "_columns", None)
        self._fit_in_place(rows if issparse(rows) else np.asarray(rows), y)
        self._columns = columns
        if names is not None:
            self.feature_names_in_ = names

    def _fit_in_place(self, X: Any, y: Any) -> None:
        X, labels = stacked(X, "X"), checked_labels(y)
        for name in ("_index", "_columns", "_tree_was_given"):
            self.__dict__.pop(name, None)
        if isinstance(X, BallTree | KDTree):
            for name in ("n_features_in_", "feature_names_in_"):  # those of an earlier fit
                self.__dict__.pop(name, None)
            super()._fit(X, y if y is None else np.asarray(y))
            self._fit_X, self._tree_was_given = np.asarray(X.data), True
            return
        metric = searched_metric(self.metric, self.p, self.metric_params)
        if metric is None:
            super()._fit(X, y)
            return
        encoded = encoded_classes(y, labels) if isinstance(self, ClassifierMixin) else None
        if encoded is not None:
            checked = validated(self, metric, X)
            check_consistent_length(checked, encoded.codes)
        elif self.__sklearn_tags__().target_tags.required:
            checked, y = validated(self, metric, X, y, multi_output=True)
        else:
            checked = validated(self, metric, X)
        if not can_search(metric, checked):
            super()._fit(X, y)
            return

        if not hasattr(self, "feature_names_in_"):
            self._columns = column_names(X)
        self._fit_X, self._fit_method, self._tree = _own_copy(checked), "brute", None
        self.n_samples_fit_ = checked.shape[0]
        # Given a fitted estimator, the parent encodes labels and sets the public attributes,
        # but neither checks the rows again nor builds a tree.
        super()._fit(self, y if encoded is None else encoded.stand_in)
        if encoded is not None:
            self._y = encoded.codes
        algorithm = self.algorithm if self.algorithm in ALGORITHMS else "auto"
        if issparse(checked) and self.algorithm in _TREES:
            advise("cannot use tree with sparse input: using brute force")
            algorithm = "auto"
        self._build_index(metric, algorithm)

    def _build_index(self, metric: Metric, algorithm: str) -> None:
        self._index = ExactIndex(
            as_training(self._fit_X, "X"),
            metric,
            name="X",
            algorithm=algorithm,
            threads=None if self.n_jobs is None else threads_for(self.n_jobs, current_backend()),
            reused=True,
        )

    def _queries(self, index: ExactIndex, X: Any) -> tuple[Matrix, Ints | None]:
        """The checked queries, and the rows that each must skip."""
        if X is None:
            return index.rows, own_rows(len(index.rows))
        if X is self._fit_X:  # as the graph functions and LabelSpreading pass it
            return index.rows, None
        if not is_plain(self, X):
            X = in_training_order(stacked(X, "X"), "X", self._columns)
            X = validated(self, index.metric, X, reset=False)
        return rows_if_equal(index.rows, as_queries(X, "X", index.rows.shape[1])), None

    def _outputs(self) -> list[tuple[Array, Ints]]:
        """For each output of a classifier, its classes and each training row's place among them."""
        if self.outputs_2d_:
            return list(zip(self.classes_, self._y.T, strict=True))
        return [(self.classes_, self._y)]

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        index = state["attributes"].pop("_index", None)
        if not self._tree_was_given:  # such a tree has a metric of its own, so it is kept whole
            state["attributes"].pop("_tree", None)
        if index is not None:  # as fitted: set_params may have changed the attributes since
            state |= {
                "metric": index.metric.name,
                "p": index.metric.power,
                "algorithm": index.algorithm,
            }
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "data" not in state or self._tree_was_given:
            return
        self._tree = None
        if "metric" in state:
            power = state["p"] if state["metric"] == "minkowski" else 2
            self._build_index(as_metric(state["metric"], power), state["algorithm"])
        elif tree := _TREES.get(self._fit_method):
            self._tree = tree(
                self._fit_X, self.leaf_size, self.effective_metric_, **self.effective_metric_params_
            )


class Supervised(Estimator):
    """An estimator whose `fit` requires `y`."""

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Prepare the training rows for searching, and keep their targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            The training rows, which are copied.
        y : array-like of shape (n,) or (n, n_outputs)
            Their labels or target values.

        Returns
        -------
        self
            The fitted estimator.
        """
        return super().fit(X, y)

    def _means(self, rows: Ints, weights: Floats | None, starts: Ints | None = None) -> Array:
        """A regressor's predictions, in the shape and type that scikit-learn gives."""
        targets = np.asarray(self._y)
        columns = targets.reshape(len(targets), -1).T
        means = np.column_stack([mean_target(column[rows], weights, starts) for column in columns])
        if weights is None and targets.dtype.kind == "f":
            means = means.astype(targets.dtype, copy=False)
        return means.reshape(len(means), *targets.shape[1:])


def _own_copy(checked: Any) -> Any:
    """The rows to keep. The index's packed form of them must not go stale."""
    if issparse(checked):
        return checked.copy()
    rows = np.asarray(as_training(checked, "X")[:])
    if rows.dtype == np.float32 != checked.dtype:
        return np.array(checked, order="C")  # or LocalOutlierFactor would work in float32 too
    return np.array(rows, order="C") if np.may_share_memory(rows, checked) else rows
