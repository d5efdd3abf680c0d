"""Dense rows: ways to do less than a plain search, tried before the planner chooses an engine."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastnn._backends.native import clusters, core, costs, votes
from fastnn._backends.native.planner import Planner
from fastnn._backends.native.small import (
    MAX_NARROW_WIDTH,
    MAX_SMALL_PRODUCT,
    NARROW_ALLOWANCE,
    search_small,
)
from fastnn._base.types import Array, Ints
from fastnn._contract.backend import Setup
from fastnn._contract.collector import Count, Result
from fastnn._contract.copies import search_distinct_queries, thinning_mask
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows
from fastnn._contract.shards import Shard, search_shards

_MIN_QUERIES_TO_STUDY_THE_ROWS = 32
_MAX_WIDTH_LEFT_TO_A_TREE = 4
_MAX_SHARE_OF_A_ONE_OFF_SUBSET = 0.9
_ROWS_THINNED_IN_THE_TIME_OF_A_QUERY = 64


class _Thinned(NamedTuple):
    """A reused index's rows without their surplus copies. None if that would save little."""

    copies: int
    allowed: Array | None
    shard: Shard | None


_NOT_THINNED = _Thinned(0, None, None)


class DenseSearcher:
    """`is_subset` says that these rows are part of others, which have been studied already."""

    def __init__(
        self, kernels: core.Kernels, rows: Rows, setup: Setup, is_subset: bool = False
    ) -> None:
        self._kernels, self._rows, self._setup, self._is_subset = kernels, rows, setup, is_subset
        self._planner: Planner | None = None
        self._thinned = _NOT_THINNED

    def search(self, request: Request[Result]) -> Result:
        rows, setup, queries = self._rows, self._setup, request.queries.shape[0]
        if not setup.reused and setup.algorithm == "auto":
            count, width = rows.shape
            allowance = NARROW_ALLOWANCE if width <= MAX_NARROW_WIDTH else 1
            if queries * count * width <= allowance * MAX_SMALL_PRODUCT:
                job = core.Job(request, setup.metric)
                search_small(self._kernels, rows, setup.metric, job)
                return job.result()
        if queries >= _MIN_QUERIES_TO_STUDY_THE_ROWS and not self._is_subset:
            # A tree passes over copies by itself, and on so few features it is always chosen.
            has_tree = setup.metric.allows_tree and setup.algorithm != "brute"
            if request.collector.k and (rows.shape[1] > _MAX_WIDTH_LEFT_TO_A_TREE or not has_tree):
                allowed = self._thinning_mask(request)
                request = request if allowed is None else replace(request, allowed=allowed)
            return search_distinct_queries(request, setup.backend, self._search_distinct)
        return self._in_place(request) if request.allowed is None else self._among_allowed(request)

    def _thinning_mask(self, request: Request[Any]) -> Array | None:
        """Finding copies reads every row, so a reused index keeps what it found, if it can."""
        rows, backend, k = self._rows, self._setup.backend, request.collector.k
        if not self._setup.reused:
            return thinning_mask(rows, request, backend)
        if (
            request.allowed is not None
            or request.row_groups is not None
            or request.longest_skip > 1
        ):
            is_worthwhile = len(request.queries) * _ROWS_THINNED_IN_THE_TIME_OF_A_QUERY >= len(rows)
            return thinning_mask(rows, request, backend) if is_worthwhile else None
        thinned, copies = self._thinned, k + request.longest_skip
        if thinned.copies < copies:
            allowed = thinning_mask(rows, request, backend)
            shard = None if allowed is None else self._shard(_numbers_of(allowed), reused=True)
            self._thinned = thinned = _Thinned(copies, allowed, shard)
        return thinned.allowed

    def _search_distinct(self, request: Request[Any]) -> Any:
        if request.allowed is not None or request.row_groups is not None:
            return self._among_allowed(request)
        if request.classes is not None and request.thresholds is None:
            largest, rival_share = votes.largest_class(request.classes)
            if rival_share <= votes.MAX_RIVAL_SHARE and votes.is_worthwhile(
                rival_share, *self._estimates(request)
            ):
                return votes.search_for_vote(request, largest, self._among, self._in_place)
        if self._rows.is_same(request.queries):
            if request.thresholds is None and (found := self._clusters(request)) is not None:
                return clusters.search_by_cluster(request, found, self._among, self._in_place)
            if isinstance(request.collector, Count) and self._skips_only_itself(request):
                # A tree can count whole boxes only without a filter. A row's own key is 0.
                unfiltered = request.asking(Count(request.collector.enough + 1), request.thresholds)
                return np.maximum(self._in_place(replace(unfiltered, skip=None)) - 1, 0)
        return self._in_place(request)

    def _clusters(self, request: Request[Any]) -> Array | None:
        may_use_cells = (
            self._setup.algorithm == "auto" and self._setup.metric.screen == "sqeuclidean"
        )
        if not may_use_cells or len(self._rows) < clusters.MIN_ROWS:
            return None
        best, scan = self._estimates(request)
        if best < costs.CLUSTERS_MIN_QUERY:
            return None
        return clusters.find_clusters(self._rows, request.threads, self._among, best / scan)

    def _skips_only_itself(self, request: Request[Any]) -> bool:
        own = np.arange(len(self._rows), dtype=np.int64)[:, None] + np.arange(2, dtype=np.int64)
        return self._setup.metric.allows_tree and np.array_equal(request.skip, own)  # type: ignore[arg-type]

    def _among_allowed(self, request: Request[Result]) -> Result:
        """Prepares the allowed rows alone, if that costs less than passing over the others."""
        if request.allowed is None:
            return self._in_place(request)
        _, allowed, shard = self._thinned
        if request.allowed is allowed and shard is not None:
            return search_shards(request, [shard])
        share, queries = np.count_nonzero(request.allowed) / len(self._rows), len(request.queries)
        most = _MAX_SHARE_OF_A_ONE_OFF_SUBSET
        if self._setup.reused:
            most = (queries + costs.READING_IN_QUERIES) / (queries + costs.PACKING_IN_QUERIES)
        if share >= most:
            return self._in_place(request)
        return self._among(_numbers_of(request.allowed), request)

    def _among(self, numbers: Ints, request: Request[Result]) -> Result:
        """Prepares the rows with these ascending numbers, for this one search."""
        return search_shards(request, [self._shard(numbers, reused=False)])

    def _shard(self, numbers: Ints, reused: bool) -> Shard:
        setup = replace(self._setup, reused=reused)
        subset = DenseSearcher(self._kernels, self._rows.subset(numbers), setup, is_subset=True)
        return Shard(numbers, subset.search)

    def _in_place(self, request: Request[Result]) -> Result:
        job = core.Job(request, self._setup.metric)
        (self._planner or self._new_planner()).answer(job)
        return job.result()

    def _estimates(self, request: Request[Any]) -> tuple[float, float]:
        return (self._planner or self._new_planner()).estimates(
            core.Job(request, self._setup.metric)
        )

    def _new_planner(self) -> Planner:
        self._planner = Planner(self._kernels, self._rows, self._setup)
        return self._planner


def _numbers_of(allowed: Array) -> Ints:
    return np.flatnonzero(allowed).astype(np.int64, copy=False)
