# cython: language_level=3, boundscheck=False, wraparound=False
# distutils: language = c++
"""The loops of forest.py, which documents them. Like the core, it trusts its row numbers."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t

import numpy as np


cdef enum:
    EDGES_PER_SIGNAL_CHECK = 1 << 20


def graph_edges(const double[:, ::1] distances, const int64_t[:, ::1] rows, const double[::1] cores):
    cdef int64_t count = rows.shape[0], k = rows.shape[1], kept = 0, i, j, place
    cdef double distance
    all_weights, all_pairs = np.empty(count * k), np.empty(count * k, dtype=np.int64)
    cdef double[::1] weights = all_weights
    cdef int64_t[::1] pairs = all_pairs
    # Side by side, so that a neighbour costs one cache miss.
    cdef const double[:, ::1] core_and_last = np.column_stack([cores, distances[:, k - 1]])
    for i in range(count):
        if i % 1024 == 0:
            PyErr_CheckSignals()
        for place in range(k):
            j, distance = rows[i, place], distances[i, place]
            weights[kept] = max(max(distance, cores[i]), core_and_last[j, 0])
            pairs[kept] = min(i, j) << 32 | max(i, j)
            kept += (i < j) | (distance >= core_and_last[j, 1])
    return all_weights[:kept], all_pairs[:kept]


def offer_edges(edges, const int32_t[::1] components, lightest):
    cdef double[::1] weights = edges[0], best_weights = lightest[0]
    cdef int64_t[::1] pairs = edges[1], best_pairs = lightest[1]
    cdef int64_t kept = 0, block, first, edge, pair
    cdef double weight
    for block in range(0, pairs.shape[0], EDGES_PER_SIGNAL_CHECK):
        PyErr_CheckSignals()
        with nogil:
            first = kept
            # A loop of its own has no branch to mispredict.
            for edge in range(block, min(block + EDGES_PER_SIGNAL_CHECK, pairs.shape[0])):
                pair = pairs[edge]
                weights[kept], pairs[kept] = weights[edge], pair
                kept += components[pair >> 32] != components[<int32_t>pair]
            for edge in range(first, kept):
                weight, pair = weights[edge], pairs[edge]
                offer(weight, pair, components[pair >> 32], &best_weights[0], &best_pairs[0])
                offer(weight, pair, components[<int32_t>pair], &best_weights[0], &best_pairs[0])
    return edges[0][:kept], edges[1][:kept]


cdef inline void offer(
    double weight, int64_t pair, int32_t component, double* weights, int64_t* pairs
) noexcept nogil:
    # A weight is never negative, so its bits are ordered as it is. Integers need no branch.
    cdef Bits new, old
    new.number, old.number = weight, weights[component]
    cdef int64_t held = pairs[component]
    cdef int64_t wins = -<int64_t>(new.bits < old.bits + (pair < held))
    old.bits ^= (old.bits ^ new.bits) & wins
    weights[component], pairs[component] = old.number, held ^ ((held ^ pair) & wins)


cdef union Bits:
    double number
    int64_t bits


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
