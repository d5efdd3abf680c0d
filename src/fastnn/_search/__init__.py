"""From checked arguments to a backend and back.

`index` holds the public calls. They, and every layer above, search through `ExactIndex`
(exact_index.py), which checks values (`checks`), sends the queries down in batches and gets keys
back; `radius` turns radii into thresholds and sizes their batches. `searchers` chooses what answers
a request: a backend's searcher, or one that stands in front of it, for a metric (`cosine`,
`haversine`, `hamming`) or for rows that are read a chunk at a time (`streaming`).

An `Index` holds a `snapshot`: a few segments, each an `ExactIndex`. Adding rows (`stacking`) or
removing them makes a new snapshot. `selection` searches the segments under the user's filter
(`row_numbers`) and merges their answers. `stored` turns a snapshot into a pickle's state, or into
the contents of an `index_file`, and back.
"""
