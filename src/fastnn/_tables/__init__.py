"""Reading data files. Importing this package needs NumPy alone; pandas is imported on use."""

from fastnn._tables.reader import read_table

__all__ = ["read_table"]
