"""Searches that take less time than the planner would spend on them."""

from fastnn._backends.native import core
from fastnn._backends.native.legacy import Request
from fastnn._base.types import Array
from fastnn._contract.results import NeighborLists

# Sizes are products of queries, rows and features.
MOST_SMALL_PRODUCT = 3_000_000
_LEAST_PRODUCT_FOR_THREADS = 50_000
_FEWEST_QUERIES_FOR_A_TREE = 64
_FEWEST_ROWS_FOR_A_TREE = 256
_PROBE_QUERIES = 3


def search_small(
    kernels: core.Kernels, rows: Array, power: float, request: Request
) -> NeighborLists:
    """By a tree if a few queries show that it prunes well, and otherwise by the exact scan."""
    queries, k, threads, _, _ = request
    count, matrix = len(queries), core.Matrix(rows)
    if count * rows.size < _LEAST_PRODUCT_FOR_THREADS:
        threads = 1
    engine = None
    if count >= _FEWEST_QUERIES_FOR_A_TREE and len(rows) >= _FEWEST_ROWS_FOR_A_TREE:
        tree = kernels.tree(matrix, threads)
        if tree.search_plain(queries[:: count // _PROBE_QUERIES], k, power, len(rows) // 2):
            engine = tree
    block = -(-count // threads)
    lists = (engine or kernels.exact(matrix)).search_plain(queries, k, power, 0, threads, block)
    assert lists is not None  # without a budget, nothing is given back
    return NeighborLists(*lists)
