# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Runs the C++ kernels' tasks on threads, without the GIL."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset
from libcpp cimport bool
from libcpp.vector cimport vector

import numpy as np

from .interface cimport (
    FNN_CAREFUL, FNN_FLOAT32, FNN_FLOAT64, FNN_HOPEFUL, FNN_MISJUDGED, FNN_RELUCTANT, FNN_SCREENS,
    FNN_TINY, FNN_UINT8, FNN_UNUSABLE, fnn_csr, fnn_engine, fnn_guessing, fnn_job, fnn_kernels,
    fnn_matrix, fnn_screen, fnn_supported, fnn_survey, fnn_task, fnn_tree,
)

include "threads.pxi"

MISJUDGED = FNN_MISJUDGED
HOPEFUL, CAREFUL, RELUCTANT = <int>FNN_HOPEFUL, <int>FNN_CAREFUL, <int>FNN_RELUCTANT

cdef object empty = np.empty, INT64 = np.dtype(np.int64)


cdef class Matrix:
    """Holds the buffer of a float64, float32 or uint8 matrix whose features are adjacent."""
    cdef Py_buffer buffer
    cdef fnn_matrix view

    def __cinit__(self, array):
        PyObject_GetBuffer(array, &self.buffer, PyBUF_RECORDS_RO)
        self.view.data = <const char*>self.buffer.buf
        self.view.count = self.buffer.shape[0]
        self.view.width = self.buffer.shape[1]
        self.view.stride = self.buffer.strides[0]
        self.view.type = (
            FNN_FLOAT64 if self.buffer.itemsize == 8
            else FNN_FLOAT32 if self.buffer.itemsize == 4
            else FNN_UINT8
        )

    def __dealloc__(self):
        PyBuffer_Release(&self.buffer)


cdef void* address_of(array) except NULL:
    """Where a new array's data lies, in a fraction of the time that a memoryview takes."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_WRITABLE)
    cdef void* address = buffer.buf
    PyBuffer_Release(&buffer)
    return address


cdef class SparseMatrix:
    """Holds the arrays of a CSR matrix, with each entry's term."""
    cdef object arrays
    cdef fnn_csr view

    def __cinit__(
        self,
        const int64_t[::1] starts,
        const int64_t[::1] columns,
        const int64_t[::1] terms,
        const double[::1] values,
    ):
        self.arrays = starts, columns, terms, values
        self.view = fnn_csr(&starts[0], &columns[0], &terms[0], &values[0], starts.shape[0] - 1)


cdef class Engine:
    """Rows in the form that one search algorithm reads. It never changes once it is built."""
    cdef const fnn_engine* methods
    cdef fnn_task search_task, locate_task
    cdef void* built
    cdef object source
    cdef fnn_matrix rows

    def __dealloc__(self):
        if self.built:
            self.methods.destroy(self.built)

    cdef Engine build(self, const fnn_engine* methods, void* created, int threads):
        cdef Watch watch
        cdef int64_t tasks
        if not created:
            raise MemoryError()
        self.methods, self.built, self.search_task = methods, created, methods.search
        while True:
            tasks = methods.next_round(created)
            if not tasks:
                return self
            run(methods.build, created, tasks, threads, &watch)

    def search(
        self,
        queries,
        double[:, ::1] keys not None,
        int64_t[:, ::1] found not None,
        int64_t[::1] outcomes,
        const int64_t[::1] pending,
        const double[::1] bounds,
        const int64_t[:, ::1] skip,
        double power,
        int threads,
        int64_t block,
        int64_t splits=1,
        int64_t budget=0,
        fnn_guessing guessing=FNN_CAREFUL,
    ):
        """Fill the outputs of the pending queries. The arguments are those of `fnn_job`."""
        cdef fnn_job job
        memset(&job, 0, sizeof(job))
        job.keys, job.found = &keys[0, 0], &found[0, 0]
        job.pending_count = keys.shape[0]
        if pending is not None:
            job.pending, job.pending_count = &pending[0], pending.shape[0]
        if outcomes is not None:
            job.outcomes = &outcomes[0]
        if bounds is not None:
            job.bounds = &bounds[0]
        if skip is not None:
            job.skip = &skip[0, 0]
        job.power, job.k, job.block, job.splits = power, keys.shape[1] // splits, block, splits
        job.budget, job.guessing = budget, guessing
        self.run_job(self.search_task, &job, queries, threads)

    def search_plain(
        self, queries, int64_t k, double power, int64_t budget=0, int threads=1, int64_t block=0
    ):
        """`search` with the least overhead, for queries without bounds or skipped rows.

        Returns the keys and rows, or None if the engine gives any query back.
        """
        cdef Matrix matrix = Matrix(queries)
        cdef int64_t outcome, count = matrix.view.count
        cdef vector[int64_t] outcomes
        cdef fnn_job job
        outcomes.resize(count)
        shape = count, k
        keys, found = empty(shape), empty(shape, INT64)
        memset(&job, 0, sizeof(job))
        job.keys, job.found = <double*>address_of(keys), <int64_t*>address_of(found)
        job.outcomes, job.pending_count, job.block = outcomes.data(), count, block or count
        job.power, job.k, job.splits, job.budget, job.guessing = power, k, 1, budget, FNN_CAREFUL
        self.run_job(self.search_task, &job, matrix, threads)
        for outcome in outcomes:
            if outcome < 0:
                return None
        return keys, found

    def locate(
        self,
        Matrix queries not None,
        const int64_t[::1] pending not None,
        int64_t[::1] places not None,
        int threads,
    ):
        """Find where in a tree's order of rows each pending query belongs."""
        cdef fnn_job job
        memset(&job, 0, sizeof(job))
        job.pending, job.outcomes = &pending[0], &places[0]
        job.pending_count, job.block, job.splits = pending.shape[0], 1024, 1
        self.run_job(self.locate_task, &job, queries, threads)

    cdef int run_job(self, fnn_task task, fnn_job* job, queries, int threads) except -1:
        cdef Watch watch
        if isinstance(queries, Matrix):
            job.queries = (<Matrix>queries).view
        else:
            job.sparse_queries = (<SparseMatrix?>queries).view
        job.engine, job.rows = self.built, self.rows
        job.should_stop, job.watch = should_stop, &watch
        cdef int64_t blocks = (job.pending_count + job.block - 1) // job.block
        return run(task, job, blocks * job.splits, threads, &watch)


cdef Engine engine_over(Matrix rows):
    cdef Engine engine = Engine()
    engine.source, engine.rows = rows, rows.view
    return engine


cdef Engine tree_over(Matrix rows, const fnn_tree* tree, int threads, int64_t screened_leaf):
    cdef Engine engine = engine_over(rows)
    engine.locate_task = tree.locate
    return engine.build(&tree.engine, tree.create(&rows.view, threads, screened_leaf), threads)


cdef class Kernels:
    """One instruction set's table."""
    cdef const fnn_kernels* table
    cdef readonly str name
    cdef readonly int64_t exact_queries
    cdef readonly dict screens
    cdef readonly int leaf_screen

    def survey(self, array, double largest, double tiny, int threads):
        """Whether any value is unusable, and whether any is tiny."""
        cdef Matrix matrix = Matrix(array)
        cdef Watch watch
        cdef uint8_t[256] findings
        cdef uint8_t found = 0
        cdef int64_t count = matrix.view.count
        cdef int64_t block = 1 + max(65536 // max(matrix.view.width, 1), count // 256)
        cdef int64_t task, tasks = (count + block - 1) // block
        cdef fnn_survey survey = fnn_survey(matrix.view, block, largest, tiny, &findings[0])
        if matrix.view.type != FNN_UINT8:
            run(self.table.survey, &survey, tasks, threads, &watch)
            for task in range(tasks):
                found |= findings[task]
        return (found & FNN_UNUSABLE) != 0, (found & FNN_TINY) != 0

    def exact(self, Matrix rows not None):
        cdef Engine engine = engine_over(rows)
        engine.search_task = self.table.exact_search
        return engine

    def screen(
        self, int kind, Matrix rows not None, const int32_t[::1] subset, int threads,
        bool in_order=False,
    ):
        cdef const fnn_screen* screen = &self.table.screens[kind]
        cdef Engine engine = engine_over(rows)
        cdef const int32_t* chosen = NULL
        cdef int64_t count = rows.view.count
        if subset is not None:
            chosen, count = &subset[0], subset.shape[0]
        cdef void* created = screen.create(&rows.view, chosen, count, in_order)
        return engine.build(&screen.engine, created, threads)

    def tree(self, Matrix rows not None, int threads):
        return tree_over(rows, &self.table.tree, threads, 0)

    def screened_tree(self, Matrix rows not None, int threads, int64_t largest_leaf):
        return tree_over(rows, &self.table.screened_tree, threads, largest_leaf)

    def inverted(self, SparseMatrix rows not None, int64_t terms, bool overlapping_only):
        cdef Engine engine = Engine()
        engine.source = rows
        return engine.build(
            &self.table.inverted, self.table.create_inverted(&rows.view, terms, overlapping_only), 1
        )


def supported():
    """The tables that this CPU can run, fastest first."""
    cdef Kernels kernels
    cdef const fnn_screen* screen
    tables = []
    while fnn_supported(len(tables)):
        kernels = Kernels()
        kernels.table = fnn_supported(len(tables))
        kernels.name = kernels.table.name.decode()
        kernels.exact_queries = kernels.table.exact_queries
        kernels.leaf_screen = kernels.table.leaf_screen
        kernels.screens = {}
        for kind in range(FNN_SCREENS):
            screen = &kernels.table.screens[kind]
            if screen.create:
                kernels.screens[kind] = (
                    screen.tile_queries, screen.most_features, screen.features_a_cycle
                )
        tables.append(kernels)
    return tables
