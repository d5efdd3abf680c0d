"""The benchmarks. `python run.py bench --help` lists them.

A section is a module whose `tables()` yields (marker, Markdown). `__main__` runs each section in a
process of its own, and writes each table after `<!-- marker -->` in the README or a page of docs/.
`data` reads the real data sets, `workloads` makes searches of them, and `timing` has the timer.
`against` times the working tree beside an earlier commit, on the calls in `cases`.
"""
