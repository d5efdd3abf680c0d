"""Neighbours under each fold's own scaling, for many small folds, from one search or a few.

Leaving out a small fold changes the columns' deviations only slightly. So we scale once by all the
rows, find each held-out row's *candidates* (more than k neighbours), and estimate their distances
under its fold's deviations. Where the bound below proves the order, that is the answer. Otherwise
the fold is scaled and searched by itself: among the candidates, if they provably hold its k
nearest, or else in full.

The bound. There are n rows and d columns, and u = 2^-53. Let z be the rows scaled by all the rows,
and v[f, j] the variance of column j of z over fold f's training rows. The means cancel in a
difference, so without rounding, fold f would measure rows q and r as

    D = ||(z[q] - z[r]) * w[f]||,   where w[f, j] = v[f, j]^(-1/2),

in the metric's p-norm, and order them by D. A column that is constant, or holds only 0 and 1, has
w = 1. (`nan_euclidean` multiplies D by a factor from 1 to sqrt(d) that depends on the pair alone.)

We require |mean| <= deviation / (64 n u) of each other column. A fold is *regular* if, in each such
column, it leaves at least half of the values, one that is neither 0 nor 1, and v >= 1/4. Then:

1. The fold's own deviation has a relative error under 8 n u. Its mean is out by at most n u times
   the mean absolute value, which is a small fraction of a deviation, and the two-pass formula
   corrects for that. The deviation is also too large for the column to count as constant.
2. Our v is a total of n squares, less the fold's share, over a count of at least n / 2. The total
   is about n, so v has an absolute error under 16 n u, and w a relative error under 32 n u.
3. A scaled value, ours or the fold's, is two roundings from its true value, which is at most 4 Z in
   size, where Z = max(1, max |z|). So a difference is out by at most 16 u Z, and a norm of d of
   them, with the factor for missing values, by 16 u Z d.
4. Computing a norm adds a relative error under (d + 8) u. Powers that underflow take at most
   (d * tiny)^(1/p) from it, where tiny is the smallest normal number.

So our estimate and the fold's own distance are both within a quarter of

    tolerance(D) = 256 u ((n + d + 8) D + Z d) + 4 d tiny^(1/p)

of D. Two candidates whose estimates differ by more than the larger one's tolerance are in the same
order for the fold. Identical rows have equal keys under any scaling, so the tie rule orders them. A
row that is no candidate is at least as far in z as the last candidate, and so for the fold it is at
least min(w[f]) times that far, less a tolerance.
"""

from typing import NamedTuple

import numpy as np

from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.metric import Metric
from fastnn._contract.results import NeighborLists
from fastnn._inputs.features import Matrix
from fastnn._learn.folds import Folds
from fastnn._learn.model import Model
from fastnn._learn.scaling import Scaler, is_measurement

_ROUNDING = 2.0**-53
_MIN_FOLDS = 50
_MIN_VARIANCE = 0.25
_VALUES_PER_BATCH = 2**16
_MAX_SEARCHES = 3
_MAX_ROWS_LEFT = 8
"""Searching again with more candidates is not worth it for this few rows."""


class _Scales(NamedTuple):
    """In the terms of the bound above."""

    z: Floats
    """In the order of the folds."""
    w: Floats
    regular: Array
    largest: float
    """Z."""


def suits(rows: Matrix, folds: Folds, metric: Metric) -> bool:
    """Whether the metric is a norm of the differences, and the folds are many and plainly given."""
    return (
        isinstance(rows, np.ndarray)
        and len(folds.sizes) >= _MIN_FOLDS
        and not (metric.ignores_length or metric.negative_keys or metric.counts_differences)
        and (folds.given is None or all(training is None for training in folds.given))
    )


def fill(rows: Array, folds: Folds, model: Model, lists: NeighborLists) -> Array:
    """Fill the lists that candidates can settle, and return a mask of the others.

    If `model` has uniform weights, which need only the order, the keys may be estimates.
    """
    count, k = lists.rows.shape
    pending = np.ones(count, dtype=bool)
    ordered = rows[folds.order]
    scales = _scales(ordered, folds, model.metric.allows_nan)
    if scales is None:
        return pending
    fold_of, unscaled = folds.numbers(), model._replace(scale=False)
    queries, length = np.flatnonzero(scales.regular[fold_of]), k + k // 4 + 6
    for _ in range(_MAX_SEARCHES):
        if len(queries) <= _MAX_ROWS_LEFT or length > folds.fewest_training_rows:
            break
        own = fold_of[queries]
        skip = np.column_stack([folds.edges[own], folds.edges[own + 1]])
        test = None if len(queries) == count else scales.z[queries]
        found = unscaled.nearest(scales.z, test, length, skip).rows
        ranked = _ranked(ordered, scales, folds, queries, found, k, model.metric)

        proven = ranked.complete & ranked.in_order & (model.weights == "uniform")
        lists.put(queries[proven], NeighborLists(ranked.keys[proven], ranked.rows[proven]))
        doubtful = ranked.complete & ~proven
        _search_candidates(
            rows, folds, model, queries[doubtful], folds.order[found[doubtful]], lists
        )
        pending[queries[ranked.complete]] = False
        queries, length = queries[~ranked.complete], 4 * length
    return pending


def _scales(ordered: Array, folds: Folds, allow_nan: bool) -> _Scales | None:
    """None if a column is too nearly constant for the bound."""

    def in_training(values: Array) -> Floats:
        by_fold: Floats = np.add.reduceat(values, folds.edges[:-1], axis=0, dtype=np.float64)
        remaining: Floats = by_fold.sum(axis=0) - by_fold
        return remaining

    scaler, measured = Scaler.fit(ordered, allow_nan), is_measurement(ordered)
    z = scaler(ordered)
    scaled = measured.any(axis=0) & (np.fmax.reduce(ordered) > np.fmin.reduce(ordered))
    present = ~np.isnan(z[:, scaled])
    values = np.where(present, z[:, scaled], 0)
    deviation = scaler.deviation[scaled] * values.std(axis=0)  # tiny if it counted as constant
    if (64 * len(z) * _ROUNDING * np.abs(scaler.mean[scaled]) > deviation).any():
        return None
    counts = in_training(present)
    divisors = np.maximum(counts, 1)
    variance = in_training(values * values) / divisors - (in_training(values) / divisors) ** 2
    regular = (2 * counts >= present.sum(axis=0)) & (in_training(measured[:, scaled]) > 0)
    regular &= variance >= _MIN_VARIANCE
    w = np.ones((len(counts), z.shape[1]))
    w[:, scaled] = 1 / np.sqrt(np.maximum(variance, _MIN_VARIANCE))
    return _Scales(z, w, regular.all(axis=1), float(np.abs(values).max(initial=1)))


class _Ranked(NamedTuple):
    """Each query's first k candidates, by their estimated distances."""

    keys: Floats
    rows: Ints
    complete: Array
    """Whether the candidates provably include the k nearest rows."""
    in_order: Array
    """Whether these k provably come first among the candidates, in this order."""


def _ranked(
    ordered: Array,
    scales: _Scales,
    folds: Folds,
    queries: Ints,
    found: Ints,
    k: int,
    metric: Metric,
) -> _Ranked:
    """`queries` and `found` are positions in `ordered`."""
    z, (count, width) = scales.z, scales.z.shape
    w = scales.w[folds.numbers()[queries]]
    estimates: Floats = np.empty(found.shape)
    for part in slices(len(queries), _VALUES_PER_BATCH // (found.shape[1] * width)):
        differences = z.take(found[part], axis=0)
        differences -= z[queries[part], None]
        differences *= w[part, None]
        estimates[part] = _norms(differences, metric)
    beyond = w.min(axis=1) * _norms(z[found[:, -1:]] - z[queries, None], metric)[:, 0]

    underflow = 0 if metric.power == np.inf else np.finfo(np.float64).tiny ** (1 / metric.power)
    absolute = 256 * _ROUNDING * scales.largest * width + 4 * width * underflow

    def lowered(distances: Floats) -> Floats:
        """Less one tolerance. An infinite distance becomes NaN, which proves nothing."""
        with np.errstate(invalid="ignore"):
            low: Floats = distances - (256 * _ROUNDING * (count + width + 8) * distances + absolute)
        return low

    order = np.argsort(estimates, axis=1, kind="stable")
    estimates = np.take_along_axis(estimates, order, axis=1)
    found = np.take_along_axis(found, order, axis=1)
    complete = estimates[:, k - 1] < lowered(lowered(beyond))

    # A run is a stretch of candidates that the estimates do not separate.
    apart = estimates[:, :-1] < lowered(estimates[:, 1:])
    runs = np.zeros(found.shape, dtype=np.int64)
    np.cumsum(apart, axis=1, out=runs[:, 1:])
    close = ~apart & (runs[:, 1:] <= runs[:, k - 1 : k])
    in_order = np.ones(len(queries), dtype=bool)
    if close.any():
        as_bytes = np.ascontiguousarray(ordered).view(f"V{width * ordered.itemsize}")[:, 0]
        copies = np.unique(as_bytes, return_inverse=True)[1][found]
        in_order = ~(close & (copies[:, 1:] != copies[:, :-1])).any(axis=1)
        # Within a run of identical rows, the earlier training row comes first.
        precedence = found if folds.given is None else folds.order[found]
        order = np.argsort(runs * count + precedence, axis=1, kind="stable")
        found = np.take_along_axis(found, order, axis=1)
    return _Ranked(estimates[:, :k], folds.order[found[:, :k]], complete, in_order)


def _norms(differences: Floats, metric: Metric) -> Floats:
    """Along the last axis. It may overwrite `differences`."""
    norms: Floats
    if metric.allows_nan:
        missing = np.isnan(differences)
        differences[missing] = 0
        width = differences.shape[-1]
        shared = width - missing.sum(axis=-1)
        squares = np.einsum("...j,...j", differences, differences) * width / np.maximum(shared, 1)
        norms = np.where(shared > 0, np.sqrt(squares), np.inf)
    elif metric.power == 2:
        norms = np.sqrt(np.einsum("...j,...j", differences, differences))
    else:
        with np.errstate(over="ignore", under="ignore"):
            norms = np.linalg.norm(differences, metric.power, axis=-1)
    return norms


def _search_candidates(
    rows: Array, folds: Folds, model: Model, queries: Ints, candidates: Ints, lists: NeighborLists
) -> None:
    """Scale each fold of `queries` by its own training rows, and search only their candidates."""
    unscaled = model._replace(scale=False, progress=False, threads=1)
    numbers, starts = np.unique(folds.numbers()[queries], return_index=True)
    edges = [*starts.tolist(), len(queries)]
    for fold, start, stop in zip(numbers.tolist(), edges, edges[1:], strict=False):
        training, mine = folds.training(fold), queries[start:stop]
        scaler = Scaler.fit(rows.take(training, axis=0), model.metric.allows_nan)
        is_candidate = np.zeros(len(rows), dtype=bool)
        is_candidate[candidates[start:stop]] = True
        chosen = training[is_candidate[training]]
        keys, places = unscaled.nearest(
            scaler(rows[chosen]), scaler(rows[folds.order[mine]]), lists.rows.shape[1]
        )
        lists.put(mine, NeighborLists(keys, chosen[places]))
