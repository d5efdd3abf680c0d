"""The ``fastnn`` command."""

import contextlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from fastnn._cli.arguments import parser
from fastnn._cli.output import UsageError, note
from fastnn._cli.run import execute

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    argv = list(sys.argv[1:] if argv is None else argv)
    runs_a_script = argv[:1] == ["run"]
    if isinstance(sys.stdout, io.TextIOWrapper) and not runs_a_script:
        # A terminal may lack some characters, but output that is saved must keep them all.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            for category in (UserWarning, RuntimeWarning):
                warnings.simplefilter("default", category)
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            options = parser().parse_args(argv)
            options.run(options)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has had enough
        with contextlib.suppress(OSError):  # or Python would complain as it flushes at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        note("interrupted")
        return 130
    except Exception as error:
        note(f"error: {_describe(error)}")
        return 2 if isinstance(error, UsageError) else 1
    if runs_a_script:
        execute(options.script, argv)
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return str(error) or "out of memory; use fewer rows or a smaller -k"
    expected = isinstance(error, ValueError | OSError | ImportError)
    return str(error) if expected else f"{type(error).__name__}: {error}"
