"""The self-tuning model's parameters, checked."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastnn._base.arguments import is_whole, one_of, whole_number
from fastnn._contract.metric import as_metric
from fastnn._learn.classes import ClassWeight, as_class_weight
from fastnn._learn.loops import KERNELS
from fastnn._learn.scoring import SCORINGS

T = TypeVar("T")

METRICS = ("euclidean", "manhattan", "chebyshev", "cosine", "l1", "l2", "cityblock")
BRIER, LOG_LOSS, RMSE = "neg_brier_score", "neg_log_loss", "neg_root_mean_squared_error"
_DEFAULT_KERNELS = ("triangular", "triweight", "shepard")
MAX_CHOICES = 2000


class Options(NamedTuple):
    regress: bool
    ks: tuple[int, ...] | None
    """None leaves the range to the tuner."""
    metrics: tuple[str, ...] | None
    kernels: tuple[str, ...]
    learn_feature_weights: bool
    class_weight: ClassWeight
    scoring: str | None
    """None is the Brier score or the squared error, with a preference for the learnt space."""
    categorical_features: Any
    random_state: Any


def scoring_names(regress: bool) -> list[str]:
    """The default comes first."""
    shared = [name for name, scoring in SCORINGS.items() if scoring.regress == regress]
    return [*shared, RMSE] if regress else [BRIER, LOG_LOSS, *shared]


def as_options(
    regress: bool,
    *,
    n_neighbors: Any = None,
    metric: Any = None,
    weights: Any = None,
    learn_feature_weights: Any = True,
    class_weight: Any = None,
    scoring: Any = None,
    categorical_features: Any = None,
    random_state: Any = 0,
) -> Options:
    if not isinstance(learn_feature_weights, bool | np.bool_):
        raise ValueError(
            f"learn_feature_weights must be True or False, not {learn_feature_weights!r:.60}"
        )
    ks = _choices(n_neighbors, "n_neighbors", lambda k: whole_number(k, "n_neighbors"))
    metrics = _choices(metric, "metric", lambda m: as_metric(one_of(m, "metric", METRICS)).name)
    kernels = _choices(weights, "weights", lambda kernel: one_of(kernel, "weights", KERNELS))
    return Options(
        regress,
        ks and tuple(sorted(ks)),
        metrics,
        kernels or _DEFAULT_KERNELS,
        bool(learn_feature_weights),
        as_class_weight(class_weight),
        None if scoring is None else one_of(scoring, "scoring", scoring_names(regress)),
        categorical_features,
        random_state,
    )


def is_single(given: Any) -> bool:
    return isinstance(given, str) or not isinstance(given, Iterable) or is_whole(given)


def _choices(given: Any, name: str, checked: Callable[[Any], T]) -> tuple[T, ...] | None:
    """One value or several, without repeats."""
    if given is None:
        return None
    items = [given] if is_single(given) else list(islice(given, MAX_CHOICES + 1))
    if not 0 < len(items) <= MAX_CHOICES:
        raise ValueError(f"{name} must list 1 to {MAX_CHOICES} values; None tunes it for you")
    return tuple(dict.fromkeys(map(checked, items)))
