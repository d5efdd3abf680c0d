"""The main job, fit and predict, through each interface; and the share of it that is serial."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import fastnn
from bench import libraries, report, workloads
from bench.peers import Contest
from bench.timing import THREADS, best_time, duration, markdown
from fastnn._backends.native import core


def command_time(rows, labels, queries):
    """The whole process, which reads two CSV files and writes a third."""
    with tempfile.TemporaryDirectory() as folder:
        training, test, output = (Path(folder, f"{name}.csv") for name in ("a", "b", "c"))
        np.savetxt(training, np.column_stack([rows, labels]), "%.9g", ",")
        np.savetxt(test, queries, "%.9g", ",")
        command = [sys.executable, "-m", "fastnn", "predict", training, test, "-k5", "-o", output]
        return best_time(partial(subprocess.run, command, check=True, capture_output=True), 0, 2)


def interfaces(name, searches):
    """A peer is charged for its search alone, and not for the vote."""
    rows, labels, queries = workloads.labelled(name)
    function = partial(fastnn.nn_classify, (rows, labels), queries, 5, threads=THREADS)
    model = fastnn.KNeighborsClassifier(5, n_jobs=THREADS)
    peer = report.fastest_peer(searches)
    seconds = best_time(function, 0.5)
    others = [
        best_time(lambda: model.fit(rows, labels).predict(queries), 0.5),
        command_time(rows, labels, queries),
    ]
    shape, theirs = f"{len(rows):,} x {rows.shape[1]}", searches[peer].seconds
    times = map(duration, [seconds, *others])
    return [name, shape, f"{theirs / seconds:.1f}", *times, f"{peer}, {duration(theirs)}"]


def serial_share(call, runs=7):
    """The time of the fastest run, and the share of it that was outside parallel loops."""
    found = []
    for _ in range(runs):
        before, start = core.parallel_seconds(), time.perf_counter()
        call()
        seconds = time.perf_counter() - start
        found.append((seconds, 1 - (core.parallel_seconds() - before) / seconds))
    return min(found)


def serial_calls():
    for name in workloads.MAIN:
        yield name, partial(fastnn.search, *workloads.load(name), threads=THREADS)
    for name in "LetterRecognition", "Shuttle", "wdbc-classes":
        rows, labels, queries = workloads.labelled(name)
        call = partial(fastnn.nn_classify, (rows, labels), queries, 5, scale=True, threads=THREADS)
        yield f"`nn_classify(scale=True)` on {name}", call


def tables():
    with Contest(["fastnn", *libraries.PEERS]) as contest:
        lines = [
            interfaces(name, searches)
            for name in workloads.LABELLED
            if (searches := contest.run([f"table-{name}"])[f"table-{name}"])
        ]
    header = ["Table", "Training rows", "Ratio", "`nn_classify`", "`KNeighborsClassifier`"]
    yield "classify", markdown([*header, "`fastnn predict`", "Fastest peer"], lines)

    shares = {name: serial_share(call) for name, call in serial_calls()}
    lines = [[name, duration(seconds), f"{share:.0%}"] for name, (seconds, share) in shares.items()]
    yield "serial", markdown(["Call", "Time", "Serial share"], lines)
