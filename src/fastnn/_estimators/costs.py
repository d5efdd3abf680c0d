"""Which calls the patch leaves to scikit-learn because it would slow them down.

Each check raises ValueError with the reason. Times are rough, in nanoseconds, and lean towards
scikit-learn: a wrong guess should cost a gain, never cause a loss. The benchmark of patched calls
has a case on each side of each rule.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from fastnn._contract.backend import Backend
from fastnn._contract.metric import Metric
from fastnn._inputs.features import Matrix, as_training
from fastnn._search.exact_index import ExactIndex

_CALL = 300_000  # scikit-learn's checks and set-up, which fastnn skips
_LONG_LIST = 256
_LISTING_A_ROW = 50
_FEW_QUERIES = 64
_FEW_ROWS = 32
_QUERIES_WORTH_A_SAMPLE = 200
_SAMPLED_QUERIES = 8
_SAMPLED_ROWS = 256


class Job(NamedTuple):
    queries: int
    rows: Any
    metric: Metric
    tree: Any = None
    """The one that scikit-learn has built already, if it does not use brute force."""


def check_backend(backend: Backend) -> None:
    if backend.name == "numpy":
        raise ValueError("fastnn is using its slower NumPy backend")


def check_nearest(job: Job, k: int) -> None:
    if k > _LONG_LIST and (job.tree is not None or 20 * k > job.rows.shape[0]):
        raise ValueError("the lists are so long that keeping them in order is most of the work")
    if job.rows.shape[0] < _FEW_ROWS and job.queries * _LISTING_A_ROW > _CALL:
        raise ValueError("the rows are so few that no search can gain")
    check_setup(job)


def check_setup(job: Job) -> None:
    """fastnn prepares the rows in each call, which only enough queries make up for."""
    count, width = job.rows.shape
    if job.tree is not None:
        scan = count * (1.5 * width + job.queries * (0.3 + 0.02 * width))
        build = count * (100 + 20 * width)
        sines = count * 100 if job.metric.name == "haversine" else 0
        if sines + min(scan, build) > _CALL + job.queries * 800 * width:
            raise ValueError("its tree is built already, and the queries are few")
    elif job.queries < _FEW_QUERIES:
        if issparse(job.rows):
            if job.rows.nnz * 30 > _CALL:
                raise ValueError("the rows are sparse and the queries few")
        elif job.metric.screen == "sqeuclidean" and width > 128 and count * width > _CALL:
            raise ValueError("the rows are wide and the queries few")


def check_radius(job: Job, sort: bool) -> None:
    if _output_may_be_costly(job, sort) and job.queries < _QUERIES_WORTH_A_SAMPLE:
        raise ValueError("the queries are too few to pay for a look at how full the radius is")
    check_setup(job)


def check_output(job: Job, index: ExactIndex, queries: Matrix, radius: Any, sort: bool) -> None:
    if not _output_may_be_costly(job, sort):
        return
    count = len(index.rows)
    step = max(1, job.queries // _SAMPLED_QUERIES)
    sample, radii = queries[::step], radius if np.ndim(radius) == 0 else radius[::step]
    if job.tree is not None:
        found = job.tree.query_radius(sample, radii, count_only=True).mean()
        most = 64 * index.rows.shape[1]
    else:
        rows = as_training(job.rows[:: max(1, count // _SAMPLED_ROWS)], "X")
        found = ExactIndex(rows, job.metric).count(sample, radii).mean() * count / len(rows)
        most = count / 20
    if found > most:
        raise ValueError("the radius holds so many rows that listing them is most of the work")


def check_radius_vote(job: Job) -> None:
    """Without its shortcut, scikit-learn counts the votes in a Python loop over the queries."""
    count, width = job.rows.shape
    if count * width < 20_000:
        raise ValueError("the rows are few")
    check_radius(job, False)


def _output_may_be_costly(job: Job, sort: bool) -> bool:
    """fastnn measures and orders each row in the radius. Unless asked, scikit-learn does not."""
    return not sort and bool(job.queries * job.rows.shape[0] * _LISTING_A_ROW > _CALL)
