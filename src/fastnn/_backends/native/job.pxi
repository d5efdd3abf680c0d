# A request on its way through the engines, and the answers so far.
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport malloc
from libcpp.vector cimport vector

import numpy as np

from fastnn._contract.collector import Count, Nearest
from fastnn._contract.results import NeighborLists, RaggedLists

from .interface cimport (
    FNN_CHEBYSHEV, FNN_COUNT, FNN_HAMMING, FNN_INNER_PRODUCT, FNN_MANHATTAN, FNN_MINKOWSKI,
    FNN_NAN_EUCLIDEAN, FNN_NEAREST, FNN_SQEUCLIDEAN, FNN_WITHIN, FNN_WITHIN_BY_ROW, fnn_collector,
    fnn_job, fnn_list, fnn_neighbor,
)

cdef object empty = np.empty, INT64 = np.dtype(np.int64), new_tuple = tuple.__new__
cdef dict KEYS = {
    "sqeuclidean": <int>FNN_SQEUCLIDEAN,
    "manhattan": <int>FNN_MANHATTAN,
    "chebyshev": <int>FNN_CHEBYSHEV,
    "minkowski": <int>FNN_MINKOWSKI,
    "hamming": <int>FNN_HAMMING,
    "inner_product": <int>FNN_INNER_PRODUCT,
    "nan_euclidean": <int>FNN_NAN_EUCLIDEAN,
}


cdef class Job:
    """`queries` replaces those of a sparse request."""
    cdef fnn_job job
    cdef Room room
    cdef object held, collector, thresholds, keys, rows
    cdef vector[int64_t] outcomes
    cdef readonly int64_t count, k
    cdef readonly int threads
    cdef readonly object request

    def __cinit__(self, request, metric, SparseView queries=None):
        cdef DenseView dense = None
        cdef fnn_collector* output = &self.job.collector
        self.room.last_block.store(0)
        if queries is None:
            dense = view_of(request.queries)
            self.job.queries, self.count = dense.view, dense.view.count
        else:
            self.job.sparse_queries, self.count = queries.view, queries.view.count
        skip, allowed = request.filter
        self.held = dense, queries, skip, allowed
        self.job.filter.skip = <const int64_t*>address_of(skip, 8)
        self.job.filter.allowed = <const uint8_t*>address_of(allowed, 1)
        self.thresholds = request.thresholds
        self.job.thresholds = <const double*>address_of(self.thresholds, 8)
        self.job.metric.key, self.job.metric.power = KEYS[metric.key], metric.power
        self.request, self.threads = request, request.threads
        self.outcomes.resize(self.count)
        self.job.outcomes = self.outcomes.data()

        self.collector = collector = request.collector
        if isinstance(collector, Nearest):
            output.kind = FNN_NEAREST
            output.k = self.k = collector.k
            shape = self.count, self.k
            self.keys, self.rows = empty(shape), empty(shape, INT64)
            output.keys = <double*>address_of(self.keys, 8)
            output.rows = <int64_t*>address_of(self.rows, 8)
            return
        if isinstance(collector, Count):
            output.kind = FNN_COUNT
        else:
            output.kind = FNN_WITHIN_BY_ROW if collector.by_row else FNN_WITHIN
            self.room.neighbors.store(collector.most)
        output.reserve, output.new_block, output.room = reserve, new_block, &self.room
        output.lists = new_lists(self.count)

    def __dealloc__(self):
        free_lists(self.job.collector.lists, self.count)
        free_blocks(&self.room)

    @classmethod
    def __class_getitem__(cls, result):
        return cls  # the stub makes it generic in its result

    def outcomes_of(self, const int64_t[::1] chosen not None):
        """Why each is unanswered, if negative; otherwise the rows that it measured or visited."""
        cdef Py_ssize_t i
        found = empty(chosen.shape[0], INT64)
        cdef int64_t* out = <int64_t*>address_of(found, 8)
        for i in range(chosen.shape[0]):
            out[i] = self.outcomes[chosen[i]]
        return found

    def tighten(self, chosen):
        """Lower these unanswered queries' thresholds: the rows that they have found are real."""
        if not self.k:
            return
        thresholds = np.full(self.count, np.inf) if self.thresholds is None else self.thresholds
        self.thresholds = thresholds = thresholds.copy()
        thresholds[chosen] = np.minimum(thresholds[chosen], self.keys[chosen, self.k - 1])
        self.job.thresholds = <const double*>address_of(thresholds, 8)

    def result(self):
        """What the collector has kept. It can be taken once."""
        if self.k:
            return new_tuple(NeighborLists, (self.keys, self.rows))
        cdef fnn_list* lists = self.job.collector.lists
        cdef int64_t query, total = 0
        starts = empty(self.count + 1, INT64)
        cdef int64_t* start = <int64_t*>address_of(starts, 8)
        start[0] = 0
        for query in range(self.count):
            if lists[query].count < 0:
                self.collector.refuse_beyond_most(self.collector.most - self.room.neighbors.load())
                raise MemoryError()
            total += lists[query].count
            start[query + 1] = total
        if self.job.collector.kind == FNN_COUNT:
            return np.diff(starts)
        self.collector.refuse_beyond_most(total)
        keys, rows = empty(total), empty(total, INT64)
        cdef Watch watch
        cdef Joining joining = Joining(
            lists, start, <double*>address_of(keys, 8), <int64_t*>address_of(rows, 8),
            self.count, min(self.count, 1 + (total >> 16)),
        )
        run(join_lists, &joining, joining.tasks, self.threads, &watch)
        free_blocks(&self.room)
        return RaggedLists(starts, keys, rows)


cdef class Shares:
    """The outputs of a job whose tasks each take a share of the rows, until they are merged."""
    cdef fnn_job job
    cdef vector[double] keys
    cdef vector[int64_t] rows, outcomes, taken

    def __dealloc__(self):
        free_lists(self.job.collector.lists, self.outcomes.size())

    cdef int divide(self, const fnn_job* whole, int64_t splits) except -1:
        cdef fnn_list* earlier
        cdef int64_t i, slots = whole.pending_count * splits
        self.keys.resize(slots * whole.collector.k)
        self.rows.resize(slots * whole.collector.k)
        self.outcomes.resize(slots)
        self.taken.resize(splits)
        cdef fnn_list* lists = NULL
        if not whole.collector.k:
            lists = new_lists(slots)
            for i in range(whole.pending_count):
                # An earlier engine may have left part of the answer, and been charged for it.
                earlier = &whole.collector.lists[whole.pending[i] if whole.pending else i]
                if whole.collector.kind != FNN_COUNT and earlier.count > 0:
                    reserve(whole.collector.room, -earlier.count)
                clear_list(earlier)
        self.job = whole[0]
        self.job.splits, self.job.outcomes = splits, self.outcomes.data()
        self.job.collector.keys, self.job.collector.rows = self.keys.data(), self.rows.data()
        self.job.collector.lists = lists
        return 0

    cdef void merge(self, fnn_job* whole) noexcept:
        cdef int64_t i, query, share, place, first, k = whole.collector.k
        cdef fnn_neighbor neighbor
        cdef fnn_list* merged
        for i in range(whole.pending_count):
            query, first = whole.pending[i] if whole.pending else i, i * self.job.splits
            whole.outcomes[query] = self.outcomes[first]
            for share in range(self.job.splits):
                whole.outcomes[query] = min(whole.outcomes[query], self.outcomes[first + share])
                self.taken[share] = 0
            for place in range(query * k, (query + 1) * k):
                neighbor = self.take_first(first)
                whole.collector.keys[place], whole.collector.rows[place] = neighbor.key, neighbor.row
            if k:
                continue
            merged = &whole.collector.lists[query]
            merged.count = self.total(first)
            if whole.collector.kind != FNN_COUNT and merged.count > 0:
                merged.items = <fnn_neighbor*>malloc(merged.count * sizeof(fnn_neighbor))
                merged.count = merged.count if merged.items else -1
                for place in range(merged.count):
                    merged.items[place] = self.take_first(first)

    cdef int64_t total(self, int64_t first) noexcept:
        cdef int64_t slot, count = 0
        for slot in range(first, first + self.job.splits):
            if self.job.collector.lists[slot].count < 0:
                return -1
            count += self.job.collector.lists[slot].count
        return count

    cdef fnn_neighbor take_first(self, int64_t first) noexcept:
        """The first of the shares' next neighbours, or padding if they have none."""
        cdef const fnn_collector* output = &self.job.collector
        cdef fnn_neighbor head, best = fnn_neighbor(INFINITY, -1)
        cdef int64_t share, place, chosen = 0
        for share in range(self.job.splits):
            place = self.taken[share]
            if output.k:
                place += (first + share) * output.k
                head = fnn_neighbor(output.keys[place], output.rows[place])
            elif place < output.lists[first + share].count:
                head = output.lists[first + share].items[place]
            else:
                continue
            if head.row >= 0 and (best.row < 0 or (
                head.row < best.row if output.kind == FNN_WITHIN_BY_ROW or head.key == best.key
                else head.key < best.key
            )):
                best, chosen = head, share
        self.taken[chosen] += best.row >= 0
        return best
