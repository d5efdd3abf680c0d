"""The sections that set fastnn's searches and graphs beside other libraries'."""

import io
import re
from functools import partial

import fastnn
from bench import libraries, report, workloads
from bench.pages import ROOT
from bench.peers import Contest
from bench.timing import THREADS, TOY, best_time, duration, markdown

HEADLINE = ["fastnn", "intelex", "faiss", "scikit-learn"]


def compared(names, marker, group):
    with Contest(names) as contest:
        yield marker, report.comparison(contest.run(group), names)


def main():
    yield "machine", report.machine()
    with Contest(libraries.usual()) as contest:
        results = contest.run(workloads.MAIN)
    yield "main", report.comparison(results, contest.names)
    yield "headline", report.headline(results["gauss30-k1"], HEADLINE)
    report.draw(results, io.BytesIO() if TOY else ROOT / "docs/images/performance.png")


def small():
    return compared(libraries.usual(), "small", workloads.SMALL)


def narrow():
    return compared(libraries.usual(), "narrow", workloads.NARROW)


def awkward():
    return compared(libraries.usual(), "awkward", workloads.AWKWARD)


def held_out():
    return compared(libraries.usual(), "held-out", workloads.HELD_OUT)


def degenerate():
    names = ["fastnn", "fastnn NumPy", "intelex", "faiss", "scikit-learn"]
    return compared(names, "degenerate", workloads.DEGENERATE)


def graphs():
    # Both tables come from one set of processes, since pynndescent compiles itself in each.
    held_out = [f"graph-{name}" for name in workloads.HELD_OUT]
    names = ["fastnn", "pynndescent", *libraries.PEERS]
    with Contest(names) as contest:
        results = contest.run(workloads.GRAPHS)
        yield "graphs", report.comparison(results, names)
        if row := results["graph-fashion-pca"]:
            yield "graph headline", report.headline(row, [*HEADLINE, "pynndescent"])
        yield "held-out graphs", report.comparison(contest.run(held_out), names)


def million_graph():
    with Contest(["fastnn", "pynndescent"]) as contest:
        row = contest.run(["graph-million"])["graph-million"]
    cells = [
        f"{duration(each.seconds)} ({each.wrong:.1%} wrong)"
        if each.wrong
        else duration(each.seconds)
        for each in row.values()
    ]
    yield "million graph", markdown(["Workload", *row], [["graph-million", *cells]])


def summary():
    """The README's line, from the tables that `main` and `held-out` have written."""
    page = (ROOT / "docs/performance.md").read_text("utf-8")
    tuned, untuned = (
        re.search(rf"<!-- {marker} -->.*?Geometric mean \| \*\*(.+?)\*\*", page, re.DOTALL)[1]
        for marker in ("main", "held-out")
    )
    yield (
        "summary",
        f"On average, a search is **{tuned} times** as fast as the fastest other exact library on "
        f"the main workloads, and **{untuned} times** on real data that fastnn was not tuned on.",
    )


def growth():
    rows, _, k = workloads.load("graph-fashion")
    counts = [len(rows) // share for share in (10, 5, 2, 1)]
    times = [best_time(partial(fastnn.search, rows[:n], None, k, threads=THREADS)) for n in counts]
    lines = [
        [f"{n:,}", f"{seconds / times[0]:.1f}", f"{(n / counts[0]) ** 2:.0f}"]
        for n, seconds in zip(counts, times, strict=True)
    ]
    yield "growth", markdown(["Rows", "Growth of the time", "Growth of the pairs"], lines)
