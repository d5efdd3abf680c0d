"""From a file's first rows to its layout: the separator, the header and the width."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, pairwise

from fastnn._base.advice import advise
from fastnn._base.printable import quoted
from fastnn._inputs.cells import MISSING, is_number, is_word, looks_numeric, tidy
from fastnn._inputs.notation import decimal_mark, is_several_numbers, read_number
from fastnn._tables.errors import TableError
from fastnn._tables.source import SPACES, Row, Source, columns_of, numeric_columns
from fastnn._tables.titles import first_row_of_table

_SEPARATORS = ("\t", ";", ",", "|", SPACES)
_HEADER_OR_NOT = (("header", True), ("header", False))


@dataclass(frozen=True)
class Layout:
    source: Source
    """Starts below the header."""
    names: tuple[str, ...] | None
    width: int
    sample: list[Row]
    """The first rows of data."""
    guessed_no_header: bool

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        """The sample, column by column."""
        return columns_of(self.sample, self.width)

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for column, name in enumerate(self.names or ()):
            positions[name_key(name)].append(column)
        return positions

    def named(self, name: str) -> list[int]:
        """The columns with this name or, failing that, with a variant of it."""
        alike = self._positions.get(name_key(name), [])
        return [column for column in alike if self.name(column) == name] or alike

    def name(self, column: int) -> str:
        return (self.names and self.names[column]) or f"column {column}"

    def mention(self, column: int) -> str:
        """A column as a message calls it."""
        if self.names and self.names[column]:
            return f"column {quoted(self.names[column])}"
        return f"column {column} (counting from 0)"

    def handle(self, column: int) -> int | str:
        """What to pass to an option that takes a column."""
        name = self.names[column] if self.names else ""
        plain = is_word(name) and name.isprintable() and not name.startswith("-")
        return name if plain and len(self.named(name)) == 1 else column


def separated(source: Source) -> Source:
    """`source` with the separator that cuts its first rows best."""
    scores = {}
    tabs_hold_spaces = tabs_hold_numbers = False
    for separator in _SEPARATORS:
        if separator == SPACES and tabs_hold_spaces and not tabs_hold_numbers:
            continue
        try:
            rows = replace(source, separator=separator).sample(tidied=50)
        except TableError:  # if the right separator fails too, reading reports it
            continue
        width = _usual_width(rows) if rows else 0
        if width < 2:
            continue
        cells = [cell for row in rows[:20] for cell in row.cells[:50] if cell]
        numbers = sum(map(is_number, cells)) / len(cells) if cells else 0
        uncut = sum(any(map(_holds_separator, row.cells[:50])) for row in rows)
        even = sum(len(row.cells) == width for row in rows) / len(rows)
        if separator == SPACES:  # they also occur within values, so they win no close contest
            if tabs_hold_numbers and even < 1:
                continue
            even, numbers = even == 1, -1
        elif separator == source.decimal and not any(is_number(c) and "," in c for c in cells):
            if not any(map(is_word, rows[-1].cells)) and width == 2:
                continue  # a single column of decimals
            even, numbers = 0, -2
        scores[separator] = (uncut < len(rows) / 2, even, numbers)
        if separator == "\t":
            tabs_hold_spaces = any(" " in cell for cell in cells)
            tabs_hold_numbers = sum(map(is_several_numbers, cells)) >= len(rows[:20]) / 2
    return replace(source, separator=max(scores, key=scores.__getitem__, default="\t"))


def find_layout(source: Source, header: bool | None, names: list[str], known: set[str]) -> Layout:
    """`names` and the `known` categories are expected of the file: they tell a header from data."""
    rows = source.sample()
    if not rows and source.skip:
        cause = f"{source.path} has nothing below line {source.skip}"
        raise TableError(cause, "skip fewer lines than {}", ("skip_rows", source.skip))
    if not rows:
        raise TableError(f"{source.path} is empty", "save or export it again")
    for row in rows:
        if "\0" in "".join(row.cells):
            raise source.not_text(row.line)
    width = min(_usual_width(rows), max(row.reach for row in rows))
    if start := first_row_of_table(source, rows, width, header):
        note = f"the table starts on line {rows[start].line}, and the lines above it are ignored"
        return find_layout(source.assuming(note, skip=rows[start].line - 1), header, names, known)
    numeric = numeric_columns(rows[1:21], width)
    if not source.knows_decimal:
        cells = (cell for row in rows[1:] or rows for cell in row.cells)
        source = with_decimal(source, decimal_mark(cells).mark)
    first = rows[0]
    guessed = header is None
    if header is None:
        header = _starts_with_header(source, rows, numeric, names, known)
    if not header:
        return Layout(source, None, width, rows, guessed)
    if len(rows) == 1:
        cause = f"{source.path} has a header but no rows of data"
        raise TableError(cause, "export it again or, if that is data, pass {}", ("header", False))
    if source.separator == SPACES and first.reach > max(row.reach for row in rows[1:]):
        raise TableError(
            f"{source.at(first.line)} has {first.reach} words above rows of {width} values",
            "write one word for each column, without a leading #, or pass over the line with {}",
            ("skip_rows", first.last_line),
        )
    width = max(first.reach, min(width, len(first.cells)))
    check_line_breaks(source, [first], width)
    below = replace(source, skip=first.last_line)
    return Layout(below, tuple(first.cells[:width]), width, rows[1:], False)


def with_decimal(source: Source, mark: str | None) -> Source:
    """`source` with the decimal mark that its numbers call for, if any."""
    if mark == ",":
        source = source.assuming("the decimal mark is a comma")
    return source if mark is None else replace(source, decimal=mark, knows_decimal=True)


def check_line_breaks(source: Source, rows: Iterable[Row], width: int) -> None:
    """Two stray quotes make one value of the rows between them, which would vanish."""
    spanning = [(row, cell) for row in rows for cell in row.cells if "\n" in cell]
    suspects = [(row, cell) for row, cell in spanning if _holds_rows(cell, source.separator, width)]
    for row, cell in suspects[:1]:
        cause = f"{source.at(row.line)} has a quoted value that spans lines, {quoted(cell)}"
        if len(suspects) == len(spanning):
            fix = "delete the stray quotation marks or, if it is one value, its line breaks"
            raise TableError(f"{cause}, and seems to take in rows up to line {row.last_line}", fix)
        # Among many genuine line breaks, a few values have as many separators as a row by chance.
        advise(f"{cause}, like others in the file; if its quotation marks are stray, delete them")


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a value runs from some column of one row to the same column of a later one."""
    first, *between, last = cell.split("\n")
    lines = [f"{last}{separator}{first}", *filter(tidy, between)]
    counts = [len(line.split(None if separator == SPACES else separator)) for line in lines]
    return width > 1 and counts == [width + 1] + [width] * (len(lines) - 1)


def unclear_header(source: Source, line: int, why: str) -> TableError:
    cause = f"{source.at(line)} could be a header or data: {why}"
    return TableError(cause, "pass {} or {}", *_HEADER_OR_NOT)


def _starts_with_header(
    source: Source, rows: list[Row], numeric: list[int], names: list[str], categories: set[str]
) -> bool:
    first = rows[0].cells[: rows[0].reach]
    expected = set(map(name_key, names))
    named = [cell for cell in first if cell and name_key(cell) in expected]
    if any(is_word(cell) and cell not in categories for cell in named):
        return True
    filled = [cell for cell in first if cell]
    if len(named) == len(filled) > 1 and len(set(named)) == len(named):
        return True
    if _counts_up(filled):
        raise unclear_header(source, rows[0].line, "its numbers count up, as column names may")
    # Joined files repeat the header.
    others = columns_of([row for row in rows if row.cells != rows[0].cells], len(first))
    recurring = [
        cell
        for column in sorted(set(range(len(first))).difference(numeric))
        if (cell := first[column]) not in MISSING and (cell in categories or cell in others[column])
    ]
    above_numbers = [first[column] for column in numeric if column < len(first)]
    words = [cell for cell in above_numbers if is_word(cell)]
    numbers = [cell for cell in above_numbers if looks_numeric(cell)]
    if words and (numbers or recurring):
        why = f"{quoted(words[0])} stands above numbers, yet {quoted((numbers + recurring)[0])} "
        raise unclear_header(source, rows[0].line, why + "looks like data")
    if words or numbers:
        return bool(words)
    if len(rows) == 1:
        return not recurring and not any(map(looks_numeric, first))
    if len(recurring) > len(filled) / 2 or (recurring and above_numbers):
        return False
    # Categories recur and names do not, but a few rows cannot show that.
    if not recurring and len(rows) > 20:
        return True
    if len(first) == 1:
        raise TableError(
            f"{source.path} reads as one column of text, such as {quoted(rows[1].cells[0])}",
            "name its separator, as in {}; if it is one column, pass {} or {}",
            ("separator", ":"),
            *_HEADER_OR_NOT,
        )
    raise unclear_header(source, rows[0].line, "there is no column of numbers to tell by")


def name_key(name: str) -> str:
    """Equal for names that differ in case or in what joins their words."""
    return " ".join(tidy(name).replace("_", " ").split()).casefold()


def _usual_width(rows: list[Row]) -> int:
    """The commonest number of cells; of two as common, the later, as titles come first."""
    widths = [len(row.cells) for row in rows]
    table = list(dropwhile(lambda width: width < widths[-1], widths))
    if len(table) > 2 and len(set(table)) == 1:  # which may be shorter than the lines above it
        return table[0]
    return Counter(reversed(widths)).most_common(1)[0][0]


def _holds_separator(cell: str) -> bool:
    has_mark = any(mark in cell for mark in "\t;,")
    return is_several_numbers(cell) or (has_mark and not any(read_number(cell, m) for m in ".,"))


def _counts_up(cells: list[str]) -> bool:
    """Such as 0, 1, 2, which pandas writes above unnamed columns, or a run of years."""
    if len(cells) < 3 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    steps = all(int(right) - int(left) == 1 for left, right in pairwise(cells))
    return steps and (cells[0] == "0" or len(cells) >= 5 or len(cells[0]) == 4)
