"""What the workers run. Dask may run a task twice, so none changes its arguments."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastnn._backends.registry import current_backend, use_backend
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.collector import Result
from fastnn._contract.merge import merge
from fastnn._contract.request import Request
from fastnn._contract.results import NO_ROW, NeighborLists
from fastnn._contract.shards import Shard, search_shards
from fastnn._inputs.features import as_queries
from fastnn._inputs.labelled import as_labels, as_targets, encode
from fastnn._learn import scaling
from fastnn._learn.answers import Classes, means, winners
from fastnn._learn.classes import check_classes
from fastnn._learn.model import Model
from fastnn._learn.scaling import Scaler
from fastnn._search.checks import check_rows
from fastnn._search.exact_index import ExactIndex, own_rows
from fastnn._search.searchable import as_distances


class Lists(NamedTuple):
    """Each query's best rows among some consecutive training blocks."""

    keys: Floats
    """NaN pads a short list, since a real row's key may be infinite."""
    values: Array
    """The rows' numbers, or their labels: these travel with the keys, so no task needs them all."""


class _Block(ExactIndex):
    """A block of the training rows, which answers under their numbers in the whole array."""

    def search(self, request: Request[Result]) -> Result:
        numbers = range(self.first_row, self.first_row + self.size)
        return search_shards(request, [Shard(numbers, super().search)])


@dataclass(frozen=True)
class Job:
    """What every task of one call shares."""

    k: int
    model: Model
    backend: str | None
    """None leaves it to each worker, whose CPU may differ from the caller's."""
    names: tuple[str, str]
    """Of the training rows and of the queries."""
    algorithm: str = "auto"
    own_rows: bool = False
    regress: bool = False
    checks_classes: bool = False
    """The labels were not in memory, so the caller could not check that they are classes."""

    def search(
        self,
        first_row: int,
        block: Array,
        labels: Array | None,
        first_query: int,
        queries: Array,
        scaler: Scaler | None,
    ) -> Lists:
        model = self.model
        with self._on_backend():
            rows = self._checked(block, self.names[0], first_row)
            queries = self._checked(queries, self.names[1], first_query)
            if scaler is not None:
                rows, queries = scaler(rows), scaler(queries)
            index = _Block(
                rows,
                model.metric,
                name=self.names[0],
                first_row=first_row,
                algorithm=self.algorithm,
                threads=model.threads,
                reused=model.progress,
            )
        skip = None
        if self.own_rows:
            skip = own_rows(len(queries)) + first_query
            if first_query == first_row and len(queries) == len(rows):
                queries = rows  # a block against itself can use symmetry
        keys, found = index.nearest(
            queries, min(self.k, len(rows)), name=self.names[1], skip=skip, progress=model.progress
        )
        keys[found == NO_ROW] = np.nan
        if labels is None:
            return Lists(keys, found)
        labels = as_labels(labels, len(rows), self.names[0], first_row)
        if self.regress:
            labels = as_targets(labels, self.names[0], first_row)
        elif self.checks_classes and first_query == 0:
            check_classes(labels, self.names[0], "use nn_regress", held_out=False)
        return Lists(keys, labels.take(found - first_row, mode="clip"))

    def merge(self, parts: list[Lists]) -> Lists:
        """`parts` come in the order of their rows, so a place among them breaks ties as a row."""
        keys = np.concatenate([part.keys for part in parts], axis=1)
        values = np.concatenate([part.values for part in parts], axis=1)
        padding = np.isnan(keys)
        keys[padding] = np.inf
        places = np.where(padding, NO_ROW, np.arange(keys.shape[1], dtype=np.int64))
        keys, places = merge([NeighborLists(keys, places)], self.k)
        keys[places == NO_ROW] = np.nan
        return Lists(keys, np.take_along_axis(values, places, axis=1))

    def distances(self, lists: Lists) -> Floats:
        return as_distances(self.model.metric, lists.keys.copy())

    def indices(self, lists: Lists) -> Array:
        return lists.values

    def predictions(self, lists: Lists, classes: Classes | None) -> Array:
        """`classes` are those of all the training rows, if they have weights."""
        labels = lists.values.ravel()
        places = np.arange(len(labels), dtype=np.int64).reshape(lists.values.shape)
        found = NeighborLists(lists.keys.copy(), places)
        if self.regress:
            return means(self.model, labels, found)
        return winners(self.model, labels, found, classes)

    def classes(self, first_row: int, labels: Array) -> Classes:
        names, codes = encode(as_labels(labels, len(labels), self.names[0], first_row))
        return Classes(names, np.bincount(codes))

    def sums(self, first_row: int, block: Array, mean: Floats | None) -> Floats:
        """The sums that one machine takes over these rows: of values, or of deviations."""
        with self._on_backend():
            rows = self._checked(block, self.names[0], first_row)
        return scaling.column_sums(rows, mean)

    def present(self, first_row: int, block: Array) -> Ints:
        """How many values each feature has."""
        with self._on_backend():
            rows = self._checked(block, self.names[0], first_row)
        counts: Ints = np.sum(~np.isnan(rows), axis=0, dtype=np.int64)
        return counts

    def _checked(self, block: Array, name: str, first_row: int) -> Array:
        """The block as backends read it. An error gives its place in the whole array."""
        part = f"{name}[{first_row}:]" if first_row else name
        rows = as_queries(block, part, block.shape[1])[:]
        assert isinstance(rows, np.ndarray)
        check_rows(rows, self.model.metric, name, current_backend(), 1, first_row)
        return rows

    def _on_backend(self) -> AbstractContextManager[None]:
        return use_backend(self.backend) if self.backend else nullcontext()


def all_classes(parts: list[Classes]) -> Classes:
    labels, codes = encode(np.concatenate([part.labels for part in parts]))
    sizes = np.bincount(codes, np.concatenate([part.sizes for part in parts]))
    return Classes(labels, sizes.astype(np.int64))


def all_present(counts: list[Ints]) -> Ints:
    total: Ints = np.maximum(1, np.sum(counts, axis=0))
    return total


def mean_of(sums: list[Floats], count: int | Ints) -> Floats:
    return scaling.mean_of(np.concatenate(sums), count)


def scaler_of(mean: Floats, sums: list[Floats], count: int | Ints) -> Scaler:
    return Scaler.from_sums(mean, np.concatenate(sums), count)
