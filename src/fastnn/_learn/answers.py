"""From checked rows to predictions, for the functions, cross-validation, the command and Dask.

`classify`, `class_votes` and `regress` search and then vote. Their `test` is either the queries, or
`Folds` of the training rows, which are then answered in the order of `Folds.order`. Dask searches
block by block, and joins in at `winners` and `means`.
"""

from typing import NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.results import NeighborLists
from fastnn._inputs.features import LazyRows, Matrix
from fastnn._inputs.labelled import encode
from fastnn._learn.classes import class_weights_by_size
from fastnn._learn.folds import Folds
from fastnn._learn.held_out import held_out_neighbours, held_out_votes
from fastnn._learn.model import Model
from fastnn._learn.voting import Votes, mean_target, vote

_MIN_ROWS_TO_STOP_EARLY = 1000


class Classes(NamedTuple):
    """Of all the training rows."""

    labels: Array
    sizes: Ints


def classify(model: Model, rows: Matrix, labels: Array, test: Matrix | Folds, k: int) -> Array:
    """Each query's label. Every classification on one machine that needs no more comes here."""
    queries = len(test.order if isinstance(test, Folds) else test)
    # Knowing the classes lets a search stop once a vote is certain. They take time to number,
    # though, and with k = 1 they need not even have an order.
    is_long = min(queries, len(rows)) >= _MIN_ROWS_TO_STOP_EARLY and not isinstance(rows, LazyRows)
    may_stop_early = is_long and model.weights == "uniform" and (k > 1 or labels.dtype != object)
    if model.class_weight is not None:
        classes, votes = class_votes(model, rows, labels, test, k)
    elif may_stop_early:
        classes, codes = encode(labels)
        lists = _neighbours(model, rows, test, k, codes)
        votes = Votes(codes[lists.rows], len(classes), model.weights_of(lists))
    else:
        return winners(model, labels, _neighbours(model, rows, test, k))
    found: Array = classes[votes.winners()]
    return found


def class_votes(
    model: Model, rows: Matrix, labels: Array, test: Matrix | Folds, k: int
) -> tuple[Array, Votes]:
    """The sorted classes of all the `labels`, and each query's votes for them."""
    lists = _neighbours(model, rows, test, k)
    names, codes = encode(labels)
    if isinstance(test, Folds):
        return names, held_out_votes(names, codes, test, lists, model)
    return names, _votes(model, Classes(names, np.bincount(codes)), codes, lists)


def regress(model: Model, rows: Matrix, targets: Array, test: Matrix, k: int) -> Floats:
    return means(model, targets, _neighbours(model, rows, test, k))


def winners(
    model: Model, labels: Array, lists: NeighborLists, classes: Classes | None = None
) -> Array:
    """`lists` point into `labels`, and lose their keys. Class weights need the `classes`."""
    if classes is None:
        return vote(labels, lists.rows, model.weights_of(lists))
    votes = _votes(model, classes, classes.labels.searchsorted(labels), lists)
    found: Array = classes.labels[votes.winners()]
    return found


def means(model: Model, targets: Array, lists: NeighborLists) -> Floats:
    """`lists` point into `targets`, and lose their keys."""
    return mean_target(targets[lists.rows], model.weights_of(lists))


def _neighbours(
    model: Model, rows: Matrix, test: Matrix | Folds, k: int, classes: Ints | None = None
) -> NeighborLists:
    if isinstance(test, Folds):
        return held_out_neighbours(rows, test, k, model, classes)
    return model.nearest(rows, test, k, classes=classes)


def _votes(model: Model, classes: Classes, codes: Ints, lists: NeighborLists) -> Votes:
    offered = codes[lists.rows]
    by_class = class_weights_by_size(model.class_weight, classes.labels, classes.sizes, offered)
    return Votes(offered, len(classes.labels), model.weights_of(lists), None, by_class)
