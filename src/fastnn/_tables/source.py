"""The calls to the parsers: pandas for the values, and csv for a sample and for line numbers."""

import csv
import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from fastnn._base.extras import needs_extra
from fastnn._inputs.cells import tidy
from fastnn._tables.errors import TableError

SPACES = " "
"""The separator that stands for any run of spaces and tabs."""
_SAMPLE_ROWS = 200


class Row(NamedTuple):
    line: int
    """Where the row starts, counting from 1."""
    last_line: int
    cells: list[str]

    @property
    def reach(self) -> int:
        """The number of cells up to the last that is filled."""
        return max((place + 1 for place, cell in enumerate(self.cells) if cell.strip()), default=0)


@dataclass(frozen=True)
class Source:
    """The rows of a file that come after its first `skip` lines."""

    path: Path
    encoding: str
    separator: str
    decimal: str
    skip: int

    def rows(self, strict: bool = False) -> Iterator[Row]:
        """Every row, blank ones too, so that they pair off with the rows of `frame`."""
        with self._open() as file:
            lines: Iterator[str] = file
            if self.separator == SPACES:
                lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in file)
            reader = csv.reader(
                lines, delimiter=self.separator, skipinitialspace=True, strict=strict
            )
            line = self.skip + 1
            try:
                for cells in reader:
                    yield Row(line, self.skip + reader.line_num, cells)
                    line = self.skip + reader.line_num + 1
            except csv.Error as error:
                raise TableError(
                    f"{self.at(line)} has a quotation mark without a partner, or an overlong "
                    f"value ({error})",
                    "correct that line",
                ) from error

    def sample(self) -> list[Row]:
        """The first rows that are not blank."""
        tidied = (row._replace(cells=list(map(tidy, row.cells))) for row in self.rows())
        return list(islice((row for row in tidied if any(row.cells)), _SAMPLE_ROWS))

    def frame(self, width: int, text: Collection[int]) -> Any:
        """A DataFrame with `text` columns as typed and the rest inferred; None if rows misfit."""
        with needs_extra("tables", "Reading a data file"):
            import pandas as pd

        options: dict[str, Any] = {}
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
            if self.skip <= 1 and file.newlines in ("\n", "\r\n"):
                origin: Any = self.path.absolute()
                options.update(skiprows=self.skip, encoding=self.encoding, compression=None)
            else:
                origin = stack.enter_context(self._open())
            try:
                frame = pd.read_csv(
                    origin,
                    sep=r"\s+" if self.separator == SPACES else self.separator,
                    decimal=self.decimal,
                    header=None,
                    names=range(width),
                    index_col=False,
                    dtype=dict.fromkeys(text, object),
                    keep_default_na=False,
                    na_values=[""],
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    **options,
                )
            except (pd.errors.ParserError, pd.errors.ParserWarning):
                return None
        return frame

    def at(self, line: int) -> str:
        return f"{self.path}, line {line},"

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            with self.path.open(encoding=self.encoding) as file:
                for _ in islice(file, self.skip):
                    pass
                yield file
        except UnicodeError as error:
            raise self.not_text(self._first_undecodable_line()) from error

    def not_text(self, line: int) -> TableError:
        return TableError(
            f"{self.at(line)} is not {self.encoding.removesuffix('-sig')} text",
            "save the file as CSV in UTF-8, or name its encoding, such as {} (Excel on Windows) "
            "or {} (Excel's Unicode text)",
            ("encoding", "cp1252"),
            ("encoding", "utf-16"),
        )

    def _first_undecodable_line(self) -> int:
        try:
            self.path.read_bytes().decode(self.encoding)
        except UnicodeDecodeError as error:
            return len((error.object[: error.start] + b".").splitlines())
        return 1
