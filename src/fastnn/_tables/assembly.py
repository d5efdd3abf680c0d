"""Putting the columns of a file together as a table."""

from collections.abc import Mapping
from functools import reduce
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from fastnn._base.printable import listed
from fastnn._base.types import Array
from fastnn._inputs import categories
from fastnn._inputs.cells import NUMBER, Text, is_gap
from fastnn._tables import checks, values
from fastnn._tables.body import Body, is_empty, rows_of
from fastnn._tables.errors import KEEP_INCOMPLETE, Option, TableError
from fastnn._tables.layout import Layout
from fastnn._tables.roles import Roles
from fastnn._tables.source import SPACES
from fastnn._tables.table import Field, Origin, Table

_FEW_LABELS = 50


class Rules(NamedTuple):
    """What is asked of the rows and the labels."""

    drop_incomplete: bool
    keep_incomplete: bool
    numeric_labels: bool
    """A label that is not a number is an error with its line."""
    optional_labels: bool
    """A label column with gaps is passed over."""


def assemble(
    layout: Layout, roles: Roles, carried: Mapping[str, int], like: Table | None, rules: Rules
) -> Table:
    label = roles.label
    as_text = like is not None and like.labels is not None and like.labels.dtype.kind in "UO"
    text = set(carried.values())
    if like is not None:
        known = dict(zip(roles.features, like._origin.fields, strict=True))
        text |= {position for position, field in known.items() if field.categories is not None}
    if label is not None:  # classes are read as typed, which would be slow for measurements
        seen = set(layout.columns[label])
        measured = len(seen) > _FEW_LABELS and layout.source.decimal in "".join(seen)
        text |= {label} if as_text or not (rules.numeric_labels or measured) else set()
    body = _read(layout, roles, text, rules)
    if like is None:
        roles = roles._replace(features=_without_margins(body, roles.features))
        categorical = [categories.holds_categories(body.columns[c]) for c in roles.features]
    else:
        categorical = [field.categories is not None for field in like._origin.fields]
    typed = {option: body.columns[position] for option, position in carried.items()}

    columns = {
        position: body.columns[position] if is_text else values.as_numbers(body, position)
        for position, is_text in zip(roles.features, categorical, strict=True)
    }
    gaps = {position: categories.gaps_of(column) for position, column in columns.items()}
    if rules.keep_incomplete:  # but a training column needs some value
        gaps = {position: gap for position, gap in gaps.items() if like is None and gap.all()}
    if label is not None:
        if rules.numeric_labels:
            body.columns[label] = values.as_targets(body, label)
        if rules.optional_labels and categories.gaps_of(body.columns[label]).any():
            label = None
        else:
            gaps[label] = is_empty(body.columns[label])
    kept = _complete_rows(body, gaps, label, rules.drop_incomplete)
    rows = np.flatnonzero(kept)
    if not kept.all():
        columns = {position: rows_of(column, rows) for position, column in columns.items()}

    if like is None:
        fields = tuple(_field(body, position, column, rows) for position, column in columns.items())
    else:
        fields = like._origin.fields
    features = categories.encoded(
        list(columns.values()), fields, lambda number: body.place(roles.features[number], rows)
    )
    labels, codes = (None, {}) if label is None else values.as_labels(body, label, rows, as_text)
    checks.warn_of_sums(body, [c for c in columns.values() if not isinstance(c, Text)], rows)
    checks.warn_of_thousands(layout)
    origin = Origin(
        roles if like is None else like._origin.roles,
        fields,
        "" if label is None else layout.name(label),
        kept,
        layout.names is not None,
        body.blank_rows,
        codes,
        {k: np.array(c.values, object)[c.codes] for k, c in typed.items() if isinstance(c, Text)},
    )
    return Table(features, labels, [name for field in fields for name in field.names], origin)


def _read(layout: Layout, roles: Roles, text: set[int], rules: Rules) -> Body:
    for position, cells in enumerate(layout.columns):
        if not all(map(is_gap, filterfalse(NUMBER[".,"].fullmatch, cells[:20]))):
            text.add(position)
    numeric = [c for c in range(layout.width) if c != roles.label or rules.numeric_labels]
    # A short row passes only where it is then refused or left out, for lacking its last value.
    last = layout.width - 1
    is_needed = last == roles.label or (last in roles.features and not rules.keep_incomplete)
    body = Body(layout, text, numeric, is_needed and layout.source.separator != SPACES)
    checks.refuse_repeated_header(body)
    checks.refuse_totals_row(body)
    checks.refuse_hidden_header(body)
    return body


def _without_margins(body: Body, features: tuple[int, ...]) -> tuple[int, ...]:
    """Leave out the columns with neither name nor values, which spreadsheets keep as margins."""
    layout = body.layout
    unnamed = [c for c in features if not layout.names or not layout.names[c]]
    empty = {c for c in unnamed if not any(layout.columns[c]) and is_empty(body.columns[c]).all()}
    for column in unnamed if layout.names else ():
        if column not in empty:
            raise TableError(
                f"{layout.mention(column)} of {layout.source.path} has no name in the header, "
                "like the row numbers that pandas and R write",
                "leave it out with {}, or give it a name",
                ("drop", [column]),
            )
    if len(empty) == len(features):
        return features  # which are then reported as missing values
    return tuple(column for column in features if column not in empty)


def _complete_rows(
    body: Body, gaps: dict[int, Array], label: int | None, drop_incomplete: bool
) -> Array:
    layout, features = body.layout, len(gaps) - (label is not None)
    gaps = {position: gaps[position] for position in sorted(gaps) if gaps[position].any()}
    for position, missing in gaps.items():
        if missing.all():
            cause = f"{layout.mention(position)} of {layout.source.path} has no values"
            if position == label:
                raise TableError(cause, "name another label, as in {}", ("label_column", 0))
            fix = "fill it in, leave it out with {} or, in test rows, measure without it with {}"
            raise TableError(cause, fix, ("drop", [layout.handle(position)]), KEEP_INCOMPLETE)

    def complete_without(dropped: set[int]) -> Array:
        others = [missing for position, missing in gaps.items() if position not in dropped]
        return ~reduce(np.logical_or, others, np.zeros(len(body), dtype=bool))

    kept = complete_without(set())
    if kept.all() or (drop_incomplete and kept.any()):
        return kept
    row = int(kept.argmin())
    position = next(position for position, missing in gaps.items() if missing[row])
    cause = (
        f"{body.at(row)} has a missing value in {layout.mention(position)}, and "
        f"{np.sum(~kept)} of the {len(body)} rows are incomplete"
    )
    choices: dict[str, Option] = {}
    counts = {position: int(gaps[position].sum()) for position in gaps if position != label}
    emptiest = [position for position, count in counts.items() if count >= len(body) / 4]
    if 0 < len(emptiest) < features:
        cause += ": " + listed([f"{layout.mention(c)} lacks {counts[c]}" for c in emptiest])
        complete = complete_without(set(emptiest)).sum()
        choice = f"leave out such columns with {{}}, which keeps {complete} complete rows"
        choices[choice] = ("drop", [layout.handle(c) for c in emptiest])
    if kept.any():
        choice = f"leave such rows out with {{}}, which keeps {kept.sum()}"
        choices[choice] = ("drop_incomplete", True)
    if counts:
        choices["measure around the gaps with {}"] = KEEP_INCOMPLETE
    raise TableError(cause, "; ".join([*choices, "or fill them in"]), *choices.values())


def _field(body: Body, position: int, column: Array | Text, rows: Array) -> Field:
    name, handle = body.layout.name(position), body.layout.handle(position)
    if not isinstance(column, Text):
        return Field(name, handle, None)
    try:
        return Field(name, handle, categories.categories_of(column, body.place(position, rows)))
    except categories.IdentifierError as error:
        fix = "leave it out with {}, or make it the label with {}"
        raise TableError(error.args[0], fix, ("drop", [handle]), ("label_column", handle)) from None
