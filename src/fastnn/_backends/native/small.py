"""Searches that take less time than the planner would spend on them."""

from typing import Any

import numpy as np

from fastnn._backends.native import core
from fastnn._backends.native.engines.exact import for_a_tree
from fastnn._contract.metric import Metric
from fastnn._contract.rows import Rows

# Sizes are products of queries, rows and features.
MAX_SMALL_PRODUCT = 12_000_000
MAX_NARROW_WIDTH = 12  # up to which a tree is tried first
NARROW_ALLOWANCE = 4  # and the product may be this many times as large
_MIN_PRODUCT_FOR_THREADS = 50_000
_MIN_QUERIES_FOR_A_BUILD = 48
_MIN_ROWS_FOR_A_BUILD = 128
_MAX_K_FOR_A_SCREEN = 32
_TRIAL_QUERIES = np.array([0, 23, 47], dtype=np.int64)


def search_small(kernels: core.Kernels, rows: Rows, metric: Metric, job: core.Job[Any]) -> None:
    """By a short scan, or a tree if a few queries show that it prunes, or else the exact scan."""
    count, width = rows.shape
    threads = job.threads if job.count * count * width >= _MIN_PRODUCT_FOR_THREADS else 1
    block = -(-job.count // threads)
    if job.count >= _MIN_QUERIES_FOR_A_BUILD and count >= _MIN_ROWS_FOR_A_BUILD:
        may_screen = metric.screen == "sqeuclidean" and job.k <= _MAX_K_FOR_A_SCREEN
        if metric.allows_tree and (width <= MAX_NARROW_WIDTH or not may_screen):
            tree = kernels.engines["tree"].build(for_a_tree(rows), threads)
            visits = 250 + 8 * job.k + count // 12 if may_screen else count // 2
            if tree.search(job, _TRIAL_QUERIES, 1, len(_TRIAL_QUERIES), visits) < 2:
                tree.search(job, None, threads, min(block, 64))
                return
        if may_screen:
            screen = kernels.engines["float32 short"].build(rows, threads)
            screen.search(job, None, threads, block, count)
            return
    kernels.engines["exact"].build(rows, 1).search(job, None, threads, block)
