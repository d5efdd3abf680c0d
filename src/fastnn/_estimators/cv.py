"""The self-tuning estimators: scikit-learn's interface to `_learn.auto`."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from fastnn._backends.registry import current_backend
from fastnn._base.arguments import is_whole
from fastnn._base.types import Array, ClassScoring, Floats, NumberScoring
from fastnn._estimators.arguments import threads_for
from fastnn._inputs.categories import advise_on_spellings
from fastnn._inputs.labelled import as_cells
from fastnn._learn.auto import fitting, storage
from fastnn._learn.auto.predictor import TunedModel
from fastnn._learn.auto.selection import Setting
from fastnn._learn.classes import check_classes

_MetricName: TypeAlias = Literal[
    "manhattan", "euclidean", "chebyshev", "cosine", "l1", "l2", "cityblock"
]
_Kernel: TypeAlias = Literal["uniform", "distance", "triangular", "triweight", "shepard"]
_OF_THE_RUN = ("n_jobs", "verbose")


class _SelfTuning(BaseEstimator):  # type: ignore[misc]
    _regress: ClassVar[bool]
    _model: TunedModel
    n_jobs: int | None
    verbose: bool

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Encode the table, and tune the model on it.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, d)
            Numbers, text, categories and dates, with or without missing values.
        y : array-like of shape (n,)
            The labels or targets.
        groups : array-like of shape (n,), optional
            Each row's group, such as its patient. While tuning, a row's neighbours never come from
            its own group, so the model is tuned for new groups.

        Returns
        -------
        self
            If the fit fails, an earlier one stays in place.
        """
        parameters = self.get_params()
        for name in _OF_THE_RUN:
            del parameters[name]
        labels, threads = self._labels(y), self._threads()
        self._check_shape(X, None)
        model = fitting.fit(
            X, labels, groups, self._regress, parameters, threads, bool(self.verbose)
        )
        if model.classes is not None:
            advise_on_spellings(model.classes.labels.tolist())
        return self._adopt(model)

    def predict(self, X: Any) -> Array:
        """Predict each row's label or target.

        Parameters
        ----------
        X : array-like or DataFrame of shape (m, d)
            Named columns are matched by name. Missing values and new categories are allowed.

        Returns
        -------
        ndarray of shape (m,)
            The class with the largest weighted vote, or the weighted mean of the targets.
        """
        return self._fitted_for(X).predict(X, self._threads())

    def explain(self, X: Any) -> Any:
        """List the training rows on which each prediction rests. This needs pandas.

        Parameters
        ----------
        X : array-like or DataFrame of shape (m, d)
            As in `predict`.

        Returns
        -------
        pandas.DataFrame
            One row for each query and neighbour, nearest first. ``query`` and ``row`` are their
            index labels, or their positions. Then come the neighbour's values as they were given,
            its ``label``, its ``distance`` in the model's own space, and its ``share`` of the vote.
        """
        return self._fitted_for(X).explain(X, self._threads())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, whole or not at all.

        Parameters
        ----------
        path : str or path
            The file holds the whole training table, including the columns that were left out.
        """
        check_is_fitted(self)
        storage.save(self._model, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model that `save` or ``fastnn fit`` wrote. No code in the file is run.

        Parameters
        ----------
        path : str or path
            A damaged file is a ValueError.

        Returns
        -------
        estimator
            It predicts as the saved one did, on any machine.
        """
        model, _ = storage.load(path)
        if (model.classes is None) != cls._regress:
            other = "KNeighborsClassifierCV" if cls._regress else "KNeighborsRegressorCV"
            raise ValueError(f"{os.fspath(path)!r} holds a {other}; call {other}.load")
        return cls(**model.parameters)._adopt(model)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Pickles hold the plain data of the model file, and so no private class."""
        state = dict(super().__getstate__())
        if "_model" in state:
            state["_model"] = storage.as_plain(state["_model"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(dict(state))
        if "_model" in state:
            self._model = storage.from_plain(*state["_model"])
            if self._model.classes is not None:  # labels of any type survive in `classes_`
                self._model.classes = self._model.classes._replace(labels=self.classes_)

    def _adopt(self, model: TunedModel) -> Self:
        self._model, setting, trials = model, model.tuned.setting, model.tuned.trials
        self.n_features_in_ = len(model.encoding.fields)
        self.__dict__.pop("feature_names_in_", None)
        if model.encoding.by_name:
            self.feature_names_in_ = np.array(model.column_names, dtype=object)
        if model.classes is not None:
            self.classes_: Array = model.classes.labels
        self.feature_importances_, self.left_out_ = model.importances, model.left_out
        self.best_params_ = setting._asdict()
        self.best_score_ = next(trial.score for trial in trials if trial.setting == setting)
        order = np.lexsort(np.transpose([(t.loss, -t.score, t.setting != setting) for t in trials]))
        by_name = zip(Setting._fields, zip(*(t.setting for t in trials), strict=True), strict=True)
        self.cv_results_ = {
            "params": [trial.setting._asdict() for trial in trials],
            **{f"param_{name}": np.array(column) for name, column in by_name},
            "mean_test_score": np.array([trial.score for trial in trials]),
            "rank_test_score": order.argsort() + 1,
        }
        return self

    def _fitted_for(self, X: Any) -> TunedModel:
        check_is_fitted(self)
        self._check_shape(X, self.n_features_in_)
        return self._model

    def _threads(self) -> int:
        if self.n_jobs is not None and not is_whole(self.n_jobs):
            raise TypeError(f"n_jobs must be a whole number or None, not {self.n_jobs!r:.60}")
        return threads_for(self.n_jobs, current_backend())

    def _check_shape(self, X: Any, width: int | None) -> None:
        """Refuse a path, and bad arrays in the words that scikit-learn's checks expect."""
        if isinstance(X, str | os.PathLike):
            raise ValueError(
                "X must be a 2-D table, not a file's name; read the file with pandas.read_csv or "
                "fastnn.read_table, or use the commands `fastnn fit` and `fastnn predict --model`"
            )
        if not isinstance(X, np.ndarray):
            return
        if X.dtype.kind == "c":
            raise ValueError("Complex data not supported; convert X to real numbers")
        if X.ndim == 1 and X.dtype != object:
            raise ValueError(
                "X must be a 2-D table. Reshape your data with reshape(-1, 1) if it is a single "
                "feature, or reshape(1, -1) if it is a single row"
            )
        if X.ndim == 2 and not X.shape[1]:
            raise ValueError(
                f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required."
            )
        if X.ndim == 2 and width not in (None, X.shape[1]):
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {width} "
                "features as input"
            )

    def _labels(self, y: Any) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        labels = as_cells(y, "y")
        if labels.dtype.kind == "c":
            raise ValueError("Complex data not supported; convert y to real numbers")
        if labels.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected; use ravel()"
            warnings.warn(message, DataConversionWarning, stacklevel=3)
            labels = labels[:, 0]
        if not self._regress and labels.ndim == 1:
            fix = "use KNeighborsRegressorCV, which is for continuous targets"
            check_classes(labels, "y", fix, held_out=True)
        return labels


class KNeighborsClassifierCV(ClassifierMixin, _SelfTuning):  # type: ignore[misc]
    """A nearest-neighbour classifier that takes a table as it comes, and tunes itself.

    `fit` encodes and scales the columns, learns a weight for each, and chooses k, the metric and
    the kernel by leave-one-out predictions. A tied vote goes to the class of the nearest row.

    Parameters
    ----------
    n_neighbors : int or list of int, optional
        For this and the next two, None tunes it, a list limits the choice, and one value fixes it.
        By default k runs to 45, and further while the largest is the best, up to 1,440. Above
        10,000 rows it stops growing once doubling it gains under 2%, to keep predictions fast.
    metric : {"manhattan", "euclidean", "chebyshev", "cosine"} or list, optional
        By default, Manhattan with feature weights is compared with Euclidean without them.
    weights : {"uniform", "distance", "triangular", "triweight", "shepard"} or list, optional
        The kernel, by which nearer neighbours count for more. By default, the last three.
    learn_feature_weights : bool, default True
        If False, the features are only standardised.
    class_weight : "balanced" or mapping, optional
        Multiplies each class's votes, and its rows' part in the tuning. "balanced" is one over
        the class's rows. A class that a mapping leaves out weighs 1.
    scoring : str, optional
        What the choice maximises: "neg_brier_score", "neg_log_loss", "accuracy",
        "balanced_accuracy", "f1_macro" or, for two classes, "roc_auc". By default it is the Brier
        score, and feature weights are kept unless it is clearly better without them.
    categorical_features : list of str, int or bool, optional
        Columns of numbers that are categories, such as postal codes.
    n_jobs : int, optional
        The threads of the searches. By default, all the cores.
    random_state : int, numpy.random.Generator or None, default 0
        Seeds the samples of rows. With the same seed and data, the model is the same everywhere.
    verbose : bool, default False
        Show a progress bar, which needs tqdm.

    Attributes
    ----------
    best_params_ : dict
        The chosen ``n_neighbors``, ``metric``, ``weights`` and ``learn_feature_weights``.
    best_score_ : float
        Their held-out score. As the best of many, it is slightly optimistic.
    cv_results_ : dict
        Each setting that was tried, with its ``mean_test_score``. The chosen one has rank 1.
    feature_importances_ : ndarray of shape (d,)
        Each input column's share of the distance between two typical rows.
    left_out_ : dict
        For each column that is not used, the reason: "row counter", "identifier", "free text" or
        "empty".
    classes_ : ndarray
        The sorted labels.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray
        Their names, if they had any.

    Examples
    --------
    >>> wdbc = fastnn.datasets.load_wdbc()
    >>> model = fastnn.KNeighborsClassifierCV().fit(wdbc[:400, :-1], wdbc[:400, -1])
    >>> model.score(wdbc[400:, :-1], wdbc[400:, -1]) > 0.95
    True
    """

    _regress = False

    def __init__(
        self,
        *,
        n_neighbors: int | Iterable[int] | None = None,
        metric: _MetricName | Iterable[_MetricName] | None = None,
        weights: _Kernel | Iterable[_Kernel] | None = None,
        learn_feature_weights: bool = True,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        scoring: ClassScoring | Literal["neg_brier_score", "neg_log_loss"] | None = None,
        categorical_features: Iterable[Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.weights = weights
        self.learn_feature_weights = learn_feature_weights
        self.class_weight = class_weight
        self.scoring = scoring
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def predict_proba(self, X: Any) -> Floats:
        """Estimate each class's probability.

        Parameters
        ----------
        X : array-like or DataFrame of shape (m, d)
            As in `predict`.

        Returns
        -------
        ndarray of shape (m, classes)
            The shares of the vote, in the order of `classes_`. A small part of the vote, chosen on
            held-out rows, is spread evenly, so that no probability is 0.
        """
        return self._fitted_for(X).probabilities(X, self._threads())


class KNeighborsRegressorCV(RegressorMixin, _SelfTuning):  # type: ignore[misc]
    """A nearest-neighbour regressor that takes a table as it comes, and tunes itself.

    It is `KNeighborsClassifierCV` for numbers, and has its attributes except ``classes_``.

    Parameters
    ----------
    n_neighbors, metric, weights, learn_feature_weights
        As in `KNeighborsClassifierCV`.
    scoring : str, optional
        What the choice maximises: "neg_mean_squared_error", "neg_root_mean_squared_error",
        "neg_mean_absolute_error" or "r2". By default it is the first, and feature weights are kept
        unless it is clearly better without them.
    categorical_features, n_jobs, random_state, verbose
        As in `KNeighborsClassifierCV`.

    Examples
    --------
    >>> abalone = fastnn.datasets.load_abalone()
    >>> model = fastnn.KNeighborsRegressorCV().fit(abalone[:3133, :-1], abalone[:3133, -1])
    >>> model.predict_interval(abalone[3133:, :-1]).shape
    (1044, 2)
    """

    _regress = True

    def __init__(
        self,
        *,
        n_neighbors: int | Iterable[int] | None = None,
        metric: _MetricName | Iterable[_MetricName] | None = None,
        weights: _Kernel | Iterable[_Kernel] | None = None,
        learn_feature_weights: bool = True,
        scoring: NumberScoring | Literal["neg_root_mean_squared_error"] | None = None,
        categorical_features: Iterable[Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.weights = weights
        self.learn_feature_weights = learn_feature_weights
        self.scoring = scoring
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Give a range around each prediction that is likely to hold the true target.

        Parameters
        ----------
        X : array-like or DataFrame of shape (m, d)
            As in `predict`.
        coverage : float, default 0.9
            The share of new rows whose targets should fall inside, if they are drawn like the
            training rows.

        Returns
        -------
        ndarray of shape (m, 2)
            The lower and upper ends. A range is wider where the neighbours' targets disagree.
        """
        return self._fitted_for(X).intervals(X, coverage, self._threads())
