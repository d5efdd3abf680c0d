# cython: language_level=3, boundscheck=False, wraparound=False
# distutils: language = c++
"""The compiled loops of `loops.py`. Like the core, they trust the shapes and indices given."""

from libc.stdint cimport int64_t

import numpy as np


cdef extern from "learn/loops.hpp" namespace "fastnn::learn" nogil:
    ctypedef struct Doubles:
        const double* values
        int64_t rows, columns

    ctypedef struct Floats:
        const float* values
        int64_t rows, columns

    ctypedef struct Integers:
        const int64_t* values
        int64_t rows, columns


cdef extern from "learn/loops.hpp" nogil:
    void c_product "fastnn::learn::product"(Doubles, Doubles, double*)
    void c_interpolate "fastnn::learn::interpolate"(Doubles, Doubles, Doubles, Doubles, double*)
    void c_weighted_distances "fastnn::learn::weighted_distances"(
        Floats, Floats, Integers, const float*, float*
    )
    void c_summed_differences "fastnn::learn::summed_differences"(
        Floats, Floats, Integers, Floats, float*
    )
    void c_means "fastnn::learn::means"(Doubles, Doubles, int64_t, int, double*, double*)
    void c_tally "fastnn::learn::tally"(
        Doubles, Integers, const int64_t*, const double*, int64_t, int, double*, double*,
        int64_t*, double*, double*
    )


cdef Doubles doubles(const double[:, ::1] matrix) noexcept nogil:
    return Doubles(&matrix[0, 0], matrix.shape[0], matrix.shape[1])


cdef Floats floats(const float[:, ::1] matrix) noexcept nogil:
    return Floats(&matrix[0, 0], matrix.shape[0], matrix.shape[1])


cdef Integers integers(const int64_t[:, ::1] matrix) noexcept nogil:
    return Integers(&matrix[0, 0], matrix.shape[0], matrix.shape[1])


def product(const double[:, ::1] left, const double[:, ::1] right):
    result = np.zeros((left.shape[0], right.shape[1]))
    cdef double[:, ::1] out = result
    with nogil:
        c_product(doubles(left), doubles(right), &out[0, 0])
    return result


def interpolate(
    const double[:, ::1] rows, const double[:, ::1] knots, const double[:, ::1] heights,
    const double[:, ::1] slopes
):
    result = np.empty((rows.shape[0], rows.shape[1]))
    cdef double[:, ::1] out = result
    with nogil:
        c_interpolate(doubles(rows), doubles(knots), doubles(heights), doubles(slopes), &out[0, 0])
    return result


def weighted_distances(
    const float[:, ::1] rows, const float[:, ::1] queries, const int64_t[:, ::1] neighbours,
    const float[::1] weights
):
    result = np.empty((neighbours.shape[0], neighbours.shape[1]), dtype=np.float32)
    cdef float[:, ::1] out = result
    with nogil:
        c_weighted_distances(
            floats(rows), floats(queries), integers(neighbours), &weights[0], &out[0, 0]
        )
    return result


def summed_differences(
    const float[:, ::1] rows, const float[:, ::1] queries, const int64_t[:, ::1] neighbours,
    const float[:, ::1] factors
):
    result = np.zeros(rows.shape[1], dtype=np.float32)
    cdef float[::1] sums = result
    with nogil:
        c_summed_differences(
            floats(rows), floats(queries), integers(neighbours), floats(factors), &sums[0]
        )
    return result


def means(const double[:, ::1] distances, const double[:, ::1] targets, int64_t k, int kernel):
    result = np.empty(distances.shape[0])
    cdef double[::1] out = result, weights = np.empty(k)
    with nogil:
        c_means(doubles(distances), doubles(targets), k, kernel, &weights[0], &out[0])
    return result


def tally(
    const double[:, ::1] distances, const int64_t[:, ::1] codes, const int64_t[::1] asked,
    const double[::1] class_weights, int64_t k, int kernel
):
    count = distances.shape[0]
    result = np.empty(count, dtype=np.int64), np.empty(count), np.empty(count)
    cdef int64_t[::1] winners
    cdef double[::1] shares, squares
    cdef double[::1] weights = np.empty(k), totals = np.zeros(class_weights.shape[0])
    winners, shares, squares = result
    with nogil:
        c_tally(
            doubles(distances), integers(codes), &asked[0], &class_weights[0], k, kernel,
            &weights[0], &totals[0], &winners[0], &shares[0], &squares[0]
        )
    return result
