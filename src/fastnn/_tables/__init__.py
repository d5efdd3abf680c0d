"""Reading data files. Importing this package needs NumPy alone; pandas is imported on use.

`reader` takes the steps in order. `source` opens the file and calls the parsers, and `formats`
refuses what is not a table. From the first rows, `layout` finds the separator and the header, and
`roles` which columns are features. `body` reads every row, `values` makes numbers and labels of the
columns, and `assembly` joins them in a `Table`, with text encoded by `_inputs.categories`. `checks`
looks for rows that parse and yet are not data.
"""

from fastnn._tables.reader import read_table

__all__ = ["read_table"]
