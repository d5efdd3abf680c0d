"""The benchmarks. `python run.py bench --help` lists them.

A section yields (marker, Markdown): it is a function of `searches`, or the `tables()` of the module
with its name. Each runs in a process of its own, and `pages` writes each table after
`<!-- marker -->` in the README or a page of docs/. `data` reads the real data sets, `workloads`
makes searches of them, `peers` times the `libraries` on those, and `report` tabulates the times.
`against` times the working tree beside an earlier commit, on the calls in `cases`.
"""

SEARCH_SECTIONS = ["main", "graphs", "growth", "small", "awkward", "degenerate", "held-out"]
SEARCH_SECTIONS += ["narrow", "million-graph", "summary"]
SECTIONS = [
    *SEARCH_SECTIONS,
    *("classify", "cliffs", "accuracy", "clustering"),
    *("calls", "memory", "embeddings", "estimators", "radius", "documents", "large", "files"),
]
# These take too long for the default run.
ON_REQUEST = ["million", "planner", "costs"]
