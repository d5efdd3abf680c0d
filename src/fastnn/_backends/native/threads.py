"""Tells the rest of the process about the core's threads."""

import os
import threading
from typing import Any

from fastnn._backends.native import core


def register() -> None:
    # In a forked child the main thread is the one that forked. Python 3.11 keeps its parent's id.
    is_main = threading.current_thread() is threading.main_thread()
    core.note_main_thread(
        threading.get_native_id() if is_main else threading.main_thread().native_id
    )
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=core.release_workers,
            after_in_child=lambda: core.note_main_thread(threading.get_native_id()),
        )
    if not core.HAS_OPENMP:
        _register_with_threadpoolctl()


def _register_with_threadpoolctl() -> None:
    """threadpoolctl finds an OpenMP runtime by itself, but must be told of the built-in pool."""
    try:
        from threadpoolctl import LibController, register
    except ImportError:
        return

    class Controller(LibController):  # type: ignore[misc]
        user_api = "openmp"
        internal_api = "fastnn"
        filename_prefixes = (os.path.basename(core.__file__).lower(),)
        check_symbols = ("fnn_marker",)

        def get_num_threads(self) -> int:
            return core.thread_limit()

        def set_num_threads(self, num_threads: int) -> None:
            core.set_thread_limit(num_threads)

        def get_version(self) -> Any:
            return None

    register(Controller)
