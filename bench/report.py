"""The tables and the chart of the comparison with the peers."""

from bench import peers
from bench.timing import duration, markdown


def _cell(name, result):
    if result is None:
        return "too wide" if peers.version(name) else "missing"
    time = ("~" if result.scaled else "") + duration(result.seconds)
    return f"{time} ({result.wrong:.1%})" if result.wrong else time


def times_table(results):
    rows = [
        [workload, *(_cell(name, row[name]) if row else "no data" for name in peers.LIBRARIES)]
        for workload, row in results.items()
    ]
    return markdown(["Workload", *peers.LIBRARIES], rows)


def ratios_table(results, workloads, targets):
    """`targets` holds the geometric mean aimed for by each of our backends."""
    measured = {workload: row for workload, row in results.items() if row}
    ours = [name for name in peers.OURS if peers.version(name)]

    def cell(ratio, target):
        return f"{ratio:.1f}" + (" (missed)" if ratio < target else "")

    rows = []
    for workload, row in measured.items():
        target = workloads[workload][1]
        ratios = [cell(peers.ratio(row, name), target * (name == "fastnn")) for name in ours]
        rows.append([workload, peers.fastest_peer(row), f"{target:g}", *ratios])
    means = [f"**{cell(peers.mean_ratio(measured, n), targets.get(n, 0))}**" for n in ours]
    goals = " and ".join(f"{target:g}" for target in targets.values())
    rows.append(["**Geometric mean**", "", goals, *means])
    return markdown(["Workload", "Fastest peer", "Target", *ours], rows)


def draw(results, path, cpu):
    from matplotlib.figure import Figure

    measured = {workload: row for workload, row in results.items() if row}
    ratios = [peers.ratio(row) for row in measured.values()]
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(measured), ratios, color="#2a6fb0", height=0.68)
    labels = [f"{peers.ratio(row):.1f}x {peers.fastest_peer(row)}" for row in measured.values()]
    axes.bar_label(bars, labels, padding=4, fontsize=9)
    axes.axvline(1, color="#d9822b", linewidth=1.5)
    axes.set(xlim=(0, 1.25 * max(ratios)), xlabel=f"Build + search, two threads, {cpu}")
    axes.set_title("fastnn's speed as a multiple of the fastest other library (orange: equal)")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def headline(row):
    names = ["fastnn", "intelex", "faiss", "scikit-learn"]
    return markdown(names, [[_cell(name, row[name]) for name in names]])
