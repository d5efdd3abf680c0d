"""What the search layer and the backends agree on. Everything that crosses it has been checked.

A `Request` (request.py) holds queries, says which rows each may return, and names a `Collector`
(collector.py), which says what to keep of the rows within each query's threshold. A `Searcher`
answers requests. A `Backend` (backend.py) makes one from `Rows` (rows.py) or a `Csr` (csr.py), and
a `Metric` (metric/) may wrap that in another. `search_shards` (shards.py) answers a request from
several searchers that each hold some of the rows.

Answers (results.py) hold *keys*, also known as reduced distances: the float64 values that order
rows, which the metric turns into the distances that users see. merge.py has the tie rule for NumPy
arrays, and copies.py saves work where rows repeat.
"""
