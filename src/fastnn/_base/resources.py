"""How many cores and how much memory the process may use."""

import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from fastnn._base.arguments import whole_number

# Each thread holds a stack for as long as the process lasts, so requests are capped.
_MAX_THREADS = max(16, os.cpu_count() or 1)
_ALWAYS_FITS = 2**26


class _Threaded(Protocol):
    def max_threads(self) -> int: ...


def as_threads(threads: Any) -> int | None:
    return None if threads is None else whole_number(threads, "threads")


def thread_count(threads: int | None, backend: _Threaded) -> int:
    if threads is not None:
        return min(threads, _MAX_THREADS)
    return min(backend.max_threads(), cpu_quota())


@functools.cache
def cpu_quota(root: Path = Path("/")) -> int:
    """The tightest cgroup CPU quota on this process, in whole cores."""
    cores = _MAX_THREADS
    for group in _cgroups(root, "cpu"):
        words = _words(group / "cpu.max") or (
            _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        )
        if len(words) == 2 and words[0].isdigit():
            cores = min(cores, math.ceil(int(words[0]) / int(words[1])))
    return max(1, cores)


@functools.cache
def memory_limit(root: Path = Path("/")) -> int:
    """The machine's memory or the tightest cgroup limit, in bytes."""
    limit = sys.maxsize
    if sys.platform != "win32":  # Windows refuses an allocation that it cannot back
        limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for group in _cgroups(root, "memory"):
        for word in _words(group / "memory.max") + _words(group / "memory.limit_in_bytes"):
            if word.isdigit():
                limit = min(limit, int(word))
    return limit


def refuse_huge_output(neighbours: int) -> None:
    """Fail now rather than be killed later: Linux grants memory that it does not have."""
    size = 16 * neighbours
    if size > _ALWAYS_FITS and size > memory_limit():
        raise MemoryError(
            f"the result needs {size / 2**30:.1f} GiB but this process can have "
            f"{memory_limit() / 2**30:.1f} GiB; ask for fewer neighbours or fewer queries at once"
        )


def max_neighbours() -> int:
    """How many neighbours a radius search may find. It leaves as much room again to work in."""
    return max(_ALWAYS_FITS, memory_limit()) // 32


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and its ancestors, in versions 1 and 2."""
    for line in _read(root / "proc/self/cgroup").split("\n"):
        fields = line.split(":", 2)
        if len(fields) == 3 and (not fields[1] or controller in fields[1].split(",")):
            mount = root / "sys/fs/cgroup" / (controller if fields[1] else "")
            group = Path(fields[2].lstrip("/"))
            yield from (mount / level for level in (group, *group.parents))


def _words(path: Path) -> list[str]:
    return _read(path).split()


def _read(path: Path) -> str:
    """Empty if the file is unreadable. Decoded as file names are, since it may hold some."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
