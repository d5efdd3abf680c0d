"""From the command's flags to tables, with errors that name flags."""

import re
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fastnn import datasets
from fastnn._base.types import Floats
from fastnn._cli.output import note
from fastnn._cli.places import with_places
from fastnn._contract.metric import as_metric
from fastnn._tables.assembly import Rules
from fastnn._tables.errors import TableError
from fastnn._tables.reader import as_source, read
from fastnn._tables.roles import Label, Roles
from fastnn._tables.table import Field, Origin, Table

_BUILT_IN: dict[str, Callable[[], Floats]] = {
    "wdbc": datasets.load_wdbc,
    "landsat": lambda: datasets.load_landsat()[0],
    "abalone": datasets.load_abalone,
    "gaussians": lambda: datasets.make_gaussians(random_state=0),
}
_SHARED = ("separator", "decimal", "encoding")
_READING = ("label", "drop", "categorical", "header", "skip_rows", "group")


def as_flag(name: str, value: Any, prefix: str = "") -> str:
    """An option of `read_table` as it is typed in a shell; `prefix` is "test-" for TEST."""
    if name == "drop_incomplete":
        return "--drop-incomplete"
    if name == "keep_incomplete":
        return "--metric nan_euclidean"
    if name == "id":
        prefix = ""
    if name == "header":
        return f"--{prefix}{'' if value else 'no-'}header"
    if name == "label_column" and prefix:
        return f"--{prefix}{'no-' if value is None else ''}labels"
    if name == "drop" and isinstance(value, list) and isinstance(value[0], str):
        prefix = ""  # a named feature of TEST is left out by leaving it out of TRAIN
    flag = "label" if name == "label_column" else name.replace("_", "-")
    words = [str(each) for each in (value if isinstance(value, list) else [value])]
    return f"--{prefix}{flag} {' '.join(map(_shell_word, words))}"


def as_typed(table: Table, labels: list[Any]) -> list[Any]:
    """Labels as the file has them: all as text, if some are codes such as 02134."""
    spellings = table._origin.spellings
    return [spellings.get(label, str(label)) for label in labels] if spellings else labels


def load_training(options: Namespace, lenient: bool = False) -> Table:
    if _is_built_in(options.data):
        for name in _READING if "test" in options else _READING + _SHARED:
            if getattr(options, name) is not None:
                flag = name.replace("_", "-")
                raise ValueError(f"--{flag} is for files, and {options.data} is built in; omit it")
        table = _as_table(_BUILT_IN[options.data](), options.regress)
        return with_places(table, options.data, options)
    if not Path(options.data).expanduser().exists():
        raise ValueError(
            f"there is no file {options.data}; name a data file, or one of {', '.join(_BUILT_IN)}"
        )
    with _naming_flags(""):
        label = -1 if options.label is None else options.label
        return _read(options, options.data, "", label, None, lenient)


def load_test(options: Namespace, training: Table, lenient: bool = False) -> Table:
    if options.test == "landsat" and _is_built_in(options.test) and options.data == "landsat":
        if options.id is not None:
            raise ValueError("--id is for files, and landsat is built in; omit it")
        return _as_table(datasets.load_landsat()[1], options.regress)
    with _naming_flags("test-"):
        label = {None: Label.IF_PRESENT, True: -1, False: None}[options.test_labels]
        return _read(options, options.test, "test_", label, training, lenient)


def _read(
    options: Namespace, path: str, prefix: str, label: Any, like: Table | None, lenient: bool
) -> Table:
    def given(name: str, default: Any = None) -> Any:
        values = [
            getattr(options, prefix + name),
            getattr(options, name) if name in _SHARED else None,
        ]
        return next((value for value in values if value is not None), default)

    source = as_source(
        path,
        given("separator"),
        given("decimal"),
        given("encoding", "utf-8-sig"),
        given("skip_rows", 0),
    )
    carry = {"id": getattr(options, "id", None), "group": None if like else options.group}
    metric = as_metric(options.metric)
    rules = Rules(
        drop_incomplete=bool(options.drop_incomplete),
        keep_incomplete=metric.allows_nan or (lenient and not options.drop_incomplete),
        lenient=lenient,
        numeric_labels=options.regress,
        one_hot=not metric.counts_differences,
    )
    table = read(
        source,
        rules,
        label,
        given("drop", ()),
        options.categorical or (),
        like,
        given("header"),
        carry={option: column for option, column in carry.items() if column is not None},
        optional_carry=set() if like else {"id"},
    )
    for assumption in table._origin.notes:
        note(assumption)
    return with_places(table, path, options)


def _is_built_in(name: str) -> bool:
    return name in _BUILT_IN and not Path(name).is_file()


def _as_table(data: Floats, regress: bool) -> Table:
    width = data.shape[1] - 1
    fields = tuple(Field(f"column {column}", column, None) for column in range(width))
    roles = Roles(tuple(range(width)), width, width + 1, None)
    origin = Origin(roles, fields, f"column {width}", np.ones(len(data), dtype=bool))
    labels = data[:, -1] if regress else data[:, -1].astype(np.int64)
    return Table(data[:, :-1], labels, [field.name for field in fields], origin)


def _shell_word(text: str) -> str:
    """Double quotes serve in Windows' shells as well as in Unix's."""
    text = {" ": "space", "\t": "tab"}.get(text, text)
    if re.fullmatch(r"[\w.-]+", text):
        return text
    return "'" + text.replace("'", "'\\''") + "'" if re.search(r'[$`"!\\]', text) else f'"{text}"'


@contextmanager
def _naming_flags(prefix: str) -> Iterator[None]:
    try:
        yield
    except TableError as error:
        raise ValueError(error.spelt(lambda name, value: as_flag(name, value, prefix))) from error
