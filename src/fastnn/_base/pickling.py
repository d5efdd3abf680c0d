"""The names by which pickles find fastnn's functions and classes.

A pickle stores a module and a name. Public objects give their public module, so that files can move
freely. Version 0.1.0 gave private modules, and `MOVED` says where those names are now.
"""

import functools
import importlib
import sys
from types import FunctionType, ModuleType
from typing import Any

# Former module: (present module, the names that went there).
MOVED = {
    "fastnn._backends": ("fastnn", "available_backends show_config use_backend"),
    "fastnn._csr": ("fastnn._contract.csr", "Csr"),
    "fastnn._features": ("fastnn._inputs.numbers", "NotNumericError"),
    "fastnn._index": ("fastnn", "Index Neighbors search"),
    "fastnn._metrics": ("fastnn._contract.former", "Metric"),
    "fastnn._patches": ("fastnn", "patch_features"),
    "fastnn._predict": ("fastnn", "NNclassifier nn_classify nn_regress"),
    "fastnn._scaling": ("fastnn._learn.scaling", "Scaler"),
    "fastnn._tuning": ("fastnn._learn.tuning", "Tuning tune_k"),
    "fastnn._validator": ("fastnn", "n_validator"),
}


def publish(module: str, *objects: Any) -> None:
    """Make functions, classes and their methods pickle as members of a public module."""
    for each in objects:
        each.__module__ = module
        if isinstance(each, type):
            for name, member in vars(each).items():
                if isinstance(member, FunctionType) and (
                    member.__qualname__ == f"{each.__qualname__}.{name}"
                ):
                    member.__module__ = module


def answer_to_former_names() -> None:
    """Let pickle import the former modules. Nothing is loaded until it asks one for a name."""
    for former in MOVED:
        module = sys.modules.setdefault(former, ModuleType(former))
        vars(module)["__getattr__"] = functools.partial(_moved, former)


def _moved(former: str, name: str) -> object:
    present, names = MOVED[former]
    if name not in names.split():
        raise AttributeError(f"module {former!r} has no attribute {name!r}")
    return getattr(importlib.import_module(present), name)
