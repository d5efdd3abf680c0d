"""Great-circle distance, through a Euclidean search of points on the unit sphere.

The key is the angle that `_angles` computes. The backend's chords only choose the candidates.

The bound. In real numbers, h = sin^2(dlat / 2) + cos(lat) cos(lat') sin^2(dlon / 2) is exactly
(c / 2)^2, where c is the chord between the two places, and the angle is 2 asin(sqrt(h)). Let u be
2^-53, let sin, cos and asin be within 4 ulp (8u), and let L = |lon| + |lon'|.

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

So the two chords differ by under (600 + L) u, and `_margins` allows more than 4 times that.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastnn._backends.copies import without_surplus_copies
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import Searcher
from fastnn._contract.collector import Count, Nearest, Result, Within
from fastnn._contract.csr import Csr, expand_ranges, starts_of
from fastnn._contract.filter import Filter
from fastnn._contract.merge import merge, sort_lists
from fastnn._contract.request import Request
from fastnn._contract.results import NO_ROW, NeighborLists, RaggedLists
from fastnn._contract.rows import Rows
from fastnn._inputs.features import slices

# Each is rounded to float32, which makes it slightly larger, so that float32 radians are accepted.
_LIMITS = ("latitude", "pi/2", np.pi / 2), ("longitude", "2 pi", 2 * np.pi)
_PAIRS_IN_CACHE = 2**14
_FALLBACK_QUERIES_AT_ONCE = 2**12
_ROWS_A_QUERY_WORTH_THINNING = 1000


def check_places(places: Array, name: str, first_row: int) -> None:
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
    def __init__(self, rows: Rows | Csr, euclidean: Callable[[Rows], Searcher]) -> None:
        self._rows = rows
        self._places = _Places.of(rows)
        self._euclidean = euclidean(self._places.points)
        self._widest_longitude = np.abs(self._places.coordinates[:, 1]).max()

    def search(self, request: Request[Result]) -> Result:
        queries = self._places if request.queries is self._rows else _Places.of(request.queries)
        on_sphere: Request[Any] = dataclasses.replace(request, queries=queries.points)
        methods: dict[type, Callable[[Request[Any], Floats], Any]] = {
            Nearest: self._nearest,
            Within: self._within,
            Count: self._count,
        }
        found: Result = methods[type(request.collector)](on_sphere, queries.coordinates)
        return found

    # These take requests whose queries are points, and whose thresholds are still angles.

    def _nearest(self, request: Request[NeighborLists], places: Floats) -> NeighborLists:
        """One candidate more than k shows, for most queries, that no other row can come first."""
        assert isinstance(request.collector, Nearest)
        k, limits = request.collector.k, request.thresholds
        wanted = min(k + 1, max(k, len(self._rows)))
        outer = None if limits is None else self._squared_chords(limits, places, 1)
        chords, rows = self._euclidean.search(
            Request(request.queries, Nearest(wanted), request.threads, outer, request.filter)
        )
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
        unsure = np.flatnonzero(
            may_be_more & (chords[:, -1] <= self._squared_chords(kth, places, 1))
        )
        if len(unsure):
            filter = request.filter
            if len(unsure) * _ROWS_A_QUERY_WORTH_THINNING > len(self._rows):
                # Copies of a place are the usual cause, and a radius would find them all.
                coordinates = Rows(self._places.coordinates)
                thinned = without_surplus_copies(coordinates, k, filter.of_queries(unsure))
                filter = Filter(filter.skip, thinned.allowed)
            again = Request(request.queries, Within(), request.threads, kth, filter)
            for part in slices(len(unsure), _FALLBACK_QUERIES_AT_ONCE):
                chosen = unsure[part]
                lists.put(chosen, _first(self._within(again.of_queries(chosen), places[chosen]), k))
        return lists

    def _within(self, request: Request[RaggedLists], places: Floats) -> RaggedLists:
        limits = request.thresholds
        assert limits is not None
        assert isinstance(request.collector, Within)
        outer = self._squared_chords(limits, places, 1)
        starts, keys, rows = self._euclidean.search(dataclasses.replace(request, thresholds=outer))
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
        lists = RaggedLists(starts_of(lengths), keys[:kept], rows[:kept])
        sort_lists(lists, request.collector.by_row)
        return lists

    def _count(self, request: Request[Ints], places: Floats) -> Ints:
        """Only a query with a row on its boundary needs any angle."""
        limits = request.thresholds
        assert limits is not None
        counts, at_most = (
            self._euclidean.search(
                dataclasses.replace(request, thresholds=self._squared_chords(limits, places, side))
            )
            for side in (-1, 1)
        )
        unsure = np.flatnonzero(counts != at_most)
        again = Request(request.queries, Within(True), request.threads, limits, request.filter)
        for part in slices(len(unsure), 2**21 // int(at_most[unsure].max(initial=1))):
            chosen = unsure[part]
            counts[chosen] = self._within(again.of_queries(chosen), places[chosen]).lengths
        return counts

    def _squared_chords(self, angles: Floats, places: Floats, side: int) -> Floats:
        """For side 1, no row within the angle has a larger key in the backend. For side -1, every
        row with no larger a key is within the angle."""
        chords = 2 * np.sin(angles.clip(0, np.pi) / 2) + side * self._margins(places)
        return np.where((chords >= 0) & (angles >= 0), chords * chords, -1.0)

    def _margins(self, places: Floats) -> Floats:
        margins: Floats = (1024 + np.abs(places[:, 1]) + self._widest_longitude) * 2.0**-51
        return margins


def _angles(one: Floats, other: Floats) -> Floats:
    """The keys of pairs of `_Places.coordinates`, by scikit-learn's formula."""
    across = np.sin(0.5 * (one[..., 0] - other[..., 0]))
    along = np.sin(0.5 * (one[..., 1] - other[..., 1]))
    haversines = across * across + one[..., 2] * other[..., 2] * along * along
    angles: Floats = 2 * np.arcsin(np.sqrt(haversines.clip(0, 1)))
    return angles


def _first(lists: RaggedLists, k: int) -> NeighborLists:
    lengths = np.minimum(lists.lengths, k)
    places = expand_ranges(lists.starts[:-1], lengths)
    real = np.arange(k, dtype=np.int64) < lengths[:, None]
    first = NeighborLists.blank(len(lengths), k)
    first.keys[real], first.rows[real] = lists.keys[places], lists.rows[places]
    return first
