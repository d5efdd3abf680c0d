"""The task graph: a search for each pair of blocks, then a tree of merges for each query block."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import dask.array as da
from dask.base import tokenize
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import DTypeLike

from fastnn._base.slicing import slices
from fastnn._base.types import Array
from fastnn._distributed import tasks
from fastnn._distributed.blocks import Lazy, cut_at_multiples
from fastnn._distributed.tasks import Job
from fastnn._learn.scaling import block_rows

_LISTS_PER_MERGE = 4


class Graph:
    def __init__(self, job: Job, data: Lazy, queries: Lazy, labels: Lazy = None) -> None:
        self._job = job
        self._heights = queries.chunks[0]
        self._inputs = [array for array in (data, queries, labels) if array is not None]
        self._token = tokenize(repr(job), [array.name for array in self._inputs])
        self._tasks: dict[Any, Any] = {}
        scaler = self._scaler(data) if job.model.scale else None
        self.classes = None if job.model.class_weight is None else self._classes(labels)
        blocks = _blocks(data)
        label_keys = [None] * len(blocks) if labels is None else [k for _, k in _blocks(labels)]
        self._roots = []
        for query_block in _blocks(queries):
            level = [
                self._add(job.search, *block, label_key, *query_block, scaler)
                for block, label_key in zip(blocks, label_keys, strict=True)
            ]
            while len(level) > 1:
                groups = slices(len(level), _LISTS_PER_MERGE)
                level = [self._add(job.merge, level[group]) for group in groups]
            self._roots += level

    def result(self, finish: Callable[..., Array], *more: Any, dtype: DTypeLike, ndim: int) -> Lazy:
        """The array that `finish` makes of each query block's final lists, and `more`."""
        chunks = (self._heights, (self._job.k,))[:ndim]
        template = da.empty(
            tuple(map(sum, chunks)), chunks=chunks, dtype=dtype, name=self._name(finish)
        )
        keys = _keys(template)
        layer = {key: (finish, root, *more) for key, root in zip(keys, self._roots, strict=True)}
        graph = HighLevelGraph.from_collections(keys[0][0], self._tasks | layer, self._inputs)
        # The constructor of `da.Array` depends on Dask's setting "array.query-planning". The
        # collection protocol gives a way to make an array from a graph under either value.
        rebuild, arguments = template.__dask_postpersist__()
        return rebuild(graph, *arguments)

    def _scaler(self, data: Lazy) -> Any:
        """Sums over the same rows as on one machine, added in the same order, give its bits."""
        data = cut_at_multiples(data, block_rows(data.shape[1]))
        self._inputs.append(data)
        count = len(data)
        if self._job.model.metric.allows_nan:
            present = [self._add(self._job.present, *block) for block in _blocks(data)]
            count = self._add(tasks.all_present, present)
        sums = [self._add(self._job.sums, *block, None) for block in _blocks(data)]
        mean = self._add(tasks.mean_of, sums, count)
        sums = [self._add(self._job.sums, *block, mean) for block in _blocks(data)]
        return self._add(tasks.scaler_of, mean, sums, count)

    def _classes(self, labels: Lazy) -> Any:
        parts = [self._add(self._job.classes, *block) for block in _blocks(labels)]
        return self._add(tasks.all_classes, parts)

    def _add(self, function: Callable[..., Any], *arguments: Any) -> Any:
        key = (self._name(function), len(self._tasks))
        self._tasks[key] = (function, *arguments)
        return key

    def _name(self, function: Callable[..., Any]) -> str:
        return f"fastnn-{function.__name__}-{self._token}"


def _blocks(array: Lazy) -> list[tuple[int, Any]]:
    """The first row and the Dask key of each block."""
    firsts = accumulate(array.chunks[0][:-1], initial=0)
    return list(zip(firsts, _keys(array), strict=True))


def _keys(array: Lazy) -> list[Any]:
    """With query planning, a block's key need not start with the array's name."""
    return list(flatten(array.__dask_keys__()))  # type: ignore[no-untyped-call]
