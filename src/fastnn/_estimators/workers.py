"""Patching scikit-learn in the worker processes that joblib starts, for ``fastnn run``."""

from collections.abc import Callable
from typing import Any

import joblib

from fastnn._estimators.patch import patch_sklearn


def patch_with_workers() -> None:
    """Patch this process, and every worker that joblib starts from it."""
    patch_sklearn()
    # `parallel_config` would hold for one thread only, and would override `prefer="threads"`.
    for name in ("loky", "multiprocessing"):
        backend = joblib.parallel.BACKENDS.get(name)
        if backend is not None and not issubclass(backend, _PatchesWorkers):
            subclass = type(backend.__name__, (_PatchesWorkers, backend), {})
            joblib.register_parallel_backend(name, subclass)


class _PatchesWorkers:
    """A mixin for joblib's process backends. The script's own initializer still runs."""

    def configure(self, *args: Any, **options: Any) -> Any:
        given = getattr(self, "backend_kwargs", {}) | options
        options["initializer"] = _start_worker
        options["initargs"] = given.get("initializer"), given.get("initargs", ())
        return super().configure(*args, **options)  # type: ignore[misc]


def _start_worker(initializer: Callable[..., Any] | None, arguments: tuple[Any, ...]) -> None:
    patch_with_workers()
    if initializer is not None:
        initializer(*arguments)
