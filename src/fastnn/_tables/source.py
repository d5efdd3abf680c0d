"""The calls to the parsers: pandas for the values, and csv for a sample and for single rows."""

import bz2
import csv
import gzip
import io
import lzma
import tarfile
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import compress, count, islice, zip_longest
from pathlib import Path
from typing import IO, Any, NamedTuple

from fastnn._base.extras import needs_extra
from fastnn._inputs.cells import NUMBER, is_word, looks_numeric, means_missing, tidy
from fastnn._tables.errors import TableError

SPACES = " "
"""The separator that stands for any run of spaces and tabs."""
WIDE = 1000
"""Past this many columns, what pandas spends on each one, in each chunk of rows, comes first."""
_SAMPLE_ROWS, _MIN_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 22, 2**17


class Row(NamedTuple):
    line: int
    """Where the row starts, counting from 1."""
    last_line: int
    cells: list[str]

    @property
    def reach(self) -> int:
        """The number of cells up to the last that is filled."""
        return next((n for n in range(len(self.cells), 0, -1) if tidy(self.cells[n - 1])), 0)


@dataclass(frozen=True)
class Source:
    """The rows of a file that come after its first `skip` lines."""

    path: Path
    encoding: str
    separator: str
    decimal: str
    skip: int
    knows_decimal: bool = False
    """Whether the caller or the file's numbers have settled `decimal`."""
    notes: tuple[str, ...] = ()
    """What has been assumed about the file."""
    quote: str = '"'

    def assuming(self, note: str, **changes: Any) -> "Source":
        return replace(self, notes=(*self.notes, f"{self.path}: {note}"), **changes)

    def rows(self, strict: bool = False, only: Sequence[bool] | None = None) -> Iterator[Row]:
        """Every row, blank ones too, or `only` some lines of a file that has a row a line."""
        with self._open() as file:
            lines: Iterator[str] = file
            numbers: Iterator[int] = count(self.skip + 1)
            if only is not None:
                lines, numbers = compress(file, only), compress(numbers, only)
            if self.separator == SPACES:
                lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
            reader = csv.reader(
                lines,
                delimiter=self.separator,
                quotechar=self.quote,
                skipinitialspace=True,
                strict=strict,
            )
            done = 0
            try:
                for cells in reader:
                    taken = list(islice(numbers, reader.line_num - done))
                    done = reader.line_num
                    yield Row(taken[0], taken[-1], cells)
            except csv.Error as error:
                raise TableError(
                    f"{self.at(next(numbers))} has a quotation mark without a partner, or an "
                    f"overlong value ({error})",
                    "correct that line",
                ) from error

    def sample(self, tidied: int | None = None) -> list[Row]:
        """The first rows that are not blank, with all their cells tidied or only so many."""
        rows: list[Row] = []
        for row in self.rows():
            if row.reach:
                row.cells[:tidied] = map(tidy, row.cells[:tidied])
                rows.append(row)
                wanted = max(_MIN_SAMPLE_ROWS, _SAMPLE_CELLS // len(row.cells))
                if len(rows) >= min(_SAMPLE_ROWS, wanted):
                    break
        return rows

    def frame(self, width: int, text: Collection[int], missing: Mapping[int, set[str]]) -> Any:
        """A DataFrame with `text` columns as typed and the rest inferred; None if rows misfit."""
        pd = _pandas()
        options: dict[str, Any] = {"na_values": [""]}
        if missing:  # which other words are NaN, by column
            options["na_values"] = {c: missing.get(c, [""]) for c in range(width)}
        if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
            options["float_precision"] = "round_trip"  # the default there loses the last digits
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            # A column of mixed types is read again as text.
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            file = stack.enter_context(self._open())
            file.readline()
            # Given a path, pandas reads on several threads, but miscounts lines in odd preambles.
            is_plain = self.skip <= 1 and file.newlines in ("\n", "\r\n")
            if is_plain and width <= WIDE and self._opener is None:
                origin: Any = self.path.absolute()
                options.update(skiprows=self.skip, encoding=self.encoding, compression=None)
            else:
                origin = stack.enter_context(self._open())
            try:
                return pd.read_csv(
                    origin,
                    sep=r"\s+" if self.separator == SPACES else self.separator,
                    decimal=self.decimal,
                    quotechar=self.quote,
                    header=None,
                    names=range(width),
                    index_col=False,
                    dtype=dict.fromkeys(text, object),
                    keep_default_na=False,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    low_memory=width <= WIDE,
                    **options,
                )
            except (pd.errors.ParserError, pd.errors.ParserWarning):
                return None

    def start(self) -> bytes:
        """The first bytes below the skipped lines."""
        with self._open_bytes() as file:
            next(islice(file, self.skip, self.skip), None)
            return file.read(2**15)

    def at(self, line: int) -> str:
        return f"{self.path}, line {line},"

    def not_text(self, line: int) -> TableError:
        return TableError(
            f"{self.at(line)} is not {self.encoding.removesuffix('-sig')} text",
            "save the file as CSV in UTF-8, or name its encoding, such as {} (Excel on Windows) "
            "or {} (Excel's Unicode text); a compressed file needs a name ending in .gz, .bz2, "
            ".xz or .zip",
            ("encoding", "cp1252"),
            ("encoding", "utf-16"),
        )

    @property
    def _opener(self) -> Callable[[Path], Any] | None:
        name = self.path.name.lower()
        return next((opener for ending, opener in _OPENERS.items() if name.endswith(ending)), None)

    @contextmanager
    def _open_bytes(self) -> Iterator[IO[bytes]]:
        opener = self._opener
        try:
            with opener(self.path) if opener else self.path.open("rb") as file:
                yield file
        except Exception as error:  # each decompressor has its own kinds
            if not opener or isinstance(error, TableError | UnicodeError | MemoryError):
                raise
            reason = str(error).partition("\n")[0].rstrip(":")
            cause = f"{self.path} cannot be unpacked ({reason})"
            fix = "download it again or, if it is plain text already, rename it to end in .csv"
            raise TableError(cause, fix) from error

    @contextmanager
    def _open(self) -> Iterator[io.TextIOWrapper]:
        try:
            with self._open_bytes() as raw, io.TextIOWrapper(raw, self.encoding) as file:
                next(islice(file, self.skip, self.skip), None)
                yield file
        except UnicodeError as error:
            with self._open_bytes() as raw:
                before = raw.read().decode(self.encoding, "replace").partition("\ufffd")[0]
            raise self.not_text(len(f"{before}.".encode().splitlines())) from error


def columns_of(rows: Sequence[Row], width: int) -> list[tuple[str, ...]]:
    columns = list(zip_longest(*(row.cells for row in rows), fillvalue=""))[:width]
    return columns + [("",) * len(rows)] * (width - len(columns))


def numeric_columns(rows: Sequence[Row], width: int) -> list[int]:
    """The columns of numbers, among which may be a few words that do not repeat."""

    def is_numeric(cells: Sequence[str]) -> bool:
        if cells and all(map(NUMBER[".,"].fullmatch, cells)):
            return True
        numbers = sum(looks_numeric(cell) for cell in cells if not means_missing(cell))
        words = list(filter(is_word, cells))
        return numbers > 0 and numbers >= len(words) and len(set(words)) == len(words)

    return [column for column, cells in enumerate(columns_of(rows, width)) if is_numeric(cells)]


@contextmanager
def _open_zip(path: Path) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive, archive.open(_only(archive.namelist())) as file:
        yield file


@contextmanager
def _open_tar(path: Path) -> Iterator[IO[bytes] | None]:
    with tarfile.open(path) as archive:
        yield archive.extractfile(_only([member.name for member in archive if member.isfile()]))


def _only(names: list[str]) -> str:
    """An archive's one file, apart from folders and the hidden files that macOS adds."""
    files = [name for name in names if not name.endswith("/") and "/._" not in f"/{name}"]
    if len(files) != 1:
        raise ValueError(f"it must hold one file, but holds {files!r:.200}")
    return files[0]


_OPENERS: dict[str, Callable[[Path], Any]] = {
    **dict.fromkeys((".tar", ".tar.gz", ".tar.bz2", ".tar.xz"), _open_tar),
    ".zip": _open_zip,
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def _pandas() -> Any:
    with needs_extra("tables", "Reading a data file"):
        import pandas
    return pandas
