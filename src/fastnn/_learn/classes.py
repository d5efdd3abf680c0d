"""Weighing classes, and noticing labels that are not classes."""

import math
import warnings
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._learn.voting import ClassWeights

ClassWeight: TypeAlias = dict[Hashable, float] | Literal["balanced"] | None

_SAMPLE = 500
_FEW_CLASSES = 20


def as_class_weight(class_weight: Any) -> ClassWeight:
    if class_weight is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        return "balanced"
    if not hasattr(class_weight, "items"):
        raise ValueError(
            "class_weight must be 'balanced', a mapping from labels to weights, or None, "
            f"not {class_weight!r:.60}"
        )
    for label, weight in class_weight.items():
        if not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
            raise ValueError(
                f"class_weight gives {label!r:.40} the weight {weight!r:.40}; "
                "use finite numbers from 0 up"
            )
    return {label: float(weight) for label, weight in class_weight.items()}


def weights_by_class(given: dict[Hashable, float], classes: Array) -> Floats:
    """A class that is not named weighs 1."""
    # Dates stay NumPy's, whose tolist() can give integers.
    labels = list(classes) if classes.dtype.kind in "mM" else classes.tolist()
    known = set(labels)
    unknown = [label for label in given if label not in known]
    # A label that these rows lack is harmless, unless it may be a misspelling of one they have.
    if unknown and len(given) - len(unknown) < len(labels):
        raise ValueError(
            f"class_weight names {unknown[0]!r:.40}, which is not among the labels "
            f"{labels!r:.200}; spell it as they are"
        )
    weights = np.array([given.get(label, 1.0) for label in labels])
    if not weights.any():
        raise ValueError("class_weight gives every class the weight 0; raise at least one")
    # A power of two changes no vote, and keeps the totals within the range of float64.
    scaled: Floats = np.ldexp(weights, -np.frexp(weights.max())[1])
    return scaled


def class_weights_of(
    class_weight: ClassWeight, classes: Array, training: Ints, neighbours: Ints
) -> ClassWeights | None:
    """The last two are the classes of all training rows and of the neighbours, as codes."""
    if class_weight is None:
        return None
    if class_weight == "balanced":
        return ClassWeights(np.bincount(training)[neighbours], np.divide)
    return ClassWeights(weights_by_class(class_weight, classes)[neighbours])


def warn_if_continuous(labels: Array, name: str, fix: str, *, held_out: bool) -> None:
    """Warn of many different fractions and, if rows are `held_out`, of labels that hardly repeat.

    A few fractions, such as ratings in half stars, are classes. Unless rows are held out, a label
    for each row is a fair way to look rows up.
    """
    kind = labels.dtype.kind
    if not held_out and kind not in "fO":
        return
    sample = labels[:: 1 + len(labels) // _SAMPLE]
    fractions: list[Any] = []
    if kind == "f":
        fractions = sample[sample != np.rint(sample)].tolist()
    elif kind == "O":
        fractions = [x for x in sample if isinstance(x, float | np.floating | Decimal) and x % 1]
    if len(set(fractions)) > min(_FEW_CLASSES, max(2, len(sample) / 2)):
        cause = f"are fractions such as {fractions[0]}"
    elif held_out and _hardly_repeat(sample) and _hardly_repeat(labels):
        cause = "hardly ever repeat"
    else:
        return
    warnings.warn(
        f"the labels of {name} {cause}, yet each different one is taken as a class; "
        f"to predict numbers, {fix}",
        stacklevel=3,
    )


def _hardly_repeat(labels: Array) -> bool:
    try:
        return len(set(labels.tolist())) > max(_FEW_CLASSES, 0.9 * len(labels))
    except TypeError:  # labels need only be comparable
        return False
