"""The public calls. What shapes and options can show is refused here, before any task runs."""

from typing import Any

import numpy as np

from fastnn._backends.registry import _choice
from fastnn._base.arguments import neighbour_count, one_of
from fastnn._base.resources import as_threads
from fastnn._base.types import AlgorithmName, WeightsName
from fastnn._contract.metric import MetricName
from fastnn._distributed.blocks import (
    Lazy,
    Training,
    encoded_queries,
    labelled_blocks,
    query_blocks,
    training_blocks,
)
from fastnn._distributed.graph import Graph
from fastnn._distributed.tasks import Job
from fastnn._inputs.columns import column_names, in_training_order
from fastnn._learn.classes import check_classes
from fastnn._learn.model import Model, as_model
from fastnn._search.checks import check_options
from fastnn._search.exact_index import ALGORITHMS
from fastnn._search.index import Neighbors


def search(
    data: Any,
    queries: Any,
    k: int = 1,
    *,
    metric: MetricName = "euclidean",
    p: float = 2,
    algorithm: AlgorithmName = "auto",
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
    own_rows = queries is None
    model = as_model(metric, p, threads=threads)._replace(progress=progress)
    rows = training_blocks(data, "data", model.metric)
    job = _job(
        neighbour_count(k, len(rows) - own_rows),
        model,
        rows,
        ("data", "data" if own_rows else "queries"),
        algorithm=one_of(algorithm, "algorithm", ALGORITHMS),
        own_rows=own_rows,
    )
    queries = rows if own_rows else in_training_order(queries, "queries", column_names(data))
    graph = Graph(job, rows, query_blocks(queries, "queries", rows, job.k, model.metric))
    return Neighbors(
        graph.result(job.distances, dtype=np.float64, ndim=2),
        graph.result(job.indices, dtype=np.int64, ndim=2),
    )


def nn_classify(
    training: Any,
    test: Any,
    k: int = 1,
    *,
    label_column: int | str = -1,
    metric: MetricName = "euclidean",
    p: float = 2,
    weights: WeightsName = "uniform",
    class_weight: Any = None,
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
    k, label_column, metric, p, weights, class_weight, scale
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
    model = as_model(metric, p, weights, class_weight, scale, threads)
    data = labelled_blocks(training, label_column, "training", model)
    return _predictions(data, test, k, model, regress=False)


def nn_regress(
    training: Any,
    test: Any,
    k: int = 1,
    *,
    label_column: int | str = -1,
    metric: MetricName = "euclidean",
    p: float = 2,
    weights: WeightsName = "uniform",
    scale: bool = False,
    threads: int | None = None,
) -> Lazy:
    """Predict each test row's target as the mean of its k nearest rows' targets, lazily.

    Parameters
    ----------
    training, test, k, label_column, metric, p, weights, scale, threads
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
    model = as_model(metric, p, weights, None, scale, threads)
    data = labelled_blocks(training, label_column, "training", model)
    return _predictions(data, test, k, model, regress=True)


def _predictions(training: Training, test: Any, k: int, model: Model, regress: bool) -> Lazy:
    data, encoding, labels = training
    k = neighbour_count(k, len(data.features))
    votes = k > 1 and not regress
    if votes and labels is not None:
        check_classes(labels, "training", "use nn_regress", held_out=False)
    details = {"regress": regress, "checks_classes": votes and labels is None}
    job = _job(k, model, data.features, ("training", "test"), **details)
    test = in_training_order(test, "test", data.names, data.label_name)
    test = encoded_queries(test, "test", encoding, model.metric)
    queries = query_blocks(test, "test", data.features, k, model.metric, labelled=True)
    graph = Graph(job, data.features, queries, data.labels)
    dtype = np.float64 if regress else data.labels.dtype
    return graph.result(job.predictions, graph.classes, dtype=dtype, ndim=1)


def _job(k: int, model: Model, rows: Lazy, names: tuple[str, str], **details: Any) -> Job:
    # `use_backend` is local to this thread, so the tasks have to be told.
    backend = None if _choice.backend is None else _choice.backend.name
    job = Job(k, model._replace(threads=as_threads(model.threads) or 1), backend, names, **details)
    check_options(model.metric, job.algorithm, rows.shape[1], False, names[0])
    return job
