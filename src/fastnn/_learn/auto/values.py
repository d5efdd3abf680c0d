"""Users' cells, labels and parameters as JSON and raw arrays, so that saving needs no pickle."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from fastnn._base.types import Array
from fastnn._inputs.frames import is_missing

_RAW_KINDS = "biufmM"
# In the order in which they are tried: the tag, the type, and conversions to and from JSON.
_TAGGED: list[tuple[str, Any, Callable[[Any], Any], Callable[[Any], Any]]] = [
    ("datetime", datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    ("date", datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    ("time", datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    (
        "duration",
        datetime.timedelta,
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    ("moment", np.datetime64, str, np.datetime64),
    ("decimal", Decimal, str, Decimal),
    ("fraction", Fraction, Fraction.as_integer_ratio, lambda parts: Fraction(*parts)),
    ("bytes", bytes, bytes.hex, bytes.fromhex),
    ("tuple", tuple, lambda items: [*map(to_json, items)], lambda items: (*map(from_json, items),)),
]


def to_json(value: Any) -> Any:
    """A value of a type that has no stored form, such as an Enum, becomes its text."""
    if type(value) in (str, int, float, bool):
        return value
    if is_missing(value):
        return None
    for tag, kind, dump, _ in _TAGGED:
        if isinstance(value, kind):
            return {tag: dump(value)}
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        return to_json(value.item())
    if isinstance(value, dict):
        return {"mapping": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, list | range | set) or np.ndim(value) == 1:
        return list(map(to_json, value))
    return str(value)


def from_json(stored: Any) -> Any:
    if isinstance(stored, list):
        return list(map(from_json, stored))
    if not isinstance(stored, dict):
        return stored
    ((tag, content),) = stored.items()
    if tag == "mapping":
        return {from_json(key): from_json(item) for key, item in content}
    return {name: load for name, _, _, load in _TAGGED}[tag](content)


def packed(column: Array) -> tuple[Any, Array]:
    """Its type and its bytes, or else its distinct values and each cell's place among them."""
    kind = column.dtype.kind
    if kind in _RAW_KINDS and column.itemsize <= 8:
        little = np.ascontiguousarray(column, column.dtype.newbyteorder("<"))
        return {"type": little.dtype.str}, little.view(np.uint8)
    cells = column.tolist()
    # 1, 1.0 and True are equal, so only text is its own key.
    keys = [cell if type(cell) is str else (type(cell), repr(cell)) for cell in cells]
    distinct = dict(zip(keys, cells, strict=True))
    places = {key: place for place, key in enumerate(distinct)}
    described = {
        "values": list(map(to_json, distinct.values())),
        "as": kind if kind in "US" else "O",
    }
    return described, np.fromiter(map(places.__getitem__, keys), np.int64, len(keys))


def unpacked(described: Any, stored: Array) -> Array:
    if "type" in described:
        dtype = np.dtype(described["type"])
        if dtype.kind not in _RAW_KINDS or stored.ndim != 1:
            raise ValueError(f"a column has the type {dtype}")
        return np.asarray(stored.view(dtype), dtype.newbyteorder("="))
    values = np.fromiter(map(from_json, described["values"]), object)
    column: Array = values.astype({"U": str, "S": bytes, "O": object}[described["as"]])[stored]
    return column
