"""Writing a file whole or not at all: saved indexes, and the command's output."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete."""
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe must stay one
        with open(path, "wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))  # and so must a symbolic link
    draft = target.parent / f".fastnn-{os.urandom(8).hex()}.part"
    try:
        if target.exists():
            target.open("ab").close()  # renaming would pass over its write protection
        with draft.open("xb") as file:
            with contextlib.suppress(OSError):  # no earlier file, or a disk without permissions
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
