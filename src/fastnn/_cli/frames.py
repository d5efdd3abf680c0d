"""Data files as DataFrames, for a model that encodes its own input."""

from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.extras import needs_extra
from fastnn._base.types import Array
from fastnn._cli.loading import load_test, load_training
from fastnn._inputs.cells import MISSING, Text
from fastnn._inputs.dates import ORDERS
from fastnn._inputs.encoding import Encoding
from fastnn._inputs.fields import Column
from fastnn._tables.roles import Roles
from fastnn._tables.table import Origin, Table


class FileFrame(NamedTuple):
    frame: Any
    """A pandas DataFrame of the feature columns, indexed by the file's rows of data from 0."""
    table: Table
    """The labels, and how the file was read."""

    def record(self) -> dict[str, Any]:
        """What `load_test_frame` needs to know of a training file, as plain data for JSON."""
        origin = self.table._origin
        orders = [field.date_order for field in origin.fields]
        return {"label_name": origin.label_name, "date_orders": orders, **origin.roles._asdict()}


def load_frame(options: Namespace) -> FileFrame:
    """The training file, with its missing values, identifiers and free text."""
    with needs_extra("tables", "The self-tuning model's command"):
        import pandas

    table = load_training(options, lenient=True)
    origin = table._origin
    columns = list(map(_cells, origin.columns)) or list(table.features.T)  # or it is built in
    frame = pandas.DataFrame(dict(enumerate(columns)), index=np.flatnonzero(origin.kept))
    return FileFrame(frame.set_axis([field.name for field in origin.fields], axis=1), table)


def load_test_frame(
    options: Namespace, encoding: Encoding, classes: Array | None, record: Any = None
) -> FileFrame:
    """The test file, with the columns of a model's `encoding`; those that it left out are empty.

    `classes` is None for a regression. `record` is that of the model's training file, if any.
    """
    with needs_extra("tables", "The self-tuning model's command"):
        import pandas

    fields = encoding.fields
    used = [position for position, field in enumerate(fields) if field.left_out is None]
    names = tuple(field.name for field in fields)
    roles = Roles(tuple(range(len(fields))), None, len(fields), names if encoding.by_name else None)
    label_name = "prediction"
    if record is not None:
        roles, label_name, orders = _from_record(record, len(fields))
        # The model was given typed dates, so only the record says whether the day came first.
        fields = tuple(
            field._replace(date_order=field.date_order and (order or field.date_order))
            for field, order in zip(fields, orders, strict=True)
        )
    roles = roles._replace(features=tuple(roles.features[position] for position in used))
    origin = Origin(roles, tuple(fields[position] for position in used), label_name, np.ones(0))
    table = load_test(options, Table(np.empty((0, 0)), classes, [], origin), lenient=True)
    columns = list(map(_cells, table._origin.columns)) or list(table.features.T)
    frame = pandas.DataFrame(
        dict(zip(used, columns, strict=True)), index=np.flatnonzero(table._origin.kept)
    )
    return FileFrame(frame.reindex(columns=range(len(fields))).set_axis(names, axis=1), table)


def _cells(column: Column) -> Any:
    import pandas

    values = column.values
    if not isinstance(values, Text):
        if not column.is_date:
            return values
        return pandas.to_datetime(np.rint(values * 86_400e6), unit="us").to_numpy()
    cells = np.array([None if cell in MISSING else cell for cell in values.values], dtype=object)
    return pandas.Categorical(cells[values.codes]) if column.is_declared else cells[values.codes]


def _from_record(record: Any, features: int) -> tuple[Roles, str, list[str | None]]:
    try:
        header = record["header"] and tuple(record["header"])
        roles = Roles(tuple(record["features"]), record["label"], record["width"], header)
        positions, orders = [*roles.features, roles.label], list(record["date_orders"])
        if (
            len(set(positions)) == len(positions) == features + 1
            and all(type(p) is int and 0 <= p < roles.width for p in positions)
            and type(roles.width) is int
            and (header is None or list(map(type, header)) == [str] * roles.width)
            and len(orders) == features
            and set(orders) <= {None, *ORDERS}
        ):
            return roles, str(record["label_name"]), orders
    except (TypeError, KeyError):
        pass
    raise ValueError("the model's record of its training file is damaged; fit it again")
