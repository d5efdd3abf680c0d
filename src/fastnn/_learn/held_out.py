"""Each held-out row's neighbours among its fold's training rows, and their votes."""

import numpy as np

from fastnn._base.resources import refuse_huge_output
from fastnn._base.types import Array, Ints
from fastnn._contract.csr import Csr
from fastnn._contract.results import NeighborLists
from fastnn._inputs.features import Matrix
from fastnn._learn import rescaled_folds
from fastnn._learn.classes import class_weights_of
from fastnn._learn.folds import Folds
from fastnn._learn.model import Model
from fastnn._learn.scaling import indicator_columns, is_measurement
from fastnn._learn.voting import ClassWeights, Votes, compacted

_MAX_SMALL_FOLD = 64
_MIN_ROWS_FOR_PROGRESS = 500


def held_out_neighbours(
    rows: Matrix, folds: Folds, k: int, model: Model, classes: Ints | None = None
) -> NeighborLists:
    """For each row of `folds.order`, what a search of its fold's training rows would give.

    With uniform weights, which need only the order of the neighbours, the keys may be estimates.
    `classes` are as in `Model.nearest`.
    """
    count = len(folds.order)
    refuse_huge_output(count * k)
    if model.scale and _only_indicators(rows):
        model = model._replace(scale=False)
    if model.scale or len(folds.edges) == 2:  # the scaling differs by fold
        lists, pending = NeighborLists.blank(count, k), np.ones(count, dtype=bool)
        if rescaled_folds.suits(rows, folds, model.metric):
            assert isinstance(rows, np.ndarray)
            pending = rescaled_folds.fill(rows, folds, model, lists)
        _search_by_fold(rows, folds, model, pending, lists, classes)
        return lists
    if folds.given is None:
        return _one_search(rows, folds, k, model, classes)
    ascending = np.array([training is None for training in folds.given])
    if ascending.all() and (folds.order[1:] > folds.order[:-1]).all():
        return _one_search(rows, folds, k, model, classes)
    return _with_ties_settled(rows, folds, k, model, ascending.repeat(folds.sizes))


def held_out_votes(
    classes: Array, codes: Ints, folds: Folds, lists: NeighborLists, model: Model
) -> Votes:
    """`codes` has each row's place among `classes`."""
    offered = codes[lists.rows]
    by_class: ClassWeights | None
    if len(folds.edges) == 2:
        by_class = class_weights_of(model.class_weight, classes, codes[folds.training(0)], offered)
    else:
        by_class = class_weights_of(model.class_weight, classes, codes, offered)
        if by_class is not None and model.class_weight == "balanced":
            held_out = _count_in_own_fold(codes, len(classes), folds, offered)
            by_class = by_class._replace(values=by_class.values - held_out)
    return Votes(offered, len(classes), model.weights_of(lists), None, by_class)


def _only_indicators(rows: Matrix) -> bool:
    """Whether no fold would scale any column."""
    if isinstance(rows, Csr):
        return not is_measurement(rows.values).any()
    return isinstance(rows, np.ndarray) and bool(indicator_columns(rows).all())


def _count_in_own_fold(codes: Ints, classes: int, folds: Folds, offered: Ints) -> Ints:
    """For each neighbour, how many rows of its class are held out with its query."""
    cells = np.column_stack([codes[folds.order], offered]) + classes * folds.numbers()[:, None]
    places = compacted(cells.ravel(), classes * len(folds.sizes))[0].reshape(cells.shape)
    return np.bincount(places[:, 0], minlength=places.max() + 1)[places[:, 1:]]


def _one_search(
    rows: Matrix, folds: Folds, k: int, model: Model, classes: Ints | None = None
) -> NeighborLists:
    """In `folds.order`, a fold is a range of rows to skip. Ties follow that order."""
    skip = np.column_stack([folds.edges[:-1], folds.edges[1:]]).repeat(folds.sizes, axis=0)
    classes = None if classes is None else classes[folds.order]
    keys, places = model.nearest(rows[folds.order], None, k, skip, classes)
    return NeighborLists(keys, folds.order[places])


def _with_ties_settled(
    rows: Matrix, folds: Folds, k: int, model: Model, ascending: Array
) -> NeighborLists:
    """One search, with its ties put in the order of each fold's own training rows.

    Where the (k + 1)-th key is above the k-th, the k rows are the same in any order of the
    training rows. `ascending` marks the queries whose training rows are in ascending order.
    """
    keys, found = _one_search(rows, folds, k + 1, model)
    tied = keys[:, 1:] == keys[:, :-1]
    lists = NeighborLists(keys[:, :k].copy(), found[:, :k].copy())
    any_tie = tied.any(axis=1)
    unsettled = np.where(ascending, tied[:, -1], any_tie)
    inside = any_tie & ~unsettled
    order = np.lexsort((lists.rows[inside], lists.keys[inside]), axis=1)
    lists.rows[inside] = np.take_along_axis(lists.rows[inside], order, axis=1)

    small = unsettled & ascending & (folds.sizes <= _MAX_SMALL_FOLD).repeat(folds.sizes)
    if small.any():
        _search_past_own_fold(rows, folds, model, small, lists)
    _search_by_fold(rows, folds, model, unsettled & ~small, lists)
    return lists


def _search_past_own_fold(
    rows: Matrix, folds: Folds, model: Model, chosen: Array, lists: NeighborLists
) -> None:
    """Search all rows for enough neighbours that k remain without the query's own fold."""
    k, numbers = lists.rows.shape[1], folds.numbers()
    fold_of_row = np.empty_like(numbers)
    fold_of_row[folds.order] = numbers
    own = numbers[chosen]
    longer = model.nearest(rows, rows[folds.order[chosen]], k + int(folds.sizes[own].max()))
    kept = np.argsort(fold_of_row[longer.rows] == own[:, None], axis=1, kind="stable")[:, :k]
    lists.keys[chosen] = np.take_along_axis(longer.keys, kept, axis=1)
    lists.rows[chosen] = np.take_along_axis(longer.rows, kept, axis=1)


def _search_by_fold(
    rows: Matrix,
    folds: Folds,
    model: Model,
    chosen: Array,
    lists: NeighborLists,
    classes: Ints | None = None,
) -> None:
    """Fill the lists of the `chosen` rows of `folds.order`, by a search for each fold."""
    if folds.edges[1] < _MIN_ROWS_FOR_PROGRESS:  # each search has a bar of its own
        model = model._replace(progress=False)
    for fold in np.flatnonzero(np.logical_or.reduceat(chosen, folds.edges[:-1])).tolist():
        begin, end = folds.edges[fold : fold + 2]
        queries, training = begin + np.flatnonzero(chosen[begin:end]), folds.training(fold)
        keys, places = model.nearest(
            rows[training],
            rows[folds.order[queries]],
            lists.rows.shape[1],
            classes=None if classes is None else classes[training],
        )
        lists.put(queries, NeighborLists(keys, training[places]))
