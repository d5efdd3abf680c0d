# Runs tasks on threads, without the GIL: core.pyx's side of csrc/base/threads.h.
from libc.stdint cimport int64_t
from libcpp cimport bool

from .interface cimport fnn_task


cdef extern from "Python.h":
    # Declared without `except`, so that a handler's exception waits until the threads have stopped.
    int PyErr_CheckSignals()

cdef extern from "base/threads.h" nogil:
    enum fnn_outcome:
        FNN_INTERRUPTED, FNN_OUT_OF_MEMORY

    cppclass Watch "fnn_watch":
        pass

    fnn_outcome fnn_run(fnn_task, void*, int64_t, int, Watch*, bool (*)() noexcept nogil)
    bool should_stop "fnn_should_stop"(void* watch) noexcept
    bool fnn_has_openmp()
    int fnn_max_threads()
    int fnn_thread_limit()
    void fnn_set_thread_limit(int limit)
    void fnn_release_workers()

HAS_OPENMP = fnn_has_openmp()


cdef bool signal_handler_raised() noexcept nogil:
    with gil:
        return PyErr_CheckSignals() != 0


cdef int run(fnn_task task, void* context, int64_t count, int threads, Watch* watch) except -1:
    cdef fnn_outcome outcome
    with nogil:
        outcome = fnn_run(task, context, count, threads, watch, signal_handler_raised)
    if outcome == FNN_OUT_OF_MEMORY:
        raise MemoryError()
    return -1 if outcome == FNN_INTERRUPTED else 0


def max_threads():
    return fnn_max_threads()


def thread_limit():
    return fnn_thread_limit()


def set_thread_limit(int limit):
    fnn_set_thread_limit(limit)


def release_workers():
    fnn_release_workers()
