"""The user's table: its features, and the copy of its cells that `explain` shows."""

from typing import Any, NamedTuple

import numpy as np

from fastnn._base.printable import quoted
from fastnn._base.types import Array
from fastnn._contract.backend import LARGEST
from fastnn._inputs.encoding import Encoding, fit_encoding
from fastnn._inputs.frames import cells_of
from fastnn._inputs.tabular import Tabular
from fastnn._inputs.vectors import holds_vectors


class Source(NamedTuple):
    columns: list[Array]
    row_labels: Array | None
    """A pandas index, if it is not just the rows' positions."""

    @classmethod
    def copied(cls, X: Any, table: Tabular) -> "Source":
        if _is_numeric_array(X):  # one copy is quicker than a strided one for each column
            return cls(list(np.array(X).T), None)
        return cls([np.array(cells_of(column)) for column in table.columns], index_of(X))


def index_of(X: Any) -> Array | None:
    if not hasattr(X, "iloc") or hasattr(type(X), "__dask_graph__"):
        return None
    if X.ndim == 1 and not holds_vectors(X):  # one row, whose index names the columns
        return np.fromiter([0 if X.name is None else X.name], object)
    labels: Array = np.array(X.index.to_numpy())
    is_plain = labels.dtype.kind == "i" and (labels == np.arange(len(labels), dtype=np.int64)).all()
    return None if is_plain else labels


def encoded(X: Any, table: Tabular, categorical: Any) -> tuple[Array, Encoding]:
    features, encoding = fit_encoding(table, "X", categorical=categorical, lenient=True)
    refuse_extremes(features, encoding)
    if _is_numeric_array(X) and all(field.kind == "number" for field in encoding.fields):
        return X, encoding  # the same numbers, without holding a float64 copy
    return features, encoding


def refuse_extremes(features: Array, encoding: Encoding) -> None:
    least, largest = (f.reduce(features, axis=None, initial=0) for f in (np.fmin, np.fmax))
    if max(-least, largest) > LARGEST:
        row, feature = np.argwhere(np.abs(features) > LARGEST)[0]
        value, name = features[row, feature], encoding.names[feature]
        fix = "rescale the column" if np.isfinite(value) else "use NaN for a missing value"
        raise ValueError(
            f"X has {value:g} at row {row}, in {quoted(name)}, which is too large to measure; {fix}"
        )


def _is_numeric_array(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "iuf" and X.itemsize <= 8
