"""``fastnn run``: a script, with scikit-learn patched."""

import argparse
import builtins
import os
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType


def prepare(options: argparse.Namespace) -> None:
    """The steps whose errors are the command's own."""
    Path(options.script).open("rb").close()
    from fastnn._estimators.workers import patch_with_workers  # needs scikit-learn

    patch_with_workers(options.verbose)


def execute(script: str, command_line: Sequence[str]) -> None:
    """Run it as ``python SCRIPT`` would. Its warnings, errors and exit status are its own."""
    # Taken as typed, because argparse drops a "--" that is meant for the script.
    sys.argv = list(command_line[command_line.index(script, 1) :])
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(script).resolve().parent)
    # `runpy.run_path` would leave `__file__` relative, and would take the module away when the
    # script ends, although its threads and exit handlers may still need it.
    path = os.path.join(os.getcwd(), script)
    main = sys.modules["__main__"] = ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader, __cached__=None, __builtins__=builtins)
    try:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))
    except Exception as error:
        uncaught = error
    else:
        return
    frames = uncaught.__traceback__.tb_next if uncaught.__traceback__ else None  # the script's own
    sys.excepthook(type(uncaught), uncaught.with_traceback(frames), frames)
    sys.exit(1)
