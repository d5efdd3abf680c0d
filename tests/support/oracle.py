"""The definitions, written naively. Nothing here comes from fastnn."""

import math
from collections import defaultdict

import numpy as np


def unit_rows(rows):
    squares = np.zeros(len(rows))
    for column in rows.T:
        squares += column * column
    return rows / np.sqrt(np.where(squares > 0, squares, 1))[:, None], squares == 0


def keys(data, queries, metric="euclidean", p=2):
    """The full matrix of what orders the rows."""
    data, queries = np.array(data, dtype=np.float64), np.array(queries, dtype=np.float64)
    if metric == "haversine":
        return angles(data, queries)
    if metric == "cosine":
        (data, zero_rows), (queries, zero_queries) = unit_rows(data), unit_rows(queries)
    total = np.zeros((len(queries), len(data)))
    shared = np.zeros_like(total)
    for feature in range(data.shape[1]):
        gap = np.abs(queries[:, feature, None] - data[None, :, feature])
        if metric == "chebyshev":
            total = np.maximum(total, gap)
        elif metric == "manhattan":
            total += gap
        elif metric == "minkowski":
            total += gap**p
        elif metric == "inner_product":
            total += queries[:, feature, None] * data[None, :, feature]
        elif metric == "hamming":
            total += gap != 0
        elif metric == "nan_euclidean":
            total += np.where(np.isnan(gap), 0, gap * gap)
            shared += ~np.isnan(gap)
        else:
            total += gap * gap
    if metric == "cosine":
        total[:, zero_rows] = total[zero_queries] = 2
    if metric == "inner_product":
        return 0.0 - total
    if metric == "hamming":
        return total / data.shape[1]
    if metric == "nan_euclidean":
        with np.errstate(invalid="ignore"):
            return np.where(shared > 0, total / shared * data.shape[1], np.inf)
    return total ** (1 / p) if metric == "minkowski" else total


def angles(data, queries):
    (lat1, lon1), (lat2, lon2) = queries.T[:, :, None], data.T[:, None, :]
    north, east = np.sin((lat1 - lat2) / 2), np.sin((lon1 - lon2) / 2)
    haversine = north * north + np.cos(lat1) * np.cos(lat2) * east * east
    return 2 * np.arcsin(np.sqrt(np.clip(haversine, 0, 1)))


def reported(found, metric):
    if metric in ("euclidean", "nan_euclidean"):
        return np.sqrt(found)
    return found / 2 if metric == "cosine" else found


def ranked(data, queries, metric="euclidean", p=2, skip=None, allowed=None, groups=None):
    """For each query, (distances, indices) of all the rows that it may return, nearest first."""
    lists = []
    for query, row_keys in enumerate(keys(data, queries, metric, p)):
        order = np.argsort(row_keys, kind="stable")
        if skip is not None:
            order = order[(order < skip[query][0]) | (order >= skip[query][1])]
        if allowed is not None:
            order = order[allowed[order]]
        if groups is not None:
            order = order[groups[0][order] != groups[1][query]]
        lists.append((reported(row_keys[order], metric), order))
    return lists


def search(data, queries, k=1, metric="euclidean", p=2):
    """(distances, indices); queries=None searches each row against the others."""
    matrix = keys(data, data if queries is None else queries, metric, p)
    if queries is None:
        np.fill_diagonal(matrix, np.nan)  # sorts after infinity
    indices = np.argsort(matrix, axis=1, kind="stable")[:, :k]
    return reported(np.take_along_axis(matrix, indices, axis=1), metric), indices


def shares(distances, weights):
    if weights == "uniform":
        return [1.0] * len(distances)
    if 0 in distances:
        return [float(distance == 0) for distance in distances]
    return [1 / distance for distance in distances]


def classify(data, labels, queries, k=1, metric="euclidean", weights="uniform"):
    winners = []
    for distances, indices in zip(*search(data, queries, k, metric), strict=True):
        totals = defaultdict(float)
        for row, share in zip(indices, shares(distances, weights), strict=True):
            totals[labels[row]] += share
        winners.append(min(totals, key=lambda label: (-totals[label], label)))
    return winners


def regress(data, targets, queries, k=1, metric="euclidean", weights="uniform"):
    means = []
    for distances, indices in zip(*search(data, queries, k, metric), strict=True):
        share = shares(distances, weights)
        total = math.fsum(targets[row] * part for row, part in zip(indices, share, strict=True))
        means.append(total / math.fsum(share))
    return means


def assert_same(found, expected):
    """Equal indices and distances, bit for bit."""
    np.testing.assert_array_equal(found[1], expected[1])
    np.testing.assert_array_equal(found[0], expected[0])
