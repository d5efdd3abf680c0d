"""From checked arguments to a backend and back.

`index` holds the public calls. They, and every layer above, search through `ExactIndex`
(exact_index.py), which checks values (`checks`), sends the queries down in batches and gets keys
back; `radius` turns radii into thresholds and sizes their batches. `searchers` chooses what answers
a request: a backend's searcher, or one that stands in front of it, for a metric (`cosine`,
`haversine`, `hamming`) or for rows that are read a chunk at a time (`streaming`).
"""
