"""Turning what users pass into checked features and labels.

`features` is the way in: it makes a matrix that backends can read of an array, a list, a SciPy
matrix (checked by `sparse`) or a frame (read by `frames`), converting types through `numbers`.
`labelled` splits off and checks labels, and `columns` matches queries to training rows by name.

Text columns are one-hot encoded by `categories`, on the `Text` columns of `cells`. `encoding` leads
frames there, and the file reader leads files. `patches` makes features of an image.
"""
