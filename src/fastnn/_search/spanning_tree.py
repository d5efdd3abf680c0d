"""The exact minimum spanning tree, by Borůvka's method on a neighbour graph.

An edge's weight is the largest of the distance between its rows and their two core distances
(mutual reachability). Equal weights are ordered by their pairs of rows, so the tree is unique.

In each round, components take the lightest edge that leaves them. The *known* edges are those of
the graph and of later searches. Each row has a *bound*: no unknown edge from it to another
component is lighter. At first that is the row's last distance in the graph. A component's lightest
known edge is certain if all its rows' bounds are above it. Rows with lower or equal bounds are
searched again, among the other components, which adds known edges and raises the bounds.

The graph reaches every core distance, so an unknown edge weighs exactly its distance. That is why
searches by plain distance are enough.
"""

import numpy as np

from fastnn._backends.registry import in_default_float_mode
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.results import NO_ROW
from fastnn._search.exact_index import ExactIndex
from fastnn._search.forest import (
    MAX_ROWS,
    Edges,
    Graph,
    crossing_edges,
    join,
    lightest_listed,
    offer_edges,
)
from fastnn._search.separation import Separation
from fastnn._search.subsets import copies, index_of_rows, nearest_outside, rows_at

# With few features a second search is cheap and a longer list is not. With many, it is the reverse.
_MAX_NARROW_FEATURES = 12
_MIN_NARROW_NEIGHBOURS = 6
_MIN_WIDE_NEIGHBOURS = 10
_SAMPLED_ROWS = 64
_MIN_ROWS_TO_SAMPLE = 512  # per neighbour
_MIN_CLEARANCE = 1 + 1e-9  # a smaller ratio is treated as a tie, broken only by rounding
_MIN_SHARE_BEYOND = 0.8
_MAX_HARMLESS_COPIES = 64
_MIN_CERTAIN_SHARE = 0.2  # of the components, for a round to need no search
_ROWS_PER_PROBE = 6
_ROWS_PER_FIRST_PROBE = 64  # in a component with no known edge
_MIN_PROBES = 32
_PROBE_REACH = 4  # times the component's lightest known edge
_FIRST_LIST_LENGTH = 4


def spanning_tree(index: ExactIndex, min_samples: int) -> Edges:
    """The edges, lightest first. It needs at least two rows, and at least `min_samples`."""
    if index.size > MAX_ROWS:
        raise ValueError(f"a spanning tree can have {MAX_ROWS} rows at most")
    return in_default_float_mode(_tree_with_copies, index, min_samples)


def _tree_with_copies(index: ExactIndex, min_samples: int) -> Edges:
    firsts, ranks = copies(index)
    needed = max(2, min_samples)
    if ranks.max() < needed + _MAX_HARMLESS_COPIES:
        return _Boruvka(index, min_samples).tree().sorted()

    # No search can tell copies apart, so leave out those that no core distance needs. Every copy
    # but the first is a leaf: any other edge of it closes a cycle with earlier edges of the first.
    # These leaves all hang from the same row, by the same weight.
    kept, surplus = np.flatnonzero(ranks < needed), np.flatnonzero(ranks >= needed)
    tree = _Boruvka(index_of_rows(index, kept), min_samples).tree()
    low, high = (kept[end] for end in tree.ends())
    to_copy = np.flatnonzero(ranks[high])
    edge_of_first = np.empty(index.size, dtype=np.int64)
    edge_of_first[firsts[high[to_copy]]] = to_copy
    like = edge_of_first[firsts[surplus]]
    leaves = Edges.between(low[like], surplus, tree.weights[like])
    return Edges.concatenate([Edges.between(low, high, tree.weights), leaves]).sorted()


def _list_length(index: ExactIndex, min_samples: int) -> int:
    """How many neighbours the graph lists. Most lists should end beyond their core distance."""
    least = min_samples + min_samples // 5
    if index.rows.shape[1] > _MAX_NARROW_FEATURES:
        return max(least, _MIN_WIDE_NEIGHBOURS)
    least = max(least, _MIN_NARROW_NEIGHBOURS)
    if index.size < _MIN_ROWS_TO_SAMPLE * least:
        return least
    # On a lattice many rows tie at the core distance. In these lists a row counts itself.
    sample = np.arange(0, index.size, index.size // _SAMPLED_ROWS, dtype=np.int64)
    keys = index.nearest(rows_at(index, sample), 2 * least + _MIN_NARROW_NEIGHBOURS).keys
    is_beyond = keys[:, least:] > _MIN_CLEARANCE * keys[:, max(min_samples, 2) - 1, None]
    return least + int((is_beyond.mean(axis=0) >= _MIN_SHARE_BEYOND).argmax())


class _Boruvka:
    def __init__(self, index: ExactIndex, min_samples: int) -> None:
        self._index, self._metric, self._backend = index, index.metric, index.backend
        keys, rows = index.nearest(None, min(_list_length(index, min_samples), index.size - 1))
        graph = Graph(self._metric.report(keys), rows)
        self._cores = np.zeros(index.size)
        if min_samples > 1:
            self._cores[:] = graph.distances[:, min_samples - 2]
        self._bounds = graph.distances[:, -1].copy()
        self._components = np.arange(index.size, dtype=np.int32)
        self._lightest = lightest_listed(graph, self._cores, self._backend)
        """For each component, the lightest known edge that leaves it."""
        # The first round reads the graph in place, and leaves few of its edges worth copying.
        self._taken = [self._merge(self._lightest.weights < self._bounds)]
        self._known = [crossing_edges(graph, self._cores, self._components, self._backend)]
        self._separation = Separation(index, graph)

    def tree(self) -> Edges:
        while (count := len(self._lightest.weights)) > 1:
            known, self._known = Edges.concatenate(self._known), []
            self._add(known)
            doubtful = np.flatnonzero(self._bounds <= self._lightest.weights.take(self._components))
            own = self._components[doubtful]
            doubts = np.bincount(own, minlength=count)
            is_certain = doubts == 0
            if np.count_nonzero(is_certain) < _MIN_CERTAIN_SHARE * count:
                # Skip the component with most rows in doubt. The others' edges will reach it.
                waiting = doubts.argmax()
                self._settle(doubtful[own != waiting])
                is_certain = np.arange(count, dtype=np.int64) != waiting
            self._taken.append(self._merge(is_certain))
        return Edges.concatenate(self._taken)

    def _add(self, edges: Edges) -> None:
        self._known.append(offer_edges(edges, self._components, self._lightest, self._backend))

    def _merge(self, is_certain: Array) -> Edges:
        """Join these components along their lightest edges, and return each such edge once."""
        own = np.flatnonzero(is_certain)
        edges = self._lightest.take(own)
        left, right = (self._components[end] for end in edges.ends())
        other = np.where(left == own, right, left)
        is_repeat = (other < own) & is_certain[other] & (self._lightest.pairs[other] == edges.pairs)
        labels = join(len(is_certain), left, right, self._backend)
        self._components = labels.take(self._components)
        self._lightest = Edges.blank(int(labels.max()) + 1)
        return edges.take(np.flatnonzero(~is_repeat))

    def _settle(self, rows: Ints) -> None:
        """Search until none of these rows can have an edge before its component's lightest."""
        is_isolated = np.isinf(self._lightest.weights).take(self._components[rows])
        rows = self._probe(rows[is_isolated][::_ROWS_PER_FIRST_PROBE], rows)
        rows = self._probe(rows[::_ROWS_PER_PROBE], rows)
        k, minds_ties = _FIRST_LIST_LENGTH, False
        while len(rows):
            weights = self._lightest.weights
            ends = self._ends_of_ties(rows) if minds_ties else None
            rows = self._still_doubtful(rows[self._search(rows, k, weights, ends)[1]])
            k, minds_ties = 4 * k, True

    def _still_doubtful(self, rows: Ints) -> Ints:
        return rows[self._bounds[rows] <= self._lightest.weights.take(self._components[rows])]

    def _probe(self, probes: Ints, rows: Ints) -> Ints:
        """Search far from a few of the rows, and return those that are then still in doubt."""
        if len(probes) < _MIN_PROBES:
            return rows
        nearest = self._search(probes, 1, _PROBE_REACH * self._lightest.weights)[0]
        self._separation.raise_around(probes, nearest, self._bounds)
        return self._still_doubtful(rows)

    def _ends_of_ties(self, rows: Ints) -> Ints:
        """For each row, the first row number that is too large to be its partner in a better edge.

        A row whose bound equals its component's lightest edge can only tie with that edge, and then
        needs a smaller pair. Without this limit, it would have to list all the rows that tie.
        """
        lightest = self._lightest.take(self._components[rows])
        low, high = lightest.ends()
        ends = np.where(rows == low, high, low + (rows < high))
        is_limited = (self._bounds[rows] == lightest.weights) & (rows >= low)
        return np.where(is_limited, ends, self._index.size)

    def _search(
        self, rows: Ints, k: int, radii: Floats, ends: Ints | None = None
    ) -> tuple[Floats, Array]:
        """Add each row's first k edges that leave its component, within that component's radius.

        With `ends`, each row sees only the rows before its own end. It returns, for each row, a
        lower bound on the distance to the rows that it did not list, and whether its list was full.
        """
        own, size = self._components[rows], self._index.size
        with np.errstate(under="ignore"):
            bounds = np.nextafter(radii, np.inf)[own]
        thresholds = self._metric.largest_keys(radii)[own]
        skip = None if ends is None else np.column_stack([ends, np.full_like(ends, size)])
        is_full = np.empty(len(rows), dtype=bool)
        for part, lists in nearest_outside(
            self._index, self._components, rows, k, thresholds, skip
        ):
            distances = self._metric.report(lists.keys)
            is_full[part] = lists.rows[:, -1] != NO_ROW
            np.copyto(bounds[part], distances[:, -1], where=is_full[part])
            places = np.flatnonzero(lists.rows != NO_ROW)
            one, other = rows[part][places // k], lists.rows.take(places)
            cores = np.maximum(self._cores[one], self._cores[other])
            self._add(Edges.between(one, other, np.maximum(distances.take(places), cores)))
        if ends is not None:
            bounds[ends < size] = 0
        self._bounds[rows] = np.maximum(self._bounds[rows], bounds)
        return bounds, is_full
