# Views of the contract's rows as the core's structs. Each holds its arrays while it lives.
from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer,
)


cdef void* address_of(array, Py_ssize_t item_bytes) except? NULL:
    """Where a contiguous array's data lies, in a fraction of the time that a memoryview takes."""
    cdef Py_buffer buffer
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS)
    cdef void* address = buffer.buf
    cdef Py_ssize_t found = buffer.itemsize
    PyBuffer_Release(&buffer)
    if found != item_bytes:
        raise TypeError(f"the core needs items of {item_bytes} bytes here, not {found}")
    return address


cdef fnn_type type_of(const char* format, Py_ssize_t item_bytes) except *:
    cdef char code = format[1] if format[1] else format[0]  # after any mark of byte order
    # On Windows and Apple's chips, NumPy's longdouble equals float64 but keeps its own code.
    if code == b"d" or code == b"g" and item_bytes == 8:
        return FNN_FLOAT64
    if code == b"f":
        return FNN_FLOAT32
    if code == b"e":
        return FNN_FLOAT16
    if code == b"B":
        return FNN_UINT8
    if code == b"b":
        return FNN_INT8
    raise TypeError("the core cannot read rows of this type")


cdef class DenseView:
    """The fields of a `Rows`."""
    cdef Py_buffer buffer
    cdef object norms, numbers
    cdef fnn_rows view

    @staticmethod
    cdef DenseView of(values, norms=None, numbers=None):
        cdef DenseView self = DenseView.__new__(DenseView)
        PyObject_GetBuffer(values, &self.buffer, PyBUF_RECORDS_RO)
        self.norms, self.numbers = norms, numbers
        self.view.data = <const char*>self.buffer.buf
        self.view.count = self.buffer.shape[0] if numbers is None else len(numbers)
        self.view.width = self.buffer.shape[1]
        self.view.stride = self.buffer.strides[0]
        self.view.type = type_of(self.buffer.format, self.buffer.itemsize)
        self.view.norms = <const double*>address_of(norms, 8)
        self.view.numbers = <const int64_t*>address_of(numbers, 8)
        return self

    def __dealloc__(self):
        PyBuffer_Release(&self.buffer)


cdef DenseView view_of(rows):
    return DenseView.of(rows.values, rows.norms, rows.numbers)


cdef class SparseView:
    """The arrays of a `Csr`, with each entry's term."""
    cdef object arrays
    cdef fnn_csr view

    def __cinit__(self, starts, columns, terms, values, int64_t width):
        self.arrays = starts, columns, terms, values
        self.view.starts = <const int64_t*>address_of(starts, 8)
        self.view.columns = <const int64_t*>address_of(columns, 8)
        self.view.terms = <const int64_t*>address_of(terms, 8)
        self.view.values = <const double*>address_of(values, 8)
        self.view.count, self.view.width = len(starts) - 1, width
