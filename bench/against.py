"""The working tree beside a commit. Each has one long-lived process, and they take turns.

This module does not import fastnn until a process has been told which copy is its own.
"""

import hashlib
import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

from bench.data import CACHE
from bench.timing import TOY, duration, new_process, timed

ROOT = Path(__file__).resolve().parent.parent
# A turn repeats a short call for this long.
TURN_SECONDS = 0.1
# Idle OpenMP and BLAS threads spin for a while, and would take a core from the other process.
PAUSE_SECONDS = 0.05

_prepared = None


def git(*arguments):
    done = subprocess.run(["git", *arguments], cwd=ROOT, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"git {' '.join(arguments)} failed")
    return done.stdout


def build(commit):
    """The folder that holds this commit's fastnn, which is compiled the first time."""
    full = git("rev-parse", "--verify", f"{commit}^{{commit}}").decode().strip()
    folder = CACHE / "commits" / full
    if not folder.exists():
        print(f"Building {commit} into {folder}, once.", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            source, target = Path(work, "source"), Path(work, "target")
            zipfile.ZipFile(io.BytesIO(git("archive", "--format=zip", full))).extractall(source)
            install = "-m pip install -q --disable-pip-version-check --no-deps --no-build-isolation"
            subprocess.run(
                [sys.executable, *install.split(), "--target", target, source],
                env=os.environ | {"FASTNN_REQUIRE_CORE": "1"},
                check=True,
            )
            target.rename(folder)
    return folder


def _use(folder):
    sys.path.insert(0, str(folder))
    import fastnn

    # An editable installation can take precedence over sys.path.
    assert Path(fastnn.__file__).is_relative_to(folder), f"imported {fastnn.__file__}"


def _prepare(name):
    from bench import cases

    global _prepared
    _prepared = None  # frees the last case's data first
    _prepared = cases.prepare(name)


def fingerprint(answer):
    """A hash of the types, shapes and bits of nested arrays."""
    if isinstance(answer, tuple | list):
        content = b"".join(map(fingerprint, answer))
    else:
        array = np.asarray(answer)
        content = f"{array.dtype}{array.shape}".encode() + array.tobytes()
    return hashlib.sha256(content).digest()


def _turn():
    import fastnn

    backend, call, operations = _prepared
    with fastnn.use_backend(backend):
        seconds, answer = timed(call, TURN_SECONDS, runs=1)
    return seconds / operations, fingerprint(answer)


def measure(name, processes, budget):
    """Each process's best time, and whether all their answers had the same bits."""
    for preparing in [process.submit(_prepare, name) for process in processes]:
        preparing.result()
    times, answers = {process: [] for process in processes}, set()
    order, start = list(processes), time.perf_counter()
    for rounds in range(1, 1000):
        for process in order:
            time.sleep(PAUSE_SECONDS)
            seconds, answer = process.submit(_turn).result()
            times[process].append(seconds)
            answers.add(answer)
        order.reverse()
        # A slow case gets three rounds only if they fit in four times the budget.
        if TOY or time.perf_counter() - start > (budget if rounds >= 3 else 4 * budget):
            break
    return [min(each) for each in times.values()], len(answers) == 1


def compare(commit, names, budget):
    """Print the commit's time over the working tree's. Returns the cases whose answers differ."""
    ratios, different = [], []
    with new_process(initializer=_use, initargs=[build(commit)]) as old, new_process() as new:
        print(f"{'':28}{commit[:12]:>12}{'working':>12}{'speed':>8}")
        for name in names:
            (before, after), same = measure(name, [old, new], budget)
            ratios.append(before / after)
            if not same:
                different.append(name)
            figures = f"{duration(before):>12}{duration(after):>12}{ratios[-1]:>7.2f}x"
            print(f"{name:28}{figures}  {'same bits' if same else 'ANSWERS DIFFER'}", flush=True)
    print(f"{'geometric mean':52}{statistics.geometric_mean(ratios):>7.2f}x")
    return different
