"""Choosing engines for dense rows.

The cheapest engine goes first, and those queries that it gives back go to the cheapest of the rest.
The exact scan gives none back. Every engine is exact, so the choice affects only the time.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from fastnn._backends.native import core
from fastnn._backends.native.batch import Batch
from fastnn._backends.native.copies import without_surplus_copies
from fastnn._backends.native.engines import Engine, ExactScan, Screen, ScreenedTree, Tree
from fastnn._backends.native.legacy import Request
from fastnn._backends.native.small import MOST_SMALL_PRODUCT, search_small
from fastnn._base.types import Array, Ints
from fastnn._contract.results import NeighborLists

_FEWEST_EXPECTED_BY_AN_INDEX = 256
_PROBE_QUERIES = 24
_MOST_REMEMBERED = 256


class _Plan(NamedTuple):
    engine: Engine
    rival_cycles: float
    light_run: tuple[core.Engine, int] | None


class Planner:
    def __init__(
        self, kernels: core.Kernels, rows: Array, power: float, algorithm: str, reused: bool
    ) -> None:
        self._kernels = kernels
        self._rows = rows
        self._power = power
        self._algorithm = algorithm
        self._reused = reused
        self._queries_seen = 0
        self._plans: dict[tuple[int, int, int, bool], _Plan] = {}

    @functools.cached_property
    def _engines(self) -> list[Engine]:
        arguments = self._kernels, self._rows, self._power
        if self._algorithm == "kd_tree":
            return [Tree(*arguments)]
        scans = [ExactScan(*arguments), *self._screens(None)]
        if self._algorithm == "brute":
            return scans
        tree = Tree(*arguments)
        if not any(isinstance(scan, Screen) for scan in scans):
            return [tree, *scans]
        return [tree, ScreenedTree(self._kernels, self._rows, tree), *scans]

    def nearest(self, request: Request) -> NeighborLists:
        queries, k, _, bounds, skip = request
        count = len(queries)
        is_plain = bounds is None and skip is None
        is_small = count * self._rows.size <= MOST_SMALL_PRODUCT
        if is_small and is_plain and not self._reused and self._algorithm == "auto":
            return search_small(self._kernels, self._rows, self._power, request)

        # An index that has answered many queries will probably answer as many again.
        self._queries_seen += count
        expected = max(self._queries_seen, _FEWEST_EXPECTED_BY_AN_INDEX) if self._reused else count
        situation = k, count.bit_length(), expected.bit_length(), is_plain
        plan = self._plans.get(situation)
        if plan and plan.light_run and is_plain:
            built, budget = plan.light_run
            if lists := built.search_plain(queries, k, self._power, budget):
                return NeighborLists(*lists)

        batch = Batch(request, self._power)
        plan = self._answer(batch, plan, expected / count)
        if plan is None or len(self._plans) > _MOST_REMEMBERED:
            self._plans.clear()
        if plan is not None:
            self._plans[situation] = plan
        return batch.lists

    def _answer(self, batch: Batch, plan: _Plan | None, uses: float) -> _Plan | None:
        """Fill the batch's lists. Return how most were filled, if that is worth remembering."""
        count = len(batch.outcomes)
        pending = np.arange(count, dtype=np.int64)
        untried, may_have_copies, success = self._engines, True, None
        while len(pending):
            engine, rival_cycles = plan[:2] if plan else _cheapest(untried, batch, pending, uses)
            offered, plan = len(pending), None
            pending = _attempt(engine, batch, pending, rival_cycles)
            if 2 * (offered - len(pending)) > count and engine in self._engines:
                success = _Plan(engine, rival_cycles, batch.light_run)
            elif 2 * len(pending) > offered > _PROBE_QUERIES:
                engine.release()
            untried = [other for other in untried if other is not engine]
            if isinstance(engine, Screen) and may_have_copies and len(pending) > 100:
                # No screen can tell copies of a row apart, but only the first few can matter.
                may_have_copies = False
                subset = without_surplus_copies(self._rows, batch.request.k, batch.request.skip)
                if subset is not None:
                    untried = [other for other in untried if not isinstance(other, Screen)]
                    untried += self._screens(subset)
        return success

    def _screens(self, subset: Ints | None) -> list[Engine]:
        return [
            Screen(self._kernels, self._rows, kind, subset)
            for kind, (_, most_features, _) in self._kernels.screens.items()
            if self._power == 2 and self._rows.shape[1] <= most_features
        ]


def _cheapest(
    engines: list[Engine], batch: Batch, pending: Ints, uses: float
) -> tuple[Engine, float]:
    """The best engine if its build serves `uses` such batches, and the next best's cost a query."""
    count, k = len(pending), batch.request.k

    def cycles(engine: Engine) -> float:
        return engine.build_cycles() / (uses * count) + engine.query_cycles(count, k)

    trees = [engine for engine in engines if isinstance(engine, Tree | ScreenedTree)]
    costs = {engine: cycles(engine) for engine in engines if engine not in trees}
    if not costs:
        return trees[0], math.inf
    scan_cycles = min(costs.values()) * count * uses
    for tree in trees:
        if tree.is_worth_a_pilot(scan_cycles - 2 * tree.build_cycles()):
            if 2 * count < batch.piloted:
                tree.pilot(batch, pending)
                batch.piloted = count
            costs[tree] = cycles(tree)
    best = min(costs, key=costs.__getitem__)
    del costs[best]
    return best, min(costs.values(), default=math.inf)


def _attempt(engine: Engine, batch: Batch, pending: Ints, rival_cycles: float) -> Ints:
    """Let an engine answer what it can. If it has a rival, it must first pass a probe."""
    if (
        isinstance(engine, ExactScan)
        or rival_cycles == math.inf
        or len(pending) < 32 * _PROBE_QUERIES
    ):
        return engine.answer(batch, pending, rival_cycles)
    places = np.arange(_PROBE_QUERIES) * (len(pending) // _PROBE_QUERIES)
    returned = engine.answer(batch, pending[places], rival_cycles)
    rest = np.delete(pending, places)
    if 3 * len(returned) < _PROBE_QUERIES:
        rest = engine.answer(batch, rest, rival_cycles)
    return np.concatenate([returned, rest])
