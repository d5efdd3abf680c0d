"""Sparse search in NumPy: dot products through an inverted index, then exact keys."""

import functools

import numpy as np

from fastnn._backends.numpy import screen
from fastnn._backends.numpy.accumulators import Accumulator, Scores, accumulate
from fastnn._backends.numpy.exact_products import are_small_integers, repeated_sums
from fastnn._base.slicing import slices
from fastnn._base.types import Floats, Ints
from fastnn._contract.collector import Result
from fastnn._contract.csr import Csr, expand_ranges
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request

_SCORES_PER_BLOCK = 2**18
_ENTRIES_AT_ONCE = 2**20


class SparseSearcher:
    def __init__(self, rows: Csr, metric: Metric, overlapping_only: bool) -> None:
        self._rows = rows
        self._metric = metric
        self._overlapping_only = overlapping_only
        by_column = np.argsort(rows.columns, kind="stable")
        self._columns = rows.columns[by_column]
        self._posted_rows = rows.entry_rows()[by_column]
        self._posted_values = rows.values[by_column]
        self._squares = rows.squared_norms()
        self._lengths = np.diff(rows.starts)
        self._longest = int(self._lengths.max())
        self._are_integers = are_small_integers(rows.values, max(1, rows.width))
        first = rows.values[:1]
        # Its square must be a normal number, for a dot product to tell how many terms it has.
        is_uniform = len(first) and abs(first[0]) > 1e-100 and (rows.values == first).all()
        self._only_value = float(first[0]) if is_uniform else None

    def search(self, request: Request[Result]) -> Result:
        return accumulate(request, self._scan)

    def _scan(self, request: Request[Result], accumulator: Accumulator[Result]) -> None:
        assert isinstance(request.queries, Csr)
        rows = np.arange(len(self._rows), dtype=np.int64)
        for part in slices(len(request.queries), _SCORES_PER_BLOCK // len(rows)):
            queries = request.queries[part]
            terms = self._longest + int(np.diff(queries.starts).max())
            dots = np.stack([self._dots(queries[i : i + 1]) for i in range(len(queries))])
            keys = self._keys_from_dots(queries, terms, dots)
            scores = self._scores(queries, terms, dots) if keys is None else None
            block, mark = (keys, np.nan) if scores is None else (scores.values, -np.inf)
            assert block is not None
            if self._overlapping_only:
                block[dots == 0] = mark
            if request.allowed is not None:
                block[:, ~request.allowed] = mark
            if scores is None:
                accumulator.take_keys(part, rows, block)
            else:
                pair_keys = functools.partial(self._pair_keys, queries, terms)
                accumulator.take_scores(part, rows, scores, pair_keys, may_decline=False)

    def _keys_from_dots(self, queries: Csr, terms: int, dots: Floats) -> Floats | None:
        """The exact keys, if the dot products decide them. See `exact_products`."""
        if self._metric.key == "inner_product":
            return 0.0 - dots
        if self._are_integers and are_small_integers(queries.values, max(1, queries.width)):
            return queries.squared_norms()[:, None] + self._squares - 2 * dots
        if self._only_value is not None and (queries.values == self._only_value).all():
            square = self._only_value * self._only_value
            shared = np.rint(dots / square).astype(np.int64)
            differing = np.diff(queries.starts)[:, None] + self._lengths - 2 * shared
            keys: Floats = repeated_sums(square, terms)[differing]
            return keys
        return None

    def _scores(self, queries: Csr, terms: int, dots: Floats) -> Scores:
        """As in `EuclideanScreen`, with no centre or scale, and `terms` for both t and d."""
        slack = screen.slack(terms, terms, np.float64)
        scores = dots - self._squares * ((1 - slack) / 2)
        offsets, halves = queries.squared_norms() * ((1 - slack) / 2), np.full(len(queries), 0.5)
        return Scores(scores, lambda given: screen.floors(given, offsets, halves, terms, scores))

    def _dots(self, query: Csr) -> Floats:
        """Each row's products are added in the order of their columns."""
        starts = np.searchsorted(self._columns, query.columns)
        lengths = np.searchsorted(self._columns, query.columns, side="right") - starts
        postings = expand_ranges(starts, lengths)
        products = self._posted_values[postings] * np.repeat(query.values, lengths)
        dots = np.bincount(self._posted_rows[postings], products, len(self._rows))
        return dots.astype(np.float64, copy=False)

    def _pair_keys(self, queries: Csr, terms: int, query: Ints, row: Ints) -> Floats:
        keys = np.empty(len(query))
        for part in slices(len(query), _ENTRIES_AT_ONCE // max(1, terms)):
            keys[part] = _squared_distances(queries[query[part]], self._rows[row[part]])
        return keys


def _squared_distances(left: Csr, right: Csr) -> Floats:
    """Between matching rows. Columns that both lack add nothing, so this is the dense sum."""
    pairs = np.concatenate([left.entry_rows(), right.entry_rows()])
    if not len(pairs):
        return np.zeros(len(left))
    columns = np.concatenate([left.columns, right.columns])
    order = np.lexsort((columns, pairs))
    pairs, columns = pairs[order], columns[order]
    firsts = np.flatnonzero(np.diff(pairs, prepend=-1) | np.diff(columns, prepend=-1))
    differences = np.add.reduceat(np.concatenate([left.values, -right.values])[order], firsts)
    # bincount adds in the order given.
    return np.bincount(pairs[firsts], differences * differences, len(left)).astype(
        np.float64, copy=False
    )
