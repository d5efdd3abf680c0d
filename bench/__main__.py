"""Run the benchmarks, or those named, and write their figures into the docs."""

import importlib
import importlib.metadata
import platform
import re
import sys
from pathlib import Path

import fastnn
from bench import peers, report, workloads
from bench.timing import table

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/performance.md"
NAMES = ["peers", "calls", "estimators", "documents", "large", "files"]


def write(section, text, page=PAGE):
    """Replace what stands between a page's two markers for this section."""
    print(text, end="\n\n", flush=True)
    pattern = f"(?s)(<!-- {section} -->\n).*?(<!-- end -->)"
    old = page.read_text(encoding="utf-8")
    page.write_text(re.sub(pattern, lambda m: f"{m[1]}{text}\n{m[2]}", old), encoding="utf-8")


def cpu():
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", info.read_text() if info.exists() else ""))
    if "model name" not in fields:
        return platform.processor() or platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def compare_with_peers():
    versions = (f"{name} {peers.version(name) or 'missing'}" for name in peers.PEERS)
    write(
        "machine",
        f"{cpu()}, {platform.system()}, backend `{fastnn.available_backends()[0]}`. Python "
        f"{platform.python_version()}, NumPy {importlib.metadata.version('numpy')}, "
        f"{', '.join(versions)}.",
    )
    main = peers.measure(workloads.MAIN)
    write(
        "main ratios",
        report.ratios_table(main, workloads.MAIN, {"fastnn": 4.5, "fastnn AVX2": 2.5}),
    )
    write("main times", report.times_table(main))
    write("headline", report.headline(main["gauss30-k1"]), ROOT / "README.md")
    report.draw(main, ROOT / "docs/images/performance.png", cpu())
    others = peers.measure(workloads.OTHERS)
    write("other ratios", report.ratios_table(others, workloads.OTHERS, {"fastnn": 2.5}))
    write("other times", report.times_table(others))


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"no benchmark is called {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    for name in sys.argv[1:] or NAMES:
        if name == "peers":
            compare_with_peers()
            continue
        try:
            module = importlib.import_module(f"bench.{name}")
            write(name, table(module.measure()))
            if name == "calls":
                write("memory", module.memory_table())
        except ModuleNotFoundError as error:
            write(name, f"Not measured: {error.name} is missing.")
