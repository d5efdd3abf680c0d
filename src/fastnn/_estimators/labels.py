"""Checking and encoding `y` once, where scikit-learn would sort it three times."""

from typing import Any, NamedTuple

import numpy as np

from fastnn._base.types import Array, Ints
from fastnn._inputs.features import as_array
from fastnn._inputs.labelled import as_labels, encode


class Encoded(NamedTuple):
    codes: Ints
    stand_in: Array
    """A few labels with the same classes, for scikit-learn to check and to make `classes_` of."""


def checked_labels(y: Any) -> Array | None:
    """`y` as an array, if it is one-dimensional. Refuses a missing label, and gives its row.

    scikit-learn gives no position, and in a list of text it takes NaN for the class "nan".
    """
    is_text_list = isinstance(y, list | tuple) and len(y) > 0 and isinstance(y[0], str)
    if is_text_list or len(getattr(y, "shape", ())) == 1:  # no conversion is needed to tell
        return as_labels(y, len(y), "y")
    labels = as_array(y, "y")
    if labels.ndim == 1:
        return as_labels(y, len(labels), "y")
    if labels.ndim == 2:
        for column in labels.T:
            as_labels(column, len(labels), "y")
    return None


def encoded_classes(y: Any, labels: Array | None) -> Encoded | None:
    """None for labels that scikit-learn must see in full: it may convert, refuse or doubt them."""
    if labels is None or not len(labels):
        return None
    is_text = isinstance(labels[0], str)
    is_plain_number = isinstance(getattr(y, "dtype", None), np.dtype) and y.dtype.kind in "biu"
    if not is_text and not is_plain_number:
        return None
    try:
        classes, codes = encode(labels)
    except ValueError:  # text among other things
        return None
    # scikit-learn warns if there are fewer than two labels per class, so each stands in twice.
    if 2 * len(classes) > len(labels):
        return None
    if isinstance(y, list | tuple):
        classes = np.array(classes.tolist())
    return Encoded(codes.astype(np.intp, copy=False), classes.repeat(2))
