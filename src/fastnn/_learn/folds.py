"""Cutting rows into folds."""

import heapq
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.arguments import whole_number
from fastnn._base.types import Array, Floats, Ints


class Folds(NamedTuple):
    """Fold i holds out `order[edges[i]:edges[i + 1]]`.

    Several folds partition the rows, and each is trained on the rest. A single one is any split.
    """

    order: Ints
    edges: Ints
    given: Sequence[Ints | None] | None = None
    """Each fold's training rows, whose order settles ties; None for the rest in ascending order.
    Without these, the rest keep their places in `order`."""

    @classmethod
    def shuffled(cls, rows: int, count: Any, random_state: Any, name: str) -> "Folds":
        count = whole_number(count, name, least=2)
        if count > rows:
            raise ValueError(f"{name}={count} is more folds than the {rows} rows; use fewer folds")
        size, longer = divmod(rows, count)  # as np.array_split cuts
        edges = np.arange(count + 1, dtype=np.int64)
        order = as_generator(random_state).permutation(rows).astype(np.int64, copy=False)
        return cls(order, edges * size + np.minimum(edges, longer))

    @classmethod
    def grouped(cls, groups: Ints, count: Any, random_state: Any, name: str) -> "Folds":
        """Shuffled groups, which are numbered from 0, go largest first to the smallest fold."""
        count, sizes = whole_number(count, name, least=2), np.bincount(groups)
        if count > len(sizes):
            raise ValueError(
                f"{name}={count} is more folds than the {len(sizes)} groups; use fewer folds"
            )
        generator = as_generator(random_state)
        # From the order of their first rows, so that the groups' names play no part.
        shuffled = generator.permutation(np.unique(groups, return_index=True)[1].argsort())
        folds = np.empty(len(sizes), dtype=np.int64)
        loads = [(0, fold) for fold in range(count)]
        for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")].tolist():
            load, fold = loads[0]
            folds[group] = fold
            heapq.heapreplace(loads, (load + int(sizes[group]), fold))
        return cls.numbered(folds[groups], generator.permutation(len(groups)))

    @classmethod
    def numbered(cls, folds: Ints, order: Array | None = None) -> "Folds":
        """Row i is in fold `folds[i]`. Within a fold, rows ascend or are as in `order`."""
        if order is None:
            order = np.arange(len(folds), dtype=np.int64)
        order = order[np.argsort(folds[order], kind="stable")].astype(np.int64, copy=False)
        return cls(order, np.cumsum([0, *np.bincount(folds)], dtype=np.int64))

    @classmethod
    def single(cls, rows: int) -> "Folds":
        """One fold of all the rows, with which to score predictions together."""
        return cls(np.arange(rows, dtype=np.int64), np.array([0, rows], dtype=np.int64))

    @classmethod
    def of_splits(cls, tests: Sequence[Ints], trainings: Sequence[Ints | None]) -> "Folds":
        edges = np.cumsum([0, *map(len, tests)], dtype=np.int64)
        return cls(np.concatenate(tests), edges, trainings)

    @classmethod
    def joined(cls, parts: Sequence["Folds"]) -> "Folds":
        """The held-out rows of several splits, for scoring alone: a row may occur twice."""
        sizes = np.concatenate([[0], *(part.sizes for part in parts)])
        return cls(np.concatenate([part.order for part in parts]), sizes.cumsum(dtype=np.int64))

    @property
    def sizes(self) -> Ints:
        return self.edges[1:] - self.edges[:-1]

    @property
    def fewest_training_rows(self) -> int:
        if len(self.edges) == 2:
            return len(self.training(0))
        return len(self.order) - int(self.sizes.max())

    def numbers(self) -> Ints:
        """The fold of each row of `order`."""
        return np.arange(len(self.edges) - 1, dtype=np.int64).repeat(self.sizes)

    def test(self, fold: int) -> Ints:
        return self.order[self.edges[fold] : self.edges[fold + 1]]

    def training(self, fold: int) -> Ints:
        if self.given is None:
            return np.concatenate(
                [self.order[: self.edges[fold]], self.order[self.edges[fold + 1] :]]
            )
        given = self.given[fold]
        return other_rows(self.test(fold), len(self.order)) if given is None else given

    def means(self, values: Array) -> Floats:
        """Each fold's mean of `values`, which are in the order of `order`."""
        sums: Floats = np.add.reduceat(values, self.edges[:-1], dtype=np.float64)
        return sums / self.sizes


def other_rows(rows: Ints, count: int) -> Ints:
    return np.delete(np.arange(count, dtype=np.int64), rows)


def as_generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise type(error)(
            "random_state must be a whole number from 0 up, a numpy.random.Generator or None, "
            f"not {random_state!r:.60}"
        ) from error
