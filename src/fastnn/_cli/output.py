"""Where the command's words and files go."""

import importlib.util
import io
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fastnn._extras import needs_extra
from fastnn._printable import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def note(text: str) -> None:
    print(f"fastnn: {printable(text)}", file=sys.stderr)


def shows_progress() -> bool:
    return sys.stderr.isatty() and importlib.util.find_spec("tqdm") is not None


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    """Print a table, indented, with its first column to the left and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print(f"  {name.ljust(widths[0])}", *map(str.rjust, cells, widths[1:]), sep="  ")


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


def write_whole(path: Path, content: bytes) -> None:
    """After a failure, the file is as it was."""
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        path.write_bytes(content)
        return
    target = path.resolve()
    draft = target.with_name(f".fastnn-{os.urandom(6).hex()}.part")
    try:
        if target.exists():
            target.open("ab").close()  # renaming would pass over its write protection
        draft.write_bytes(content)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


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
        write_whole(self._path, content.getvalue())
        note(f"drew {self._path}")
