"""A look at the training table before any search: what it holds, and what seems amiss."""

from itertools import groupby
from typing import Any

import numpy as np

from fastnn._base.printable import listed, quoted
from fastnn._base.types import Array
from fastnn._cli.loading import as_flag
from fastnn._cli.output import note
from fastnn._inputs.cells import is_number
from fastnn._inputs.identifiers import is_named_like_identifier
from fastnn._inputs.labelled import encode
from fastnn._learn.classes import check_classes
from fastnn._learn.model import Model
from fastnn._tables.table import Table

_ROWS_LOOKED_AT = 2000
_HEADINGS = {"one-hot": "One-hot encoded", "code": "Categories", "date": "Dates, as days"}


def review(table: Table, regress: bool) -> Array:
    """Return the labels, if they suit the task; warn of suspect columns."""
    labels, origin = table.labels, table._origin
    assert labels is not None
    if not regress:
        review_classes(table, labels)
    start = 0
    for field in origin.fields:
        column = table.features[:, start]
        start += len(field.names)
        if field.kind == "number" and _is_identifier(field.name, column):
            note(
                f"warning: {field.name} looks like an identifier, which says nothing of a row "
                f"yet sways its distances; leave it out with {as_flag('drop', field.handle)}"
            )
    note_left_out(table, "")
    return labels


def note_if_swamped(table: Table, model: Model) -> None:
    """Note a feature with most of all the variance, and a far wider spread than a typical one."""
    if model.scale or model.metric.counts_differences or model.metric.reads_places:
        return
    sample = table.features[:: 1 + len(table.features) // _ROWS_LOOKED_AT]
    spreads = np.ma.masked_invalid(sample).std(axis=0).filled(0)
    widest = int(spreads.argmax())
    others = np.delete(spreads, widest)
    if not others.any() or _is_identifier(table.names[widest], table.features[:, widest]):
        return  # an identifier has had its warning
    ratio = spreads[widest] / np.median(others[others > 0])
    if ratio >= 5 and np.square(others / spreads[widest]).sum() < 1 / 3:
        note(
            f"{table.names[widest]} has {ratio:.0f} times the spread of a typical feature, so it "
            "all but decides the distances; --scale gives each feature the same say"
        )


def note_left_out(table: Table, kind: str) -> None:
    if count := int((~table._origin.kept).sum()):
        note(f"left out {count} {kind}row{'s' * (count > 1)} with missing values")


def columns_used(table: Table) -> dict[str, Any]:
    origin = table._origin
    return {
        "rows": len(table.features),
        "label": origin.label_name,
        "features": table.names,
        "one_hot": {f.name: f.categories for f in origin.fields if f.kind == "one-hot"},
    }


def account(table: Table) -> list[str]:
    """The columns used, in words."""
    origin = table._origin
    if origin.roles.header:
        features = ", ".join(field.name for field in origin.fields)
    else:
        pairs = groupby(enumerate(origin.roles.features), lambda pair: pair[1] - pair[0])
        runs = [[column for _, column in run] for _, run in pairs]
        spans = [f"{run[0]}" + f"-{run[-1]}" * (len(run) > 1) for run in runs]
        features = f"column{'s' * (len(origin.fields) > 1)} {', '.join(spans)} (counting from 0)"
    return [
        f"Rows: {len(table.features)}",
        f"Label: {origin.label_name}",
        f"Features ({len(table.names)}): {features}",
        *(
            f"{_HEADINGS[field.kind]}: {field.name}"
            + f" ({listed(field.levels)})" * bool(field.levels)
            for field in origin.fields
            if field.kind in _HEADINGS
        ),
        *(f"Read without its unit: {f.name} ({f.unit})" for f in origin.fields if f.unit),
    ]


def review_classes(table: Table, labels: Array) -> None:
    origin = table._origin
    text = [field for field in origin.fields if field.categories is not None]
    other = (
        f"{as_flag('label_column', text[0].handle)} for the text in {text[0].name}" if text else ""
    )
    choose = f"pass {other or '--label with the column of the classes'}"
    fix = f"pass --regress; to predict classes, {choose}"
    check_classes(labels, origin.label_name, fix, held_out=True)
    classes = encode(labels)[0].tolist()
    words = [label for label in classes if isinstance(label, str) and not is_number(label)]
    if 0 < len(words) <= len(classes) / 3:
        note(
            f"warning: the labels are numbers but for {listed(list(map(quoted, words)))}, "
            "which is taken as a class; correct or delete such rows if it is not one"
        )
    elif "?" in classes:
        note("warning: the label '?' is taken as a class; delete such rows if it means unknown")
    if len(classes) == 1:
        note(f"warning: every row has the same label; if {origin.label_name} is not it, {choose}")


def _is_identifier(name: str, values: Array) -> bool:
    """Whole numbers that are named like one, count the rows, or are large and rarely repeat."""
    values = values[:_ROWS_LOOKED_AT]
    values = values[~np.isnan(values)]
    if (values != np.rint(values)).any():
        return False
    if is_named_like_identifier(name):
        return True
    distinct = np.unique(values)
    if len(values) < 10 or len(distinct) < 0.9 * len(values):
        return False
    return bool(np.ptp(distinct) < 1.1 * len(distinct) or np.median(distinct) >= 1e5)
