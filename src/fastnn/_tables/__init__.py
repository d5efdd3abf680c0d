"""Reading data files. Importing this package needs NumPy alone; pandas is imported on use.

`reader` takes the steps in order. `source` opens the file and calls the parsers, and `formats`
refuses what is not a table. From the first rows, `titles` finds where the table starts, `layout`
its separator and header, and `roles` which columns are features. `body` reads every row. `assembly`
hands the feature columns to the encoder in `_inputs.encoding`, and joins the result with the
`labels` in a `Table`. `checks` looks for rows that parse and yet are not data.
"""

from fastnn._tables.reader import read_table

__all__ = ["read_table"]
