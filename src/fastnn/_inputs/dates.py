"""Dates and times, typed or as text, as days since 1970-01-01 UTC."""

import datetime
import re
from typing import Any

import numpy as np

from fastnn._base.types import Array, Floats
from fastnn._inputs.cells import Text, means_missing
from fastnn._inputs.fields import Column, ColumnError

ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)
}
_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})", r"(?P<y>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? *(?P<half>[ap]m)?"
    r" *(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?"
)
# The groups a, b and c are a day, a month and a year, in an order that the column has to show.
_DATES = (
    r"(?P<y>\d{4})(?P<mark>[-/.])(?P<m>\d\d?)(?P=mark)(?P<d>\d\d?)",
    r"(?P<y>(?:19|20)\d\d)[-/](?P<m>\d\d)",
    r"(?P<y>\d{4})年(?P<m>\d\d?)月(?P<d>\d\d?)日",
    r"(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<c>\d{4})",
    r"(?P<a>\d\d?)(?P<mark>[-/])(?P<b>\d\d?)(?P=mark)(?P<c>\d\d)",
    r"(?P<a>\d\d)\.(?P<b>\d\d)\.(?P<c>\d\d)",  # unlike the version number 1.2.10
    rf"{_WEEKDAY}{_DAY}[-/. ]*{_MONTH}[-/., ]*{_YEAR}",
    rf"{_WEEKDAY}{_MONTH}[-/. ]+{_DAY}[-/, ]+{_YEAR}",
    rf"{_MONTH}[-/., ]+(?P<y>\d{{4}})",
)
_SHAPES = [re.compile(rf"{date}(?:(?:t|,? +){_TIME})?") for date in _DATES] + [re.compile(_TIME)]
_EPOCH = datetime.datetime(1970, 1, 1)
_ONE_DAY = datetime.timedelta(days=1)
_MIN_SHARE_OF_DATES = 0.8
_SAMPLED_VALUES = 100
_MAX_DAYS_WITH_SHORT_YEARS = 80 * 365
_WRITE_ISO = "write the dates as year-month-day, such as 2024-12-31"


def typed_days(cells: Array) -> Floats:
    """Of a datetime64 or timedelta64 array, with NaN for NaT."""
    microseconds = cells.astype(f"{cells.dtype.kind}8[us]")
    return np.where(np.isnat(cells), np.nan, microseconds.astype(np.int64) / 86_400e6)


def object_days(cell: Any) -> float:
    """Of a date, a time of day or a duration, of Python, NumPy or pandas."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return float(typed_days(np.array(cell)))
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(_EPOCH, cell)
    if isinstance(cell, datetime.datetime):
        cell = cell.replace(tzinfo=None) - _EPOCH - (cell.utcoffset() or datetime.timedelta())
    elif isinstance(cell, datetime.date):
        cell = cell - _EPOCH.date()
    return float(cell / _ONE_DAY)


def holds_dates(text: Text) -> bool:
    """Whether nearly all of a column's different values are dates."""
    values = text.values[:: 1 + len(text.values) // _SAMPLED_VALUES]
    parts = [_parts(value) for value in values if not means_missing(value)]
    dates = sum(any(not np.isnan(_days(each, order)) for order in ORDERS) for each in parts)
    return dates > 0 and dates >= _MIN_SHARE_OF_DATES * len(parts)


def text_days(column: Column, known_order: str = "ymd") -> tuple[Floats, str]:
    """The days, and the order of day and month. `known_order` is that of the training rows."""
    text, place = column.values, column.place
    assert isinstance(text, Text)
    parts = [_parts(value) for value in text.values]
    unordered = [each for each in parts if each and "a" in each]
    failures = {
        order: sum(np.isnan(_days(each, order)) for each in unordered) if unordered else 0
        for order in ORDERS
    }
    fitting = [order for order in ORDERS if failures[order] == min(failures.values())]
    is_known = known_order != "ymd" and known_order in fitting
    order = known_order if is_known or not unordered else fitting[0]
    each_value = np.array([_days(each, order) for each in parts], dtype=np.float64)
    days = each_value[text.codes]

    if (wrong := np.isnan(days) & ~text.where(means_missing)).any():
        cause = f"{place.has(text, int(wrong.argmax()))}, which is not a date like the others"
        raise ColumnError(cause, "correct it", column.handle, "categorical", "drop")
    for rival in fitting[1:] if unordered and not is_known else ():
        other = np.array([_days(each, rival) for each in parts])[text.codes]
        # A short year rarely comes first, so that reading counts only if its dates lie closer.
        if rival == "ymd" and _span(other) >= _span(days):
            continue
        if (differs := np.abs(other - days) > 0).any():
            first = "year" if rival == "ymd" else "month"
            cause = (
                f"{place.has(text, int(differs.argmax()))}, which is ambiguous: no date in the "
                f"column shows whether the day or the {first} comes first"
            )
            raise ColumnError(cause, _WRITE_ISO, column.handle, "drop")
        order = "ymd"  # dates such as 01/01/2024 say nothing about later ones
    years = [each.get("y") or each.get("c", "") if each else "" for each in parts]
    has_short_year = np.array([len(year) == 2 for year in years], dtype=bool)
    if has_short_year.any() and _span(each_value[has_short_year]) > _MAX_DAYS_WITH_SHORT_YEARS:
        row = int(np.argmax(days == each_value[has_short_year].max()))
        cause = f"{place.has(text, row)}, whose century is ambiguous"
        raise ColumnError(cause, _WRITE_ISO, column.handle, "drop")
    return days, order


def _span(days: Floats) -> float:
    return float(np.nanmax(days) - np.nanmin(days))


def _parts(cell: str) -> dict[str, str] | None:
    cell = cell.lower()
    found = next(filter(None, (shape.fullmatch(cell) for shape in _SHAPES)), None)
    return found and {name: part for name, part in found.groupdict().items() if part}


def _days(parts: dict[str, str] | None, order: str) -> float:
    """NaN if there is no such date."""
    if parts is None:
        return np.nan
    if "a" in parts:
        if order == "ymd" and len(parts["c"]) == 4:
            return np.nan
        parts = parts | dict(zip(order, (parts["a"], parts["b"], parts["c"]), strict=True))
    year, month = parts.get("y", "1970"), parts.get("m", "1")
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as in POSIX
    hour = int(parts.get("hour", 0))
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    try:
        moment = datetime.datetime(
            century + int(year),
            _MONTH_NUMBERS.get(month) or int(month),
            int(parts.get("d", 1)),
            hour,
            int(parts.get("minute", 0)),
        )
    except ValueError:
        return np.nan
    zone = parts.get("zone", "+0")
    ahead_of_utc = 60 * int(zone) + int(zone[0] + parts.get("zone_minutes", "0"))
    rest = datetime.timedelta(minutes=-ahead_of_utc, seconds=float(parts.get("second", 0)))
    return (moment - _EPOCH + rest) / _ONE_DAY
