"""`read_table`: its arguments, and the order of the steps."""

import codecs
import os
import re
import stat
import string
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fastnn._base.arguments import one_of, whole_number
from fastnn._base.printable import quoted
from fastnn._tables.assembly import Rules, assemble
from fastnn._tables.errors import TableError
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
    like: Table | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str = ".",
    encoding: str = "utf-8-sig",
    skip_rows: int = 0,
    drop_incomplete: bool = False,
    keep_incomplete: bool = False,
) -> Table:
    """Read features and labels from a text file. Needs the extra ``tables``.

    Parameters
    ----------
    path : str or path
        A file with one observation a line, separated by commas, semicolons, tabs or spaces.
        It may be compressed, with a name that ends in .gz, .bz2, .xz or .zip.
    label_column : int, str or None, default -1
        The labels' name, or position from 0. None reads a file without labels.
    drop : iterable of int or str
        Columns to leave out, by name or by position in the file.
    like : Table, optional
        A table read earlier, whose columns and categories this file shares. Columns are matched
        by name if both files have a header. ``label_column=-1`` then stands for that table's
        label column, and its dropped columns need not be repeated.
    header : bool, optional
        Whether the first line has the columns' names. By default it is told from the values.
    separator : str, optional
        One character; ``" "`` is any run of spaces and tabs. By default it is told from the
        first lines.
    decimal : {".", ","}, default "."
        The decimal mark.
    encoding : str, default "utf-8-sig"
        The file's encoding. The default is UTF-8, with or without a byte-order mark.
    skip_rows : int, default 0
        The number of lines above the table, such as a title.
    drop_incomplete : bool, default False
        Leave out the rows with a missing value, rather than refuse the file.
    keep_incomplete : bool, default False
        Keep missing features as NaN, for ``metric="nan_euclidean"``. Only a row without a label
        is then incomplete.

    Returns
    -------
    Table
        With ``features`` (float64; text columns are one-hot encoded), ``labels`` (numbers if all
        are numbers, otherwise text) and ``names`` (one a feature).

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
    keep = keep_incomplete
    return read(source, label_column, drop, like, header, drop_incomplete, keep_incomplete=keep)


def as_source(
    path: str | os.PathLike[str], separator: str | None, decimal: str, encoding: str, skip_rows: int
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
    one_of(decimal, "decimal", (".", ","))
    source = Source(file, encoding, SPACES, decimal, whole_number(skip_rows, "skip_rows", least=0))
    refuse_other_format(file, source.start())
    if separator is None:
        return separated(source)
    if separator not in _SEPARATORS:
        cause = f"the separator {separator!r} is not a single punctuation mark, space or tab"
        fix = "pass one such as {}, or {} for runs of spaces and tabs"
        raise TableError(cause, fix, ("separator", ";"), ("separator", SPACES))
    return Source(file, encoding, separator, decimal, source.skip)


def read(
    source: Source,
    label_column: Column | Label | None,
    drop: Iterable[Column] | Column,
    like: Table | None,
    header: bool | None,
    drop_incomplete: bool,
    numeric_labels: bool = False,
    *,
    keep_incomplete: bool = False,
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
    dropped = [drop] if isinstance(drop, str) or not isinstance(drop, Iterable) else list(drop)
    names = [c for c in (label_column, *dropped, *carry.values()) if isinstance(c, str)]
    categories: set[str] = set()
    if like is not None:
        names += like._origin.roles.header or ()
        categories.update(*(field.categories or () for field in like._origin.fields))
    optional_labels = label_column is Label.IF_PRESENT
    rules = Rules(drop_incomplete, keep_incomplete, numeric_labels, optional_labels)
    with _naming_single_quotes(source):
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
        return assemble(layout, roles, carried, like, rules)


@contextmanager
def _naming_single_quotes(source: Source) -> Iterator[None]:
    """They are kept as text, which is harmless around words but can cause any kind of refusal."""
    edge = r"\s" if source.separator == SPACES else re.escape(source.separator) + r"\r\n"
    start = source.start().decode(source.encoding, "replace")
    found = "'" in start and re.search(rf"(?:^|[{edge}]) *('[^'\n]*') *(?:$|[{edge}])", start)
    note = found and (
        f"{source.path} has values in single quotes, such as {quoted(found[1])}, which are read as "
        "part of the value and do not hold it together: make them double quotes"
    )
    try:
        yield
    except TableError as error:
        error.cause = f"{note}. As it is, {error.cause}" if note else error.cause
        raise
    if note:
        warnings.warn(note, stacklevel=2)
