"""Leaving out the copies of a row that can never be among a query's first k."""

from typing import Any

import numpy as np

from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows

_SAMPLE_ROWS = 256
_ELEMENTS_AT_ONCE = 2**16


def has_many_copies(rows: Rows) -> bool:
    """Whether a sample shows a row that makes up a percent or more of them."""
    sample = np.sort(_fingerprints(rows.subset(slice(0, None, 1 + len(rows) // _SAMPLE_ROWS))))
    return bool((sample[3:] == sample[:-3]).any())


def without_surplus_copies(rows: Rows, request: Request[Any]) -> Array:
    """A mask that gives every query the same first k, and allows few copies of any row.

    Copies have equal keys and ties go to the earlier row, so a query needs only the first k copies
    that it does not skip. Those are among the first k + (the longest skipped range). They are also
    among the first k of all, or the first k from the end of the query's range on.
    """
    k, numbers = request.collector.k, np.arange(len(rows), dtype=np.int64)
    if request.allowed is not None:
        numbers = numbers[request.allowed]
    fingerprints = _fingerprints(rows.subset(numbers))
    order = np.argsort(fingerprints, kind="stable")
    numbers, fingerprints = numbers[order], fingerprints[order]
    is_copy = np.zeros(len(numbers), dtype=bool)
    suspects = 1 + np.flatnonzero(fingerprints[1:] == fingerprints[:-1])
    for part in slices(len(suspects), _ELEMENTS_AT_ONCE // rows.shape[1]):
        places = suspects[part]
        is_copy[places] = (rows[numbers[places]] == rows[numbers[places - 1]]).all(axis=1)

    if request.skip is None:
        kept = _places_in_runs(is_copy) < k
    else:
        begin, end = request.skip.T
        stretches = np.searchsorted(np.unique(end), numbers, side="right")
        kept = _places_in_runs(is_copy) < k + max(0, (end - begin).max())
        kept &= _places_in_runs(is_copy & (np.diff(stretches, prepend=0) == 0)) < k
    allowed = np.zeros(len(rows), dtype=bool)
    allowed[numbers[kept]] = True
    return allowed


def _fingerprints(rows: Rows) -> Floats:
    """Rarely equal for different rows. If equal rows' differ, that only keeps more copies."""
    weights = np.sqrt(np.arange(rows.shape[1], dtype=np.float64) + np.pi)
    fingerprints = np.empty(len(rows))
    for part in slices(len(rows), _ELEMENTS_AT_ONCE // rows.shape[1]):
        fingerprints[part] = np.einsum("ij,j->i", rows[part], weights)
    return fingerprints


def _places_in_runs(continues_run: Array) -> Ints:
    places = np.arange(len(continues_run), dtype=np.int64)
    return places - np.maximum.accumulate(np.where(continues_run, 0, places))
