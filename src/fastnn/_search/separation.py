"""Lower bounds on the distance from a row to the other components, which spare it a search."""

import numpy as np

from fastnn._base.types import Floats, Ints
from fastnn._search.exact_index import ExactIndex
from fastnn._search.forest import Graph

_MAX_NEIGHBOURS = 32
_RELATIVE_MARGIN = 1e-5
_UNDERFLOW_MARGIN = 1e-140
_ANGLE_MARGIN = 1e-12


class Separation:
    def __init__(self, index: ExactIndex, graph: Graph) -> None:
        self._metric = index.metric
        self._distances = np.ascontiguousarray(graph.distances[:, :_MAX_NEIGHBOURS])
        self._rows = np.ascontiguousarray(graph.rows[:, :_MAX_NEIGHBOURS])

    def raise_around(self, probes: Ints, nearest: Floats, bounds: Floats) -> None:
        """Raise the bounds of the probes' neighbours, by the triangle inequality.

        If no other component is nearer to a probe than D, none is nearer than D - d to a row at d
        from it. (If that row is itself in another component, D - d is not positive.) Squared and
        cosine distances obey this through their roots, cosine's zero rows included.

        Rounding: a computed distance, or its root, is within 1e-8 of its size plus 1e-150 of the
        true one. An angle is within 3e-7 of its size plus 1e-13, by the bound on chords in
        haversine.py. All three distances are at most D where it matters, so the margins cover the
        three errors many times. Minkowski's powers may underflow early, and distances over shared
        features do not obey the inequality, so those two get no bound.
        """
        metric = self._metric
        if metric.allows_nan or metric.key == "minkowski":
            return
        steps = self._distances.take(probes, axis=0)
        is_squared = (
            metric.key == "sqeuclidean" and metric.reported_as != "root" and not metric.reads_places
        )
        if is_squared:
            nearest, steps = np.sqrt(nearest), np.sqrt(steps)
        margin = _ANGLE_MARGIN if metric.reads_places else _UNDERFLOW_MARGIN
        with np.errstate(under="ignore"):
            raised = (nearest * (1 - _RELATIVE_MARGIN) - margin)[:, None] - steps
            if is_squared:
                raised *= np.abs(raised)
        np.maximum.at(bounds, self._rows.take(probes, axis=0).ravel(), raised.ravel())
