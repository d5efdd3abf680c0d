"""The tables and the chart of a comparison with the peers."""

import importlib.metadata
import platform
import re
import statistics
from pathlib import Path

import fastnn
from bench.libraries import APPROXIMATE, PEERS, version
from bench.timing import duration, markdown


def cpu():
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", info.read_text() if info.exists() else ""))
    if "model name" not in fields:
        return platform.processor() or platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def machine():
    names = [name for name in PEERS | APPROXIMATE if name != "Panorama"]  # a part of faiss
    versions = ", ".join(f"{name} {version(name) or 'missing'}" for name in names)
    return (
        f"{cpu()}, {platform.system()}, backend `{fastnn.available_backends()[0]}`. Python "
        f"{platform.python_version()}, NumPy {importlib.metadata.version('numpy')}, {versions}."
    )


def fastest_peer(row):
    return min(filter(row.get, PEERS), key=lambda name: row[name].seconds)


def ratio(row, other=None):
    return row[other or fastest_peer(row)].seconds / row["fastnn"].seconds


def cell(row, name):
    if name not in row:
        return "n/a" if version(name) else "missing"
    result = row[name]
    text = "~" * result.projected + duration(result.seconds)
    text = f"**{text}**" if name == fastest_peer(row) else text
    return f"{text} ({result.wrong:.1%})" if result.wrong else text


def comparison(results, names):
    """Each library's times, and fastnn's speed against the fastest exact and each approximate."""
    measured = {workload: row for workload, row in results.items() if row}
    against = {"Ratio": None}
    against |= {
        f"Ratio to {name}": name
        for name in APPROXIMATE
        if all(name in row for row in measured.values())
    }
    ratios = {w: [ratio(row, other) for other in against.values()] for w, row in measured.items()}
    rows = [
        [workload, *(f"{r:.1f}" for r in ratios[workload]), *(cell(row, name) for name in names)]
        if row
        else [workload, *["no data"] * (len(against) + len(names))]
        for workload, row in results.items()
    ]
    if measured:
        means = map(statistics.geometric_mean, zip(*ratios.values(), strict=True))
        rows.append(["Geometric mean", *(f"**{mean:.1f}**" for mean in means), *[""] * len(names)])
    return markdown(["Workload", *against, *names], rows)


def draw(results, path):
    from matplotlib.figure import Figure

    measured = {workload: row for workload, row in results.items() if row}
    ratios = [ratio(row) for row in measured.values()]
    figure = Figure(figsize=(7.5, 4.8), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(measured), ratios, color="#2a6fb0", height=0.68)
    labels = [f"{ratio(row):.1f}x {fastest_peer(row)}" for row in measured.values()]
    axes.bar_label(bars, labels, padding=4, fontsize=9)
    axes.axvline(1, color="#d9822b", linewidth=1.5)
    axes.set(xlim=(0, 1.25 * max(ratios)), xlabel=f"Build + search, two threads\n{cpu()}")
    axes.set_title("fastnn's speed as a multiple of the fastest other library (orange: equal)")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def headline(row, names):
    return markdown(names, [[cell(row, name).replace("*", "") for name in names]])
