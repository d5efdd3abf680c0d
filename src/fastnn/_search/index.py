"""The public search: `search`, `Index` and `Neighbors`."""

import functools
import os
import threading
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from fastnn._backends.registry import current_backend, in_default_float_mode
from fastnn._base.arguments import is_whole, neighbour_count, one_of, whole_number
from fastnn._base.resources import as_threads
from fastnn._base.types import AlgorithmName, Floats, Ints
from fastnn._contract.backend import Setup
from fastnn._contract.collector import Nearest
from fastnn._contract.csr import Csr
from fastnn._contract.metric import MetricName, as_metric
from fastnn._inputs.columns import Names, column_names, in_training_order
from fastnn._inputs.features import LazyRows, Matrix, as_queries, as_training
from fastnn._inputs.numbers import warn_if_narrowed
from fastnn._search import stored
from fastnn._search.exact_index import ALGORITHMS, ExactIndex, index_with
from fastnn._search.row_numbers import as_mask, as_row_numbers, as_rows_to_remove
from fastnn._search.snapshot import Snapshot
from fastnn._search.spanning_tree import spanning_tree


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


# Twice as fast as the class's own constructor.
_neighbors: Callable[[Any], Neighbors] = functools.partial(tuple.__new__, Neighbors)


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
        "euclidean", "sqeuclidean", "cosine", "manhattan", "chebyshev", "minkowski",
        "inner_product" (minus the sum of products), "haversine" (on latitude and longitude in
        radians), "hamming" or "nan_euclidean" (which allows missing values).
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
    measure = as_metric(metric, p)
    rows = as_training(data, "data", measure)
    index = ExactIndex(rows, measure, algorithm=algorithm, threads=threads, reused=progress)
    k = neighbour_count(k, index.size - (queries is None))
    if queries is not None:
        if rows is not data:  # which may then have named columns
            queries = in_training_order(queries, "queries", column_names(data))
        queries = as_queries(queries, "queries", rows.shape[1], metric=measure)
    keys, found = index.collect(queries, Nearest(k), progress=progress)
    return _neighbors((in_default_float_mode(measure.report, keys), found))


class Index:
    """Rows prepared for many searches.

    Rows are numbered from 0 in the order of their arrival, and `len` counts those that remain. Any
    number of threads may use an index at once: a search sees it before a change or after it. It can
    be saved or pickled.

    Parameters
    ----------
    data : array-like or sparse matrix of shape (n, d)
        The training rows. With none, as in ``np.empty((0, d))``, it is an index to add to.
    metric, p, algorithm, threads
        As in `fastnn.search`.
    copy : bool, default True
        With ``False`` the index borrows `data`, which must then never change. Use it for a
        memory-mapped array that does not fit in memory.

    Examples
    --------
    >>> index = fastnn.Index([[0], [1], [5]])
    >>> index.search([4], k=2).indices
    array([[2, 1]])
    """

    _snapshot: Snapshot
    _names: Names
    _changing: threading.Lock

    def __init__(
        self,
        data: Any,
        *,
        metric: MetricName = "euclidean",
        p: float = 2,
        algorithm: AlgorithmName = "auto",
        threads: int | None = None,
        copy: bool = True,
    ) -> None:
        shape: Any = getattr(data, "shape", ())
        is_empty = len(shape) == 2 and shape[0] == 0 < shape[1]
        measure = as_metric(metric, p)
        if is_empty:
            rows = as_queries(data, "data", shape[1], metric=measure)
        else:
            rows = as_training(data, "data", measure)
        if copy and not isinstance(rows, Csr):  # sparse rows were copied by their conversion
            rows = np.array(rows[:], order="C")
        one_of(algorithm, "algorithm", ALGORITHMS)
        setup = Setup(measure, current_backend(), algorithm, as_threads(threads))
        self._hold(Snapshot.of(setup, rows, borrowed=not copy), column_names(data))

    @property
    def numbers(self) -> Ints:
        """The numbers of the remaining rows, in ascending order."""
        return self._snapshot.numbers()

    def rows(self, numbers: Any) -> Any:
        """Copy some of the remaining rows.

        Parameters
        ----------
        numbers : int or array-like of int
            Row numbers, in any order and shape, such as a search's `indices`.

        Returns
        -------
        ndarray or scipy.sparse.csr_array
            The shape of `numbers`, with an axis for the features added. A sparse index gives a
            matrix with one row for each number.

        Examples
        --------
        >>> fastnn.Index([[0.0], [1.0], [5.0]]).rows([2, 0]).tolist()
        [[5.0], [0.0]]
        """
        snapshot = self._snapshot
        chosen = as_row_numbers(numbers, snapshot.issued)
        distinct, places = np.unique(chosen, return_inverse=True)
        rows = snapshot.copy_rows(distinct)[places.ravel()]
        if isinstance(rows, Csr):
            from scipy.sparse import csr_array

            return csr_array((rows.values, rows.columns, rows.starts), rows.shape)
        return rows[0] if is_whole(numbers) else rows.reshape(*chosen.shape, rows.shape[1])

    def search(
        self,
        queries: Any,
        k: int = 1,
        *,
        where: Any = None,
        allow_fewer: bool = False,
        progress: bool = False,
    ) -> Neighbors:
        """Find each query's k nearest rows.

        Parameters
        ----------
        queries : array-like or sparse matrix of shape (m, d) or (d,), or None
            ``None`` searches each remaining row, in order, against the others.
        k : int, default 1
            How many neighbours.
        where : array-like of bool or int, optional
            The only rows that may be found: a mask with a place for every row number, removed rows
            included, or the numbers themselves.
        allow_fewer : bool, default False
            If fewer than k rows can be found, return as many columns as there are such rows,
            instead of raising ValueError.
        progress : bool, default False
            Show a tqdm bar on standard error.

        Returns
        -------
        Neighbors
            Distances and row numbers, each of shape (m, k).

        Examples
        --------
        >>> fastnn.Index([[0], [1], [5]]).search([4], where=[True, True, False]).indices
        array([[1]])
        """
        snapshot = self._snapshot
        mask = None if where is None else as_mask(where, snapshot.issued, snapshot.size)
        allowed = snapshot.size if mask is None else snapshot.count_allowed(mask)
        available = max(0, allowed - (queries is None))
        if allow_fewer:
            k = min(whole_number(k, "k"), available)
        elif mask is not None and whole_number(k, "k") > available:
            others = " besides the query itself" if queries is None and allowed else ""
            raise ValueError(
                f"k={k} is more than the {available} remaining rows that where allows{others}; "
                "allow more rows, ask for fewer, or pass allow_fewer=True"
            )
        else:
            k = neighbour_count(k, available)
        # With k = 0 there is nothing to find, but the queries are still checked.
        keys, rows = snapshot.collect(
            self._as_rows(queries), Nearest(k or 1), allowed=mask, progress=progress
        )
        if not k:
            return Neighbors(keys[:, :0], rows[:, :0])
        return _neighbors((in_default_float_mode(snapshot.setup.metric.report, keys), rows))

    def within(self, queries: Any, radius: Any, *, where: Any = None) -> list[Neighbors]:
        """Find the rows at most `radius` from each query.

        Parameters
        ----------
        queries : array-like or sparse matrix of shape (m, d) or (d,), or None
            ``None`` searches each remaining row, in order, against the others.
        radius : float or array-like of shape (m,)
            One for all queries, or one for each. It is compared with the reported distance, and
            the boundary is included.
        where : array-like of bool or int, optional
            The only rows that may be found: a mask with a place for every row number, removed rows
            included, or the numbers themselves.

        Returns
        -------
        list of Neighbors
            One per query, each with 1-D arrays, nearest first.

        Examples
        --------
        >>> fastnn.Index([[0], [1], [5]]).within([0], 1)
        [Neighbors(distances=array([0., 1.]), indices=array([0, 1]))]
        """
        snapshot = self._snapshot
        starts, keys, rows = snapshot.within(
            self._as_rows(queries),
            radius,
            allowed=None if where is None else as_mask(where, snapshot.issued, snapshot.size),
        )
        distances = in_default_float_mode(snapshot.setup.metric.report, keys)
        if len(starts) == 2:
            return [_neighbors((distances, rows))]
        return [_neighbors((distances[a:b], rows[a:b])) for a, b in pairwise(starts.tolist())]

    def count(self, queries: Any, radius: Any, *, where: Any = None) -> Ints:
        """Count the rows at most `radius` from each query, without storing them.

        Parameters
        ----------
        queries : array-like or sparse matrix of shape (m, d) or (d,), or None
            ``None`` searches each remaining row, in order, against the others.
        radius : float or array-like of shape (m,)
            One for all queries, or one for each. It is compared with the reported distance, and
            the boundary is included.
        where : array-like of bool or int, optional
            The only rows that may be found: a mask with a place for every row number, removed rows
            included, or the numbers themselves.

        Returns
        -------
        ndarray of int64, of shape (m,)
            The lengths of the lists that `within` gives.

        Examples
        --------
        >>> fastnn.Index([[0], [1], [5]]).count([[0], [9]], [1, 4]).tolist()
        [2, 1]
        """
        snapshot = self._snapshot
        return snapshot.count(
            self._as_rows(queries),
            radius,
            allowed=None if where is None else as_mask(where, snapshot.issued, snapshot.size),
        )

    def pairs(self, radius: float) -> tuple[Ints, Floats]:
        """Find each pair of rows that are at most `radius` apart, once.

        Parameters
        ----------
        radius : float
            Compared with the reported distance; the boundary is included.

        Returns
        -------
        rows : ndarray of int64, of shape (p, 2)
            Row numbers i < j, sorted by i and then by j.
        distances : ndarray of float64, of shape (p,)
            The distance of each pair.

        Examples
        --------
        >>> rows, distances = fastnn.Index([[0], [1], [5]]).pairs(4)
        >>> rows.tolist(), distances.tolist()
        ([[0, 1], [1, 2]], [1.0, 4.0])
        """
        snapshot = self._snapshot
        rows, keys = snapshot.pairs(radius)
        return rows, in_default_float_mode(snapshot.setup.metric.report, keys)

    def spanning_tree(self, min_samples: int = 1) -> tuple[Ints, Floats]:
        """Find the minimum spanning tree of the remaining rows.

        Of edges with equal distances, the smaller pair of row numbers is preferred, so there is
        only one answer. It needs a metric whose distances are never negative.

        Parameters
        ----------
        min_samples : int, default 1
            Above 1, the tree is that of HDBSCAN's mutual reachability: the distance between two
            rows is raised to the core distance of either. A row's core distance is that to its
            `min_samples`-th nearest row, counting itself.

        Returns
        -------
        rows : ndarray of int64, of shape (n - 1, 2)
            Row numbers i < j, sorted by distance, then by i and then by j.
        distances : ndarray of float64, of shape (n - 1,)
            The distance of each pair.

        Examples
        --------
        >>> rows, distances = fastnn.Index([[0], [5], [1]]).spanning_tree()
        >>> rows.tolist(), distances.tolist()
        ([[0, 2], [1, 2]], [1.0, 4.0])
        """
        snapshot = self._snapshot
        metric = snapshot.setup.metric
        if metric.negative_keys:
            raise ValueError(
                f"a spanning tree needs distances from 0 up, and those of metric={metric.name!r} "
                "may be negative; use metric='cosine'"
            )
        min_samples = whole_number(min_samples, "min_samples")
        if min_samples > max(1, snapshot.size):
            raise ValueError(
                f"min_samples={min_samples} is more than the {snapshot.size} rows of the index; "
                "lower it, or add more rows"
            )
        if snapshot.size < 2:
            return np.empty((0, 2), dtype=np.int64), np.empty(0)
        numbers = snapshot.numbers()
        index = snapshot.segments[0].index
        if index.size != snapshot.size or len(snapshot.segments) > 1:
            index = index_with(snapshot.copy_rows(numbers), snapshot.setup)
        elif isinstance(index.rows, LazyRows):
            index = index_with(index.rows, snapshot.setup, in_place=True)
        tree = spanning_tree(index, min_samples)
        return numbers.take(np.column_stack(tree.ends())), tree.weights

    def add(self, rows: Any) -> Ints:
        """Add a copy of some rows. If any is refused, none is added.

        Rows that the index's type cannot hold exactly keep a wider type. Integers that even float64
        would round are refused, and wider floats are rounded with a warning.

        Parameters
        ----------
        rows : array-like or sparse matrix of shape (m, d) or (d,)
            In any form that queries may have.

        Returns
        -------
        ndarray of int64, of shape (m,)
            Their row numbers, which follow all that were given out before.

        Examples
        --------
        >>> index = fastnn.Index([[0], [1]])
        >>> index.add([[5], [7]]).tolist()
        [2, 3]
        """
        matrix = self._as_rows(rows, "rows")
        if matrix is None:
            raise ValueError("rows must be a 2-D table of numbers, not None")
        warn_if_narrowed(rows, "rows")
        block = matrix[:] if isinstance(matrix, LazyRows) else matrix
        with self._changing:
            first = self._snapshot.issued
            self._snapshot = self._snapshot.with_rows(block)
        return np.arange(first, first + len(block), dtype=np.int64)

    def remove(self, numbers: Any) -> None:
        """Remove some rows. The others keep their numbers, and no number is used again.

        Parameters
        ----------
        numbers : int or array-like of int
            In any shape, such as a search's `indices`. If one of them is not the number of a
            remaining row, none is removed.

        Examples
        --------
        >>> index = fastnn.Index([[0], [1], [5]])
        >>> index.remove([1])
        >>> len(index), index.search([2], k=2).indices.tolist()
        (2, [[0, 2]])
        """
        chosen = as_rows_to_remove(numbers, self._snapshot.issued, len(self))
        with self._changing:
            self._snapshot = self._snapshot.without_rows(chosen)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the remaining rows, their numbers and the parameters to one file.

        Parameters
        ----------
        path : str or path-like
            Used as it is, with no suffix added. It is replaced whole, or not at all.
        """
        stored.save(self._snapshot, self._names, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, mmap: bool = False) -> Self:
        """Read a file that `save` wrote. A damaged or truncated one raises ValueError.

        Parameters
        ----------
        path : str or path-like
            The file. It holds no pickle, so loading runs no code from it.
        mmap : bool, default False
            Leave dense rows on disk. The file must not be edited while the index lives.

        Returns
        -------
        Index
            On the current backend. Changes to it do not reach the file.
        """
        index = cls.__new__(cls)
        index._hold(*stored.load(path, bool(mmap)))
        return index

    def __len__(self) -> int:
        return self._snapshot.size

    def __bool__(self) -> bool:
        """Always true, so that ``if index:`` still tells an index, even an empty one, from None."""
        return True

    def __repr__(self) -> str:
        snapshot = self._snapshot
        shape, setup = f"{snapshot.size} x {snapshot.empty.shape[1]}", snapshot.setup
        return f"<fastnn.Index: {shape}, {setup.metric.name}, {setup.backend.name}>"

    def __getstate__(self) -> dict[str, Any]:
        return stored.to_state(self._snapshot, self._names)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._hold(*stored.from_state(state))

    def _hold(self, snapshot: Snapshot, names: Names) -> None:
        self._snapshot = snapshot
        self._names = names
        self._changing = threading.Lock()

    def _as_rows(self, values: Any, name: str = "queries") -> Matrix | None:
        if values is None:
            return None
        values = values if self._names is None else in_training_order(values, name, self._names)
        snapshot = self._snapshot
        return as_queries(values, name, snapshot.empty.shape[1], metric=snapshot.setup.metric)
