"""Where the command's words and files go."""

import contextlib
import csv
import importlib.util
import io
import re
import signal
import sys
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastnn._base.atomic import replacing
from fastnn._base.extras import needs_extra
from fastnn._base.printable import printable
from fastnn._inputs.cells import is_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class UsageError(ValueError):
    """Flags that do not parse."""


def note(text: str) -> None:
    print(f"fastnn: {printable(text)}", file=sys.stderr)


def shows_progress() -> bool:
    return sys.stderr.isatty() and importlib.util.find_spec("tqdm") is not None


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    """Print a table, indented, with its first column to the left and the rest to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        padded = [
            " " * (w - _width(cell)) + cell for cell, w in zip(cells, widths[1:], strict=True)
        ]
        print("", name + " " * (widths[0] - _width(name)), *padded, sep="  ")


def _width(text: str) -> int:
    """The columns that `text` takes on a terminal."""
    spacing = [character for character in text if unicodedata.category(character) != "Mn"]
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in spacing)


def as_csv(columns: list[list[Any]], decimal: str, for_terminal: bool) -> str:
    def as_text(cell: Any) -> str:
        if not isinstance(cell, str):
            return "" if cell is None else str(cell).replace(".", decimal)
        # A spreadsheet would run such a cell as a formula.
        if re.match(r"(?s)\s*[=+@-].", cell) and not is_number(cell):
            cell = f"'{cell}"
        return printable(cell) if for_terminal else cell

    texts = [{cell: as_text(cell) for cell in set(column)} for column in columns]
    # A spreadsheet may split at any separator, and run what follows it as a formula.
    cells = (cell for column in texts for cell in column if isinstance(cell, str))
    content = io.StringIO()
    writer = csv.writer(
        content,
        delimiter=";" if decimal == "," else ",",
        lineterminator="\n",
        quoting=csv.QUOTE_ALL if re.search("[,;\t]", "".join(cells)) else csv.QUOTE_MINIMAL,
    )
    shown = (map(text.get, column) for text, column in zip(texts, columns, strict=True))
    writer.writerows(zip(*shown, strict=True))
    return content.getvalue()


def write_file(path: Path, content: bytes) -> None:
    """Whole or not at all."""
    with signals_exit(), replacing(path) as file:
        file.write(content)


@contextlib.contextmanager
def signals_exit() -> Iterator[None]:
    """A signal that would end the process at once lets it clean up first."""
    fatal = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK")
        and signal.getsignal(number) is signal.SIG_DFL
        and threading.current_thread() is threading.main_thread()
    ]
    try:
        for number in fatal:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def destination(name: str, inputs: Sequence[str] = ()) -> Path:
    """Where a result is to go, checked before the work starts."""
    path = Path(name).expanduser()
    if path.is_dir():
        raise ValueError(f"{name} is a folder; name a file to write")
    if not path.parent.is_dir():
        raise ValueError(f"there is no folder {path.parent} to write {path.name} in; create it")
    for other in (Path(other).expanduser() for other in inputs):
        if path.exists() and other.exists() and path.samefile(other):
            raise ValueError(f"{name} is also an input, which would be lost; name another file")
    return path


class Picture:
    """A figure bound for a file. It is made before the work, so that a mistake costs no time."""

    def __init__(self, path: Path) -> None:
        with needs_extra("plot", "--plot"):
            from matplotlib.figure import Figure

        self._path = path
        self._format = path.suffix[1:].lower()
        self._figure = Figure(figsize=(7, 4.5), dpi=120, layout="constrained")
        if self._format not in self._figure.canvas.get_supported_filetypes():
            raise ValueError(f"{path} is not a picture's name; end it in .png, .svg or .pdf")
        self.ax: Axes = self._figure.add_subplot()

    def save(self) -> None:
        content = io.BytesIO()
        self._figure.savefig(content, format=self._format)
        write_file(self._path, content.getvalue())
        note(f"drew {self._path}")
