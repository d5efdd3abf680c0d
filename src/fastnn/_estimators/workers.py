"""Patching scikit-learn in the worker processes that joblib starts, for ``fastnn run``."""

import logging
from collections.abc import Callable
from typing import Any

import joblib

from fastnn._estimators.patch import patch_sklearn

_log = logging.getLogger("fastnn.sklearn")


def patch_with_workers(verbose: bool = False) -> None:
    """Patch this process, and every worker that joblib starts from it.

    With `verbose`, each of them reports on standard error which library took its calls.
    """
    patch_sklearn()
    if verbose and not _is_verbose():  # a forked worker inherits the handler
        _log.addHandler(_Reporter())
        _log.setLevel(logging.INFO)
        _log.propagate = False  # or the script's own log would get a line for every call
    # `parallel_config` would hold for one thread only, and would override `prefer="threads"`.
    for name in ("loky", "multiprocessing"):
        backend = joblib.parallel.BACKENDS.get(name)
        if backend is not None and not issubclass(backend, _PatchesWorkers):
            subclass = type(backend.__name__, (_PatchesWorkers, backend), {})
            joblib.register_parallel_backend(name, subclass)


class _Reporter(logging.StreamHandler):  # type: ignore[type-arg]
    """Prints each message once, since a grid search repeats the same call many times."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("fastnn: process %(process)d: %(message)s"))
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (line := self.format(record)) not in self._printed:
            self._printed.add(line)
            super().emit(record)


def _is_verbose() -> bool:
    return any(isinstance(handler, _Reporter) for handler in _log.handlers)


class _PatchesWorkers:
    """A mixin for joblib's process backends. The script's own initializer still runs."""

    def configure(self, *args: Any, **options: Any) -> Any:
        given = getattr(self, "backend_kwargs", {}) | options
        options["initializer"] = _start_worker
        options["initargs"] = given.get("initializer"), given.get("initargs", ()), _is_verbose()
        return super().configure(*args, **options)  # type: ignore[misc]


def _start_worker(
    initializer: Callable[..., Any] | None, arguments: tuple[Any, ...], verbose: bool
) -> None:
    patch_with_workers(verbose)
    if initializer is not None:
        initializer(*arguments)
