# The declarations of csrc/fastnn.h.
from libc.stdint cimport int16_t, int64_t, uint8_t
from libcpp cimport bool


cdef extern from "fastnn.h" nogil:
    ctypedef enum fnn_type:
        FNN_FLOAT64, FNN_FLOAT32, FNN_FLOAT16, FNN_UINT8, FNN_INT8
    ctypedef enum fnn_key:
        FNN_SQEUCLIDEAN, FNN_MANHATTAN, FNN_CHEBYSHEV, FNN_MINKOWSKI, FNN_HAMMING
        FNN_INNER_PRODUCT, FNN_NAN_EUCLIDEAN
    ctypedef enum fnn_collecting:
        FNN_NEAREST, FNN_WITHIN, FNN_WITHIN_BY_ROW, FNN_COUNT
    ctypedef enum fnn_guessing:
        FNN_EXTRAPOLATE, FNN_KTH_SO_FAR, FNN_KEEP_THRESHOLD
    enum:
        FNN_UNUSABLE, FNN_TINY, FNN_WRONG_GUESS, FNN_MOST_ENGINES, FNN_MOST_SCREENED_FEATURES

    ctypedef struct fnn_rows:
        const char* data
        int64_t count, width, stride
        fnn_type type
        const double* norms
        const int64_t* numbers

    ctypedef struct fnn_csr:
        const int64_t* starts
        const int64_t* columns
        const int64_t* terms
        const double* values
        int64_t count

    ctypedef struct fnn_metric:
        fnn_key key
        double power

    ctypedef struct fnn_filter:
        const int64_t* skip
        const uint8_t* allowed

    ctypedef struct fnn_neighbor:
        double key
        int64_t row

    ctypedef struct fnn_list:
        fnn_neighbor* items
        int64_t count
        bool is_in_block

    ctypedef struct fnn_collector:
        fnn_collecting kind
        int64_t k
        double* keys
        int64_t* rows
        fnn_list* lists
        bool (*reserve)(void*, int64_t) noexcept nogil
        fnn_neighbor* (*new_block)(void* room, int64_t neighbors) noexcept nogil
        void* room

    ctypedef struct fnn_job:
        const void* engine
        fnn_rows rows, queries
        fnn_csr sparse_queries
        fnn_metric metric
        const double* thresholds
        fnn_filter filter
        fnn_collector collector
        const int64_t* pending
        int64_t pending_count, block, splits, budget
        fnn_guessing guessing
        int64_t* outcomes
        bool (*should_stop)(void*) noexcept nogil
        void* watch

    ctypedef struct fnn_source:
        fnn_rows rows
        int threads
        bool in_order
        int64_t cells
        const int16_t* axes
        int64_t axis_count
        fnn_csr sparse_rows
        fnn_key key
        int64_t term_count
        bool overlapping_only

    ctypedef bool (*fnn_task)(void*, int64_t) noexcept nogil

    ctypedef struct fnn_rounds:
        void* (*create)(const void*) noexcept nogil
        int64_t (*next_round)(void*) noexcept nogil
        fnn_task task
        void (*destroy)(void*) noexcept nogil

    ctypedef struct fnn_engine:
        const char* name
        fnn_rounds build
        fnn_task search, locate
        fnn_rounds search_symmetric
        int64_t tile_queries, features_a_word, half_levels
        double features_a_cycle, matrix_features_a_cycle

    ctypedef struct fnn_pass:
        fnn_rows rows
        int64_t block
        double largest, tiny
        bool allow_nan
        uint8_t* findings
        double* norms

    ctypedef struct fnn_kernels:
        const char* name
        fnn_task check_values, compute_norms
        fnn_engine* engines

    const fnn_kernels* fnn_supported(int rank)
    bool fnn_enable(const fnn_kernels* kernels)
