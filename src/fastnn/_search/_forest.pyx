# cython: language_level=3, boundscheck=False, wraparound=False
# distutils: language = c++
"""The loops of forest.py, which documents them. Like the core, it trusts its row numbers.

A filter writes every edge, and advances only past those that it keeps, since a branch would be
mispredicted half the time. A second loop then works on the kept edges.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT64_MAX, int32_t, int64_t

import numpy as np


cdef enum:
    EDGES_PER_SIGNAL_CHECK = 1 << 16
    ROWS_PER_SIGNAL_CHECK = 1 << 10


cdef inline int64_t pair_of(int64_t i, int64_t j) noexcept nogil:
    return min(i, j) << 32 | max(i, j)


cdef inline void keep_lighter(
    int64_t weight, int64_t pair, int64_t* best_weight, int64_t* best_pair
) noexcept nogil:
    cdef int64_t wins = -<int64_t>(weight < best_weight[0] + (pair < best_pair[0]))
    best_weight[0] = min(best_weight[0], weight)
    best_pair[0] ^= (best_pair[0] ^ pair) & wins


cdef bits(weights):
    """Weights are never negative, so their bits sort as integers, which needs no branch."""
    return weights.view(np.int64)


def lightest_listed(graph, core_distances):
    cdef const int64_t[:, ::1] distances = bits(graph[0]), rows = graph[1]
    cdef const int64_t[::1] cores = bits(core_distances)
    cdef int64_t count = rows.shape[0], i, j, place, least, partner, core
    edges = np.empty(count), np.empty(count, dtype=np.int64)
    cdef int64_t[::1] weights = bits(edges[0]), pairs = edges[1]
    for i in range(count):
        if i % ROWS_PER_SIGNAL_CHECK == 0:
            PyErr_CheckSignals()
        least, partner, core = INT64_MAX - 1, count, cores[i]
        for place in range(rows.shape[1]):
            j = rows[i, place]
            keep_lighter(max(distances[i, place], core, cores[j]), j, &least, &partner)
        weights[i], pairs[i] = least, pair_of(i, partner)
    return edges


def crossing_edges(graph, core_distances, const int32_t[::1] components):
    cdef const int64_t[:, ::1] distances = bits(graph[0]), rows = graph[1]
    cdef const int64_t[::1] cores = bits(core_distances)
    cdef int64_t count = rows.shape[0], k = rows.shape[1], kept = 0, block, first, edge, i, j, place
    cdef int32_t own
    # Pages that are never written use no physical memory.
    edges = np.empty(count * k), np.empty(count * k, dtype=np.int64)
    cdef int64_t[::1] weights = bits(edges[0]), pairs = edges[1]
    for block in range(0, count, ROWS_PER_SIGNAL_CHECK):
        PyErr_CheckSignals()
        first = kept
        for i in range(block, min(block + ROWS_PER_SIGNAL_CHECK, count)):
            own = components[i]
            for place in range(k):
                j = rows[i, place]
                weights[kept], pairs[kept] = distances[i, place], i << 32 | j
                kept += components[j] != own
        for edge in range(first, kept):
            i, j = pairs[edge] >> 32, <int32_t>pairs[edge]
            weights[edge], pairs[edge] = max(weights[edge], cores[i], cores[j]), pair_of(i, j)
    return edges[0][:kept], edges[1][:kept]


def offer_edges(edges, const int32_t[::1] components, lightest):
    cdef int64_t[::1] weights = bits(edges[0]), pairs = edges[1]
    cdef int64_t[::1] best_weights = bits(lightest[0]), best_pairs = lightest[1]
    cdef int64_t kept = 0, block, first, edge, weight, pair
    cdef int32_t one, other
    for block in range(0, pairs.shape[0], EDGES_PER_SIGNAL_CHECK):
        PyErr_CheckSignals()
        first = kept
        for edge in range(block, min(block + EDGES_PER_SIGNAL_CHECK, pairs.shape[0])):
            pair = pairs[edge]
            weights[kept], pairs[kept] = weights[edge], pair
            kept += components[pair >> 32] != components[<int32_t>pair]
        for edge in range(first, kept):
            weight, pair = weights[edge], pairs[edge]
            one, other = components[pair >> 32], components[<int32_t>pair]
            keep_lighter(weight, pair, &best_weights[one], &best_pairs[one])
            keep_lighter(weight, pair, &best_weights[other], &best_pairs[other])
    return edges[0][:kept], edges[1][:kept]


def join(int32_t count, const int32_t[::1] left, const int32_t[::1] right):
    labels = np.arange(count, dtype=np.int32)
    cdef int32_t[::1] parents = labels
    cdef int32_t one, other, node, used = 0
    cdef int64_t edge
    for edge in range(left.shape[0]):
        if edge % EDGES_PER_SIGNAL_CHECK == 0:
            PyErr_CheckSignals()
        one, other = root(&parents[0], left[edge]), root(&parents[0], right[edge])
        parents[max(one, other)] = min(one, other)
    # A parent comes before its children, so it already holds its label.
    for node in range(count):
        if parents[node] == node:
            parents[node] = used
            used += 1
        else:
            parents[node] = parents[parents[node]]
    return labels


cdef inline int32_t root(int32_t* parents, int32_t node) noexcept nogil:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
