"""The searches that any index offers. Each checks its arguments once, and builds a `Request`."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np

from fastnn._backends.registry import in_default_float_mode
from fastnn._base.extras import needs_extra
from fastnn._base.resources import max_neighbours, refuse_huge_output, thread_count
from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import Setup
from fastnn._contract.collector import Collector, Count, Nearest, Result, Within
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request
from fastnn._contract.results import NeighborLists, RaggedLists
from fastnn._contract.rows import Rows
from fastnn._inputs.features import LazyRows, Matrix
from fastnn._search.checks import check_rows
from fastnn._search.radius import as_thresholds

_BATCH_ELEMENTS = 2**22
_MAX_QUERIES_PER_BATCH = 2**19
MAX_VALUES_FOR_ONE_THREAD = 2**15
_IN_MEMORY = np.ndarray, Csr
_PROGRESS_STEPS = 50
_MIN_PROGRESS_STEP = 512


def batch_size(width: int, k: int) -> int:
    """How many queries are searched at once, if `width` values of each must be copied."""
    return max(1, min(_MAX_QUERIES_PER_BATCH, _BATCH_ELEMENTS // (width + k)))


def as_distances(metric: Metric, keys: Floats) -> Floats:
    """Turns keys into distances in place, whatever rounding mode the caller has set."""
    return in_default_float_mode(metric.report, keys)


class Searchable:
    """A `Searcher` that takes unchecked queries too. Results hold keys, not yet distances.

    With `queries=None`, each of its own rows is a query, and does not find itself.
    """

    setup: Setup
    size: int
    """How many rows it has."""
    rows: Matrix | None = None
    """Its one matrix, if it has one. As queries, these rows need no second check."""

    def search(self, request: Request[Result]) -> Result:
        raise NotImplementedError

    def numbers(self) -> Ints:
        """The numbers of its rows, ascending."""
        raise NotImplementedError

    def blocks(self) -> Iterator[Matrix]:
        """Its rows, in order."""
        raise NotImplementedError

    def nearest(self, queries: Matrix | None, k: int, **options: Any) -> NeighborLists:
        """Each query's first k rows. The options are those of `collect`, here and below."""
        return self.collect(queries, Nearest(k), **options)

    def within(
        self, queries: Matrix | None, radius: Any, by_row: bool = False, **options: Any
    ) -> RaggedLists:
        """The rows whose reported distance is at most `radius`: one number, or one per query."""
        collector = Within(by_row, max_neighbours())
        return self.collect(queries, collector, self._thresholds(queries, radius), **options)

    def count(
        self, queries: Matrix | None, radius: Any, enough: int = 2**62, **options: Any
    ) -> Ints:
        """The lengths of the lists that `within` would give, but at most `enough`."""
        return self.collect(queries, Count(enough), self._thresholds(queries, radius), **options)

    def pairs(self, radius: Any) -> tuple[Ints, Floats]:
        """The (p, 2) rows i < j within `radius` of each other, in order, and their keys."""
        if np.ndim(radius):
            raise ValueError("radius must be one number, since a pair has two rows")
        numbers = self.numbers()
        up_to_itself = np.column_stack([np.zeros_like(numbers), numbers + 1])
        lists = self.within(None, radius, by_row=True, skip=up_to_itself)
        pairs = np.empty((len(lists.rows), 2), dtype=np.int64)
        pairs[:, 1] = lists.rows
        lists = lists._replace(rows=pairs[:, 1])  # frees them before the other column is made
        pairs[:, 0] = numbers.repeat(lists.lengths)
        return pairs, lists.keys

    def collect(
        self,
        queries: Matrix | None,
        collector: Collector[Result],
        thresholds: Floats | None = None,
        *,
        skip: Ints | None = None,
        allowed: Array | None = None,
        groups: tuple[Array, Array] | None = None,
        classes: Array | None = None,
        name: str = "queries",
        threads: int | None = None,
        progress: bool = False,
        first_query: int | None = None,
    ) -> Result:
        """The arguments from `thresholds` to `classes` are as in `Request`.

        `groups` is the pair (`row_groups`, `query_groups`). Error messages call the queries `name`.
        With `first_query`, they are one batch of a larger call.
        """
        setup, k = self.setup, collector.k
        count = self.size if queries is None else queries.shape[0]
        fits = 0 < count <= _MAX_QUERIES_PER_BATCH and count * k <= _BATCH_ELEMENTS and not progress
        if (fits or first_query is not None) and isinstance(queries, _IN_MEMORY):
            backend = setup.backend
            is_tiny = count * self.size * queries.shape[1] <= MAX_VALUES_FOR_ONE_THREAD
            team = 1 if is_tiny else thread_count(threads or setup.threads, backend)
            request = Request(
                queries if isinstance(queries, Csr) else Rows(queries),
                collector,
                team,
                None if thresholds is None else np.ascontiguousarray(thresholds, np.float64),
                None if skip is None else np.ascontiguousarray(skip, np.int64),
                None if allowed is None else np.ascontiguousarray(allowed, bool),
                queries is not self.rows
                and check_rows(queries, setup.metric, name, backend, team, first_query or 0),
                None if groups is None else np.ascontiguousarray(groups[0], np.int32),
                None if groups is None else np.ascontiguousarray(groups[1], np.int32),
                classes,
            )
            found: Result = in_default_float_mode(self.search, request)
            return found

        refuse_huge_output(count * k)
        if queries is None and skip is None:
            skip = self.numbers()[:, None] + np.arange(2, dtype=np.int64)
        answers = (
            self.collect(
                batch,
                collector,
                None if thresholds is None else thresholds[part],
                skip=None if skip is None else skip[part],
                allowed=allowed,
                groups=None if groups is None else (groups[0], groups[1][part]),
                classes=classes,
                name=name,
                threads=threads,
                first_query=part.start,
            )
            for part, batch in self._batches(queries, count, k, progress)
        )
        return collector.concatenate(answers, count)

    def _batches(
        self, queries: Matrix | None, count: int, k: int, progress: bool
    ) -> Iterator[tuple[slice, Array | Csr]]:
        """Which queries each batch has, and their rows."""
        done, step = 0, max(_MIN_PROGRESS_STEP, count // _PROGRESS_STEPS) if progress else count
        with _progress_bar(count) if progress else nullcontext() as bar:
            for block in self.blocks() if queries is None else [queries]:
                size = min(step, batch_size(block.shape[1] * isinstance(block, LazyRows), k or 1))
                batches: Iterable[Array | Csr] = (block[part] for part in slices(len(block), size))
                is_own = queries is None or queries is self.rows
                if is_own and not progress and not isinstance(block, LazyRows):
                    batches = [block]  # in one piece, so that a backend can use symmetry
                for batch in batches:
                    yield slice(done, done + len(batch)), batch
                    done += len(batch)
                    if bar is not None:
                        bar.update(len(batch))

    def _thresholds(self, queries: Matrix | None, radius: Any) -> Floats:
        count = self.size if queries is None else queries.shape[0]
        return in_default_float_mode(as_thresholds, radius, self.setup.metric, count)


def _progress_bar(queries: int) -> Any:
    with needs_extra("tables", "progress=True"):
        from tqdm.auto import tqdm
    return tqdm(total=queries, unit=" queries")
