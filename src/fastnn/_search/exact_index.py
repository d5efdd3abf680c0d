"""The search behind every public call: checked rows, one backend, queries in batches."""

from collections.abc import Iterator

import numpy as np

from fastnn._backends.registry import current_backend
from fastnn._base.arguments import one_of
from fastnn._base.extras import needs_extra
from fastnn._base.resources import as_threads, refuse_huge_output, thread_count
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import NeighborLists, Request, Searcher
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._inputs.features import LazyRows, Matrix, check_values, refuse_underflow, slices
from fastnn._search.cosine import CosineSearcher
from fastnn._search.streaming import StreamedSearcher

ALGORITHMS = ("auto", "brute", "kd_tree")
_BATCH_ELEMENTS = 2**22
_MOST_QUERIES_A_BATCH = 2**19
_PROGRESS_STEPS = 50
_LEAST_PROGRESS_STEP = 512


def own_rows(count: int) -> Ints:
    """The `skip` ranges with which each training row, as a query, leaves itself out."""
    return np.arange(count, dtype=np.int64)[:, None] + np.arange(2)


def batch_size(width: int, k: int) -> int:
    """How many queries are searched at once."""
    return min(_MOST_QUERIES_A_BATCH, _BATCH_ELEMENTS // (width + k))


class ExactIndex:
    """Borrows `rows`. Results are keys, so that they can be merged before they are reported.

    `reused` says that several searches will follow. `overlapping_only`, for sparse rows without
    negative values, leaves out the rows that share no column with the query.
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
    ) -> None:
        self.rows = rows
        self.metric = metric
        self.algorithm = one_of(algorithm, "algorithm", ALGORITHMS)
        self.threads = as_threads(threads)
        self.backend = current_backend()
        self._reused = reused
        self._overlapping_only = overlapping_only
        if isinstance(rows, Csr) and (metric.power != 2 or algorithm == "kd_tree"):
            raise ValueError(
                f"{name} is sparse, which works with the Euclidean and cosine metrics and without "
                "a kd-tree; choose those, or convert it with toarray()"
            )
        self._searcher: Searcher
        if isinstance(rows, LazyRows):
            self._may_be_tiny = True
            self._reused = False
            self._searcher = StreamedSearcher(rows, self.backend, self._searcher_of)
        else:
            count = thread_count(self.threads, self.backend)
            self._may_be_tiny = check_values(rows, name, self.backend, count)
            self._searcher = self._searcher_of(rows)

    def nearest(
        self,
        queries: Matrix,
        k: int,
        *,
        name: str = "queries",
        bounds: Floats | None = None,
        skip: Ints | None = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> NeighborLists:
        """Each query's first k rows. `bounds` and `skip` are as in `Request`."""
        count, width = queries.shape
        refuse_huge_output(count * k)
        threads = thread_count(threads or self.threads, self.backend)
        if isinstance(queries, Csr) and isinstance(self.rows, Csr):
            width = len(queries.values) // max(1, count)
        size = batch_size(width, k)
        if isinstance(queries, LazyRows):
            tiny = True
        else:
            tiny = check_values(queries, name, self.backend, threads)
            if 0 < count <= size and not progress:
                return self._batch(Request(queries, k, threads, bounds, skip), tiny)

        lists = NeighborLists(np.empty((count, k)), np.empty((count, k), dtype=np.int64))
        for part in _with_progress(count, size) if progress else slices(count, size):
            batch = queries[part]
            if isinstance(queries, LazyRows):
                tiny = check_values(batch, name, self.backend, threads, part.start)
            request = Request(
                batch,
                k,
                threads,
                None if bounds is None else bounds[part],
                None if skip is None else skip[part],
            )
            lists.put(part, self._batch(request, tiny))
        return lists

    def _batch(self, request: Request, tiny: bool) -> NeighborLists:
        queries = request.queries
        if isinstance(queries, Csr) != isinstance(self.rows, Csr):
            queries = queries.to_dense() if isinstance(queries, Csr) else Csr.from_dense(queries)
            request = request._replace(queries=queries)
        lists = self._searcher.nearest(request)
        if (tiny or self._may_be_tiny) and self.metric.name in ("euclidean", "sqeuclidean"):
            refuse_underflow(self.rows, queries, *lists)
        return lists

    def _searcher_of(self, rows: Array | Csr) -> Searcher:
        if self.metric.name == "cosine":
            return CosineSearcher(rows, self._backend_searcher, self._overlapping_only)
        return self._backend_searcher(rows)

    def _backend_searcher(self, rows: Array | Csr) -> Searcher:
        if isinstance(rows, Csr):
            return self.backend.sparse(rows, self._overlapping_only)
        return self.backend.dense(rows, self.metric.power, self.algorithm, self._reused)


def _with_progress(count: int, size: int) -> Iterator[slice]:
    with needs_extra("tables", "progress=True"):
        from tqdm.auto import tqdm

    step = min(size, max(_LEAST_PROGRESS_STEP, count // _PROGRESS_STEPS))
    with tqdm(total=count, unit=" queries") as bar:
        for part in slices(count, step):
            yield part
            bar.update(part.stop - part.start)
