# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Builds the C++ engines and runs their tasks on threads, without the GIL."""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset
from libcpp cimport bool

from .interface cimport *

import numpy as np

from fastnn._contract.backend import LARGEST, TINY
from fastnn._contract.results import NeighborLists, RaggedLists
from fastnn._contract.rows import Rows

include "threads.pxi"
include "buffers.pxi"
include "job.pxi"

cdef double largest = LARGEST, tiny = TINY
WRONG_GUESS = FNN_WRONG_GUESS
EXTRAPOLATE, KTH_SO_FAR = <int>FNN_EXTRAPOLATE, <int>FNN_KTH_SO_FAR
KEEP_THRESHOLD = <int>FNN_KEEP_THRESHOLD


cdef int run_rounds(const fnn_rounds* rounds, void* work, int threads, Watch* watch) except -1:
    cdef int64_t tasks = -1
    while True:
        if work:
            with nogil:
                tasks = rounds.next_round(work)
        if tasks < 0:
            raise MemoryError()
        if not tasks:
            return 0
        run(rounds.task, work, tasks, threads, watch)
        if PyErr_CheckSignals():  # a short round does not check for signals itself
            return -1


cdef int run_job(fnn_task task, fnn_job* job, int threads) except -1:
    cdef Watch watch
    job.should_stop, job.watch = should_stop, &watch
    cdef int64_t blocks = (job.pending_count + job.block - 1) // job.block
    return run(task, job, blocks * job.splits, threads, &watch)


cdef class Built:
    """Rows in the form that one engine reads. It never changes once it is built."""
    cdef const fnn_engine* engine
    cdef void* work
    cdef object held
    cdef fnn_rows rows

    def __dealloc__(self):
        if self.work:
            self.engine.build.destroy(self.work)

    def search(
        self, Job job not None, pending, int threads, int64_t block, int64_t budget=0,
        fnn_guessing guessing=FNN_KTH_SO_FAR, int64_t splits=1,
    ):
        """Search for the pending queries, or for all. Return how many are left unanswered.

        The arguments are those of `fnn_job`.
        """
        cdef fnn_job whole = self.job_for(job, pending, block, budget, guessing)
        cdef fnn_job shares = whole
        cdef Output parts
        if splits == 1:
            run_job(self.engine.search, &whole, threads)
        else:
            parts = Output.of(job.request.collector, whole.pending_count * splits)
            shares.splits, shares.output = splits, parts.output
            run_job(self.engine.search, &shares, threads)
            fnn_merge_shares(&whole, &shares)
        return unanswered(&whole)

    def search_symmetric(
        self, Job job not None, int threads, int64_t block, int64_t budget, fnn_guessing guessing
    ):
        """The same for all of a job whose queries are these same rows, scoring each pair once."""
        cdef Watch watch
        cdef const fnn_rounds* rounds = &self.engine.search_symmetric
        cdef fnn_job whole = self.job_for(job, None, block, budget, guessing)
        whole.should_stop, whole.watch = should_stop, &watch
        cdef void* work = rounds.create(&whole)
        try:
            run_rounds(rounds, work, threads, &watch)
        finally:
            rounds.destroy(work)
        return unanswered(&whole)

    def locate(self, Job job not None, pending, int threads, int64_t block):
        """Make each pending query's outcome its place in the engine's order of rows."""
        cdef fnn_job whole = self.job_for(job, pending, block, 0, FNN_KTH_SO_FAR)
        run_job(self.engine.locate, &whole, threads)

    cdef fnn_job job_for(
        self, Job job, pending, int64_t block, int64_t budget, fnn_guessing guessing
    ) except *:
        cdef fnn_job whole = job.job
        whole.engine, whole.rows = self.work, self.rows
        whole.pending = <const int64_t*>address_of(pending, 8)
        whole.pending_count = job.count if pending is None else len(pending)
        whole.block, whole.splits, whole.budget, whole.guessing = block, 1, budget, guessing
        if whole.filter.row_groups and self.engine.order:
            whole.filter.group_changes = self.group_changes(job)
        return whole

    cdef const int32_t* group_changes(self, Job job) except NULL:
        cdef int64_t positions
        cdef const int32_t* order = self.engine.order(self.work, &positions)
        if job.ordered_by is not self:
            job.group_changes, job.ordered_by = empty(positions, np.int32), self
            fnn_count_group_changes(
                order, positions, job.job.filter.row_groups,
                <int32_t*>address_of(job.group_changes, 4),
            )
        return <const int32_t*>address_of(job.group_changes, 4)


cdef int64_t unanswered(const fnn_job* job) noexcept:
    cdef int64_t i, count = 0
    for i in range(job.pending_count):
        count += job.output.outcomes[job.pending[i] if job.pending else i] < 0
    return count


cdef class Kernel:
    """One row of an instruction set's table of engines."""
    cdef const fnn_engine* engine
    cdef readonly str name
    cdef readonly int64_t max_features, tile_queries, features_per_word, half_levels
    cdef readonly int64_t matrix_queries, min_matrix_features
    cdef readonly double features_per_cycle, matrix_features_per_cycle
    cdef readonly bool is_symmetric

    def build(self, rows, int threads, bool in_order=False, int64_t cells=1, axes=None):
        """The arguments are those of `fnn_source`."""
        cdef DenseView view = view_of(rows)
        cdef fnn_source source
        memset(&source, 0, sizeof(source))
        source.rows, source.in_order, source.cells = view.view, in_order, cells
        source.axes = <const int16_t*>address_of(axes, 2)
        source.axis_count = 0 if axes is None else len(axes)
        return self.built_from(&source, view, threads)

    def build_sparse(self, SparseView rows not None, str key, int64_t terms, bool overlapping_only):
        cdef fnn_source source
        memset(&source, 0, sizeof(source))
        source.sparse_rows, source.key = rows.view, KEYS.number(key)
        source.term_count, source.overlapping_only = terms, overlapping_only
        return self.built_from(&source, rows, 1)

    cdef Built built_from(self, fnn_source* source, held, int threads):
        cdef Watch watch
        cdef Built built = Built.__new__(Built)
        if source.rows.width > self.max_features:
            raise ValueError(f"the engine {self.name!r} takes {self.max_features} features at most")
        built.engine, built.held, built.rows = self.engine, held, source.rows
        source.threads = threads
        if self.engine.build.create:
            with nogil:
                built.work = self.engine.build.create(source)
            run_rounds(&self.engine.build, built.work, threads, &watch)
        return built


cdef class Kernels:
    """One instruction set's table, and the methods of a `Backend` that only call into it."""
    cdef const fnn_kernels* table
    cdef readonly str name
    cdef readonly dict engines

    def __init__(self, int rank):
        """The table at this place among those that this CPU can run, fastest first."""
        self.table = fnn_supported(rank)
        self.name, self.engines = self.table.name.decode(), {}
        for place in range(FNN_MAX_ENGINES):
            if self.table.engines[place].name:
                kernel = kernel_of(&self.table.engines[place])
                self.engines[kernel.name] = kernel

    def enable(self):
        return fnn_enable(self.table)

    def max_threads(self):
        return fnn_max_threads()

    def check_values(self, array, int threads, bool allow_nan=False):
        cdef DenseView rows = DenseView.of(array)
        cdef uint8_t[MAX_TASKS_PER_PASS] findings
        cdef uint8_t found = 0
        cdef int64_t task
        cdef fnn_pass work = fnn_pass(rows.view, 0, largest, tiny, allow_nan, &findings[0], NULL)
        if rows.view.type != FNN_UINT8 and rows.view.type != FNN_INT8:
            for task in range(run_pass(self.table.check_values, &work, threads)):
                found |= findings[task]
        return (found & FNN_UNUSABLE) != 0, (found & FNN_TINY) != 0

    def norms(self, array, int threads):
        cdef DenseView rows = DenseView.of(array)
        norms = empty(rows.view.count)
        cdef double* output = <double*>address_of(norms, 8)
        cdef fnn_pass work = fnn_pass(rows.view, 0, 0, 0, False, NULL, output)
        run_pass(self.table.compute_norms, &work, threads)
        return norms

    def column_sums(self, array, mean, int64_t block, int threads):
        sums = empty(((len(array) + block - 1) // block, FNN_COLUMN_SUMS, array.shape[1]))
        return run_on_columns(self.table.sum_columns, array, block, mean, None, sums, threads)

    def standardised(self, array, mean, deviation, int threads):
        block, scaled = 1 + 16384 // array.shape[1], empty(array.shape)
        return run_on_columns(
            self.table.standardise, array, block, mean, deviation, scaled, threads
        )

    def copies(self, dense, int threads):
        cdef DenseView rows = view_of(dense)
        cdef int64_t count = rows.view.count
        hashes, firsts, ranks = empty(count, INT64), empty(count, INT64), empty(count, INT64)
        cdef fnn_copies work = fnn_copies(
            rows.view, 1 + max(65536 // max(rows.view.width, 1), count // (4 * threads)),
            <uint64_t*>address_of(hashes, 8), <int64_t*>address_of(firsts, 8),
            <int64_t*>address_of(ranks, 8),
        )
        cdef Watch watch
        cdef bool is_linked
        run(fnn_hash_rows, &work, (count + work.block - 1) // work.block, threads, &watch)
        with nogil:
            is_linked = fnn_link_copies(&work)
        if not is_linked:
            raise MemoryError()
        return firsts, ranks


cdef run_on_columns(fnn_task task, array, int64_t block, mean, deviation, output, int threads):
    cdef Watch watch
    cdef DenseView rows = DenseView.of(array)
    cdef fnn_columns work = fnn_columns(
        rows.view, block, <double*>address_of(mean, 8), <double*>address_of(deviation, 8),
        <double*>address_of(output, 8),
    )
    run(task, &work, (rows.view.count + block - 1) // block, threads, &watch)
    return output


cdef enum:
    MAX_TASKS_PER_PASS = 256


cdef int64_t run_pass(fnn_task task, fnn_pass* work, int threads) except -1:
    """Returns the number of tasks."""
    cdef Watch watch
    work.block = 1 + max(65536 // max(work.rows.width, 1), work.rows.count // MAX_TASKS_PER_PASS)
    cdef int64_t tasks = (work.rows.count + work.block - 1) // work.block
    run(task, work, tasks, threads, &watch)
    return tasks


cdef Kernel kernel_of(const fnn_engine* engine):
    cdef Kernel kernel = Kernel()
    kernel.engine, kernel.name = engine, engine.name.decode()
    kernel.tile_queries, kernel.features_per_word = engine.tile_queries, engine.features_per_word
    kernel.half_levels, kernel.features_per_cycle = engine.half_levels, engine.features_per_cycle
    kernel.matrix_features_per_cycle = engine.matrix_features_per_cycle
    kernel.max_features, kernel.matrix_queries = engine.max_features, engine.matrix_queries
    kernel.min_matrix_features = engine.min_matrix_features
    kernel.is_symmetric = engine.search_symmetric.create != NULL
    return kernel


def count_supported():
    cdef int count = 0
    while fnn_supported(count):
        count += 1
    return count
