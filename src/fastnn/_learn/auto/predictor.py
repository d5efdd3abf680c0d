"""A fitted self-tuning model: from a user's table to predictions and their reasons."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastnn._backends.registry import current_backend
from fastnn._base.extras import needs_extra
from fastnn._base.resources import refuse_huge_output
from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.metric import as_metric
from fastnn._inputs.encoding import Encoding
from fastnn._learn import loops
from fastnn._learn.auto import calibration
from fastnn._learn.auto.table import Source, index_of, refuse_extremes
from fastnn._learn.auto.tuner import Tuned
from fastnn._search.exact_index import ExactIndex
from fastnn._search.searchable import as_distances

_NEIGHBOURS_PER_BATCH = 2**21


class Classes(NamedTuple):
    """Votes count in codes, which number the classes in order of their first training rows."""

    labels: Array
    """Sorted."""
    places: Ints
    """Each code's place among `labels`."""
    weights: Floats
    """By code."""


class _Batch(NamedTuple):
    queries: slice
    distances: Floats
    rows: Ints


@dataclass(eq=False)
class TunedModel:
    parameters: dict[str, Any]
    """Those of `as_options`, as the user gave them."""
    encoding: Encoding
    source: Source
    truth: Array
    """Each training row's code or target."""
    classes: Classes | None
    tuned: Tuned
    _indexes: dict[str, ExactIndex] = field(default_factory=dict, init=False, repr=False)

    @property
    def column_names(self) -> list[str]:
        named = self.encoding.by_name
        return [each.name if named else f"x{i}" for i, each in enumerate(self.encoding.fields)]

    @property
    def left_out(self) -> dict[str, str]:
        fields = zip(self.column_names, self.encoding.fields, strict=True)
        return {name: each.left_out for name, each in fields if each.left_out}

    @property
    def importances(self) -> Floats:
        """One per input column, summing to 1."""
        sources, parts = self.encoding.sources, self.tuned.importances
        totals = np.bincount(sources, parts if parts.any() else parts + 1, len(self.column_names))
        shares: Floats = totals / totals.sum()
        return shares

    def predict(self, X: Any, threads: int | None = None) -> Array:
        features = self._features(X)
        found = np.empty(len(features), self.truth.dtype)
        for batch in self._search(features, threads):
            found[batch.queries] = self._answers(batch)
        return self.labels_of(found)

    def labels_of(self, truth: Array) -> Array:
        """Codes as the user's labels. Targets stay as they are."""
        return truth if self.classes is None else self.classes.labels[self.classes.places[truth]]

    def probabilities(self, X: Any, threads: int | None = None) -> Floats:
        """In the order of the sorted classes. The largest is always the predicted class's."""
        assert self.classes is not None
        features, places = self._features(X), self.classes.places
        refuse_huge_output(len(features) * len(places) // 2)
        found = np.empty((len(features), len(places)))
        for batch in self._search(features, threads):
            shares, queries = self._shares(batch), np.arange(len(batch.rows), dtype=np.int64)
            cells = places[self.truth[batch.rows[:, : shares.shape[1]]]]
            cells += len(places) * queries[:, None]
            totals: Array = np.bincount(cells.ravel(), shares.ravel(), len(queries) * len(places))
            table = calibration.smoothed(totals, self.tuned.smoothing, len(places))
            table = table.reshape(len(queries), len(places))
            # A tied vote goes to the nearest class, which argmax can see only if it leads.
            winners = queries, places[self._answers(batch)]
            own, table[winners] = table[winners], 0
            table[winners] = np.maximum(own, np.nextafter(table.max(axis=1), 1))
            found[batch.queries] = np.minimum(table, 1)
        return found

    def intervals(self, X: Any, coverage: Any, threads: int | None = None) -> Floats:
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise ValueError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r:.60}")
        features, tuned = self._features(X), self.tuned
        factor = calibration.interval_factor(tuned.error_ratios, float(coverage))
        found = np.empty((len(features), 2))
        for batch in self._search(features, threads, calibration.SPREAD_NEIGHBOURS):
            means = self._answers(batch)
            spreads = calibration.spreads(self.truth[batch.rows], means, tuned.setting.n_neighbors)
            reach = factor * (spreads + tuned.spread_floor)
            found[batch.queries] = np.column_stack([means - reach, means + reach])
        return found

    def explain(self, X: Any, threads: int | None = None) -> Any:
        """A DataFrame with a row for each query and neighbour."""
        with needs_extra("tables", "explain"):
            import pandas

        features, k = self._features(X), self.tuned.setting.n_neighbors
        count, names = len(features), self.column_names
        refuse_huge_output(count * k * (len(names) + 5))
        distances, shares = np.empty((2, count, k))
        rows: Ints = np.empty((count, k), dtype=np.int64)
        for batch in self._search(features, threads):
            distances[batch.queries], shares[batch.queries] = (
                batch.distances[:, :k],
                self._shares(batch),
            )
            rows[batch.queries] = batch.rows[:, :k]
        rows, queries = rows.ravel(), np.arange(count, dtype=np.int64).repeat(k)
        labels, query_index = self.labels_of(self.truth[rows]), index_of(X)
        first = {
            "query": queries if query_index is None else query_index[queries],
            "row": rows if self.source.row_labels is None else self.source.row_labels[rows],
        }
        last = {"label": labels, "distance": distances.ravel(), "share": shares.ravel()}
        names = [f"{name} (feature)" if name in first | last else name for name in names]
        columns = [*first.values(), *(cells[rows] for cells in self.source.columns), *last.values()]
        frame = pandas.DataFrame(dict(enumerate(columns)))
        return frame.set_axis([*first, *names, *last], axis=1)

    def _features(self, X: Any) -> Array:
        features = self.encoding.transform(X, "X")
        refuse_extremes(features, self.encoding)
        return features

    def _search(self, features: Array, threads: int | None, least: int = 0) -> Iterator[_Batch]:
        """The lists have a neighbour beyond the k-th, if there is one, for the kernel."""
        space, points, setting = self.tuned.space, self.tuned.points, self.tuned.setting
        metric, backend = as_metric(setting.metric), current_backend().name
        if backend not in self._indexes:
            self._indexes[backend] = ExactIndex(points, metric, threads=threads, reused=True)
        length = min(max(setting.n_neighbors + 1, least), len(points))
        for part in slices(len(features), _NEIGHBOURS_PER_BATCH // length):
            queries = space.points(features[part], points.dtype)
            keys, rows = self._indexes[backend].nearest(queries, length, name="X", threads=threads)
            yield _Batch(part, as_distances(metric, keys), rows)

    def _answers(self, batch: _Batch) -> Array:
        """Means, or the codes of the winners."""
        k, _, kernel, _ = self.tuned.setting
        offered = self.truth[batch.rows]
        if self.classes is None:
            return loops.means(batch.distances, offered, k, kernel)
        weights = self.classes.weights
        return loops.tally(batch.distances, offered, offered[:, 0], weights, k, kernel).winners

    def _shares(self, batch: _Batch) -> Floats:
        k, _, kernel, _ = self.tuned.setting
        weights = loops.kernel_weights(batch.distances, k, kernel)
        if self.classes is not None:
            weights *= self.classes.weights[self.truth[batch.rows[:, :k]]]
        return weights / loops.row_sums(weights)[:, None]
