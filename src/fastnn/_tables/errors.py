"""Errors that name an option, in the spelling of Python or of the command."""

from collections.abc import Callable
from typing import Any, TypeAlias

from fastnn._inputs.fields import ColumnError

Option: TypeAlias = tuple[str, Any]
KEEP_INCOMPLETE: Option = ("keep_incomplete", True)


def as_keyword(name: str, value: Any) -> str:
    metric = " and metric='nan_euclidean'" if name == KEEP_INCOMPLETE[0] else ""
    return f"{name}={value!r}{metric}"


class TableError(ValueError):
    """`fix` has a ``{}`` for each of `options`. Text from the file belongs in `cause` alone."""

    def __init__(self, cause: str, fix: str, *options: Option) -> None:
        super().__init__(cause, fix, *options)
        self.cause, self.fix, self.options = cause, fix, options

    def spelt(self, spell: Callable[[str, Any], str]) -> str:
        return f"{self.cause}; {self.fix.format(*(spell(*option) for option in self.options))}"

    def __str__(self) -> str:
        return self.spelt(as_keyword)


def with_options(error: ColumnError, is_training: bool) -> TableError:
    """An error of the encoder, with the reader's options for its remedies."""
    wording = {"drop": "leave the column out with {}"}
    if is_training:
        wording["categorical"] = "read it as categories with {}"
        wording["label_column"] = "make it the label with {}"
    options = [
        (remedy, error.handle if remedy == "label_column" else [error.handle])
        for remedy in error.remedies
        if remedy in wording
    ]
    return TableError(error.cause, error.fixes(wording), *options)
