"""Numbering labels by their sorted classes, without sorting all the labels where that can be."""

import numpy as np

from fastnn._base.types import Array, Ints

_MAX_SORTED_LABELS = 128
_SAMPLED_LABELS = 1024


def encode(labels: Array) -> tuple[Array, Ints]:
    """The sorted classes, and each label's position among them: as `np.unique` gives them."""
    flat, kind = labels.ravel(), labels.dtype.kind
    found = None
    try:
        if len(flat) > _MAX_SORTED_LABELS:
            if kind in "biuf":
                found = _by_table(flat)
            if found is None and kind in "iufUS":
                found = _by_sample(flat)
            elif kind in "OT":
                found = _by_dictionary(flat)
        classes, codes = found or np.unique(flat, return_inverse=True)
    except TypeError as error:
        raise ValueError(
            "the labels mix kinds that cannot be ordered, such as text and numbers; use one kind"
        ) from error
    return classes, codes.astype(np.int64, copy=False).reshape(labels.shape)


def _by_table(labels: Array) -> tuple[Array, Array] | None:
    """For whole numbers in a range no longer than the labels."""
    least, largest = labels.min().item(), labels.max().item()
    if not (largest - least <= len(labels) and -(2**53) < least <= largest < 2**53):
        return None
    offsets = labels.astype(np.int64)
    if labels.dtype.kind == "f" and (offsets != labels).any():
        return None
    if least:
        offsets -= int(least)
    is_present = np.bincount(offsets) > 0
    classes = (np.flatnonzero(is_present) + int(least)).astype(labels.dtype)
    return classes, offsets if is_present.all() else (np.cumsum(is_present) - 1)[offsets]


def _by_sample(labels: Array) -> tuple[Array, Array] | None:
    """For few classes: look each label up among those of a sample, and then add the rest."""
    sample = labels[:: 1 + len(labels) // _SAMPLED_LABELS]
    classes = np.unique(sample)
    if len(classes) > len(sample) / 4:
        return None
    codes = classes.searchsorted(labels).clip(max=len(classes) - 1)
    if (is_new := classes[codes] != labels).any():
        rest = labels[is_new]
        sampled, classes = classes, np.union1d(classes, rest)
        codes = classes.searchsorted(sampled)[codes]
        codes[is_new] = classes.searchsorted(rest)
    return classes, codes


def _by_dictionary(labels: Array) -> tuple[Array, Array] | None:
    items = labels.tolist()
    try:
        distinct = dict.fromkeys(items)
    except TypeError:  # labels need only be comparable
        return None
    numbers = {label: number for number, label in enumerate(sorted(distinct))}
    classes = np.fromiter(numbers, object, len(numbers)).astype(labels.dtype, copy=False)
    return classes, np.fromiter(map(numbers.__getitem__, items), np.int64, len(items))
