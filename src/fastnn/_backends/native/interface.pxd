# The declarations of csrc/fastnn.h, as far as Cython uses them.
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint64_t
from libcpp cimport bool


cdef extern from "fastnn.h" nogil:
    ctypedef enum fnn_type:
        FNN_FLOAT64, FNN_FLOAT32, FNN_FLOAT16, FNN_UINT8, FNN_INT8
    ctypedef enum fnn_guessing:
        FNN_EXTRAPOLATE, FNN_KTH_SO_FAR, FNN_KEEP_THRESHOLD
    enum:
        FNN_UNUSABLE, FNN_TINY, FNN_WRONG_GUESS, FNN_MAX_ENGINES, FNN_COLUMN_SUMS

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
        int64_t count, width

    ctypedef struct fnn_metric:
        int key
        double power

    ctypedef struct fnn_filter:
        const int64_t* skip
        const uint8_t* allowed
        const int32_t* row_groups
        const int32_t* query_groups
        const int32_t* group_changes

    ctypedef struct fnn_output:
        int collector
        int64_t k, slots, limit, enough
        double* keys
        int64_t* rows
        int64_t* outcomes

    ctypedef struct fnn_joining:
        const fnn_output* output
        const int64_t* starts
        double* keys
        int64_t* rows
        int64_t tasks

    ctypedef struct fnn_job:
        const void* engine
        fnn_rows rows, queries
        fnn_csr sparse_queries
        fnn_metric metric
        const double* thresholds
        fnn_filter filter
        fnn_output output
        const int64_t* pending
        int64_t pending_count, block, splits, budget
        fnn_guessing guessing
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
        int key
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
        const int32_t* (*order)(const void*, int64_t*) noexcept nogil
        int64_t max_features, tile_queries, features_per_word, half_levels
        int64_t matrix_queries, min_matrix_features
        double features_per_cycle, matrix_features_per_cycle

    ctypedef struct fnn_pass:
        fnn_rows rows
        int64_t block
        double largest, tiny
        bool allow_nan
        uint8_t* findings
        double* norms

    ctypedef struct fnn_columns:
        fnn_rows rows
        int64_t block
        const double* mean
        const double* deviation
        double* output

    ctypedef struct fnn_kernels:
        const char* name
        const char* const* keys
        const char* const* collectors
        fnn_task check_values, compute_norms, sum_columns, standardise
        fnn_engine* engines

    ctypedef struct fnn_copies:
        fnn_rows rows
        int64_t block
        uint64_t* hashes
        int64_t* firsts
        int64_t* ranks

    bool fnn_hash_rows(void* copies, int64_t task) noexcept
    bool fnn_link_copies(const fnn_copies* copies)
    void fnn_count_group_changes(const int32_t*, int64_t, const int32_t*, int32_t*)
    bool fnn_open_output(fnn_output* output)
    void fnn_close_output(fnn_output* output)
    void fnn_merge_shares(const fnn_job* whole, const fnn_job* shares)
    int64_t fnn_list_starts(const fnn_output* output, int64_t* starts)
    bool fnn_join_lists(void* joining, int64_t task) noexcept
    const fnn_kernels* fnn_supported(int rank)
    bool fnn_enable(const fnn_kernels* kernels)
