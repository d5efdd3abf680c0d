"""The search behind every public call: checked rows, one backend, queries in batches."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fastnn._backends.registry import current_backend
from fastnn._base.arguments import one_of
from fastnn._base.extras import needs_extra
from fastnn._base.resources import as_threads, most_neighbours, refuse_huge_output, thread_count
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import Backend, Searcher
from fastnn._contract.collector import Collector, Count, Nearest, Result, Within
from fastnn._contract.csr import Csr
from fastnn._contract.filter import NO_FILTER, Filter
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request
from fastnn._contract.results import NeighborLists, RaggedLists
from fastnn._contract.rows import Rows
from fastnn._inputs.features import MOST_ROWS_AT_ONCE, LazyRows, Matrix, slices
from fastnn._search.checks import UNDERFLOWED, check_options, check_rows, refuse_underflow
from fastnn._search.radius import as_thresholds, expected_length, queries_a_batch
from fastnn._search.searchers import dense_if_narrow, searcher_of
from fastnn._search.streaming import StreamedSearcher, in_place_if_possible

ALGORITHMS = ("auto", "brute", "kd_tree")
_BATCH_ELEMENTS = 2**22
_MOST_QUERIES_A_BATCH = 2**19
_MOST_FOR_ONE_THREAD = 2**15  # values; counting the cores would cost a tenth of one query
_PROGRESS_STEPS = 50
_LEAST_PROGRESS_STEP = 512


def own_rows(count: int) -> Ints:
    """The `skip` ranges with which each training row, as a query, leaves itself out."""
    return np.arange(count, dtype=np.int64)[:, None] + np.arange(2, dtype=np.int64)


def batch_size(width: int, k: int) -> int:
    """How many queries are searched at once, if `width` values of each must be copied."""
    return max(1, min(_MOST_QUERIES_A_BATCH, _BATCH_ELEMENTS // (width + k)))


class ExactIndex:
    """Borrows `rows`. Results are keys, so that they can be merged before `metric.report`.

    `reused` says that several searches will follow. `overlapping_only`, for sparse rows without
    negative values, leaves out the rows that share no column with the query. `in_place` searches
    mapped rows as if they were in memory, when that is possible, rather than streaming them.

    In every search, `skip` and `allowed` are as in `Filter`, and `name` is what errors call the
    queries. Passing `index.rows` itself as the queries lets a backend use symmetry.
    """

    def __init__(
        self,
        rows: Matrix,
        metric: Metric,
        *,
        name: str = "data",
        algorithm: str = "auto",
        threads: int | None = None,
        reused: bool = False,
        overlapping_only: bool = False,
        in_place: bool = False,
        backend: Backend | None = None,
    ) -> None:
        if in_place and isinstance(rows, LazyRows):
            rows = in_place_if_possible(rows)
        if isinstance(rows, np.ndarray) and len(rows) > MOST_ROWS_AT_ONCE:
            rows = LazyRows(rows, name)
        self.rows = rows
        self.metric = metric
        self.algorithm = one_of(algorithm, "algorithm", ALGORITHMS)
        self.threads = as_threads(threads)
        self.backend = backend = backend or current_backend()
        check_options(metric, algorithm, rows.shape[1], isinstance(rows, Csr), name)
        self._is_small = isinstance(rows, np.ndarray) and rows.size <= _MOST_FOR_ONE_THREAD
        count = 1 if self._is_small else thread_count(self.threads, backend)

        self._searched: Rows | Csr | None = None
        self._searcher: Searcher
        if isinstance(rows, LazyRows):
            self._has_tiny, source = False, rows.name
            self._searcher = StreamedSearcher(
                rows,
                lambda chunk, threads, at: check_rows(chunk, metric, source, backend, threads, at),
                lambda chunk: searcher_of(chunk, metric, backend, count, algorithm, False, False),
            )
            return
        self._has_tiny = check_rows(rows, metric, name, backend, count)
        if isinstance(rows, Csr):
            self._searched = rows if overlapping_only else dense_if_narrow(rows)
        else:
            self._searched = Rows(rows)
        self._searcher = searcher_of(
            self._searched, metric, backend, count, algorithm, reused, overlapping_only
        )

    def nearest(
        self,
        queries: Matrix,
        k: int,
        *,
        name: str = "queries",
        thresholds: Floats | None = None,
        skip: Ints | None = None,
        allowed: Array | None = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> NeighborLists:
        """Each query's first k rows, among those whose keys are within its threshold."""
        if self._is_small and len(queries) == 1:
            threads = 1
        else:
            refuse_huge_output(len(queries) * k)
            threads = thread_count(threads or self.threads, self.backend)
        if thresholds is not None:
            thresholds = np.ascontiguousarray(thresholds, dtype=np.float64)
        filter = NO_FILTER if skip is None and allowed is None else _filter(skip, allowed)
        return self._search(queries, Nearest(k), thresholds, filter, name, threads, k, progress)

    def within(
        self,
        queries: Matrix,
        radius: Any,
        *,
        name: str = "queries",
        skip: Ints | None = None,
        allowed: Array | None = None,
        threads: int | None = None,
        by_row: bool = False,
    ) -> RaggedLists:
        """The rows whose reported distance is at most `radius`: one number, or one a query."""
        thresholds = as_thresholds(radius, self.metric, len(queries))
        return self._within(queries, thresholds, _filter(skip, allowed), name, threads, by_row)

    def count(
        self,
        queries: Matrix,
        radius: Any,
        *,
        name: str = "queries",
        skip: Ints | None = None,
        allowed: Array | None = None,
        threads: int | None = None,
    ) -> Ints:
        """The lengths of the lists that `within` would give."""
        thresholds = as_thresholds(radius, self.metric, len(queries))
        threads = thread_count(threads or self.threads, self.backend)
        return self._search(queries, Count(), thresholds, _filter(skip, allowed), name, threads)

    def pairs(
        self, radius: Any, *, allowed: Array | None = None, threads: int | None = None
    ) -> tuple[Ints, Floats]:
        """The (p, 2) allowed rows i < j within `radius` of each other, in order, and their keys."""
        count = len(self.rows)
        thresholds = as_thresholds(radius, self.metric, count)
        skip = own_rows(count)
        skip[:, 0] = 0
        if allowed is not None:
            skip[~allowed, 1] = count
            thresholds[~allowed] = -np.inf
        lists = self._within(self.rows, thresholds, _filter(skip, allowed), "data", threads, True)
        pairs = np.empty((len(lists.rows), 2), dtype=np.int64)
        pairs[:, 1] = lists.rows
        lists = lists._replace(rows=pairs[:, 1])  # frees them before the owners take their room
        pairs[:, 0] = lists.owners()
        return pairs, lists.keys

    def _within(
        self,
        queries: Matrix,
        thresholds: Floats,
        filter: Filter,
        name: str,
        threads: int | None,
        by_row: bool,
    ) -> RaggedLists:
        team = thread_count(threads or self.threads, self.backend)

        def count(chosen: Ints) -> Ints:
            sample, limits = queries[chosen], thresholds[chosen]
            try:
                return self._search(sample, Count(), limits, filter.of_queries(chosen), name, team)
            except ValueError:  # the search itself will raise it, with the query's true number
                return np.zeros(len(chosen), dtype=np.int64)

        length = 0.0
        if self._searched is not None:  # a sample would cost streamed rows another pass
            length = expected_length(len(queries), len(self.rows), count)
        collector = Within(by_row, most_neighbours(), length)
        most = queries_a_batch(len(queries), length)
        return self._search(queries, collector, thresholds, filter, name, team, most=most)

    def _search(
        self,
        queries: Matrix,
        collector: Collector[Result],
        thresholds: Floats | None,
        filter: Filter,
        name: str,
        threads: int,
        k: int = 1,
        progress: bool = False,
        most: int = _MOST_QUERIES_A_BATCH,
    ) -> Result:
        count = len(queries)
        if queries is self.rows and self._searched is not None and not progress:
            request = Request(self._searched, collector, threads, thresholds, filter)
            return self._answer(request, queries, self._has_tiny)

        size = 1 if count == 1 else min(most, batch_size(self._copied_width(queries), k))
        tiny = False
        if not isinstance(queries, LazyRows):
            tiny = check_rows(queries, self.metric, name, self.backend, threads)
            if 0 < count <= size and not progress:
                request = Request(
                    self._as_searched(queries), collector, threads, thresholds, filter
                )
                return self._answer(request, queries, tiny)

        def answers(parts: Iterable[slice], tiny: bool) -> Iterator[Result]:
            for part in parts:
                batch = queries[part]
                if isinstance(queries, LazyRows):
                    tiny = check_rows(batch, self.metric, name, self.backend, threads, part.start)
                request = Request(
                    self._as_searched(batch),
                    collector,
                    threads,
                    None if thresholds is None else thresholds[part],
                    filter.of_queries(part),
                )
                yield self._answer(request, batch, tiny)

        parts = with_progress(count, size) if progress else slices(count, size)
        return collector.concatenate(answers(parts, tiny), count)

    def _answer(self, request: Request[Result], queries: Matrix, tiny: bool) -> Result:
        searcher = self._searcher
        found = searcher.search(request)
        if isinstance(searcher, StreamedSearcher):
            tiny = tiny or searcher.saw_tiny
        if (tiny or self._has_tiny) and self.metric.refuses_underflow:
            self._refuse_underflow(request, queries, found)
        return found

    def _refuse_underflow(self, request: Request[Any], queries: Matrix, found: Any) -> None:
        if isinstance(found, NeighborLists):
            query, place = np.nonzero(found.keys < UNDERFLOWED)
            rows, keys = found.rows[query, place], found.keys[query, place]
        else:
            if not isinstance(found, RaggedLists):  # a count does not say which rows it has met
                assert request.thresholds is not None
                close = np.minimum(request.thresholds, UNDERFLOWED)
                collector = Within(True, most_neighbours())
                found = self._searcher.search(
                    Request(request.queries, collector, request.threads, close, request.filter)
                )
            query, rows, keys = found.owners(), found.rows, found.keys
        refuse_underflow(self.rows, queries, query, rows, keys)

    def _as_searched(self, queries: Array | Csr) -> Rows | Csr:
        if isinstance(self._searched, Csr):
            return queries if isinstance(queries, Csr) else Csr.from_dense(queries)
        return Rows(queries.to_dense() if isinstance(queries, Csr) else queries)

    def _copied_width(self, queries: Matrix) -> int:
        """How many values of each query a batch copies."""
        is_sparse = isinstance(self._searched, Csr)
        if isinstance(queries, Csr) and is_sparse:
            return len(queries.values) // max(1, len(queries))
        return 0 if isinstance(queries, np.ndarray) and not is_sparse else queries.shape[1]


def _filter(skip: Ints | None, allowed: Array | None) -> Filter:
    return Filter(
        None if skip is None else np.ascontiguousarray(skip, dtype=np.int64),
        None if allowed is None else np.ascontiguousarray(allowed, dtype=bool),
    )


def with_progress(count: int, size: int) -> Iterator[slice]:
    with needs_extra("tables", "progress=True"):
        from tqdm.auto import tqdm

    step = min(size, max(_LEAST_PROGRESS_STEP, count // _PROGRESS_STEPS))
    with tqdm(total=count, unit=" queries") as bar:
        for part in slices(count, step):
            yield part
            bar.update(part.stop - part.start)
