"""DBSCAN, in memory that does not grow with the number of rows within the radius.

A row is a core row if enough weight lies within its radius, its own included. Core rows within the
radius of each other share a cluster. Clusters are numbered in the order of their first core rows,
and any other row joins the first cluster that has a core row within its radius. These are the
labels of scikit-learn, which grows one whole cluster after another.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fastnn._base.resources import max_neighbours
from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.collector import Count, Within
from fastnn._contract.csr import Csr
from fastnn._contract.results import NO_ROW, RaggedLists
from fastnn._search.exact_index import ExactIndex
from fastnn._search.forest import join
from fastnn._search.subsets import (
    copies,
    index_of_rows,
    nearest_outside,
    queries_per_batch,
    rows_at,
)

NOISE = -1
_NEIGHBOURS_PER_BATCH = 2**21
_FIRST_PROBES = 64
_PROBE_GROWTH = 16
_MIN_LIST_LENGTH, _MAX_LIST_LENGTH = 8, 1024
_MAX_UNPROBED_ROWS = 2048
_HUBS_PER_RADIUS = 8
_MIN_ROWS_PER_HUB = 8
_MAX_HUB_RADIUS_ROWS = 4096  # counting more would not make the sample much cheaper
_SUM_MARGIN = 1e-6  # of the terms' sizes; adding 2**31 of them in any order errs by under 3e-7


def dbscan(
    index: ExactIndex, threshold: float, min_samples: int, weights: Floats | None
) -> tuple[Ints, Ints]:
    """The core rows, and every row's label. `threshold` is the largest key within the radius."""
    reaches_itself = _reaches_itself(index, threshold)
    # scikit-learn still counts such a row in its own radius, unless it is sparse.
    adds_itself = ~reaches_itself & (not isinstance(index.rows, Csr))
    if weights is None:
        enough = Count(min(min_samples, index.size + 1))
        counts = index.collect(index.rows, enough, np.full(index.size, threshold))
        is_core = counts + adds_itself >= min_samples
    else:
        is_core, counts = _weigh(index, threshold, min_samples, weights, adds_itself)
    cores = np.flatnonzero(is_core).astype(np.int64, copy=False)
    labels = np.full(index.size, NOISE, dtype=np.int64)
    if not len(cores):
        return cores, labels

    # No search can tell copies apart, so the first one stands for them all.
    firsts = np.where(reaches_itself[cores], copies(index)[0][cores], cores)
    distinct = cores[firsts == cores]
    core_index = index_of_rows(index, distinct)
    clusters = _connected(core_index, threshold)
    labels[distinct] = clusters
    labels[cores] = labels[firsts]

    border = np.flatnonzero(~is_core & (counts > reaches_itself))
    for rows, lists in _lists(index, border, counts[border], core_index, threshold):
        reached = np.flatnonzero(lists.lengths)
        labels[rows[reached]] = np.minimum.reduceat(clusters[lists.rows], lists.starts[reached])
    return cores, labels


def _reaches_itself(index: ExactIndex, threshold: float) -> Array:
    """Every row does, but for cosine's zero rows, which are at 1 from everything."""
    rows, metric = index.rows, index.metric
    if not metric.ignores_length or metric.report(np.array(threshold)) >= 1:
        return np.ones(index.size, dtype=bool)
    if isinstance(rows, Csr):
        return np.bincount(rows.entry_rows(), rows.values != 0, index.size) > 0
    return np.asarray(rows[:].any(axis=1))


def _weigh(
    index: ExactIndex, threshold: float, min_samples: int, weights: Floats, adds_itself: Array
) -> tuple[Array, Ints]:
    """Which rows are core rows, and for those that are not, how many rows they reach."""
    is_core = np.zeros(index.size, dtype=bool)
    # If a row's nearest neighbours have enough weight even after all negative weights are
    # subtracted, it is a core row, and its other neighbours need not be listed.
    gains = np.append(np.maximum(weights, 0), 0)  # NO_ROW reads the last
    needed = (min_samples - weights[weights < 0].sum()) * (1 + _SUM_MARGIN)
    if gains.sum() > 0 and (k := 2 * needed / gains.mean()) < index.size:
        rows, k = index.numbers(), math.ceil(k)
        while len(rows) and k < index.size:
            is_full = np.empty(len(rows), dtype=bool)
            for part in slices(len(rows), queries_per_batch(index, k)):
                thresholds = np.full(len(rows[part]), threshold)
                found = index.nearest(rows_at(index, rows[part]), k, thresholds=thresholds).rows
                is_core[rows[part]] = gains[found].sum(axis=1) >= needed
                is_full[part] = found[:, -1] != NO_ROW
            rows, k = rows[is_full & ~is_core[rows]], 4 * k

    unsure, counts = np.flatnonzero(~is_core), np.zeros(index.size, dtype=np.int64)
    for part in slices(len(unsure), queries_per_batch(index, 1)):
        rows = unsure[part]
        counts[rows] = index.collect(rows_at(index, rows), Count(), np.full(len(rows), threshold))
    for rows, lists in _lists(index, unsure, counts[unsure], index, threshold):
        owners, terms = lists.owners(), weights[lists.rows]
        sums = np.bincount(owners, terms, len(rows)) + adds_itself[rows] * weights[rows]
        if (terms != np.rint(terms)).any():
            # Where rounding could decide, add as scikit-learn does.
            errors = _SUM_MARGIN * np.bincount(owners, np.abs(terms), len(rows))
            for query in np.flatnonzero(np.abs(sums - min_samples) < errors):
                sums[query] = terms[lists.starts[query] : lists.starts[query + 1]].sum()
        is_core[rows] = sums >= min_samples
    return is_core, counts


def _lists(
    source: ExactIndex, rows: Ints, lengths: Ints, searched: ExactIndex, threshold: float
) -> Iterator[tuple[Ints, RaggedLists]]:
    """Batches of these rows, and what is within their radius. The lists have about `lengths`."""
    least = _NEIGHBOURS_PER_BATCH // queries_per_batch(source, 1)
    batches = np.cumsum(np.maximum(lengths, least + 1)) // _NEIGHBOURS_PER_BATCH
    for begin, end in pairwise([*np.flatnonzero(np.diff(batches, prepend=-1)), len(rows)]):
        queries, thresholds = rows_at(source, rows[begin:end]), np.full(end - begin, threshold)
        yield (
            rows[begin:end],
            searched.collect(queries, Within(True, max_neighbours()), thresholds),
        )


def _connected(index: ExactIndex, threshold: float) -> Array:
    """Each row's component, if rows within the radius are joined, as `join` numbers them.

    Rows search among the other components, and join what they find. A row whose list is not full
    has then no neighbour outside its component, and is finished. The largest component need not
    search, since any edge that leaves it also leaves another. A few rows with long lists go first,
    and often bring most rows into the largest component.
    """
    components = _around_hubs(index, threshold)
    is_finished = np.zeros(index.size, dtype=bool)
    wanted = _FIRST_PROBES
    while True:
        sizes = np.bincount(components)
        rows = np.flatnonzero(~is_finished & (components != sizes.argmax()))
        if not len(rows):
            return components
        if len(rows) > max(2 * wanted, _MAX_UNPROBED_ROWS):
            rows, wanted = rows[:: len(rows) // wanted], _PROBE_GROWTH * wanted
        else:
            wanted = _PROBE_GROWTH * _FIRST_PROBES
        k = min(max(index.size // len(rows), _MIN_LIST_LENGTH), _MAX_LIST_LENGTH)
        left, right = [], []
        for part, lists in nearest_outside(
            index, components, rows, k, np.full(len(rows), threshold)
        ):
            places = np.flatnonzero(lists.rows != NO_ROW)
            left.append(components[rows[part]][places // k])
            right.append(components[lists.rows.take(places)])
            is_finished[rows[part]] = lists.rows[:, -1] == NO_ROW
        labels = join(len(sizes), np.concatenate(left), np.concatenate(right), index.backend)
        components = labels.take(components)


def _around_hubs(index: ExactIndex, threshold: float) -> Array:
    """Components to start from. Under a large radius, rows join their nearest in a small sample.

    Any row within the radius will do, and that one is much cheaper to find than the true nearest.
    """
    own = np.arange(index.size, dtype=np.int32)
    if index.size <= _MAX_UNPROBED_ROWS:
        return own
    rng = np.random.default_rng(0)  # the sample affects only the speed
    probes = rows_at(index, rng.integers(index.size, size=_FIRST_PROBES))
    counts = index.collect(probes, Count(_MAX_HUB_RADIUS_ROWS), np.full(_FIRST_PROBES, threshold))
    rows_per_hub = int(np.median(counts)) // _HUBS_PER_RADIUS
    if rows_per_hub < _MIN_ROWS_PER_HUB:
        return own
    hubs = np.sort(rng.choice(index.size, index.size // rows_per_hub, replace=False))
    thresholds = np.full(index.size, threshold)
    found = index_of_rows(index, hubs).nearest(index.rows, 1, thresholds=thresholds).rows[:, 0]
    partners = np.where(found == NO_ROW, own, hubs[found]).astype(np.int32)
    return join(index.size, own, partners, index.backend)
