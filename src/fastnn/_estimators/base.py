"""What the six estimators share: fitting, checking queries and pickling."""

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils.validation import validate_data

from fastnn._backends.registry import current_backend
from fastnn._base.resources import thread_count
from fastnn._base.types import Array, Ints
from fastnn._contract.backend import Backend
from fastnn._contract.metric import METRIC_NAMES, Metric, as_metric
from fastnn._inputs.columns import Names, column_names, in_training_order
from fastnn._inputs.features import Matrix, as_array, as_queries, as_training
from fastnn._inputs.labelled import as_labels
from fastnn._inputs.numbers import reaches_2_53
from fastnn._search.exact_index import ALGORITHMS, ExactIndex, own_rows

_PICKLE_FORMAT = 1
_TREES = {"ball_tree": BallTree, "kd_tree": KDTree}
# Pickles use the names on the left, which stay when private attributes are renamed.
_STORED_AS = {"data": "_fit_X", "targets": "_y", "method": "_fit_method", "columns": "_columns"}


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Goes before a scikit-learn class, which gets every call when fitting made no `_finder`."""

    _finder: ExactIndex | None = None
    _columns: Names = None
    """Column names that are not text, which scikit-learn would match by position."""

    def _fit(self, X: Any, y: Any = None) -> Self:
        """The step of the parent's `fit` that follows its check of the parameters."""
        _refuse_missing_labels(y)
        before = vars(self).copy()
        try:
            self._finder = self._columns = None
            self._fit_in_place(X, y)
        except BaseException:
            # Old rows with new labels would give wrong answers.
            self.__dict__ = before
            raise
        return self

    def _fit_in_place(self, X: Any, y: Any) -> None:
        metric = _compiled_metric(self.metric, self.p, self.metric_params)
        if metric is None or isinstance(X, (BaseEstimator, *_TREES.values())):
            super()._fit(X, y)
            return
        # The finder looks for NaN and infinity in a pass that it needs anyway.
        options = {"accept_sparse": "csr", "ensure_all_finite": False}
        if self.__sklearn_tags__().target_tags.required:
            checked, y = validate_data(self, X, y, multi_output=True, **options)
        else:
            checked = validate_data(self, X, **options)
        if issparse(checked):
            super()._fit(X, y)
            return

        rows = np.asarray(as_training(_unrounded(X, checked), "X")[:])
        if np.may_share_memory(rows, checked):
            rows = np.array(rows, order="C")  # the finder's packed rows must not go stale
        if not hasattr(self, "feature_names_in_"):
            self._columns = column_names(X)
        self._fit_X, self._fit_method, self._tree = rows, "brute", None
        self.n_samples_fit_ = len(rows)
        # Given a fitted estimator, the parent encodes labels and sets the public attributes,
        # but neither checks the rows again nor builds a tree.
        super()._fit(self, y)
        self._build_finder(metric, self.algorithm if self.algorithm in ALGORITHMS else "auto")

    def _build_finder(self, metric: Metric, algorithm: str) -> None:
        self._finder = ExactIndex(
            as_training(self._fit_X, "X"),
            metric,
            name="X",
            algorithm=algorithm,
            threads=self._threads(current_backend()),
            reused=True,
        )

    def _threads(self, backend: Backend) -> int:
        jobs = self.n_jobs
        if jobs is None:
            return thread_count(None, backend)
        if jobs == 0:
            raise ValueError("n_jobs=0 has no meaning; use None for all the cores")
        return int(jobs if jobs > 0 else max(1, thread_count(None, backend) + 1 + jobs))

    def _queries(self, finder: ExactIndex, X: Any) -> tuple[Matrix, Ints | None]:
        """The checked queries, and the rows that each must skip."""
        if X is None:
            return finder.rows, own_rows(len(finder.rows))
        width = finder.rows.shape[1]
        plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.shape[1:] == (width,)
        # scikit-learn's validation takes longer than a small search, and would find nothing here.
        if not (plain and len(X)) or hasattr(self, "feature_names_in_"):
            X = in_training_order(X, "X", self._columns)
            checked = validate_data(
                self, X, reset=False, accept_sparse="csr", ensure_all_finite=False
            )
            X = checked if issparse(checked) else _unrounded(X, checked)
        return as_queries(X, "X", width), None

    def _outputs(self) -> list[tuple[Array, Ints]]:
        """For each output of a classifier, its classes and each training row's place among them."""
        if self.outputs_2d_:
            return list(zip(self.classes_, self._y.T, strict=True))
        return [(self.classes_, self._y)]

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(super().__getstate__())
        finder = attributes.pop("_finder", None)
        attributes.pop("_tree", None)
        state = {
            key: attributes.pop(name) for key, name in _STORED_AS.items() if name in attributes
        }
        if finder is not None:  # as fitted: set_params may have changed the attributes since
            state |= {
                "metric": finder.metric.name,
                "p": finder.metric.power,
                "algorithm": finder.algorithm,
            }
        return {"format": _PICKLE_FORMAT, "attributes": attributes, **state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _PICKLE_FORMAT:
            raise ValueError(
                f"this {type(self).__name__} was pickled in format {state['format']} by a newer "
                "fastnn; upgrade"
            )
        stored = {name: state[key] for key, name in _STORED_AS.items() if key in state}
        super().__setstate__(state["attributes"] | stored)
        if "data" not in state:
            return
        self._tree = None
        if "metric" in state:
            self._build_finder(as_metric(state["metric"], state["p"]), state["algorithm"])
        elif tree := _TREES.get(self._fit_method):
            self._tree = tree(
                self._fit_X, self.leaf_size, self.effective_metric_, **self.effective_metric_params_
            )


def _compiled_metric(name: Any, p: Any, metric_params: dict[str, Any] | None) -> Metric | None:
    """None for a metric that is left to scikit-learn."""
    if not isinstance(name, str) or name not in METRIC_NAMES:
        return None
    if name != "minkowski":
        return None if metric_params else as_metric(name)
    options = {"p": p, "w": None, **(metric_params or {})}
    if len(options) > 2 or options["w"] is not None or options["p"] is None or options["p"] < 1:
        return None
    return as_metric(name, options["p"])


def _unrounded(X: Any, checked: Array) -> Any:
    """`checked`, or `X` itself if validating it may have rounded integers without a warning."""
    converted = not isinstance(X, np.ndarray) and checked.dtype == np.float64
    return X if converted and reaches_2_53(checked) else checked


def _refuse_missing_labels(y: Any) -> None:
    """scikit-learn gives no position, and in a list of text it takes NaN for the class "nan"."""
    labels = as_array(y, "y")
    if labels.ndim in (1, 2):
        for column in [y] if labels.ndim == 1 else labels.T:
            as_labels(column, len(labels), "y")
