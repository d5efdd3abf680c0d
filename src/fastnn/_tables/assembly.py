"""Putting the columns of a file together as a table of complete rows."""

import warnings

import numpy as np

from fastnn._base.printable import quoted
from fastnn._base.types import Array, Floats
from fastnn._inputs.cells import GAPS, is_number
from fastnn._inputs.features import slices
from fastnn._tables import doubts, values
from fastnn._tables.errors import TableError
from fastnn._tables.grid import Grid, Text, is_empty
from fastnn._tables.layout import Layout
from fastnn._tables.roles import Roles
from fastnn._tables.table import Field, Origin, Table

_BLOCK_ELEMENTS = 2**16


def assemble(
    layout: Layout,
    roles: Roles,
    like: Table | None,
    *,
    drop_incomplete: bool,
    numeric_labels: bool,
    optional_labels: bool,
) -> Table:
    """With `optional_labels`, a label column with gaps is passed over."""
    label = roles.label
    text = {c for c in range(layout.width) if not all(map(_may_be_number, layout.cells(c)[:20]))}
    text_labels = like is not None and like.labels is not None and like.labels.dtype.kind in "UO"
    if like is not None:
        known = zip(roles.features, like._origin.fields, strict=True)
        text |= {position for position, field in known if field.categories is not None}
    if text_labels and label is not None:
        text.add(label)
    grid = Grid(layout, {*roles.features, *([] if label is None else [label])}, text)
    doubts.refuse_repeated_header(grid)
    doubts.refuse_totals_row(grid)
    doubts.refuse_hidden_header(grid)
    if like is None:
        roles = roles._replace(features=_without_margins(grid, roles.features))
        categorical = [values.holds_categories(grid.columns[c]) for c in roles.features]
    else:
        categorical = [field.categories is not None for field in like._origin.fields]

    columns = {
        position: grid.columns[position] if is_text else values.as_numbers(grid, position)
        for position, is_text in zip(roles.features, categorical, strict=True)
    }
    gaps = {position: _gaps(column) for position, column in columns.items()}
    if label is not None:
        if numeric_labels:
            grid.columns[label] = values.as_targets(grid, label)
        if optional_labels and _gaps(grid.columns[label]).any():
            label = None
        else:
            gaps[label] = is_empty(grid.columns[label])
    kept = _complete_rows(grid, gaps, label, drop_incomplete)
    rows = np.flatnonzero(kept)
    if not kept.all():
        columns = {p: c.at(rows) if isinstance(c, Text) else c[rows] for p, c in columns.items()}

    fields = _fields(grid, columns) if like is None else like._origin.fields
    features = _features(grid, columns, fields, rows)
    labels = None if label is None else values.as_labels(grid, label, rows, text_labels)
    doubts.warn_of_thousands(layout)
    if label is not None and isinstance(typed := grid.columns[label], Text):
        columns[label] = typed.at(rows)
    for position, column in columns.items():
        if isinstance(column, Text) and not all(map(is_number, column.values)):
            doubts.warn_of_spellings(grid, position, column, rows)
            if position != label:
                doubts.warn_of_units(grid, position, column, rows)
                if like is None:
                    doubts.warn_of_numbers(grid, position, column, rows)
    origin = Origin(
        roles if like is None else like._origin.roles,
        fields,
        "" if label is None else layout.name(label),
        kept,
        layout.names is not None,
        grid.blank_rows,
    )
    return Table(features, labels, [name for field in fields for name in field.names], origin)


def _may_be_number(cell: str) -> bool:
    return not cell or is_number(cell)


def _gaps(column: Array | Text) -> Array:
    return column.where(GAPS.__contains__) if isinstance(column, Text) else np.isnan(column)


def _without_margins(grid: Grid, features: tuple[int, ...]) -> tuple[int, ...]:
    """Leave out the columns with neither name nor values, which spreadsheets keep as margins."""
    layout = grid.layout
    unnamed = [c for c in features if not layout.names or not layout.names[c]]
    empty = {c for c in unnamed if not layout.cells(c)[0] and is_empty(grid.columns[c]).all()}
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
    grid: Grid, gaps: dict[int, Array], label: int | None, drop_incomplete: bool
) -> Array:
    layout = grid.layout
    gaps = {position: gaps[position] for position in sorted(gaps) if gaps[position].any()}
    incomplete = np.zeros(len(grid), dtype=bool)
    for position, missing in gaps.items():
        if missing.all():
            cause = f"{layout.mention(position)} of {layout.source.path} has no values"
            if position == label:
                raise TableError(cause, "name another label, as in {}", ("label_column", 0))
            fix = "fill it in, or leave it out with {}"
            raise TableError(cause, fix, ("drop", [layout.handle(position)]))
        incomplete |= missing
    if incomplete.all():
        raise TableError(
            f"every row of {layout.source.path} has a missing value",
            "leave out the columns with the most gaps, as in {}",
            ("drop", [layout.handle(max(gaps, key=lambda position: gaps[position].sum()))]),
        )
    if gaps and not drop_incomplete:
        row = int(incomplete.argmax())
        position = next(position for position, missing in gaps.items() if missing[row])
        raise TableError(
            f"{grid.at(row)} has a missing value in {layout.mention(position)}, and "
            f"{incomplete.sum()} of the {len(grid)} rows are incomplete",
            "fill them in, or leave such rows out with {}",
            ("drop_incomplete", True),
        )
    return ~incomplete


def _fields(grid: Grid, columns: dict[int, Array | Text]) -> tuple[Field, ...]:
    return tuple(
        Field(
            grid.layout.name(position),
            grid.layout.handle(position),
            values.categories_of(grid, position, column) if isinstance(column, Text) else None,
        )
        for position, column in columns.items()
    )


def _features(
    grid: Grid, columns: dict[int, Array | Text], fields: tuple[Field, ...], rows: Array
) -> Floats:
    edges = np.cumsum([0, *(len(field.names) for field in fields)]).tolist()
    features = np.empty((len(rows), edges[-1]))
    numeric = []
    for (position, column), field, start in zip(columns.items(), fields, edges, strict=False):
        if not isinstance(column, Text):
            numeric.append((start, column))
            continue
        categories = field.categories or ()
        unknown = values.one_hot(column, categories, features[:, start : start + len(categories)])
        if unknown.any():
            row = int(unknown.argmax())
            warnings.warn(
                f"{grid.at(rows[row])} has {quoted(column.cell(row))} in "
                f"{grid.layout.mention(position)}, which the training file never has; such "
                f"values ({unknown.sum()} in all) are encoded as none of its categories",
                stacklevel=2,
            )
    # In blocks, the columns are interleaved while they are in the cache.
    for part in slices(len(rows), max(256, _BLOCK_ELEMENTS // edges[-1])):
        block = features[part]
        for start, numbers in numeric:
            block[:, start] = numbers[part]
    doubts.warn_of_sums(grid, [numbers for _, numbers in numeric], rows)
    return features
