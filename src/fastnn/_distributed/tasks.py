"""What the workers run. Dask may run a task twice, so none changes its arguments."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from fastnn._backends.registry import current_backend, use_backend
from fastnn._base.types import Array, Floats
from fastnn._contract.merge import merge
from fastnn._contract.metric import Metric
from fastnn._contract.results import NeighborLists
from fastnn._inputs.features import as_queries, check_values, slices
from fastnn._inputs.labelled import as_labels, as_targets
from fastnn._learn import scaling as _scaling
from fastnn._learn.scaling import Scaler
from fastnn._learn.voting import mean_target, vote, weights_of
from fastnn._search.exact_index import ExactIndex, own_rows


class Lists(NamedTuple):
    """Each query's best rows among some consecutive training blocks."""

    keys: Floats
    values: Array
    """The rows' numbers, or their labels: these travel with the keys, so no task needs them all."""


@dataclass(frozen=True)
class Job:
    """What every task of one call shares."""

    k: int
    metric: Metric
    threads: int
    backend: str | None
    """None leaves it to each worker, whose CPU may differ from the caller's."""
    names: tuple[str, str]
    """Of the training rows and of the queries."""
    algorithm: str = "auto"
    progress: bool = False
    own_rows: bool = False
    weights: str = "uniform"
    regress: bool = False

    def search(
        self,
        first_row: int,
        block: Array,
        labels: Array | None,
        first_query: int,
        queries: Array,
        scaler: Scaler | None,
    ) -> Lists:
        with self._on_backend():
            rows = _checked(block, self.names[0], first_row)
            queries = _checked(queries, self.names[1], first_query)
            if scaler is not None:
                rows, queries = scaler(rows), scaler(queries)
            finder = ExactIndex(
                rows,
                self.metric,
                name=self.names[0],
                algorithm=self.algorithm,
                threads=self.threads,
                reused=self.progress,
            )
        skip = None
        if self.own_rows:
            skip = (own_rows(len(queries)) + (first_query - first_row)).clip(0, len(rows))
        keys, found = finder.nearest(
            queries, min(self.k, len(rows)), name=self.names[1], skip=skip, progress=self.progress
        )
        # The padding of a short list has infinite keys, so whatever value it gets is merged away.
        if labels is None:
            return Lists(keys, found + first_row)
        labels = as_labels(labels, len(rows), self.names[0], first_row)
        if self.regress:
            labels = as_targets(labels, self.names[0], first_row)
        return Lists(keys, labels[found])

    def merge(self, parts: list[Lists]) -> Lists:
        """`parts` come in the order of their rows, so a place among them breaks ties as a row."""
        keys = np.concatenate([part.keys for part in parts], axis=1)
        values = np.concatenate([part.values for part in parts], axis=1)
        places = np.broadcast_to(np.arange(keys.shape[1], dtype=np.int64), keys.shape)
        best = merge([NeighborLists(keys, places)], self.k)
        return Lists(best.keys, np.take_along_axis(values, best.rows, axis=1))

    def distances(self, lists: Lists) -> Floats:
        return self.metric.report(lists.keys.copy())

    def indices(self, lists: Lists) -> Array:
        return lists.values

    def predictions(self, lists: Lists) -> Array:
        shares = weights_of(self.distances(lists), self.weights)
        if self.regress:
            return mean_target(lists.values, shares)
        places = np.arange(lists.values.size, dtype=np.int64).reshape(lists.values.shape)
        return vote(lists.values.ravel(), places, shares)

    def sums(self, first_row: int, block: Array, mean: Floats | None) -> Floats:
        """The sums that one machine takes over these rows: of values, or of deviations."""
        with self._on_backend():
            rows = _checked(block, self.names[0], first_row)
        parts = [rows[part] for part in slices(len(rows), _scaling.block_rows(rows.shape[1]))]
        if mean is None:
            return np.stack([_scaling.column_sums(part) for part in parts])
        return np.stack([_scaling.deviation_sums(part, mean) for part in parts])

    def _on_backend(self) -> AbstractContextManager[None]:
        return use_backend(self.backend) if self.backend else nullcontext()


def mean_of(sums: list[Floats], count: int) -> Floats:
    return _scaling.mean_of(chain.from_iterable(sums), count)


def scaler_of(mean: Floats, sums: list[Floats], count: int) -> Scaler:
    return Scaler.from_sums(mean, chain.from_iterable(sums), count)


def _checked(block: Array, name: str, first_row: int) -> Array:
    """The block as backends read it. An error gives its place in the whole array."""
    part = f"{name}[{first_row}:]" if first_row else name
    rows = as_queries(block, part, block.shape[1])[:]
    assert isinstance(rows, np.ndarray)
    check_values(rows, name, current_backend(), 1, first_row)
    return rows
