"""What the search layer and the backends agree on. Everything that crosses it has been checked.

A `Request` (request.py) holds queries, a `Collector` (collector.py) that says what to keep of the
rows within each query's threshold, and a `Filter` (filter.py) that says which rows may be kept. A
`Backend` (backend.py) turns `Rows` (rows.py) or a `Csr` (csr.py), and a `Metric` (metric.py), into
a `Searcher` that answers requests. Answers (results.py) hold *keys*: the float64 values that order
rows, which the metric turns into the distances that users see.
"""
