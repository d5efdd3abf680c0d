"""Times build + search for several libraries, each in one process of its own.

Every setting of every peer is first projected from a share of the queries. Only those that could
be the fastest peer, or that take little time, are then run in full.
"""

import functools
import math
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.libraries import APPROXIMATE, LIBRARIES, OURS, PEERS, version
from bench.timing import THREADS, new_process, timed

CHECKED_QUERIES = 200
# A projection stands only if it exceeds both this time and this multiple of the fastest peer's.
CHEAP_SECONDS, CLOSE = 1.0, 1.3
# Past this multiple of the fastest peer's time, a rough projection will do.
HOPELESS = 4
# Libraries hand out queries in blocks, so a smaller share can leave a thread idle.
FAIR_SHARE = 1024


class Result(NamedTuple):
    seconds: float
    found: np.ndarray
    """The neighbours of the first queries."""
    projected: bool = False
    wrong: float = math.nan
    """The share of those queries whose neighbours are not at the true distances, in order."""


@functools.lru_cache(1)
def _load(path, dtype):
    """A graph's queries are its rows, and its k counts each row itself."""
    with np.load(path) as saved:
        rows = np.asarray(saved["rows"], dtype)
        if "queries" in saved:
            return rows, np.asarray(saved["queries"], dtype), int(saved["k"])
        return rows, rows, int(saved["k"]) + 1


@functools.cache
def _warm_up(name, setting):
    """Import the library, and let it compile what it will."""
    library = LIBRARIES[name]
    rows = np.random.default_rng(0).normal(size=(5000, 16)).astype(library.dtype)
    library.build(rows, setting, 32)(rows[:32], 5)


def _run(name, setting, path):
    library = LIBRARIES[name]
    rows, queries, k = _load(path, library.dtype)
    _warm_up(name, setting)
    if name in APPROXIMATE:  # on new data, it can find more to compile
        library.build(rows[:100_000], setting, len(rows))(queries, k)
    if name in OURS and queries is rows:
        seconds, others = timed(lambda: library.build(rows, setting, len(rows))(None, k - 1), 0.5)
        found = np.column_stack([np.arange(len(rows)), others])
    else:
        seconds, found = timed(lambda: library.build(rows, setting, len(queries))(queries, k), 0.5)
    return Result(seconds, found.reshape(-1, k)[:CHECKED_QUERIES])


def _project(name, setting, path, fastest):
    """The build's time, and that of all queries from a line through two shares of them."""
    library = LIBRARIES[name]
    rows, queries, k = _load(path, library.dtype)
    _warm_up(name, setting)
    count = len(queries)
    building, search = timed(lambda: library.build(rows, setting, count), 0, 1)

    def run(share):
        return timed(lambda: search(queries[:share], k), 0, 1)

    few, more = 8, 32
    short = min(run(few)[0] for _ in range(2))
    while True:
        more = min(more, count)
        long, found = run(more)
        seconds = building + long + (long - short) * (count - more) / (more - few)
        is_hopeless = long > 0.2 and seconds > HOPELESS * fastest
        is_fair = more >= FAIR_SHARE and long > max(0.2, seconds / 40)
        if more == count or (long > 2 * short and (is_hopeless or is_fair)):
            return Result(seconds, found.reshape(-1, k)[:CHECKED_QUERIES], projected=True)
        more *= 4 if long < 0.1 else 2


def _true_distances(rows, queries, k):
    from scipy.spatial.distance import cdist

    def nearest(block):
        return np.sort(np.partition(cdist(rows, block, "sqeuclidean").T, k - 1)[:, :k])

    with ThreadPoolExecutor(THREADS) as pool:
        return np.vstack(list(pool.map(nearest, np.array_split(queries, 20))))


def _checked(results, rows, queries, k):
    """The results, each with its share of wrong lists."""
    rows = np.asarray(rows, np.float64)
    queries, k = (rows, k + 1) if queries is None else (queries, k)
    queries = np.asarray(queries[:CHECKED_QUERIES], np.float64)
    truth = _true_distances(rows, queries, k)

    def wrong(found):
        lists = zip(queries, found, truth, strict=False)
        distances = ((np.square(rows[i] - query).sum(axis=1), true) for query, i, true in lists)
        return np.mean([not np.allclose(*pair, rtol=1e-13, atol=0) for pair in distances])

    return {name: each._replace(wrong=wrong(each.found)) for name, each in results.items()}


class Contest:
    """Holds a process for each library that is installed, from one workload to the next."""

    def __init__(self, names):
        self.names = names
        self.processes = {name: new_process() for name in names if version(name)}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.shutdown()

    def _ask(self, function, name, *arguments):
        """The result, or None if a peer fails."""
        try:
            return self.processes[name].submit(function, name, *arguments).result()
        except Exception as error:
            if name in OURS:
                raise
            print(f"{name} failed: {error!r}", file=sys.stderr)
            self.processes[name].shutdown()
            self.processes[name] = new_process()
            return None

    def _time(self, path, shape):
        """Each library's best result on the workload saved at `path`."""
        results, fastest = {}, math.inf
        for name in self.processes:
            for setting in LIBRARIES[name].settings(*shape):
                if name in OURS | APPROXIMATE:
                    result = self._ask(_run, name, setting, path)
                elif result := self._ask(_project, name, setting, path, fastest):
                    fastest = min(fastest, result.seconds)
                if result:
                    results[name, setting] = result

        def best(name):
            own = (each for (owner, _), each in results.items() if owner == name)
            return min(own, key=lambda each: each.seconds)

        fastest = math.inf
        for (name, setting), result in sorted(results.items(), key=lambda item: item[1].seconds):
            seconds = result.seconds
            # A first run of a small search is mostly noise, so it rules out no setting.
            matters = seconds < max(CHEAP_SECONDS / 10, 2 * best(name).seconds)
            if name in PEERS and matters and seconds < max(CHEAP_SECONDS, CLOSE * fastest):
                results[name, setting] = result = self._ask(_run, name, setting, path) or result
                fastest = min(fastest, result.seconds)
        return {name: best(name) for name, _ in results}

    def run(self, names):
        """For each workload, the Result of each library that suits it; None if it has no data."""
        from bench import workloads

        results = dict.fromkeys(names)
        for workload in names:
            start = time.perf_counter()
            try:
                rows, queries, k = workloads.load(workload)
            except (FileNotFoundError, ModuleNotFoundError) as error:
                print(f"{workload}: missing ({error})", file=sys.stderr)
                continue
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"{workload}.npz")
                np.savez(path, rows=rows, k=k, **({} if queries is None else {"queries": queries}))
                row = results[workload] = _checked(self._time(path, rows.shape), rows, queries, k)
            times = ", ".join(f"{name} {each.seconds * 1e3:.4g}" for name, each in row.items())
            print(f"{workload} ({time.perf_counter() - start:.0f} s), ms: {times}", file=sys.stderr)
        return results
