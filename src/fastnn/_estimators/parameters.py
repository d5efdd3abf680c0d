"""The types of the estimators' parameters.

Each class inherits `__init__` from scikit-learn, which has no annotations. So that editors and type
checkers see the parameters, each also declares its signature under `TYPE_CHECKING`.
tests/compat/test_editor.py compares those declarations with scikit-learn's signatures.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

# Plain strings, not literals, since these are often read from a grid or a configuration file.
MetricArgument: TypeAlias = str | Callable[..., Any]
Weights: TypeAlias = str | Callable[..., Any] | None
