"""Great-circle distance, through a Euclidean search of points on the unit sphere.

The key is the angle that `_angles` computes. The backend's chords only choose the candidates.

The bound. In real numbers, h = sin^2(dlat / 2) + cos(lat) cos(lat') sin^2(dlon / 2) is exactly
(c / 2)^2, where c is the chord between the two places, and the angle is 2 asin(sqrt(h)). Let u be
2^-53, let sin, cos and asin be within 4 ulp (8u), and let L = |lon| + |lon'|, which is under 13.

- Each coordinate of a point is within 17u of its size, so each point is within 17u of its place.
  The backend's key has a relative error of 5u. So its root is within 40u of c.
- sqrt(h) is the length of a vector whose parts are a sine, and a sine times at most 1. Rounding the
  two differences moves these by (pi + L) u / 2, and all else changes h by under 40u of itself. So
  twice the computed root is within (46 + L) u of c.
- A cosine is negative if a latitude is float32's pi / 2, which is e = 5e-8 too large. The terms of
  h then cancel by more than a factor of 9 only if both are below (3e)^2, and the error of h is
  then under 80u (3e)^2. Either way the chord moves by under 400u more.
- asin moves the angle by 8u of itself, at most 26u, and so moves 2 sin(angle / 2) by no more;
  computing that adds 16u. Underflow adds under 1e-150.

So the two chords differ by under (600 + L) u, and _MARGIN allows more than 4 times that.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import Setup
from fastnn._contract.collector import Count, Nearest, Result, Within
from fastnn._contract.copies import without_surplus_copies
from fastnn._contract.csr import Csr, starts_of
from fastnn._contract.merge import merge
from fastnn._contract.request import Request
from fastnn._contract.results import NO_ROW, NeighborLists, RaggedLists
from fastnn._contract.rows import Rows

# Each is rounded to float32, which makes it slightly larger, so that float32 radians are accepted.
_LIMITS = ("latitude", "pi/2", np.pi / 2), ("longitude", "2 pi", 2 * np.pi)
_MARGIN = 1024 * 2.0**-51
_PAIRS_IN_CACHE = 2**14
_FALLBACK_QUERIES_AT_ONCE = 2**12
_MAX_ROWS_PER_QUERY_FOR_THINNING = 1000


def check_places(rows: Array | Csr, name: str, first_row: int) -> None:
    if rows.shape[1] != 2:
        raise ValueError(
            f"metric='haversine' needs 2 features, latitude and longitude in radians, but {name} "
            f"has {rows.shape[1]}"
        )
    places = rows.to_dense() if isinstance(rows, Csr) else rows
    for column, (angle, limit, largest) in enumerate(_LIMITS):
        beyond = np.abs(places[:, column], dtype=np.float64) > float(np.float32(largest))
        if beyond.any():
            row = int(beyond.argmax())
            raise ValueError(
                f"{name} has the {angle} {places[row, column]:g} at row {first_row + row}, beyond "
                f"{limit}; metric='haversine' takes (latitude, longitude) in radians, so if these "
                "are degrees, convert them with np.radians"
            )


class _Places(NamedTuple):
    coordinates: Floats
    """Latitude, longitude and the cosine of the latitude: all that a key reads of a place."""
    points: Rows

    @classmethod
    def of(cls, rows: Rows | Csr) -> "_Places":
        assert isinstance(rows, Rows)
        latitudes, longitudes = np.ascontiguousarray(rows.read().T)
        cosines = np.cos(latitudes)
        points = [cosines * np.cos(longitudes), cosines * np.sin(longitudes), np.sin(latitudes)]
        return cls(np.column_stack([latitudes, longitudes, cosines]), Rows(np.column_stack(points)))


class HaversineSearcher:
    def __init__(self, rows: Rows | Csr, setup: Setup) -> None:
        self._rows, self._backend = rows, setup.backend
        self._places = _Places.of(rows)
        self._euclidean = setup.backend.searcher(self._places.points, setup)

    def search(self, request: Request[Result]) -> Result:
        queries = self._places if request.queries is self._rows else _Places.of(request.queries)
        on_sphere: Request[Any] = replace(request, queries=queries.points)
        collector = request.collector
        # Any collector can be served from lists of all the rows within the thresholds.
        shortcut: Any = {Nearest: self._nearest, Count: self._count}.get(type(collector))
        if shortcut:
            found: Result = shortcut(on_sphere, queries.coordinates)
            return found
        return collector.merge([collector.keep(self._pairs(on_sphere, queries.coordinates))])

    # These take requests whose queries are points, and whose thresholds are still angles.

    def _nearest(self, request: Request[NeighborLists], places: Floats) -> NeighborLists:
        """Fetches k + 1 candidates, which for most queries proves that no other row is nearer."""
        k, limits = request.collector.k, request.thresholds
        wanted = min(k + 1, max(k, len(self._rows)))
        outer = None if limits is None else _squared_chords(limits, 1)
        chords, rows = self._euclidean.search(request.asking(Nearest(wanted), outer))
        lists = NeighborLists.blank(len(rows), k)
        for part in slices(len(rows), _PAIRS_IN_CACHE // wanted):
            angles = _angles(places[part, None], self._places.coordinates.take(rows[part], axis=0))
            inside = rows[part] != NO_ROW
            if limits is not None:
                inside &= angles <= limits[part, None]
            found = np.where(inside, angles, np.inf), np.where(inside, rows[part], NO_ROW)
            lists.put(part, merge([NeighborLists(*found)], k))

        kth = lists.keys[:, -1] if limits is None else np.minimum(lists.keys[:, -1], limits)
        may_be_more = (rows[:, -1] != NO_ROW) & (wanted < len(self._rows))
        unsure = np.flatnonzero(may_be_more & (chords[:, -1] <= _squared_chords(kth, 1)))
        again = request.asking(Nearest(k), np.ascontiguousarray(kth))
        if len(unsure) * _MAX_ROWS_PER_QUERY_FOR_THINNING > len(self._rows):
            # Copies of a place are the usual cause, and a radius would find them all.
            coordinates = Rows(self._places.coordinates)
            again.allowed = without_surplus_copies(
                coordinates, again.of_queries(unsure), self._backend
            )
        for part in slices(len(unsure), _FALLBACK_QUERIES_AT_ONCE):
            chosen = unsure[part]
            lists.put(
                chosen, again.collector.keep(self._pairs(again.of_queries(chosen), places[chosen]))
            )
        return lists

    def _pairs(self, request: Request[Any], places: Floats) -> RaggedLists:
        """The rows within the thresholds, in the order of their chords."""
        limits, asked = request.thresholds, request.collector
        assert limits is not None
        collector = asked if isinstance(asked, Within) else Within()
        starts, keys, rows = self._euclidean.search(
            request.asking(collector, _squared_chords(limits, 1))
        )
        lengths, kept = starts[1:] - starts[:-1], 0
        for part in slices(len(keys), _PAIRS_IN_CACHE):
            query = (
                starts.searchsorted(np.arange(part.start, part.stop, dtype=np.int64), side="right")
                - 1
            )
            row = rows[part]
            angles = _angles(places.take(query, axis=0), self._places.coordinates.take(row, axis=0))
            inside = angles <= limits[query]
            if not inside.all():
                np.subtract.at(lengths, query[~inside], 1)
                angles, row = angles[inside], row[inside]
            keys[kept : kept + len(row)], rows[kept : kept + len(row)] = angles, row
            kept += len(row)
        return RaggedLists(starts_of(lengths), keys[:kept], rows[:kept])

    def _count(self, request: Request[Ints], places: Floats) -> Ints:
        """Only a query with a row on its boundary needs any angle."""
        limits = request.thresholds
        assert limits is not None
        counts, at_most = (
            self._euclidean.search(replace(request, thresholds=_squared_chords(limits, side)))
            for side in (-1, 1)
        )
        unsure = np.flatnonzero(counts != at_most)
        for part in slices(len(unsure), 2**21 // int(at_most[unsure].max(initial=1))):
            chosen = unsure[part]
            counts[chosen] = request.collector.keep(
                self._pairs(request.of_queries(chosen), places[chosen])
            )
        return counts


def _squared_chords(angles: Floats, side: int) -> Floats:
    """Thresholds for the backend. With side 1, they admit every row within the angle. With side -1,
    they admit only such rows."""
    chords = 2 * np.sin(angles.clip(0, np.pi) / 2) + side * _MARGIN
    return np.where((chords >= 0) & (angles >= 0), chords * chords, -1.0)


def _angles(one: Floats, other: Floats) -> Floats:
    """The keys of pairs of `_Places.coordinates`, by scikit-learn's formula."""
    across = np.sin(0.5 * (one[..., 0] - other[..., 0]))
    along = np.sin(0.5 * (one[..., 1] - other[..., 1]))
    haversines = across * across + one[..., 2] * other[..., 2] * along * along
    angles: Floats = 2 * np.arcsin(np.sqrt(haversines.clip(0, 1)))
    return angles
