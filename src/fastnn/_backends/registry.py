"""Finding the backends that this machine can run, and choosing one."""

import functools
import os
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastnn._backends.numpy import NumpyBackend
from fastnn._base.advice import advise
from fastnn._base.arguments import one_of
from fastnn._base.resources import thread_count
from fastnn._contract.backend import Backend
from fastnn._contract.collector import Result

_BACKENDS: dict[str, Backend] = {}
try:
    import fastnn._backends.native as _compiled
except ImportError as error:
    _WHY_NOT_COMPILED = str(error)
else:
    _WHY_NOT_COMPILED = ""
    _BACKENDS.update((backend.name, backend) for backend in _compiled.backends())
_BACKENDS["numpy"] = NumpyBackend()


def _call(function: Callable[..., Result], *arguments: Any) -> Result:
    return function(*arguments)


in_default_float_mode = _call if _WHY_NOT_COMPILED else _compiled.core.in_default_float_mode
"""Calls a function with the default rounding, and subnormal numbers. NumPy cannot set those."""


class _Choice(threading.local):
    backend: Backend | None = None


_choice = _Choice()


def available_backends() -> list[str]:
    """List the backends that run on this machine.

    Returns
    -------
    list of str
        Names, fastest first. The last is always ``"numpy"``.

    Examples
    --------
    >>> fastnn.available_backends()[-1]
    'numpy'
    """
    return list(_BACKENDS)


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Choose the backend within a ``with`` block, for the calling thread alone.

    An `Index` keeps the backend it was built with. The environment variable ``FASTNN_BACKEND``
    sets the default of the process.

    Parameters
    ----------
    name : str
        One of `available_backends`.

    Examples
    --------
    >>> with fastnn.use_backend("numpy"):
    ...     fastnn.search([[0], [5]], [4]).indices
    array([[1]])
    """
    previous = _choice.backend
    _choice.backend = _named(name, "the backend")
    try:
        yield
    finally:
        _choice.backend = previous


def show_config() -> None:
    """Print the version, the backends, whether OpenMP is in use and the default thread count."""
    from fastnn import __version__

    backend = current_backend()
    print(f"fastnn: {__version__}")
    print(f"python: {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(f"numpy: {np.__version__}")
    print(f"backend: {backend.name}")
    print(f"available: {', '.join(_BACKENDS)}")
    print(f"compiled: {f'no ({_WHY_NOT_COMPILED})' if _WHY_NOT_COMPILED else 'yes'}")
    print(f"openmp: {'yes' if not _WHY_NOT_COMPILED and _compiled.HAS_OPENMP else 'no'}")
    print(f"threads: {thread_count(None, backend)}")


def current_backend() -> Backend:
    return _choice.backend or _default_backend()


@functools.cache
def _default_backend() -> Backend:
    if name := os.environ.get("FASTNN_BACKEND"):
        return _named(name, "FASTNN_BACKEND")
    if _WHY_NOT_COMPILED:
        advise(
            f"fastnn is using its slower NumPy backend, because its compiled core did not load "
            f"({_WHY_NOT_COMPILED}). Install a wheel, or reinstall with a C++ compiler; set "
            "FASTNN_BACKEND=numpy to silence this."
        )
    return next(backend for backend in _BACKENDS.values() if backend.enable())


def _named(name: str, argument: str) -> Backend:
    backend = _BACKENDS[one_of(name, argument, _BACKENDS)]
    if not backend.enable():
        raise ValueError(
            f"the operating system does not let this process use the backend {name!r}; "
            "choose another of available_backends()"
        )
    return backend
