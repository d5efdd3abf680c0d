"""Writing a file whole or not at all: saved indexes and models, and the command's output."""

import contextlib
import io
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_DRAFT_NAME = re.compile(r"\.fastnn-[0-9a-f]{16}\.part")
_ABANDONED_AFTER_SECONDS = 3600
# The folders whose entries stand for the open files of a process.
_DESCRIPTOR_FOLDER = re.compile(r"/dev/fd|/proc/\d+(/task/\d+)?/fd")
_MAX_LINKS = 40


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on the disk.

    A device, a pipe or an open stream such as /dev/stdout cannot be replaced, and is written to.
    """
    try:
        with _open_stream(path) or _replacing_file(Path(os.path.realpath(path))) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


class _Stream(io.FileIO):
    """Refuses to seek, as a pipe does. In append mode, a write would ignore the position."""

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        raise io.UnsupportedOperation("a stream has no position")


def _open_stream(path: str | os.PathLike[str]) -> BinaryIO | None:
    """None if `path` is an ordinary file, or does not exist yet."""
    entry = _descriptor_entry(Path(path))
    if entry is not None and entry.parent == Path("/dev/fd").resolve() and entry.name.isdecimal():
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()  # what was printed earlier must come first
        # Opening the path would make a second position in the file, apart from the shell's.
        return io.BufferedWriter(_Stream(int(entry.name), "w", closefd=False))
    if entry is not None:
        return io.BufferedWriter(_Stream(entry, "a"))
    if os.path.exists(path) and not os.path.isfile(path):
        return open(path, "wb")
    return None


def _descriptor_entry(path: Path) -> Path | None:
    """The entry such as /proc/42/fd/1 that `path` leads through, if there is one."""
    for _ in range(_MAX_LINKS):
        folder = os.path.realpath(path.parent)
        if _DESCRIPTOR_FOLDER.fullmatch(folder):
            return Path(folder, path.name)
        if not path.is_symlink():
            break
        path = Path(folder, os.readlink(path))
    return None


@contextlib.contextmanager
def _replacing_file(target: Path) -> Iterator[BinaryIO]:
    if target.exists():
        target.open("ab").close()  # renaming would ignore its write protection
    _remove_abandoned_drafts(target.parent)
    draft = target.parent / f".fastnn-{os.urandom(8).hex()}.part"
    try:
        unnamed = _open_unnamed(target.parent)
        with unnamed or draft.open("xb") as file:
            source = f"/proc/self/fd/{file.fileno()}" if unnamed else draft
            with contextlib.suppress(OSError):  # no earlier file, or a disk without permissions
                shutil.copymode(target, source)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed:  # without a `src_dir_fd`, Python would link to the entry in /proc itself
                os.link(source, draft, src_dir_fd=file.fileno())
        draft.replace(target)
        _sync_folder(target.parent)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """A file that vanishes if the process is killed. Only Linux has them, and not on all disks."""
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _remove_abandoned_drafts(folder: Path) -> None:
    """Clean up after saves that were killed. A save in progress keeps changing its draft."""
    with contextlib.suppress(OSError):
        for name in filter(_DRAFT_NAME.fullmatch, os.listdir(folder)):
            with contextlib.suppress(OSError):
                if time.time() - (folder / name).stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    (folder / name).unlink()


def _sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut. Windows and some network disks cannot sync a folder."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
