# Runs tasks on threads, without the GIL: core.pyx's side of csrc/base/threads.h.
cdef extern from "Python.h":
    # Declared without `except`, so that a handler's exception waits until the threads have stopped.
    int PyErr_CheckSignals()
    uint64_t PyThread_get_thread_native_id() nogil

cdef extern from "base/float_mode.h":
    ctypedef struct fnn_float_mode:
        pass

    fnn_float_mode fnn_enter_default_float_mode()
    void fnn_restore_float_mode(fnn_float_mode mode)

cdef extern from "base/threads.h" nogil:
    enum fnn_outcome:
        FNN_INTERRUPTED, FNN_OUT_OF_MEMORY

    cppclass Watch "fnn_watch":
        pass

    fnn_outcome fnn_run(fnn_task, void*, int64_t, int, Watch*, bool (*)() noexcept nogil)
    bool should_stop "fnn_should_stop"(void* watch) noexcept
    double fnn_parallel_seconds()
    bool fnn_has_openmp()
    int fnn_max_threads()
    int fnn_thread_limit()
    void fnn_set_thread_limit(int limit)
    void fnn_release_workers()

HAS_OPENMP = fnn_has_openmp()
cdef uint64_t main_thread = 0


def in_default_float_mode(function, *arguments):
    cdef fnn_float_mode previous = fnn_enter_default_float_mode()
    try:
        return function(*arguments)
    finally:
        fnn_restore_float_mode(previous)


def note_main_thread(uint64_t native_id):
    global main_thread
    main_thread = native_id


cdef bool signal_handler_raised() noexcept nogil:
    # Only the main thread runs signal handlers. Others must not even ask for the GIL here: if the
    # interpreter is exiting, that ends the thread inside a parallel region, and the process aborts.
    if PyThread_get_thread_native_id() != main_thread:
        return False
    with gil:
        return PyErr_CheckSignals() != 0


cdef int run(fnn_task task, void* context, int64_t count, int threads, Watch* watch) except -1:
    cdef fnn_outcome outcome
    with nogil:
        outcome = fnn_run(task, context, count, threads, watch, signal_handler_raised)
    if outcome == FNN_OUT_OF_MEMORY:
        raise MemoryError()
    return -1 if outcome == FNN_INTERRUPTED else 0


def parallel_seconds():
    return fnn_parallel_seconds()


def thread_limit():
    return fnn_thread_limit()


def set_thread_limit(int limit):
    fnn_set_thread_limit(limit)


def release_workers():
    fnn_release_workers()
