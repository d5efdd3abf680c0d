"""Reading a large CSV against pandas alone, and the command's time from start to finish."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.timing import Comparison, best_time, in_own_process, table

ROWS, FEATURES = 1_000_000, 30


def write_csv(path):
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        print(*(f"x{column}" for column in range(FEATURES)), "kind", sep=",", file=file)
        for kind in ["benign", "malignant"] * 50:
            block = rng.normal(size=(ROWS // 100, FEATURES))
            np.savetxt(file, block, fmt="%.6f," * FEATURES + kind)


def pandas_seconds(path):
    import pandas

    return best_time(lambda: pandas.read_csv(path))


def fastnn_seconds(path):
    import pandas  # noqa: F401  (neither side is charged for the import)

    import fastnn

    return best_time(lambda: fastnn.read_table(path))


def validate_wdbc():
    command = [sys.executable, "-m", "fastnn", "validate", "wdbc"]
    subprocess.run(command, check=True, capture_output=True)


def measure() -> list[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        write_csv(path)
        seconds = [in_own_process(timer, path) for timer in (pandas_seconds, fastnn_seconds)]
    return [
        Comparison("read_table, 1M rows of 30 features", "pandas.read_csv", *seconds),
        Comparison("`fastnn validate wdbc`", "one second", 1.0, best_time(validate_wdbc)),
    ]


def tables():
    yield "files", table(measure())
