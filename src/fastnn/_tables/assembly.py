"""Putting the columns of a file together as a table."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import reduce
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from fastnn._base.printable import listed
from fastnn._base.types import Array
from fastnn._inputs.cells import NUMBER, Text, is_word, means_missing
from fastnn._inputs.encoding import Encoding, fitted
from fastnn._inputs.notation import both_readings, decimal_mark, read_number
from fastnn._inputs.parsing import parse_like, parse_training
from fastnn._tables import checks, labels
from fastnn._tables.body import Body, is_empty
from fastnn._tables.errors import KEEP_INCOMPLETE, Option, TableError
from fastnn._tables.layout import Layout, with_decimal
from fastnn._tables.roles import Roles
from fastnn._tables.source import SPACES, Source
from fastnn._tables.table import Origin, Table

_FEW_LABELS = 50


class Rules(NamedTuple):
    """What is asked of the rows and the labels."""

    drop_incomplete: bool = False
    keep_incomplete: bool = False
    numeric_labels: bool = False
    """A label that is not a number is an error with its line."""
    optional_labels: bool = False
    """A label column with missing values is ignored."""
    one_hot: bool = True
    """If not, a column of categories is one feature, as the Hamming distance needs."""
    lenient: bool = False
    """Read for the encoder's lenient mode, in which any feature may be missing."""


def assemble(
    layout: Layout,
    roles: Roles,
    carried: Mapping[str, int],
    categorical: Collection[int],
    like: Table | None,
    rules: Rules,
) -> Table:
    label, known = roles.label, None if like is None else like.labels
    text = {*carried.values(), *categorical}
    if like is not None:
        pairs = zip(roles.features, like._origin.fields, strict=True)
        text |= {position for position, field in pairs if field.categories is not None}
    if label is not None:  # classes are read as typed, which would be slow for measurements
        seen = set(layout.columns[label])
        measured = len(seen) > _FEW_LABELS and layout.source.decimal in "".join(seen)
        if labels.are_text(known) or not (rules.numeric_labels or measured):
            text.add(label)
    body = _read(layout, roles, text, rules)
    if not layout.source.knows_decimal:
        used = [c for c in (*roles.features, label) if c is not None and c not in categorical]
        body.layout = replace(layout, source=_with_late_decimal(body, used, like))
    typed = {option: body.columns[position] for option, position in carried.items()}

    source, notes = body.layout.source, list[str]()
    if like is None:
        features, notes = _without_unnamed(body, roles.features)
        roles = roles._replace(features=features)
        parsed = [
            parse_training(body.column(c, c in categorical), rules.lenient) for c in roles.features
        ]
        columns = [each.column for each in parsed]
    else:
        pairs = zip(roles.features, like._origin.fields, strict=True)
        columns = [parse_like(body.column(position), field) for position, field in pairs]
    missing = {c: column.missing() for c, column in zip(roles.features, columns, strict=True)}
    if rules.keep_incomplete:
        needs_values = like is None and not rules.lenient
        missing = {c: rows for c, rows in missing.items() if needs_values and rows.all()}
    if label is not None:
        if rules.numeric_labels:
            body.columns[label] = labels.as_targets(body.column(label))
        if rules.optional_labels and body.column(label).missing().any():
            label = None
        else:
            missing[label] = is_empty(body.columns[label])
    checks.refuse_sums(body, [*columns, *([] if label is None else [body.column(label)])])
    kept = _complete_rows(body, missing, label, rules.drop_incomplete)
    rows = np.flatnonzero(kept)
    if not kept.all():
        columns = [column.at(rows) for column in columns]

    if like is None:
        parsed = [each._replace(column=c) for each, c in zip(parsed, columns, strict=True)]
        encoding = fitted(parsed, rules.lenient, rules.one_hot)
    else:
        encoding = Encoding(like._origin.fields, rules.lenient)
    found = labels.Labels(None)
    if label is not None:
        found = labels.read_labels(body.column(label).at(rows), known)
    origin = Origin(
        roles if like is None else like._origin.roles,
        encoding.fields,
        "" if label is None else layout.name(label),
        kept,
        layout.names is not None,
        body.blank_rows,
        found.spellings,
        {k: np.array(c.values, object)[c.codes] for k, c in typed.items() if isinstance(c, Text)},
        (*source.notes, *notes, *found.notes),
        (source.separator, source.decimal) if source.knows_decimal else None,
        tuple(columns) if rules.lenient else (),
    )
    return Table(encoding.features(columns), found.values, encoding.names, origin)


def _read(layout: Layout, roles: Roles, text: set[int], rules: Rules) -> Body:
    for position, cells in enumerate(layout.columns):
        if not all(map(means_missing, filterfalse(NUMBER[".,"].fullmatch, cells[:20]))):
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


def _with_late_decimal(body: Body, used: list[int], like: Table | None) -> Source:
    """Settle the decimal mark by all the rows, since the first ones did not show it."""
    source = body.layout.source
    texts = {
        position: text
        for position in used
        if isinstance(text := body.columns[position], Text)
        and not all(is_word(value) and not read_number(value, ".") for value in text.values[:3])
    }
    mark, cell = decimal_mark(value for text in texts.values() for value in text.values)
    if cell is None or ("," not in cell and source.separator != ";"):
        return with_decimal(source, mark)
    if like and like._origin.notation and like._origin.notation[0] == source.separator:
        return with_decimal(source, like._origin.notation[1])
    position, text = next((c, text) for c, text in texts.items() if cell in text.values)
    cause = body.column(position).place.has(text, int(text.among({cell}).argmax()))
    raise TableError(
        f"{cause}, which is {both_readings(cell)}",
        "pass {} or {}, and the other mark then separates thousands",
        ("decimal", "."),
        ("decimal", ","),
    )


def _without_unnamed(body: Body, features: tuple[int, ...]) -> tuple[tuple[int, ...], list[str]]:
    """Leave out a spreadsheet's empty margins and the row numbers of pandas and R, with a note."""
    layout, notes = body.layout, []
    unnamed = [c for c in features if not layout.names or not layout.names[c]]
    unused = {c for c in unnamed if not any(layout.columns[c]) and is_empty(body.columns[c]).all()}
    for column in sorted(set(unnamed) - unused) if layout.names else ():
        cause = f"{layout.mention(column)} of {layout.source.path} has no name in the header"
        values = body.columns[column]
        numbers = values.numbers() if isinstance(values, Text) else values
        if column > 0 or (numbers % 1 != 0).any() or len(np.unique(numbers)) < len(numbers):
            raise TableError(cause, "leave it out with {}, or give it a name", ("drop", [column]))
        unused.add(column)
        notes.append(f"{cause} and numbers the rows, so it is left out")
    if len(unused) == len(features):
        return features, []  # which are then reported as missing values
    return tuple(column for column in features if column not in unused), notes


def _complete_rows(
    body: Body, missing_in: dict[int, Array], label: int | None, drop_incomplete: bool
) -> Array:
    layout, features = body.layout, len(missing_in) - (label is not None)
    missing_in = {
        position: missing_in[position]
        for position in sorted(missing_in)
        if missing_in[position].any()
    }
    for position, missing in missing_in.items():
        if missing.all():
            cause = f"{layout.mention(position)} of {layout.source.path} has no values"
            if position == label:
                raise TableError(cause, "name another label, as in {}", ("label_column", 0))
            fix = "fill it in, leave it out with {} or, in test rows, measure without it with {}"
            raise TableError(cause, fix, ("drop", [layout.handle(position)]), KEEP_INCOMPLETE)

    def complete_without(dropped: set[int]) -> Array:
        others = [missing for position, missing in missing_in.items() if position not in dropped]
        return ~reduce(np.logical_or, others, np.zeros(len(body), dtype=bool))

    kept = complete_without(set())
    if kept.all() or (drop_incomplete and kept.any()):
        return kept
    row = int(kept.argmin())
    position = next(position for position, missing in missing_in.items() if missing[row])
    cause = (
        f"{body.at(row)} has a missing value in {layout.mention(position)}, and "
        f"{np.sum(~kept)} of the {len(body)} rows are incomplete"
    )
    choices: dict[str, Option] = {}
    counts = {
        position: int(missing_in[position].sum()) for position in missing_in if position != label
    }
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
        choices["ignore them in distances with {}"] = KEEP_INCOMPLETE
    raise TableError(cause, "; ".join([*choices, "or fill them in"]), *choices.values())
