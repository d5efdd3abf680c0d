"""One batch of queries on its way down to a backend."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol

import numpy as np

from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.collector import Collector, Result
from fastnn._contract.csr import Csr
from fastnn._contract.rows import Rows


@dataclass(slots=True, eq=False)
class Request(Generic[Result]):
    """Its arrays are contiguous, and nothing changes them."""

    queries: Rows | Csr
    """At least one. If they are the searcher's own rows, a backend can use symmetry."""
    collector: Collector[Result]
    threads: int
    thresholds: Floats | None = None
    """For each query, the largest key wanted. A radius search always has them."""
    skip: Ints | None = None
    """For each query, the first and one past the last row of a range to leave out. Ranges may
    reach beyond the rows."""
    allowed: Array | None = None
    """For each row, a boolean that says whether any query may return it."""
    has_tiny: bool = False
    """Whether a query has a value so small that a squared difference could underflow."""
    row_groups: Array | None = None
    query_groups: Array | None = None
    """Both int32, or both None. A query may not return the rows of its own group."""
    classes: Array | None = None
    """Each row's class, from 0, if only the class with most of a query's k rows matters. A searcher
    that proves a class's majority may then return any k rows of it, with keys of 0."""

    @property
    def longest_skip(self) -> int:
        return 0 if self.skip is None else max(0, int(np.diff(self.skip).max()))

    def asking(self, collector: Collector[Any], thresholds: Floats | None) -> "Request[Any]":
        """The same queries and filters, with another collector and thresholds, and no `classes`."""
        return replace(self, collector=collector, thresholds=thresholds, classes=None)

    def of_queries(self, chosen: slice | Ints) -> "Request[Result]":
        """The same request for some of the queries. A slice must have no step."""
        return replace(
            self,
            queries=self.queries.subset(chosen),
            thresholds=None if self.thresholds is None else self.thresholds[chosen],
            skip=None if self.skip is None else self.skip[chosen],
            query_groups=None if self.query_groups is None else self.query_groups[chosen],
        )

    def of_rows(self, numbers: Ints | range) -> "Request[Result] | None":
        """The same request for the rows with these ascending numbers, counted from 0.

        None if no query may return any of them.
        """
        skip, allowed = self.skip, self.allowed
        if skip is not None:
            skip = places_among(numbers, skip)
            if (skip[:, 1] - skip[:, 0]).min() == len(numbers):
                return None
        if allowed is not None:
            allowed = take(allowed, numbers)
            passing = np.count_nonzero(allowed)
            if not passing:
                return None
            allowed = allowed if passing < len(numbers) else None
        groups = None if self.row_groups is None else take(self.row_groups, numbers)
        return replace(self, skip=skip, allowed=allowed, row_groups=groups, classes=None)

    def in_batches(self, size: int, search: Callable[["Request[Result]"], Result]) -> Result:
        """The answer from searching at most `size` queries at a time."""
        count = self.queries.shape[0]
        if count <= size:
            return search(self)
        answers = (search(self.of_queries(part)) for part in slices(count, size))
        return self.collector.concatenate(answers, count)


class Searcher(Protocol):
    """Training rows, ready to be searched from any number of threads."""

    def search(self, request: Request[Result]) -> Result:
        """The result's arrays are new, so the caller may change them."""


def places_among(numbers: Ints | range, wanted: Ints) -> Ints:
    """For each wanted number, the place of the first of these ascending ones that is no smaller."""
    if isinstance(numbers, range):
        return np.minimum(np.maximum(wanted - numbers.start, 0), len(numbers))
    return numbers.searchsorted(wanted).astype(np.int64, copy=False)


def take(values: Array, numbers: Ints | range) -> Array:
    return values[slice(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers]
