"""Reading CSV files against pandas alone, and the command's time from start to finish."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.timing import Comparison, added_mib, best_time, duration, in_own_process, sized, table

# Rows, features, and what stands in one more row: its first value and its label.
FILES = {
    "1M rows of 30 features": (1_000_000, 30, "0", "benign"),
    "200,000 rows of 10": (200_000, 10, "0", "benign"),
    "the same with one `NA`": (200_000, 10, "NA", "benign"),
    "the same with one 2,000-character label": (200_000, 10, "0", "x" * 2000),
    "100 rows of 20,000": (100, 20_000, "0", "benign"),
}


def write_csv(path, rows, features, value, label):
    rows, features = sized(rows), sized(features)
    block = np.random.default_rng(0).normal(size=(min(rows, 10_000), features))
    lines = ("%.6f," * features % tuple(row) for row in block)
    text = "".join(f"{line}{('benign', 'malignant')[n % 2]}\n" for n, line in enumerate(lines))
    with path.open("w") as file:
        print(*(f"x{column}" for column in range(features)), "kind", sep=",", file=file)
        file.writelines([text] * (rows // len(block)))
        print(value, *["0"] * (features - 1), label, sep=",", file=file)


def pandas_seconds(paths):
    import pandas

    return [best_time(functools.partial(pandas.read_csv, path), 0.5) for path in paths]


def fastnn_seconds(paths):
    """The time for each file, and the memory for the one with the long label."""
    import pandas  # noqa: F401  (neither side is charged for the import)

    import fastnn

    calls = [functools.partial(fastnn.read_table, path, drop_incomplete=True) for path in paths]
    mib = added_mib(calls[3])[0]
    return [best_time(call, 0.5) for call in calls], mib


def validate_wdbc():
    command = [sys.executable, "-m", "fastnn", "validate", "wdbc"]
    subprocess.run(command, check=True, capture_output=True)


def tables():
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.csv") for number in range(len(FILES))]
        for path, form in zip(paths, FILES.values(), strict=True):
            write_csv(path, *form)
        theirs = in_own_process(pandas_seconds, paths)
        ours, mib = in_own_process(fastnn_seconds, paths)
        size = paths[3].stat().st_size / 2**20
    comparisons = [
        Comparison(f"read_table, {name}", "pandas.read_csv", *seconds)
        for name, *seconds in zip(FILES, theirs, ours, strict=True)
    ]
    command = (
        f"`fastnn validate wdbc` takes {duration(best_time(validate_wdbc))}, as a whole process."
    )
    memory = f"The file with the long label has {size:.0f} MiB, and reading it adds {mib:.0f} MiB."
    yield "files", f"{table(comparisons)}\n\n{memory}\n{command}"
