"""The public calls. What shapes and options can show is refused here, before any task runs."""

from typing import Any

import numpy as np

from fastnn._backends.registry import _choice
from fastnn._base.arguments import neighbour_count, one_of
from fastnn._base.resources import as_threads
from fastnn._contract.metric import Metric, as_metric
from fastnn._distributed.blocks import Lazy, labelled_blocks, query_blocks, training_blocks
from fastnn._distributed.graph import Graph
from fastnn._distributed.tasks import Job
from fastnn._inputs.columns import column_names, in_training_order
from fastnn._inputs.labelled import Labelled
from fastnn._learn.voting import WEIGHTS
from fastnn._search.exact_index import ALGORITHMS
from fastnn._search.index import Neighbors


def search(
    data: Any,
    queries: Any,
    k: int = 1,
    *,
    metric: str = "euclidean",
    p: float = 2,
    algorithm: str = "auto",
    threads: int | None = None,
    progress: bool = False,
) -> Neighbors:
    """Find each query's k nearest rows of a Dask array, lazily.

    Parameters
    ----------
    data : Dask array or array-like of shape (n, d)
        The training rows, chunked in any way.
    queries : Dask array or array-like of shape (m, d) or (d,), or None
        ``None`` searches each row of `data` against the others.
    k, metric, p, algorithm
        As in `fastnn.search`.
    threads : int, optional
        The threads of each task. By default one, since Dask runs a task on each core.
    progress : bool, default False
        Each task shows a tqdm bar on the standard error of its own process.

    Returns
    -------
    Neighbors
        Distances and indices, each a Dask array of shape (m, k). Compute the two together, or
        the search runs twice.

    Examples
    --------
    >>> import dask, dask.array as da
    >>> data = da.from_array(np.array([[0, 0], [3, 4], [6, 8]]), chunks=1)
    >>> dask.compute(*fastnn.distributed.search(data, [[6, 8]], k=2))
    (array([[0., 5.]]), array([[2, 1]]))
    """
    rows = training_blocks(data, "data")
    own_rows = queries is None
    job = _job(
        neighbour_count(k, len(rows) - own_rows),
        as_metric(metric, p),
        threads,
        names=("data", "data" if own_rows else "queries"),
        algorithm=one_of(algorithm, "algorithm", ALGORITHMS),
        progress=progress,
        own_rows=own_rows,
    )
    queries = rows if own_rows else in_training_order(queries, "queries", column_names(data))
    graph = Graph(job, rows, query_blocks(queries, "queries", rows, job.k))
    return Neighbors(
        graph.result(job.distances, np.float64, ndim=2), graph.result(job.indices, np.int64, ndim=2)
    )


def nn_classify(
    training: Any,
    test: Any,
    k: int = 1,
    *,
    label_column: int | str = -1,
    metric: str = "euclidean",
    weights: str = "uniform",
    scale: bool = False,
    threads: int | None = None,
) -> Lazy:
    """Label each test row by a vote of its k nearest training rows, lazily.

    Parameters
    ----------
    training : Dask array or array-like of shape (n, d + 1), or tuple (X, y)
        Features with labels. In a tuple, either may be a Dask array, and labels may be text.
    test : Dask array or array-like of shape (m, d) or (d,)
        Features alone.
    k, label_column, metric, weights, scale
        As in `fastnn.nn_classify`.
    threads : int, optional
        The threads of each task. By default one, since Dask runs a task on each core.

    Returns
    -------
    Dask array of shape (m,)
        The labels.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.from_array(np.array([[0, 0], [9, 9]]), chunks=1)
    >>> fastnn.distributed.nn_classify((X, ["cat", "dog"]), [[8, 7]]).compute().tolist()
    ['dog']
    """
    data = labelled_blocks(training, label_column, "training")
    return _predictions(data, test, k, metric, weights, scale, threads, regress=False)


def nn_regress(
    training: Any,
    test: Any,
    k: int = 1,
    *,
    label_column: int | str = -1,
    metric: str = "euclidean",
    weights: str = "uniform",
    scale: bool = False,
    threads: int | None = None,
) -> Lazy:
    """Predict each test row's target as the mean of its k nearest rows' targets, lazily.

    Parameters
    ----------
    training, test, k, label_column, metric, weights, scale, threads
        As in `fastnn.distributed.nn_classify`, with numbers for labels.

    Returns
    -------
    Dask array of shape (m,)
        The means, weighted if `weights` is "distance".

    Examples
    --------
    >>> import dask.array as da
    >>> training = da.from_array(np.array([[0, 10], [1, 20], [9, 90]]), chunks=1)
    >>> fastnn.distributed.nn_regress(training, [[0.4]], k=2).compute()
    array([15.])
    """
    data = labelled_blocks(training, label_column, "training")
    return _predictions(data, test, k, metric, weights, scale, threads, regress=True)


def _predictions(
    data: Labelled,
    test: Any,
    k: int,
    metric: str,
    weights: str,
    scale: bool,
    threads: int | None,
    regress: bool,
) -> Lazy:
    job = _job(
        neighbour_count(k, len(data.features)),
        as_metric(metric),
        threads,
        names=("training", "test"),
        weights=one_of(weights, "weights", WEIGHTS),
        regress=regress,
    )
    test = in_training_order(test, "test", data.names, data.label_name)
    queries = query_blocks(test, "test", data.features, job.k, labelled=True)
    graph = Graph(job, data.features, queries, data.labels, scale)
    return graph.result(job.predictions, np.float64 if regress else data.labels.dtype, ndim=1)


def _job(k: int, metric: Metric, threads: int | None, **details: Any) -> Job:
    # `use_backend` is local to this thread, so the tasks have to be told.
    backend = None if _choice.backend is None else _choice.backend.name
    return Job(k, metric, as_threads(threads) or 1, backend, **details)
