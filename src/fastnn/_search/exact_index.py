"""One matrix, checked and ready to be searched."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastnn._backends.registry import current_backend, in_default_float_mode
from fastnn._base.arguments import one_of
from fastnn._base.resources import as_threads, memory_limit, thread_count
from fastnn._base.slicing import slices
from fastnn._base.types import Array, Ints
from fastnn._contract.backend import Backend, Setup
from fastnn._contract.collector import Result, Within
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request, Searcher
from fastnn._contract.rows import Rows
from fastnn._contract.shards import Shard, search_shards
from fastnn._inputs.features import CHUNK_ELEMENTS, MAX_ROWS_AT_ONCE, LazyRows, Matrix
from fastnn._search.checks import check_rows, refuse_underflow
from fastnn._search.forms import converted, dense_if_narrow, is_cheaper_as_sparse, with_every_column
from fastnn._search.radius import MIN_QUERIES_TO_SAMPLE, search_lists
from fastnn._search.searchable import MAX_VALUES_FOR_ONE_THREAD, Searchable
from fastnn._search.searchable import batch_size as batch_size

ALGORITHMS = ("auto", "brute", "kd_tree")
_MIN_CHUNK_WIDTH = 4  # engines also keep some bytes per row, however narrow the rows are
_SCREEN_OVERHEAD_BYTES_PER_ROW = 32


def own_rows(count: int) -> Ints:
    """The `skip` ranges with which each training row, as a query, leaves itself out."""
    return np.arange(count, dtype=np.int64)[:, None] + np.arange(2, dtype=np.int64)


class ExactIndex(Searchable):
    """Borrows `rows`. Lazy ones are read and searched a chunk at a time.

    `in_place` searches mapped rows as if they were in memory, if that is possible. Errors call the
    rows `name`, and count them from `first_row`. The other arguments are those of `Setup`.
    """

    rows: Matrix

    def __init__(
        self,
        rows: Matrix,
        metric: Metric,
        *,
        name: str = "data",
        first_row: int = 0,
        algorithm: str = "auto",
        threads: int | None = None,
        reused: bool = False,
        overlapping_only: bool = False,
        in_place: bool = False,
        backend: Backend | None = None,
    ) -> None:
        if in_place and isinstance(rows, LazyRows):
            rows = _in_place_if_possible(rows)
        if isinstance(rows, np.ndarray) and len(rows) > MAX_ROWS_AT_ONCE:
            rows = LazyRows(rows, name)
        self.rows, self.size, self.metric = rows, rows.shape[0], metric
        self.algorithm, self.first_row = algorithm, first_row
        self.threads = None if threads is None else as_threads(threads)
        self.backend = backend = backend or current_backend()
        self.setup = Setup(metric, backend, algorithm, self.threads, reused, overlapping_only)
        if algorithm != "auto" or isinstance(rows, Csr):
            one_of(algorithm, "algorithm", ALGORITHMS)
            metric.check_options(algorithm, isinstance(rows, Csr), name)
        if isinstance(rows, LazyRows):
            check_rows(rows[:0], metric, name, backend, 1)
            return
        is_tiny = self.size * rows.shape[1] <= MAX_VALUES_FOR_ONE_THREAD
        team = 1 if is_tiny else thread_count(self.threads, backend)
        self._has_tiny = check_rows(rows, metric, name, backend, team, first_row)
        if isinstance(rows, Csr):
            self._searched = (
                rows if overlapping_only else in_default_float_mode(dense_if_narrow, rows)
            )
        else:
            self._searched = Rows(rows)
        prepare = metric.wrapper or backend.searcher
        self._searcher = in_default_float_mode(prepare, self._searched, self.setup)

    def numbers(self) -> Ints:
        return np.arange(self.size, dtype=np.int64)

    def blocks(self) -> Iterator[Matrix]:
        yield self.rows

    def search(self, request: Request[Result]) -> Result:
        if isinstance(self.rows, LazyRows):
            return search_shards(request, self._chunks(self.rows))
        queries, rows = request.queries, self._searched
        if queries is self.rows or (
            isinstance(rows, Rows) and queries.values is rows.values and rows.is_same(queries)
        ):
            request = replace(request, queries=rows)
        elif type(queries) is not type(rows):
            return self._search_other_form(request)

        may_underflow = (request.has_tiny or self._has_tiny) and self.metric.refuses_underflow
        if may_underflow:  # the check below needs the true neighbours
            request = request.asking(request.collector, request.thresholds)
        found: Any
        if queries.shape[0] >= MIN_QUERIES_TO_SAMPLE and isinstance(request.collector, Within):
            found = search_lists(self._searcher, self.size, request)
        else:
            found = self._searcher.search(request)
        if may_underflow:
            refuse_underflow(rows, self._searcher, request, found)
        return found  # type: ignore[no-any-return]

    def _search_other_form(self, request: Request[Result]) -> Result:
        """For sparse queries on dense rows, or the reverse."""
        rows, queries = self._searched, request.queries
        may_convert = self.metric.allows_sparse and not (self._has_tiny or request.has_tiny)
        if (
            may_convert
            and isinstance(rows, Rows)
            and isinstance(queries, Csr)
            and is_cheaper_as_sparse(rows, queries)
        ):
            return self._sparse_searcher.search(request)
        return request.in_batches(
            batch_size(rows.shape[1], 0),
            lambda part: self.search(replace(part, queries=converted(part.queries))),
        )

    @functools.cached_property
    def _sparse_searcher(self) -> Searcher:
        assert isinstance(self._searched, Rows)
        prepare = self.metric.wrapper or self.backend.searcher
        return prepare(with_every_column(self._searched), self.setup)

    def _chunks(self, rows: LazyRows) -> Iterator[Shard]:
        def search(part: slice, request: Request[Result]) -> Result:
            chunk = ExactIndex(
                rows[part],
                self.metric,
                name=rows.name,
                first_row=part.start,
                algorithm=self.algorithm,
                threads=request.threads,
                backend=self.backend,
            )
            return chunk.search(request)

        size = CHUNK_ELEMENTS // max(rows.shape[1], _MIN_CHUNK_WIDTH)
        for part in slices(self.size, min(size, MAX_ROWS_AT_ONCE)):
            yield Shard(range(part.start, part.stop), functools.partial(search, part))


def index_with(
    rows: Matrix, setup: Setup, reused: bool = True, in_place: bool = False
) -> ExactIndex:
    """An index of these rows, with the metric, algorithm, threads and backend of another."""
    return ExactIndex(
        rows,
        setup.metric,
        algorithm=setup.algorithm,
        threads=setup.threads,
        reused=reused,
        in_place=in_place,
        backend=setup.backend,
    )


def _in_place_if_possible(rows: LazyRows) -> Array | LazyRows:
    """The mapped array itself, if backends can read it as it is and its screen fits in memory."""
    count, width = rows.shape
    fits = count * (width + _SCREEN_OVERHEAD_BYTES_PER_ROW) <= memory_limit() // 2
    return rows[:] if fits and np.may_share_memory(rows[:2], rows.source) else rows
