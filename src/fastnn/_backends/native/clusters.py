"""The neighbour graph of rows that fall into well-separated clusters.

Cells rule out the other clusters, but in many dimensions they rule out little of a query's own. So
each cluster is searched on its own, where symmetry halves the pairs and the grid is finer. A cell
search then finds the queries that may have a neighbour in another cluster. Any grouping gives the
same answer.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from fastnn._base.types import Array, Ints
from fastnn._contract.collector import Count, Nearest
from fastnn._contract.request import Request
from fastnn._contract.results import NeighborLists
from fastnn._contract.rows import Rows

MIN_ROWS = 50_000
_SAMPLE_ROWS = 1024
_LINKS = 5  # from each row of the sample to its nearest, itself included
_MAX_LINK_KEY_RATIO = 2
_MAX_PAIR_SHARE = 0.5  # of all pairs, that may lie within a cluster

Search: TypeAlias = Callable[[Request[Any]], Any]
SearchAmong: TypeAlias = Callable[[Ints, Request[Any]], Any]
"""Answers a request from the rows with these ascending numbers alone."""


def find_clusters(
    rows: Rows, threads: int, among: SearchAmong, scanned_share: float
) -> Array | None:
    """Each row's cluster, or None unless cells would scan most of each query's own.

    The clusters are the connected parts of a sample's neighbour graph. `scanned_share` is the cost
    of the best engine as a share of that of a full scan.
    """
    sample = np.unique(np.random.default_rng(0).integers(len(rows), size=_SAMPLE_ROWS))
    keys, found = among(sample, Request(rows.subset(sample), Nearest(_LINKS), threads))
    # Drop long links: those from a barely sampled cluster would join other clusters together.
    is_short = keys <= _MAX_LINK_KEY_RATIO * np.median(keys[:, -1])
    links = sample.searchsorted(np.where(is_short, found, sample[:, None]))
    labels, earlier = np.arange(len(sample), dtype=np.int64), sample[:0]
    while not np.array_equal(labels, earlier):
        earlier, labels = labels, np.minimum(labels, labels[links].min(axis=1))
        np.minimum.at(labels, links, labels[:, None].copy())
        labels = labels[labels]
    pair_share = np.square(np.bincount(labels) / len(labels)).sum()
    if pair_share > _MAX_PAIR_SHARE or scanned_share < 0.7 * pair_share:
        return None
    of_row = np.empty(len(rows), dtype=np.int32)
    of_row[sample] = labels
    clusters: Array = of_row[among(sample, Request(rows, Nearest(1), threads)).rows[:, 0]]
    return clusters


def search_by_cluster(
    request: Request[NeighborLists], clusters: Array, among: SearchAmong, search: Search
) -> NeighborLists:
    """The request's queries are the rows, and it has no filter but `skip`."""
    nearest = request.collector
    lists = nearest.blank(len(clusters))
    for cluster in np.unique(clusters):
        numbers = np.flatnonzero(clusters == cluster).astype(np.int64, copy=False)
        lists.put(numbers, among(numbers, request.of_queries(numbers)))
    elsewhere = replace(
        request.asking(nearest, lists.keys[:, -1].copy()),
        row_groups=clusters,
        query_groups=clusters,
    )
    unsure = np.flatnonzero(search(elsewhere.asking(Count(1), elsewhere.thresholds)))
    if len(unsure):
        others = search(elsewhere.of_queries(unsure.astype(np.int64, copy=False)))
        lists.put(unsure, nearest.merge([lists.of_queries(unsure), others]))
    return lists
