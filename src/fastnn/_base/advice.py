"""Warnings for users. They give advice; a wrong result is an error, never a warning."""

import sys
import warnings
from types import FrameType

# Packages whose frames may stand between the user's line and the code that gives the advice.
_INTERMEDIARIES = frozenset({"fastnn", "sklearn", "joblib", "contextlib", "functools"})


class FastnnWarning(UserWarning):
    """The category of all fastnn's advice.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", fastnn.FastnnWarning)
    """


def advise(message: str) -> None:
    """Issue a `FastnnWarning` that points at the line from which the user called fastnn."""
    frame: FrameType = sys._getframe()
    level = 1
    while frame.f_back is not None and _package_of(frame) in _INTERMEDIARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FastnnWarning, stacklevel=level)


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
