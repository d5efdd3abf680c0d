"""Checking Dask arrays without computing them, and cutting them into blocks of whole rows."""

import math
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import dask.array as da
import numpy as np
from dask.base import is_dask_collection

from fastnn._base.slicing import slices
from fastnn._base.types import Array
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._inputs.columns import column_names
from fastnn._inputs.encoding import Encoding
from fastnn._inputs.features import Matrix, as_queries, as_training
from fastnn._inputs.labelled import (
    Labelled,
    as_labels,
    is_pair,
    label_position,
    split_labels,
    without_column,
)
from fastnn._learn.model import Model
from fastnn._search.exact_index import batch_size

Lazy: TypeAlias = Any  # a dask.array.Array, whose methods have no type annotations

# Each task packs its training block and starts its queries without a threshold, so small blocks
# are joined: up to these sizes, and only while the work stays spread over _MIN_TASKS.
_TARGET_BLOCK_ELEMENTS = 2**22
_TARGET_BLOCK_QUERIES = 2**14
_MIN_TASKS = 8
_MAX_BLOCK_ELEMENTS = 2**25


def training_blocks(values: Any, name: str, metric: Metric | None = None) -> Lazy:
    if _is_lazy(values, name):
        as_training(_stand_in(values), name)
    else:
        values = _from_memory(as_training(values, name, metric), name)
    count, width = values.shape
    target = min(_TARGET_BLOCK_ELEMENTS // width, count // _MIN_TASKS)
    return _regrouped(values, target, _MAX_BLOCK_ELEMENTS // width)


def query_blocks(
    values: Any, name: str, training: Lazy, k: int, metric: Metric, labelled: bool = False
) -> Lazy:
    width = training.shape[1]
    if not _is_lazy(values, name):
        values = _from_memory(as_queries(values, name, width, labelled, metric), name)
    as_queries(_stand_in(values), name, width, labelled)
    if not values.size:
        return _from_memory(np.empty((0, width)), name)
    if values.ndim == 1:
        values = values[None, :]
    # The training rows, as their own queries, must not be gathered in one task either.
    fewest = _MIN_TASKS / (1 if values is training else training.numblocks[0])
    target = min(_TARGET_BLOCK_QUERIES, len(values) // math.ceil(fewest))
    return _regrouped(values, target, batch_size(width, k))


class Training(NamedTuple):
    data: Labelled
    """Features and labels as Dask arrays that are cut at the same rows."""
    encoding: Encoding | None = None
    labels_in_memory: Array | None = None


def labelled_blocks(training: Any, label_column: Any, name: str, model: Model) -> Training:
    if is_pair(training) and _is_lazy(training[1], name):
        features, encoding = _encoded_blocks(training[0], name, model)
        labels = training[1]
        as_labels(np.broadcast_to(False, labels.shape), len(features), name)  # checks the shape
        labels = (labels if labels.ndim == 1 else labels[:, 0]).rechunk(features.chunks[:1])
        return Training(Labelled(features, labels, column_names(training[0])), encoding)
    if not _is_lazy(training, name):
        if is_pair(training):
            _is_lazy(training[0], name)  # refuses an array whose rows cannot be counted
        data = split_labels(training, label_column, name)
        features, encoding = _encoded_blocks(data.features, name, model)
        labels = _as_lazy(data.labels, features.chunks[:1])
        return Training(data._replace(features=features, labels=labels), encoding, data.labels)
    split_labels(_stand_in(training), label_column, name)
    table = training_blocks(training, name)
    width = table.shape[1]
    column = label_position(label_column, width, None, name)
    chunks = (table.chunks[0], (width - 1,))
    features = table.map_blocks(_features_of, column, name, chunks=chunks, meta=table._meta)
    return Training(Labelled(features, table[:, column], None))


def encoded_queries(values: Any, name: str, encoding: Encoding | None, metric: Metric) -> Any:
    if encoding is None:
        return values
    if _is_lazy(values, name):
        raise ValueError(
            f"the training rows have text or dates, so {name} must be in memory too; compute it, "
            "or encode both as numbers"
        )
    return encoding.transform(values, name, metric.allows_nan)


def _encoded_blocks(values: Any, name: str, model: Model) -> tuple[Lazy, Encoding | None]:
    """Rows in memory may have text and dates, as on one machine."""
    rows, encoding = (values, None) if _is_lazy(values, name) else model.encoded(values, name)
    return training_blocks(rows, name, model.metric), encoding


def numbered(array: Lazy) -> list[tuple[int, Any]]:
    """The first row and the Dask key of each block."""
    firsts = accumulate(array.chunks[0][:-1], initial=0)
    return [(first, (array.name, i) + (0,) * (array.ndim - 1)) for i, first in enumerate(firsts)]


def cut_at_multiples(array: Lazy, step: int) -> Lazy:
    """`array` with each cut moved to a multiple of `step`, so that few rows change block."""
    edges = {first // step * step for first, _ in numbered(array)} | {len(array)}
    return array.rechunk({0: tuple(np.diff(sorted(edges)).tolist())})


def _regrouped(array: Lazy, target: int, most: int) -> Lazy:
    """Blocks of whole rows: small ones joined up to `target` rows, and none above `most`."""
    heights, widths = array.chunks
    # Joining blocks that are split by column must not make them larger than the caller's own.
    most = max(1, min(most, max(target, max(heights) * max(widths) // array.shape[1])))
    sizes: list[int] = []
    for height in filter(None, heights):
        if sizes and sizes[-1] + height <= min(target, most):
            sizes[-1] += height
        else:
            even = math.ceil(height / math.ceil(height / most))
            sizes += [part.stop - part.start for part in slices(height, even)]
    return array.rechunk((tuple(sizes), array.shape[1]))


def _is_lazy(values: Any, name: str) -> bool:
    if not isinstance(values, da.Array):
        if is_dask_collection(values):
            raise TypeError(
                f"{name} is a {type(values).__name__}, not a Dask array; for a Dask DataFrame or "
                "Series, pass its to_dask_array(lengths=True)"
            )
        return False
    if math.isnan(values.size):
        raise ValueError(f"{name} has blocks of unknown size; call its compute_chunk_sizes() first")
    if not isinstance(values._meta, np.ndarray):
        raise ValueError(f"{name} must have NumPy arrays as blocks; convert them with map_blocks")
    return True


def _stand_in(array: Lazy) -> Array:
    """An array that the single-machine checks accept or refuse as they would `array`."""
    shape = (min(1, len(array)), array.shape[1]) if array.ndim == 2 else array.shape
    return np.broadcast_to(np.ones((), array.dtype), shape)


def _from_memory(rows: Matrix, name: str) -> Lazy:
    if isinstance(rows, Csr):
        raise ValueError(f"{name} is sparse; use the single-machine call, or toarray()")
    return _as_lazy(rows[:], (max(1, _MAX_BLOCK_ELEMENTS // rows.shape[1]), -1))


def _as_lazy(array: Array, chunks: tuple[Any, ...]) -> Lazy:
    # A random name saves hashing the whole array.
    return da.from_array(array, chunks=chunks, name=False)  # type: ignore[no-untyped-call]


def _features_of(table: Array, column: int, name: str) -> Array:
    return without_column(table, column, name)[:]
