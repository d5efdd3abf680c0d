"""The types of the estimators' parameters.

Each class inherits `__init__` from scikit-learn, which has no annotations. So that editors and type
checkers see the parameters, each also declares its signature under `TYPE_CHECKING`.
tests/compat/test_editor.py compares those declarations with scikit-learn's signatures.
"""

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeAlias

from fastnn._base.types import AlgorithmName, WeightsName
from fastnn._contract.metric import MetricName

_LeftToScikitLearn: TypeAlias = Literal[
    "braycurtis", "canberra", "correlation", "dice", "infinity", "jaccard", "mahalanobis",
    "matching", "p", "precomputed", "pyfunc", "rogerstanimoto", "russellrao", "seuclidean",
    "sokalmichener", "sokalsneath", "wminkowski", "yule",
]  # fmt: skip


class _DistanceMetric(Protocol):
    """Stands for scikit-learn's class. That has no annotations, so it would match any string."""

    def pairwise(self, X: Any, Y: Any = None) -> Any: ...


MetricArgument: TypeAlias = MetricName | _LeftToScikitLearn | Callable[..., Any] | _DistanceMetric
Weights: TypeAlias = WeightsName | Callable[..., Any] | None
Algorithm: TypeAlias = AlgorithmName | Literal["ball_tree"]
GraphMode: TypeAlias = Literal["connectivity", "distance"]
