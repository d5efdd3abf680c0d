"""Errors that name an option, in the spelling of Python or of the command."""

from collections.abc import Callable
from typing import Any, TypeAlias

Option: TypeAlias = tuple[str, Any]


def as_keyword(name: str, value: Any) -> str:
    return f"{name}={value!r}"


class TableError(ValueError):
    """`fix` has a ``{}`` for each of `options`. Text from the file belongs in `cause` alone."""

    def __init__(self, cause: str, fix: str, *options: Option) -> None:
        super().__init__(cause, fix, *options)
        self.cause, self.fix, self.options = cause, fix, options

    def spelt(self, spell: Callable[[str, Any], str]) -> str:
        return f"{self.cause}; {self.fix.format(*(spell(*option) for option in self.options))}"

    def __str__(self) -> str:
        return self.spelt(as_keyword)


def quoted(text: str) -> str:
    """A cell as a message shows it: short, and with control characters escaped."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(items: list[str], most: int = 8) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
