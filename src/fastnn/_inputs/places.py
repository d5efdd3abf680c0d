"""What the names of two columns say about which is the latitude."""

import re
from collections.abc import Hashable, Sequence

_LATITUDE = frozenset({"lat", "lats", "latitude", "latitudes"})
_LONGITUDE = frozenset({"lon", "lons", "long", "lng", "longitude", "longitudes"})


def has_longitude_first(names: Sequence[Hashable] | None) -> bool:
    if names is None or len(names) != 2:
        return False
    first, second = (
        {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))}
        for name in names
    )
    in_order = first & _LATITUDE or second & _LONGITUDE
    return bool(first & _LONGITUDE or second & _LATITUDE) and not in_order


def check_place_names(names: Sequence[Hashable] | None, name: str) -> None:
    """Refuse columns such as (lon, lat), whose distances would be plausible and wrong."""
    if names is not None and has_longitude_first(names):
        raise ValueError(
            f"{name} has the columns {list(names)!r:.200}, but metric='haversine' takes the "
            f"latitude first and the longitude second; pass {name}[{list(names)[::-1]!r:.200}]"
        )
