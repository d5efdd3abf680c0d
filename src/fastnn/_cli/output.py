"""Where the command's words and files go."""

import importlib.util
import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fastnn._base.atomic import replacing
from fastnn._base.extras import needs_extra
from fastnn._base.printable import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
        with replacing(self._path) as file:
            self._figure.savefig(file, format=self._format)
        note(f"drew {self._path}")
