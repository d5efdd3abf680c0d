"""Checks of scalar arguments."""

import operator
from collections.abc import Collection
from typing import Any

import numpy as np


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number


def neighbour_count(k: Any, available: int, name: str = "k") -> int:
    count = whole_number(k, name)
    if count > available:
        fix = f"the largest k that works is {available}" if available else "add more rows"
        raise ValueError(
            f"{name}={count} is more than the {available} training rows available; {fix}"
        )
    return count


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value
