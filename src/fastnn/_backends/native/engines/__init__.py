"""The ways to search dense rows, each with an estimate of its cost, and the table of them all.

Costs are in cycles of one core. The speed of each inner loop stands beside its kernel, in
csrc/isa/; the other constants are in ../costs.py.
"""

from fastnn._backends.native import core
from fastnn._backends.native.engines.base import Engine, Workload
from fastnn._backends.native.engines.cells import Cells, HeadCells
from fastnn._backends.native.engines.exact import ExactScan, Tree
from fastnn._backends.native.engines.scan import Scan, ShortScan
from fastnn._backends.native.engines.sparse import AsSparse
from fastnn._backends.native.sample import MIN_ROWS, Sample
from fastnn._contract.backend import Setup
from fastnn._contract.rows import Rows

__all__ = ["ENGINES", "Engine", "ExactScan", "Scan", "Tree", "Workload", "engines_for"]

# By the name of its kernel in csrc/isa/kernels.hpp: each engine's class, and the screen it needs.
ENGINES: dict[str, tuple[type[Engine], str | None]] = {
    "exact": (ExactScan, None),
    "int8 short": (ShortScan, "sqeuclidean"),
    "float32 short": (ShortScan, "sqeuclidean"),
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
    "inverted": (AsSparse, None),
}


def engines_for(kernels: core.Kernels, rows: Rows, setup: Setup) -> list[Engine]:
    (count, width), metric = rows.shape, setup.metric
    sample = Sample(rows) if count >= MIN_ROWS and metric.screen == "sqeuclidean" else None
    return [
        kind(kernels, name, rows, metric, sample)
        for name, (kind, screen) in ENGINES.items()
        if screen in (None, metric.screen)
        and setup.algorithm in kind.algorithms
        and (kernel := kernels.engines.get(name))
        and width <= kernel.max_features
        and kind.suits(rows.shape, metric, sample)
    ]
