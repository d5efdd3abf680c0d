"""The task graph: a search for each pair of blocks, then a tree of merges for each query block."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import DTypeLike

from fastnn._base.types import Array
from fastnn._distributed import tasks
from fastnn._distributed.blocks import Lazy, cut_at_multiples, numbered
from fastnn._distributed.tasks import Job
from fastnn._inputs.features import slices
from fastnn._learn.scaling import block_rows

_LISTS_A_MERGE = 4


class Graph:
    def __init__(self, job: Job, data: Lazy, queries: Lazy, labels: Lazy = None) -> None:
        self._job = job
        self._heights = queries.chunks[0]
        self._inputs = [array for array in (data, queries, labels) if array is not None]
        self._token = tokenize(repr(job), [array.name for array in self._inputs])
        self._tasks: dict[Any, Any] = {}
        scaler = self._scaler(data) if job.model.scale else None
        self.classes = None if job.model.class_weight is None else self._classes(labels)
        blocks = numbered(data)
        label_keys = [None] * len(blocks) if labels is None else [k for _, k in numbered(labels)]
        self._roots = []
        for query_block in numbered(queries):
            level = [
                self._add(job.search, *block, label_key, *query_block, scaler)
                for block, label_key in zip(blocks, label_keys, strict=True)
            ]
            while len(level) > 1:
                groups = slices(len(level), _LISTS_A_MERGE)
                level = [self._add(job.merge, level[group]) for group in groups]
            self._roots += level

    def result(self, finish: Callable[..., Array], *more: Any, dtype: DTypeLike, ndim: int) -> Lazy:
        """The array that `finish` makes of each query block's final lists, and `more`."""
        name = self._name(finish)
        layer = {
            (name, i, 0)[: 1 + ndim]: (finish, root, *more) for i, root in enumerate(self._roots)
        }
        graph = HighLevelGraph.from_collections(name, self._tasks | layer, self._inputs)
        chunks = (self._heights, (self._job.k,))[:ndim]
        meta = np.empty((0,) * ndim, dtype)
        return da.Array(graph, name, chunks, meta=meta)  # type: ignore[no-untyped-call]

    def _scaler(self, data: Lazy) -> Any:
        """Sums over the same rows as on one machine, added in the same order, give its bits."""
        data = cut_at_multiples(data, block_rows(data.shape[1]))
        self._inputs.append(data)
        count = len(data)
        if self._job.model.metric.allows_nan:
            present = [self._add(self._job.present, *block) for block in numbered(data)]
            count = self._add(tasks.all_present, present)
        sums = [self._add(self._job.sums, *block, None) for block in numbered(data)]
        mean = self._add(tasks.mean_of, sums, count)
        sums = [self._add(self._job.sums, *block, mean) for block in numbered(data)]
        return self._add(tasks.scaler_of, mean, sums, count)

    def _classes(self, labels: Lazy) -> Any:
        parts = [self._add(self._job.classes, *block) for block in numbered(labels)]
        return self._add(tasks.all_classes, parts)

    def _add(self, function: Callable[..., Any], *arguments: Any) -> Any:
        key = (self._name(function), len(self._tasks))
        self._tasks[key] = (function, *arguments)
        return key

    def _name(self, function: Callable[..., Any]) -> str:
        return f"fastnn-{function.__name__}-{self._token}"
