"""The ways to search dense rows, each with an estimate of its cost, and the table of them all.

Costs are in cycles of one core. The speed of each inner loop stands beside its kernel, in
csrc/isa/; the rest is fitted. Costs choose between engines and never affect an answer.
"""

from fastnn._backends.native import core
from fastnn._backends.native.engines.base import Engine, Workload
from fastnn._backends.native.engines.cells import Cells, HeadCells
from fastnn._backends.native.engines.exact import ExactScan, Tree
from fastnn._backends.native.engines.scan import Scan
from fastnn._backends.native.sample import FEWEST_ROWS, Sample
from fastnn._contract.metric import Metric
from fastnn._contract.rows import Rows

__all__ = ["ENGINES", "Engine", "ExactScan", "Scan", "Tree", "Workload", "engines_for"]

# By the name of its kernel in csrc/isa/kernels.hpp: each engine's class, and the screen it needs.
ENGINES: dict[str, tuple[type[Engine], str | None]] = {
    "exact": (ExactScan, None),
    "int8": (Scan, "sqeuclidean"),
    "int16": (Scan, "sqeuclidean"),
    "float32": (Scan, "sqeuclidean"),
    "int8 product": (Scan, "inner_product"),
    "int16 product": (Scan, "inner_product"),
    "float32 product": (Scan, "inner_product"),
    "int8 manhattan": (Scan, "manhattan"),
    "int8 cells": (Cells, "sqeuclidean"),
    "int16 cells": (Cells, "sqeuclidean"),
    "head cells": (HeadCells, "sqeuclidean"),
    "tree": (Tree, None),
}


def engines_for(kernels: core.Kernels, rows: Rows, metric: Metric, algorithm: str) -> list[Engine]:
    count, width = rows.shape
    sample = Sample(rows) if count >= FEWEST_ROWS and metric.screen == "sqeuclidean" else None
    screens = None, metric.screen if width <= core.MOST_SCREENED_FEATURES else None
    return [
        kind(kernels.engines[name], rows, metric, sample)
        for name, (kind, screen) in ENGINES.items()
        if screen in screens
        and name in kernels.engines
        and algorithm in kind.algorithms
        and kind.suits(width, metric, sample)
    ]
