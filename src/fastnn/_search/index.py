"""The public search: `search`, `Index` and `Neighbors`."""

import dataclasses
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.arguments import neighbour_count
from fastnn._base.types import Floats, Ints
from fastnn._contract.csr import Csr
from fastnn._contract.metric import as_metric
from fastnn._inputs.columns import column_names, in_training_order
from fastnn._inputs.features import LazyRows, Matrix, as_queries, as_training
from fastnn._search.exact_index import ExactIndex, own_rows

_PICKLE_FORMAT = 1


class Neighbors(NamedTuple):
    """Neighbours, nearest first; equal distances are in the order of their rows.

    Attributes
    ----------
    distances : ndarray of float64
        The distance to each neighbour.
    indices : ndarray of int64
        Each neighbour's row in the training data.
    """

    distances: Floats
    indices: Ints


Neighbors.__module__ = "fastnn"  # pickles name the class by its public path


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
    """Find each query's k nearest rows of `data`, exactly.

    Parameters
    ----------
    data : array-like or sparse matrix of shape (n, d)
        The training rows. A large memory-mapped array is read in chunks.
    queries : array-like or sparse matrix of shape (m, d) or (d,), or None
        ``None`` searches each row of `data` against the others.
    k : int, default 1
        How many neighbours.
    metric : str, default "euclidean"
        "euclidean", "sqeuclidean", "cosine", "manhattan", "chebyshev" or "minkowski".
    p : float, default 2
        The power of the Minkowski metric, at least 1.
    algorithm : {"auto", "brute", "kd_tree"}, default "auto"
        Changes the speed, never the answer.
    threads : int, optional
        By default, the cores that the process may use.
    progress : bool, default False
        Show a tqdm bar on standard error.

    Returns
    -------
    Neighbors
        Distances and indices, each of shape (m, k).

    Examples
    --------
    >>> fastnn.search([[0, 0], [3, 4], [6, 8]], [[6, 8]], k=2)
    Neighbors(distances=array([[0., 5.]]), indices=array([[2, 1]]))
    """
    index = Index.__new__(Index)
    index._names = column_names(data)
    index._finder = ExactIndex(
        as_training(data, "data"),
        as_metric(metric, p),
        algorithm=algorithm,
        threads=threads,
        reused=progress,
    )
    return index.search(queries, k, progress=progress)


class Index:
    """Training rows prepared for many searches.

    It can be pickled, and searched from several threads at once.

    Parameters
    ----------
    data : array-like or sparse matrix of shape (n, d)
        The training rows.
    metric, p, algorithm, threads
        As in `search`.
    copy : bool, default True
        With ``False`` the index borrows `data`, which must then never change. Use it for a
        memory-mapped array that does not fit in memory.

    Examples
    --------
    >>> index = fastnn.Index([[0], [1], [5]])
    >>> index.search([4], k=2).indices
    array([[2, 1]])
    """

    __module__ = "fastnn"  # pickles name the class by its public path

    def __init__(
        self,
        data: Any,
        *,
        metric: str = "euclidean",
        p: float = 2,
        algorithm: str = "auto",
        threads: int | None = None,
        copy: bool = True,
    ) -> None:
        rows = as_training(data, "data")
        if copy and not isinstance(rows, Csr):  # sparse rows were copied by their conversion
            rows = np.array(rows[:], order="C")
        self._names = column_names(data)
        self._finder = ExactIndex(
            rows, as_metric(metric, p), algorithm=algorithm, threads=threads, reused=True
        )

    def search(self, queries: Any, k: int = 1, *, progress: bool = False) -> Neighbors:
        """Find each query's k nearest rows.

        Parameters
        ----------
        queries : array-like or sparse matrix of shape (m, d) or (d,), or None
            ``None`` searches each training row against the others.
        k : int, default 1
            How many neighbours.
        progress : bool, default False
            Show a tqdm bar on standard error.

        Returns
        -------
        Neighbors
            Distances and indices, each of shape (m, k).
        """
        finder = self._finder
        k = neighbour_count(k, len(finder.rows) - (queries is None))
        matrix, skip = self._prepared(queries)
        keys, rows = finder.nearest(matrix, k, skip=skip, progress=progress)
        return Neighbors(finder.metric.report(keys), rows)

    def within(self, queries: Any, radius: float) -> list[Neighbors]:
        """Find the rows at most `radius` from each query.

        Parameters
        ----------
        queries : array-like or sparse matrix of shape (m, d) or (d,), or None
            ``None`` searches each training row against the others.
        radius : float
            Compared with the reported distance; the boundary is included.

        Returns
        -------
        list of Neighbors
            One a query, of 1-D arrays, nearest first.

        Examples
        --------
        >>> fastnn.Index([[0], [1], [5]]).within([0], 1)
        [Neighbors(distances=array([0., 1.]), indices=array([0, 1]))]
        """
        matrix, skip = self._prepared(queries)
        starts, keys, rows = self._finder.within(matrix, radius, skip=skip)
        distances = self._finder.metric.report(keys)
        return [Neighbors(distances[a:b], rows[a:b]) for a, b in pairwise(starts.tolist())]

    def __repr__(self) -> str:
        finder = self._finder
        rows, features = finder.rows.shape
        return f"<fastnn.Index: {rows} x {features}, {finder.metric.name}, {finder.backend.name}>"

    def __getstate__(self) -> dict[str, Any]:
        finder = self._finder
        rows = finder.rows[:] if isinstance(finder.rows, LazyRows) else finder.rows
        return {
            "format": _PICKLE_FORMAT,
            "data": dataclasses.asdict(rows) if isinstance(rows, Csr) else rows,
            "names": self._names,
            "metric": finder.metric.name,
            "p": finder.metric.power,
            "algorithm": finder.algorithm,
            "threads": finder.threads,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _PICKLE_FORMAT:
            raise ValueError(
                f"this Index was pickled in format {state['format']} by a newer fastnn; upgrade"
            )
        data = state["data"]
        self._names = state["names"]
        self._finder = ExactIndex(
            as_training(Csr(**data) if isinstance(data, dict) else data, "data"),
            as_metric(state["metric"], state["p"]),
            algorithm=state["algorithm"],
            threads=state["threads"],
            reused=True,
        )

    def _prepared(self, queries: Any) -> tuple[Matrix, Ints | None]:
        rows = self._finder.rows
        if queries is None:
            return rows, own_rows(len(rows))
        queries = in_training_order(queries, "queries", self._names)
        return as_queries(queries, "queries", rows.shape[1]), None
