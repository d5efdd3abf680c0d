"""Dense rows: deciding which of them a request needs, before the planner chooses an engine."""

from dataclasses import replace

import numpy as np

from fastnn._backends.native import core, costs
from fastnn._backends.native.planner import Planner
from fastnn._backends.native.small import MAX_SMALL_PRODUCT, search_small
from fastnn._base.types import Array
from fastnn._contract.backend import Setup
from fastnn._contract.collector import Result
from fastnn._contract.copies import has_many_copies, without_surplus_copies
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows
from fastnn._contract.shards import Shard, search_shards

_MIN_QUERIES_TO_LOOK_FOR_COPIES = 100
_MAX_SHARE_OF_A_ONE_OFF_SUBSET = 0.9


class DenseSearcher:
    def __init__(self, kernels: core.Kernels, rows: Rows, setup: Setup) -> None:
        self._kernels = kernels
        self._rows = rows
        self._setup = setup
        self._planner: Planner | None = None

    def search(self, request: Request[Result], looks_for_copies: bool = True) -> Result:
        rows, setup, queries = self._rows, self._setup, request.queries.shape[0]
        is_one_off = not setup.reused and setup.algorithm == "auto"
        is_small = is_one_off and queries * rows.shape[0] * rows.shape[1] <= MAX_SMALL_PRODUCT
        is_large = queries > _MIN_QUERIES_TO_LOOK_FOR_COPIES and not is_small
        if looks_for_copies and is_large and request.collector.k and has_many_copies(rows):
            # No screen can tell equal keys apart.
            request = replace(request, allowed=without_surplus_copies(rows, request))
        if request.allowed is not None and self._is_worth_a_subset(request.allowed, queries):
            numbers = np.flatnonzero(request.allowed).astype(np.int64, copy=False)
            subset = DenseSearcher(
                self._kernels, rows.subset(numbers), replace(setup, reused=False)
            )
            return search_shards(request, [Shard(numbers, lambda part: subset.search(part, False))])

        job = core.Job(request, setup.metric)
        if is_small:
            search_small(self._kernels, rows, setup.metric, job)
        else:
            self._planner = self._planner or Planner(self._kernels, rows, setup)
            self._planner.answer(job)
        return job.result()

    def _is_worth_a_subset(self, allowed: Array, queries: int) -> bool:
        """Whether preparing the allowed rows costs less than passing over the others."""
        share = np.count_nonzero(allowed) / len(self._rows)
        if not self._setup.reused:
            return bool(share < _MAX_SHARE_OF_A_ONE_OFF_SUBSET)
        return bool(
            share * (costs.PACKING_IN_QUERIES + queries) < queries + costs.READING_IN_QUERIES
        )
