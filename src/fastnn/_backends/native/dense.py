"""Dense rows: deciding which of them a request needs, before the planner chooses an engine."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastnn._backends.native import core, costs, votes
from fastnn._backends.native.planner import Planner
from fastnn._backends.native.small import MAX_NARROW_WIDTH, MAX_SMALL_PRODUCT, NARROW_ALLOWANCE, search_small
from fastnn._base.types import Array
from fastnn._contract.backend import Setup
from fastnn._contract.collector import Result
from fastnn._contract.copies import search_without_copies
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows
from fastnn._contract.shards import Shard, search_shards

_MIN_QUERIES_TO_STUDY_THE_ROWS = 32
_MAX_SHARE_OF_A_ONE_OFF_SUBSET = 0.9


class DenseSearcher:
    def __init__(
        self, kernels: core.Kernels, rows: Rows, setup: Setup, studies_rows: bool = True
    ) -> None:
        self._studies_rows = studies_rows
        self._kernels = kernels
        self._rows = rows
        self._setup = setup
        self._planner: Planner | None = None

    def search(self, request: Request[Result]) -> Result:
        rows, setup, queries = self._rows, self._setup, request.queries.shape[0]
        is_one_off = not setup.reused and setup.algorithm == "auto"
        count, width = rows.shape
        allowance = NARROW_ALLOWANCE if width <= MAX_NARROW_WIDTH else 1
        if is_one_off and queries * count * width <= allowance * MAX_SMALL_PRODUCT:
            job = core.Job(request, setup.metric)
            search_small(self._kernels, rows, setup.metric, job)
            return job.result()
        if queries >= _MIN_QUERIES_TO_STUDY_THE_ROWS and self._studies_rows:
            return search_without_copies(rows, request, setup.backend, self._by_vote)
        return self._in_place(request) if request.allowed is None else self._among_allowed(request)

    def _by_vote(self, request: Request[Any]) -> Any:
        if request.classes is not None and request.allowed is None and request.thresholds is None:
            largest, rival_share = votes.largest_class(request.classes)
            if rival_share <= votes.MAX_RIVAL_SHARE:
                estimates = self._planned().estimates(core.Job(request, self._setup.metric))
                if votes.is_worthwhile(rival_share, *estimates):
                    return votes.search_for_vote(request, largest, self._in_subset, self._in_place)
        return self._among_allowed(request)

    def _among_allowed(self, request: Request[Result]) -> Result:
        allowed, queries = request.allowed, request.queries.shape[0]
        if allowed is not None and self._is_worth_a_subset(allowed, queries):
            return self._in_subset(request)
        return self._in_place(request)

    def _in_subset(self, request: Request[Result]) -> Result:
        """Prepares the allowed rows alone, for this one search."""
        assert request.allowed is not None
        numbers = np.flatnonzero(request.allowed).astype(np.int64, copy=False)
        setup = replace(self._setup, reused=False)
        subset = DenseSearcher(self._kernels, self._rows.subset(numbers), setup, studies_rows=False)
        return search_shards(request, [Shard(numbers, subset.search)])

    def _in_place(self, request: Request[Result]) -> Result:
        job = core.Job(request, self._setup.metric)
        (self._planner or self._planned()).answer(job)
        return job.result()

    def _planned(self) -> Planner:
        self._planner = self._planner or Planner(self._kernels, self._rows, self._setup)
        return self._planner

    def _is_worth_a_subset(self, allowed: Array, queries: int) -> bool:
        """Whether preparing the allowed rows costs less than passing over the others."""
        share = np.count_nonzero(allowed) / len(self._rows)
        if not self._setup.reused:
            return bool(share < _MAX_SHARE_OF_A_ONE_OFF_SUBSET)
        return bool(
            share * (costs.PACKING_IN_QUERIES + queries) < queries + costs.READING_IN_QUERIES
        )
