# A request on its way through the engines, and the answers so far.
# Looking these up as globals would take much of the time of a single query.
cdef object empty = np.empty, INT64 = np.dtype(np.int64), new_tuple = tuple.__new__
cdef object Dense = Rows, Table = NeighborLists, Ragged = RaggedLists


cdef class Names:
    """The core's number for each name in one of its lists."""
    cdef dict numbers

    @staticmethod
    cdef Names of(const char* const* listed):
        cdef Names names = Names()
        names.numbers = {}
        while listed[len(names.numbers)]:
            names.numbers[listed[len(names.numbers)].decode()] = len(names.numbers)
        return names

    cdef int number(self, str name) except -1:
        try:
            return self.numbers[name]
        except KeyError:
            raise ValueError(f"the core has no {name!r}, only {', '.join(self.numbers)}") from None


cdef Names KEYS = Names.of(fnn_supported(0).keys)
cdef Names COLLECTORS = Names.of(fnn_supported(0).collectors)


cdef class Output:
    """Owns an `fnn_output`, and the arrays of its table."""
    cdef fnn_output output
    cdef object keys, rows

    @staticmethod
    cdef Output of(collector, int64_t slots):
        cdef Output self = Output.__new__(Output)
        self.output.collector, self.output.slots = COLLECTORS.number(collector.name), slots
        self.output.k, self.output.limit = collector.k, collector.limit
        self.output.enough = collector.enough
        if self.output.k:
            shape = slots, self.output.k
            self.keys, self.rows = empty(shape), empty(shape, INT64)
            self.output.keys = <double*>address_of(self.keys, 8)
            self.output.rows = <int64_t*>address_of(self.rows, 8)
        if not fnn_open_output(&self.output):
            raise MemoryError()
        return self

    def __dealloc__(self):
        fnn_close_output(&self.output)


cdef class Job:
    cdef fnn_job job
    cdef Output output
    cdef object dense, sparse, thresholds, group_changes, ordered_by
    cdef readonly int64_t count, k
    cdef readonly int threads
    cdef readonly object request

    def __cinit__(self, request, metric):
        self.request, self.threads, queries = request, request.threads, request.queries
        if type(queries) is Dense:
            self.dense = view_of(queries)
            self.job.queries = (<DenseView>self.dense).view
        self.count = len(queries) if self.dense is None else self.job.queries.count
        self.thresholds = request.thresholds
        self.job.thresholds = <const double*>address_of(self.thresholds, 8)
        self.job.filter.skip = <const int64_t*>address_of(request.skip, 8)
        self.job.filter.allowed = <const uint8_t*>address_of(request.allowed, 1)
        self.job.filter.row_groups = <const int32_t*>address_of(request.row_groups, 4)
        self.job.filter.query_groups = <const int32_t*>address_of(request.query_groups, 4)
        self.job.metric.key, self.job.metric.power = KEYS.number(metric.key), metric.power
        self.output = Output.of(request.collector, self.count)
        self.job.output, self.k = self.output.output, self.output.output.k

    @classmethod
    def __class_getitem__(cls, result):
        return cls  # the stub makes it generic in its result

    def set_sparse_queries(self, SparseView queries not None):
        """Give the queries in the form that a sparse engine reads."""
        self.sparse, self.job.sparse_queries = queries, queries.view

    def outcomes_of(self, const int64_t[::1] chosen not None):
        """Why each is unanswered, if negative; otherwise the rows that it measured or visited."""
        found = empty(chosen.shape[0], INT64)
        cdef int64_t* outcomes = <int64_t*>address_of(found, 8)
        cdef int64_t i
        for i in range(chosen.shape[0]):
            outcomes[i] = self.job.output.outcomes[chosen[i]]
        return found

    def unanswered(self, const int64_t[::1] chosen not None):
        """Those of these queries that the last engine left unanswered."""
        left = empty(chosen.shape[0], INT64)
        cdef int64_t* numbers = <int64_t*>address_of(left, 8)
        cdef int64_t i, count = 0
        for i in range(chosen.shape[0]):
            numbers[count] = chosen[i]
            count += self.job.output.outcomes[chosen[i]] < 0
        return left[:count]

    def tighten(self, chosen):
        """Lower these unanswered queries' thresholds to the k-th key that each has found."""
        if not self.k:
            return
        thresholds = np.full(self.count, np.inf) if self.thresholds is None else self.thresholds
        self.thresholds = thresholds = thresholds.copy()
        thresholds[chosen] = np.minimum(thresholds[chosen], self.output.keys[chosen, self.k - 1])
        self.job.thresholds = <const double*>address_of(thresholds, 8)

    def result(self):
        """What the collector has kept. Taking it ends the job."""
        cdef Output output = self.output
        self.output = None
        if self.k:
            return new_tuple(Table, (output.keys, output.rows))
        collector, starts = self.request.collector, empty(self.count + 1, INT64)
        cdef int64_t held = fnn_list_starts(&output.output, <int64_t*>address_of(starts, 8))
        if held < 0:
            raise MemoryError()
        if held > output.output.limit:
            collector.check_size(held)
        keys, rows = empty(held), empty(held, INT64)
        cdef Watch watch
        cdef fnn_joining joining = fnn_joining(
            &output.output, <int64_t*>address_of(starts, 8), <double*>address_of(keys, 8),
            <int64_t*>address_of(rows, 8), min(self.count, (held + 65535) // 65536),
        )
        run(fnn_join_lists, &joining, joining.tasks, self.threads, &watch)
        return collector.keep(new_tuple(Ragged, (starts, keys, rows)))
