"""One batch of queries on its way to a backend."""

from dataclasses import dataclass
from typing import Generic

import numpy as np

from fastnn._base.types import Floats, Ints
from fastnn._contract.collector import Collector, Result
from fastnn._contract.csr import Csr
from fastnn._contract.filter import NO_FILTER, Filter
from fastnn._contract.rows import Rows


@dataclass(slots=True, eq=False)
class Request(Generic[Result]):
    queries: Rows | Csr
    """At least one, and sparse if the searcher's rows are. In a search of the rows against each
    other it is the very object that the searcher was given, which lets a backend use symmetry."""
    collector: Collector[Result]
    threads: int
    thresholds: Floats | None = None
    """Per query, the largest key wanted. `Within` and `Count` always have them."""
    filter: Filter = NO_FILTER

    def of_queries(self, chosen: slice | Ints) -> "Request[Result]":
        return Request(
            self.queries.subset(chosen),
            self.collector,
            self.threads,
            None if self.thresholds is None else np.ascontiguousarray(self.thresholds[chosen]),
            self.filter.of_queries(chosen),
        )
