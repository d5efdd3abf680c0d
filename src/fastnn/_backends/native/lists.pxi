# The memory of a radius search's lists, and joining them into arrays.
from libc.stdint cimport int64_t, intptr_t
from libc.stdlib cimport calloc, free, malloc
from libcpp cimport bool
from libcpp.atomic cimport atomic

from .interface cimport fnn_list, fnn_neighbor


cdef cppclass Room:
    atomic[int64_t] neighbors  # how many more the lists may hold
    atomic[intptr_t] last_block  # each block starts with the address of the one before


cdef bool reserve(void* room, int64_t neighbors) noexcept nogil:
    return (<Room*>room).neighbors.fetch_sub(neighbors) >= neighbors


cdef fnn_neighbor* new_block(void* room, int64_t neighbors) noexcept nogil:
    cdef fnn_neighbor* block = <fnn_neighbor*>malloc((1 + neighbors) * sizeof(fnn_neighbor))
    if not block:
        return NULL
    block.row = (<Room*>room).last_block.exchange(<intptr_t>block)
    return block + 1


cdef void free_blocks(Room* room) noexcept:
    cdef fnn_neighbor* earlier
    cdef fnn_neighbor* block = <fnn_neighbor*>room.last_block.exchange(0)
    while block:
        earlier = <fnn_neighbor*><intptr_t>block.row
        free(block)
        block = earlier


cdef fnn_list* new_lists(int64_t count) except NULL:
    cdef fnn_list* lists = <fnn_list*>calloc(count + 1, sizeof(fnn_list))
    if not lists:
        raise MemoryError()
    return lists


cdef void clear_list(fnn_list* found) noexcept nogil:
    if not found.is_in_block:
        free(found.items)
    found[0] = fnn_list(NULL, 0, False)


cdef void free_lists(fnn_list* lists, int64_t count) noexcept:
    cdef int64_t i
    if lists:
        for i in range(count):
            clear_list(lists + i)
        free(lists)


cdef struct Joining:
    fnn_list* lists
    const int64_t* starts
    double* keys
    int64_t* rows
    int64_t count, tasks


cdef bool join_lists(void* context, int64_t task) noexcept nogil:
    cdef Joining work = (<Joining*>context)[0]
    cdef int64_t query, i
    for query in range(work.count * task // work.tasks, work.count * (task + 1) // work.tasks):
        for i in range(work.lists[query].count):
            work.keys[work.starts[query] + i] = work.lists[query].items[i].key
            work.rows[work.starts[query] + i] = work.lists[query].items[i].row
        clear_list(work.lists + query)
    return True
