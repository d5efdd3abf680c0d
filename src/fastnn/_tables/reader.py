"""`read_table`: its arguments, and the order of the steps."""

import codecs
import os
import re
import stat
import string
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from fastnn._base.arguments import one_of, whole_number
from fastnn._inputs.fields import ColumnError
from fastnn._tables.assembly import Rules, assemble
from fastnn._tables.errors import TableError, with_options
from fastnn._tables.formats import refuse_other_format
from fastnn._tables.layout import find_layout, separated
from fastnn._tables.roles import Column, Label, matching_roles, own_roles, position_of
from fastnn._tables.source import SPACES, Source
from fastnn._tables.table import Table

_SEPARATORS = frozenset(string.punctuation + " \t") - {'"'}


def read_table(
    path: str | os.PathLike[str],
    *,
    label_column: int | str | None = -1,
    drop: Iterable[int | str] | int | str = (),
    categorical: Iterable[int | str] | int | str = (),
    like: Table | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    skip_rows: int = 0,
    drop_incomplete: bool = False,
    keep_incomplete: bool = False,
) -> Table:
    """Read features and labels from a text file. Needs the extra ``tables``.

    Parameters
    ----------
    path : str or path
        A file with one observation per line, separated by commas, semicolons, tabs, bars or
        spaces. It may be compressed, with a name that ends in .gz, .bz2, .xz or .zip.
    label_column : int, str or None, default -1
        The labels' name, or position from 0. None reads a file without labels.
    drop : iterable of int or str
        Columns to leave out, by name or by position in the file.
    categorical : iterable of int or str
        Columns whose values are categories even if they look like numbers or dates, such as
        postal codes.
    like : Table, optional
        A table read earlier, whose columns and categories this file shares. Columns are matched
        by name if both files have a header. ``label_column=-1`` then stands for that table's
        label column, and its dropped columns need not be repeated.
    header : bool, optional
        Whether the first line has the columns' names. By default it is told from the values.
    separator : str, optional
        One character; ``" "`` is any run of spaces and tabs. By default it is told from the
        first lines.
    decimal : {".", ","}, optional
        The decimal mark; the other mark may separate thousands. By default it is told from the
        numbers.
    encoding : str, default "utf-8-sig"
        The file's encoding. The default is UTF-8, with or without a byte-order mark.
    skip_rows : int, default 0
        The number of lines above the table. A title is usually recognised without it.
    drop_incomplete : bool, default False
        Leave out the rows with a missing value, rather than refuse the file.
    keep_incomplete : bool, default False
        Keep missing features as NaN, for ``metric="nan_euclidean"``. Only a row without a label
        is then incomplete.

    Returns
    -------
    Table
        With ``features`` (float64; categories are one-hot encoded, and dates are days),
        ``labels`` (numbers if all are numbers, otherwise text) and ``names`` (one per feature).

    Raises
    ------
    ValueError
        If the file is faulty or ambiguous, with the line and the option that settles it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "pets.csv")
    ...     _ = path.write_text("kilos,coat,kind\\n4,short,cat\\n30,long,dog\\n")
    ...     pets = fastnn.read_table(path)
    >>> pets.names, pets.labels.tolist()
    (['kilos', 'coat=long', 'coat=short'], ['cat', 'dog'])
    """
    source = as_source(path, separator, decimal, encoding, skip_rows)
    rules = Rules(drop_incomplete, keep_incomplete)
    return read(source, rules, label_column, drop, categorical, like, header)


def as_source(
    path: str | os.PathLike[str],
    separator: str | None,
    decimal: str | None,
    encoding: str,
    skip_rows: int,
) -> Source:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the name of a file, not {path!r:.60}")
    file = Path(path).expanduser()
    if not stat.S_ISREG(file.stat().st_mode):  # it is read more than once, which a pipe cannot be
        raise TableError(f"{file} is a folder or a stream", "name a file")
    try:
        "a".encode(encoding)
    except LookupError as error:
        cause = f"the encoding {encoding!r} is unknown"
        raise TableError(cause, "name one such as {}", ("encoding", "cp1252")) from error
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"  # the same, but a byte-order mark stays out of the first cell
    mark = "." if decimal is None else one_of(decimal, "decimal", (".", ","))
    skip = whole_number(skip_rows, "skip_rows", least=0)
    source = Source(file, encoding, SPACES, mark, skip, knows_decimal=decimal is not None)
    refuse_other_format(file, start := source.start())
    text = start.decode(encoding, "replace")
    if hint := re.match(r'"?sep=(.)"?[,;\t ]*(?:\r|\n)', text):  # a line that is meant for Excel
        note = f"its first line, {hint[0].strip()}, names the separator"
        source, separator = source.assuming(note, skip=skip + 1), separator or hint[1]
    if separator is None:
        source = separated(source)
    elif separator in _SEPARATORS:
        source = replace(source, separator=separator)
    else:
        cause = f"the separator {separator!r} is not a single punctuation mark, space or tab"
        fix = "pass one such as {}, or {} for runs of spaces and tabs"
        raise TableError(cause, fix, ("separator", ";"), ("separator", SPACES))
    return _with_quotes(source, text)


def _with_quotes(source: Source, start: str) -> Source:
    """`source` with single quotes, if whole values stand in those and none in double quotes."""
    edge = r"\s" if source.separator == SPACES else re.escape(source.separator) + r"\r\n"
    single, double = (
        mark in start
        and re.search(rf"(?:^|[{edge}]) *{mark}[^{mark}\n]*{mark} *(?:$|[{edge}])", start)
        for mark in "'\""
    )
    if single and not double:
        return source.assuming("values are in single quotes", quote="'")
    return source


def read(
    source: Source,
    rules: Rules,
    label_column: Column | Label | None = -1,
    drop: Iterable[Column] | Column = (),
    categorical: Iterable[Column] | Column = (),
    like: Table | None = None,
    header: bool | None = None,
    *,
    carry: Mapping[str, Column] | None = None,
    optional_carry: Collection[str] = (),
) -> Table:
    """`read_table`, with more for the command.

    `carry` names, by option, columns to keep as typed, and not as features unless `like` has them.
    One that is in `optional_carry` counts only if the header has its name.
    """
    if header is not None and not isinstance(header, bool):
        raise TypeError(f"header must be True, False or None, not {header!r}; see also skip_rows")
    if like is not None and not isinstance(like, Table):
        raise TypeError(f"like must be a table from read_table, not {type(like).__name__}")
    carry = carry or {}
    dropped, declared = _as_list(drop), _as_list(categorical)
    names = [c for c in (label_column, *dropped, *declared, *carry.values()) if isinstance(c, str)]
    categories: set[str] = set()
    if like is not None:
        names += like._origin.roles.header or ()
        categories.update(*(field.categories or () for field in like._origin.fields))
    rules = rules._replace(optional_labels=label_column is Label.IF_PRESENT)
    layout = find_layout(source, header, names, categories)
    carried = {
        option: position_of(layout, column, option)
        for option, column in carry.items()
        if option not in optional_carry or (isinstance(column, str) and layout.named(column))
    }
    aside = set(carried.values())
    if like is not None:
        roles = matching_roles(layout, label_column, dropped, aside, like._origin.roles)
    else:
        label = -1 if isinstance(label_column, Label) else label_column
        roles = own_roles(layout, label, dropped, aside)
    # With `like`, that table's columns decide what is categorical.
    positions = {position_of(layout, c, "categorical") for c in declared if like is None}
    try:
        return assemble(layout, roles, carried, positions, like, rules)
    except ColumnError as error:
        raise with_options(error, is_training=like is None) from None


def _as_list(columns: Iterable[Column] | Column) -> list[Column]:
    is_single = isinstance(columns, str) or not isinstance(columns, Iterable)
    return [columns] if is_single else list(columns)  # type: ignore[arg-type, list-item]
