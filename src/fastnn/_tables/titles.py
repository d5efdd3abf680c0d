"""Finding where a table starts, below any title, comments or export details."""

from collections.abc import Sequence

from fastnn._inputs.cells import is_word, looks_numeric
from fastnn._tables.errors import TableError
from fastnn._tables.source import SPACES, Row, Source, numeric_columns


def first_row_of_table(source: Source, rows: Sequence[Row], width: int, header: bool | None) -> int:
    """A position among `rows`. A line that could be a title or part of the table is refused."""
    start = next(position for position, row in enumerate(rows) if row.reach >= width)
    numeric = numeric_columns(rows[start + 1 : start + 21], width)

    def above_numbers(row: Row) -> list[str]:
        return [row.cells[column] for column in numeric if column < len(row.cells)]

    def has_names(row: Row) -> bool:
        cells = above_numbers(row)
        fits = row.reach == width or (row.reach > width and source.separator != SPACES)
        return fits and any(map(is_word, cells)) and not has_numbers(row)

    def has_numbers(row: Row) -> bool:
        return any(map(looks_numeric, above_numbers(row)))

    def is_title(row: Row) -> bool:
        filled = {column: cell for column, cell in enumerate(row.cells) if cell}
        if source.separator == SPACES and row.reach > max(each.reach for each in rows[-2:]):
            # Words above the columns are a title, unless they are the only header there is.
            return not header and (row.cells[0].startswith("#") or all(map(is_word, row.cells)))
        is_short = len(filled) <= width / 2 and (len(row.cells) < width or width > 2)
        # A row of data with few values has a number, or a category that later rows have too.
        is_data = has_numbers(row) or any(
            later.cells[c : c + 1] == [cell]
            for c, cell in filled.items()
            for later in rows[start:]
            if later is not row
        )
        is_sparse_header = len(filled) > 1 and len(row.cells) >= width
        return is_short and not is_data and not is_sparse_header

    data = next((p for p in range(start, len(rows)) if has_numbers(rows[p])), start)
    if header is not False and (named := [p for p in range(data) if has_names(rows[p])]):
        names, above = rows[named[-1]], rows[: named[-1]]
        rivals = [row for row in above if row.reach == width and not row.cells[0].startswith("#")]
        if not rivals or names.line > rivals[-1].last_line + 1:
            return named[-1]
        if len(numeric) > 1:
            raise TableError(
                f"{source.at(names.line)} has words above the numbers, and so has "
                f"line {rivals[0].line}",
                "if the column names are on the later line, pass {}; delete any row of units",
                ("skip_rows", names.line - 1),
            )
    first = next((position for position, row in enumerate(rows) if not is_title(row)), 0)
    if header is not False and len(rows[first].cells) < width:
        filled = sum(map(bool, rows[first].cells))
        raise TableError(
            f"{source.at(rows[first].line)} has {filled} of the table's {width} values",
            "if it is a title, pass {}; otherwise give it a name or value for every column",
            ("skip_rows", rows[start].line - 1),
        )
    return first
