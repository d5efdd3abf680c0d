"""Checks of scalar arguments."""

import operator
from collections.abc import Collection
from typing import Any

import numpy as np


def is_whole(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        value = value[()]  # every array has __index__, but only one without axes is a number
    return hasattr(value, "__index__") and not isinstance(value, bool | np.bool_ | np.ndarray)


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if type(value) is not int and not is_whole(value):
        raise TypeError(f"{name} must be a whole number, not {value!r:.60}")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number


def neighbour_count(k: Any, available: int, name: str = "k") -> int:
    count = k if type(k) is int and k > 0 else whole_number(k, name)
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
