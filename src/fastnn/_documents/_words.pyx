# cython: language_level=3, boundscheck=False, wraparound=False
# distutils: language = c++
"""The compiled word counter. Like the core, it trusts the offsets that it is given."""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libcpp.memory cimport unique_ptr

import numpy as np


cdef extern from "text/words.hpp" namespace "fastnn" nogil:
    cdef struct Strings:
        const char* bytes
        const int64_t* starts
        size_t count

    cdef cppclass WordCounter:
        WordCounter(uint64_t seed) except +
        void add(Strings documents, const uint8_t* kinds, size_t kind_count) except +
        size_t spelling_bytes()
        size_t words()
        size_t documents()
        size_t entries()
        void write(char*, int64_t*, int64_t*, int64_t*, double*) except +

    void locate_words(Strings words, Strings known, int64_t* places)


cdef Strings strings(bytes text, const int64_t[::1] starts) except *:
    return Strings(text, &starts[0], starts.shape[0] - 1)


def count(batches, uint64_t seed):
    """Count the words of (UTF-8 bytes, where each document starts, kinds of character) batches.

    Returns the sorted words' bytes and starts, then the starts, columns and counts of the rows.
    """
    cdef unique_ptr[WordCounter] owner
    owner.reset(new WordCounter(seed))
    cdef WordCounter* counter = owner.get()
    cdef const uint8_t[::1] kinds
    cdef Strings documents
    for text, text_starts, kinds in batches:
        documents = strings(text, text_starts)
        with nogil:
            counter.add(documents, &kinds[0], kinds.shape[0])

    arrays = (
        np.empty(counter.spelling_bytes(), dtype=np.uint8),
        np.empty(counter.words() + 1, dtype=np.int64),
        np.empty(counter.documents() + 1, dtype=np.int64),
        np.empty(counter.entries(), dtype=np.int64),
        np.empty(counter.entries(), dtype=np.float64),
    )
    cdef uint8_t[::1] spellings
    cdef int64_t[::1] word_starts, starts, columns
    cdef double[::1] counts
    spellings, word_starts, starts, columns, counts = arrays
    with nogil:
        counter.write(<char*>&spellings[0], &word_starts[0], &starts[0], &columns[0], &counts[0])
    return arrays[0].tobytes(), *arrays[1:]


def locate(bytes words, word_starts, bytes known, known_starts):
    """The place of each word among the sorted known words, or -1."""
    cdef Strings wanted = strings(words, word_starts)
    cdef Strings vocabulary = strings(known, known_starts)
    result = np.empty(wanted.count, dtype=np.int64)
    cdef int64_t[::1] places = result
    with nogil:
        locate_words(wanted, vocabulary, &places[0])
    return result
