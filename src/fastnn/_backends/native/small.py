"""Searches that take less time than the planner would spend on them."""

from typing import Any

import numpy as np

from fastnn._backends.native import core
from fastnn._backends.native.engines.exact import for_a_tree
from fastnn._contract.metric import Metric
from fastnn._contract.rows import Rows

# Sizes are products of queries, rows and features.
MAX_SMALL_PRODUCT = 3_000_000
_MIN_PRODUCT_FOR_THREADS = 50_000
_MIN_QUERIES_FOR_A_TREE = 64
_MIN_ROWS_FOR_A_TREE = 256
_TRIAL_QUERIES = np.array([0, 29, 61], dtype=np.int64)


def search_small(kernels: core.Kernels, rows: Rows, metric: Metric, job: core.Job[Any]) -> None:
    """By a tree if a few queries show that it prunes well, and otherwise by the exact scan."""
    count, width = rows.shape
    threads = job.threads if job.count * count * width >= _MIN_PRODUCT_FOR_THREADS else 1
    block = -(-job.count // threads)
    is_many = job.count >= _MIN_QUERIES_FOR_A_TREE and count >= _MIN_ROWS_FOR_A_TREE
    if is_many and metric.allows_tree:
        tree = kernels.engines["tree"].build(for_a_tree(rows), threads)
        if not tree.search(job, _TRIAL_QUERIES, 1, len(_TRIAL_QUERIES), count // 2):
            tree.search(job, None, threads, block)
            return
    kernels.engines["exact"].build(rows, 1).search(job, None, threads, block)
