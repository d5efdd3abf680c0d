"""Weighing classes, and checking that labels are classes."""

import math
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from fastnn._base.advice import advise
from fastnn._base.types import Array, Floats, Ints
from fastnn._inputs.cells import is_number
from fastnn._inputs.labelled import encode
from fastnn._learn.voting import ClassWeights

ClassWeight: TypeAlias = dict[Hashable, float] | Literal["balanced"] | None

_SAMPLED_LABELS = 500
_FEW_CLASSES = 20
_FEW_FRACTIONS = 10
_FEW_SCATTERED_NUMBERS = 50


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
    return class_weights_by_size(class_weight, classes, np.bincount(training), neighbours)


def class_weights_by_size(
    class_weight: ClassWeight, classes: Array, sizes: Ints, neighbours: Ints
) -> ClassWeights | None:
    """`sizes` counts each class's training rows."""
    if class_weight is None:
        return None
    if class_weight == "balanced":
        return ClassWeights(sizes[neighbours], np.divide)
    return ClassWeights(weights_by_class(class_weight, classes)[neighbours])


def check_classes(labels: Array, name: str, fix: str, *, held_out: bool) -> None:
    """Refuse labels that are measurements, and advise on those that may be.

    A few fractions, such as ratings in half stars, are classes. Labels that hardly repeat are a
    fair way to look rows up, but cannot be predicted for rows that are `held_out`. `fix` completes
    "to predict numbers, ...".
    """
    sample = labels[:: 1 + len(labels) // _SAMPLED_LABELS]
    try:
        distinct = set(sample.tolist())
    except TypeError:  # labels need only be comparable
        return
    if len(distinct) <= 2:
        return
    numbers = _as_numbers(distinct)
    fractions = sorted(number for number in numbers if number % 1)
    are_mostly_distinct = len(fractions) > max(2, len(sample) / 2)
    subject, remedy = f"the labels of {name}", f"to predict numbers, {fix}"
    if len(fractions) > _FEW_CLASSES or (held_out and are_mostly_distinct):
        raise ValueError(
            f"{subject} are fractions such as {fractions[0]}, which are not classes; {remedy}"
        )
    if len(fractions) > _FEW_FRACTIONS or are_mostly_distinct:
        cause = f"are fractions such as {fractions[0]}"
    elif len(distinct) <= _FEW_CLASSES:
        return
    else:
        count = len(encode(labels)[0] if labels.dtype.kind in "iuf" else set(labels.tolist()))
        cause = f"have {count} different values in {len(labels)} rows"
        # Classes are numbered consecutively, whereas amounts such as prices are scattered.
        are_scattered = (
            count > _FEW_SCATTERED_NUMBERS and numbers and max(numbers) - min(numbers) > 2 * count
        )
        if held_out and count > len(labels) / 2:
            cause = f"hardly ever repeat (they {cause})"
        elif not are_scattered:
            return
    advise(f"{subject} {cause}, yet each different one is taken as a class; {remedy}")


def _as_numbers(labels: set[Any]) -> list[float]:
    """Empty unless all the labels are numbers, or text that spells them."""
    for label in labels:
        is_text = isinstance(label, str)
        if not (is_number(label, ".") if is_text else isinstance(label, float | Real | Decimal)):
            return []
    return [label if isinstance(label, int) else float(label) for label in labels]
