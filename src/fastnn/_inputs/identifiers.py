"""Telling row counters and identifiers, which say nothing about a row, from measurements."""

import re

import numpy as np

from fastnn._base.types import Array

_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|id_.*|index|unnamed: 0)|.*[a-z](Id|ID)")
_MIN_ROWS = 20
_SAMPLED_ROWS = 2000


def is_named_like_identifier(name: str) -> bool:
    return _IDENTIFIER_NAME.fullmatch(name) is not None


def identifier_kind(name: str, values: Array) -> str | None:
    """Whether a column of numbers is a "row counter" or an "identifier".

    A counter is still recognised after its rows have been shuffled and up to half held out.
    """
    sample = values[:: 1 + len(values) // _SAMPLED_ROWS].astype(np.float64)
    if not np.isfinite(sample).all() or (sample != np.rint(sample)).any():
        return None
    distinct = len(np.unique(sample))
    if distinct == len(sample) and len(values) >= _MIN_ROWS:
        least, largest = float(values.min()), float(values.max())
        is_dense = 0 <= least <= len(values) / 2 and largest - least < 2 * len(values)
        if is_dense and len(np.unique(values)) == len(values):
            return "row counter"
    return "identifier" if is_named_like_identifier(name) and distinct > len(sample) / 2 else None
