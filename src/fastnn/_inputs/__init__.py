"""Turning what users pass into checked features and labels.

`features` is the way in: it makes a matrix that backends can read of an array, a list, a SciPy
matrix (checked by `sparse`), a frame (read by `frames`) or a column of `vectors`, converting types
through `numbers`. `labelled` splits off and checks labels, `columns` matches queries to training
rows by name, and `patches` makes features of an image.

Tables with text, categories or dates go through `encoding` first. `tabular` and the file reader
both give it the `Column`s of `fields`. `parsing` decides what a column holds, with the help of
`cells`, `notation` (numbers as text) and `dates`. `categories` finds a column's levels, and
`identifiers` the columns that a self-tuning model leaves out.
"""
