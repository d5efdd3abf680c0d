"""The names by which pickles find fastnn's functions and classes.

A pickle stores a module and a name. Public objects give their public module, so that files can move
freely. Early pickles of public objects name private modules, and `MOVED` lists those.
"""

import functools
import importlib
import inspect
import sys
from types import FunctionType, ModuleType
from typing import Any

# For each former module, the public names of `fastnn` that it held.
MOVED = {
    "fastnn._backends": ("available_backends", "show_config", "use_backend"),
    "fastnn._index": ("Index", "Neighbors", "search"),
    "fastnn._patches": ("patch_features",),
    "fastnn._predict": ("NNclassifier", "nn_classify", "nn_regress"),
    "fastnn._tuning": ("tune_k",),
    "fastnn._validator": ("n_validator",),
}

# For each published class, by its id, the module that defines it.
_defining_modules: dict[int, ModuleType] = {}


def publish(module: str, *objects: Any) -> None:
    """Make functions, classes and their methods pickle as members of a public module."""
    for each in objects:
        if isinstance(each, type):
            _publish_class(module, each)
        else:
            each.__module__ = module


def _publish_class(module: str, published: type) -> None:
    _defining_modules.setdefault(id(published), sys.modules[published.__module__])
    first_line = vars(published).get("__firstlineno__")
    published.__module__ = module
    if first_line is not None:  # Python 3.13 finds the source by it, and has just deleted it
        published.__firstlineno__ = first_line  # type: ignore[attr-defined]
    for name, member in vars(published).items():
        is_method = isinstance(member, FunctionType)
        if is_method and member.__qualname__ == f"{published.__qualname__}.{name}":
            member.__module__ = module


def let_inspect_find_sources() -> None:
    """Make `inspect.getsource`, and so IPython's ``??``, work on the published classes.

    `pickle` and `inspect` both locate a class by its `__module__`, and neither has a hook. So
    `inspect.getfile` is wrapped. Its answer changes for fastnn's own classes alone.
    """
    original = inspect.getfile

    @functools.wraps(original)
    def getfile(object: Any) -> str:
        return original(_defining_modules.get(id(object), object))

    inspect.getfile = getfile


def answer_to_former_names() -> None:
    """Let pickle import the former modules. Nothing is loaded until it asks one for a name."""
    for former in MOVED:
        module = sys.modules.setdefault(former, ModuleType(former))
        vars(module)["__getattr__"] = functools.partial(_moved, former)


def _moved(former: str, name: str) -> object:
    if name not in MOVED[former]:
        raise AttributeError(f"module {former!r} has no attribute {name!r}")
    return getattr(importlib.import_module("fastnn"), name)
