"""Leaving out the copies of a row that can never be neighbours."""

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._inputs.features import slices

_SAMPLE_ROWS = 2048


def without_surplus_copies(rows: Array, k: int, skip: Ints | None) -> Ints | None:
    """The rows that can be among any query's first k, or None if few would be left out.

    Ties go to the earlier row, so a row with k earlier copies is never chosen, unless the query
    skips some of those. A query skips one range, and ranges do not overlap. So the first k copies
    in each range are enough, and of those the first 2k, since at most k of them are skipped.
    """
    sample = np.sort(_fingerprints(rows[:: 1 + len(rows) // _SAMPLE_ROWS]))
    if not (sample[3:] == sample[:-3]).any():
        return None
    fingerprints = _fingerprints(rows)
    order = np.argsort(fingerprints, kind="stable")
    is_copy = np.append(False, fingerprints[order[1:]] == fingerprints[order[:-1]])
    suspects = np.flatnonzero(is_copy)
    for part in slices(len(suspects), 2**16 // rows.shape[1]):
        places = suspects[part]
        is_copy[places] = (rows[order[places]] == rows[order[places - 1]]).all(axis=1)

    everything = np.ones(len(rows), dtype=np.int64)
    if skip is None:
        kept = _totals_along_runs(everything, is_copy) <= k
    else:
        ranges = np.searchsorted(np.unique(skip), order, side="right")
        kept = _totals_along_runs(everything, is_copy & (np.diff(ranges, prepend=0) == 0)) <= k
        kept &= _totals_along_runs(kept.astype(np.int64), is_copy) <= 2 * k
    return None if len(rows) - kept.sum() < len(rows) / 1000 else np.sort(order[kept])


def _fingerprints(rows: Array) -> Floats:
    """Equal for equal rows, and rarely otherwise."""
    weights = np.sqrt(np.arange(rows.shape[1]) + np.pi)
    fingerprints: Floats = np.einsum("ij,j->i", rows, weights)
    return fingerprints


def _totals_along_runs(counts: Ints, continues_run: Array) -> Ints:
    """The running total of `counts`, starting again with each run."""
    totals: Ints = np.cumsum(counts)
    return totals - np.maximum.accumulate(np.where(continues_run, 0, totals - counts))
