"""Cutting rows into folds, and finding every row's neighbours outside its own fold."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastnn._backends.registry import current_backend
from fastnn._base.arguments import whole_number
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.metric import Metric
from fastnn._inputs.features import LazyRows, Matrix, as_training, check_values, slices
from fastnn._learn.predict import weighted_neighbours


class Folds(NamedTuple):
    """Fold i is `order[edges[i]:edges[i + 1]]`; its training rows are the rest of `order`."""

    order: Ints
    edges: Ints

    @classmethod
    def shuffled(cls, rows: int, count: Any, random_state: Any, name: str) -> "Folds":
        count = whole_number(count, name, least=2)
        if count > rows:
            raise ValueError(f"{name}={count} is more folds than the {rows} rows; use fewer folds")
        size, longer = divmod(rows, count)  # as np.array_split cuts
        edges = np.arange(count + 1, dtype=np.int64)
        order = as_generator(random_state).permutation(rows)
        return cls(order, edges * size + np.minimum(edges, longer))

    @classmethod
    def one_a_row(cls, rows: int) -> "Folds":
        return cls(np.arange(rows, dtype=np.int64), np.arange(rows + 1, dtype=np.int64))

    @property
    def fewest_training_rows(self) -> int:
        return len(self.order) - int(self.edges[1])

    def splits(self) -> Iterator[tuple[Ints, Ints]]:
        for begin, end in pairwise(self.edges):
            yield np.concatenate([self.order[:begin], self.order[end:]]), self.order[begin:end]

    def means(self, values: Array) -> Floats:
        """Each fold's mean of `values`, which are in the order of `order`."""
        sums: Floats = np.add.reduceat(values, self.edges[:-1], dtype=np.float64)
        return sums / (self.edges[1:] - self.edges[:-1])


def as_generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise type(error)(
            "random_state must be a whole number from 0 up, a numpy.random.Generator or None, "
            f"not {random_state!r:.60}"
        ) from error


def checked_features(features: Any, name: str) -> Matrix:
    """Checked before any shuffle, so that an error names the row as the caller knows it."""
    rows = as_training(features, name)
    if isinstance(rows, LazyRows):
        for part in slices(len(rows), 2**16):
            check_values(rows[part], name, current_backend(), 1, part.start)
    else:
        check_values(rows, name, current_backend(), 1)
    return rows


def held_out_neighbours(
    rows: Matrix,
    folds: Folds,
    k: int,
    metric: Metric,
    weights: str,
    scale: bool,
    threads: int | None,
    progress: bool = False,
) -> tuple[Ints, Floats | None]:
    """For each row of `folds.order`, its neighbours in the other folds, and their weights."""
    if scale:  # the scaling differs by fold
        found, shares = [], []
        for training, test in folds.splits():
            places, share = weighted_neighbours(
                rows[training], rows[test], k, metric, weights, True, threads, progress=progress
            )
            found.append(training[places])
            shares += [] if share is None else [share]
        return np.concatenate(found), np.concatenate(shares) if shares else None
    # Once shuffled, a fold is a range, and the other rows keep the order that settles their ties.
    shuffled = rows[folds.order]
    ranges = np.stack([folds.edges[:-1], folds.edges[1:]], axis=1)
    skip = np.repeat(ranges, ranges[:, 1] - ranges[:, 0], axis=0)
    places, share = weighted_neighbours(
        shuffled, shuffled, k, metric, weights, False, threads, skip=skip, progress=progress
    )
    return folds.order[places], share
