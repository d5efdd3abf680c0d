"""``fastnn run``: a script, with scikit-learn patched."""

import argparse
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

import fastnn


def prepare(options: argparse.Namespace) -> None:
    """The steps whose errors are the command's own."""
    Path(options.script).open("rb").close()
    fastnn.patch_sklearn()


def execute(script: str, command_line: Sequence[str]) -> None:
    """Run it as ``python SCRIPT`` would. Its warnings, errors and exit status are its own."""
    # Taken as typed, because argparse drops a "--" that is meant for the script.
    sys.argv = list(command_line[command_line.index(script, 1) :])
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(script).resolve().parent)
    runpy.run_path(script, run_name="__main__")
