# The declarations of csrc/fastnn.h.
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp cimport bool


cdef extern from "fastnn.h" nogil:
    ctypedef enum fnn_type:
        FNN_FLOAT64, FNN_FLOAT32, FNN_UINT8
    ctypedef enum fnn_guessing:
        FNN_HOPEFUL, FNN_CAREFUL, FNN_RELUCTANT
    enum:
        FNN_SCREENS, FNN_UNUSABLE, FNN_TINY, FNN_MISJUDGED, FNN_SWAMPED

    ctypedef struct fnn_matrix:
        const char* data
        int64_t count, width, stride
        fnn_type type

    ctypedef struct fnn_csr:
        const int64_t* starts
        const int64_t* columns
        const int64_t* terms
        const double* values
        int64_t count

    ctypedef struct fnn_job:
        const void* engine
        fnn_matrix rows, queries
        fnn_csr sparse_queries
        double power
        int64_t k
        const double* bounds
        const int64_t* skip
        const int64_t* pending
        int64_t pending_count, block, splits, budget
        fnn_guessing guessing
        double* keys
        int64_t* found
        int64_t* outcomes
        bool (*should_stop)(void*) noexcept nogil
        void* watch

    ctypedef struct fnn_survey:
        fnn_matrix matrix
        int64_t block
        double largest, tiny
        uint8_t* findings

    ctypedef bool (*fnn_task)(void*, int64_t) noexcept nogil

    ctypedef struct fnn_engine:
        int64_t (*next_round)(void*) noexcept nogil
        fnn_task build
        fnn_task search
        void (*destroy)(void*) noexcept nogil

    ctypedef struct fnn_tree:
        void* (*create)(const fnn_matrix*, int, int64_t) noexcept nogil
        fnn_engine engine
        fnn_task locate

    ctypedef struct fnn_screen:
        void* (*create)(const fnn_matrix*, const int32_t*, int64_t, bool) noexcept nogil
        fnn_engine engine
        int64_t tile_queries, most_features
        double features_a_cycle

    ctypedef struct fnn_kernels:
        const char* name
        fnn_task survey
        fnn_task exact_search
        int64_t exact_queries
        fnn_screen screens[3]
        fnn_tree tree, screened_tree
        int leaf_screen
        void* (*create_inverted)(const fnn_csr*, int64_t, bool) noexcept nogil
        fnn_engine inverted

    const fnn_kernels* fnn_supported(int rank)
