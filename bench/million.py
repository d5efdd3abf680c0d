"""A million embeddings: the exact index beside hnswlib's approximate one.

Not in the default run: hnswlib builds for many minutes. It needs about 5 GB of memory.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

import fastnn
from bench import workloads
from bench.embeddings import one_query, unit
from bench.timing import THREADS, added_mib, best_time, duration, in_own_process, markdown, sized

EFFORTS = (32, 128, 512)  # hnswlib's `ef`


def blends(count):
    """Unit rows, each between a gloss and two of its 30 nearest, so they cluster as texts do."""
    glosses, queries, k = workloads.load("glosses")
    nearest = fastnn.search(glosses, None, 30).indices
    rng = np.random.default_rng(0)
    rows = np.empty((count, glosses.shape[1]), np.float32)
    for part in np.array_split(rows, 100):
        own = rng.integers(len(glosses), size=len(part))
        others = nearest[own[:, None], rng.integers(30, size=(len(part), 2))]
        weights = rng.random((len(part), 2, 1), dtype=np.float32)
        part[:] = unit(glosses[own] + (weights * glosses[others]).sum(axis=1))
    return rows, np.array(queries[:1000]), k


def once(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def times(search, queries, k):
    return [
        duration(one_query(search, queries, k)),
        duration(best_time(lambda: search(queries, k))),
    ]


def exact(path, queries, k, mapped):
    """A row of the table, and the true neighbours."""
    rows = None if mapped else np.load(path)

    def ready():
        if mapped:
            index = fastnn.Index.load(path.with_suffix(".fastnn"), mmap=True)
        else:
            index = fastnn.Index(rows, metric="cosine", threads=THREADS)
        index.search(queries[0], k)  # an index is prepared by its first search
        return index

    def run():
        seconds, index = once(ready)
        return index, [duration(seconds), *times(index.search, queries, k)]

    mib, (index, cells) = added_mib(run)
    if mapped:
        # The system may take a file's pages back at any time, and yet counts them in the peak.
        status = Path("/proc/self/status")
        lines = status.read_text().splitlines() if status.exists() else []
        mib = next((int(line.split()[1]) / 2**10 for line in lines if "RssAnon" in line), mib)
    else:
        index.save(path.with_suffix(".fastnn"))
    name = "fastnn, `load(mmap=True)`" if mapped else "fastnn"
    return [name, *cells, f"{mib:,.0f} MiB"], index.search(queries, k).indices


def approximate(path, queries, k):
    """For each effort, a row of the table and the neighbours found."""
    import hnswlib

    rows = np.load(path)

    def build():
        index = hnswlib.Index("cosine", rows.shape[1])
        index.init_index(len(rows))  # its defaults: M = 16, ef_construction = 200
        index.set_num_threads(THREADS)
        index.add_items(rows)
        return index

    mib, (seconds, index) = added_mib(lambda: once(build))
    results = []
    for effort in EFFORTS:
        index.set_ef(effort)
        cells = [duration(seconds), *times(index.knn_query, queries, k), f"{mib:,.0f} MiB"]
        results.append(([f"hnswlib, `ef={effort}`", *cells], index.knn_query(queries, k)[0]))
    return results


def tables():
    import hnswlib  # noqa: F401  (fail now rather than after the first half)

    rows, queries, k = blends(sized(1_000_000))
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "rows.npy", rows)
        del rows
        results = [in_own_process(exact, path, queries, k, mapped) for mapped in (False, True)]
        results += in_own_process(approximate, path, queries, k)
    truth = results[0][1]
    lines = []
    for cells, found in results:
        hits = (truth[:, :, None] == found.astype(np.int64)[:, None, :]).any(axis=2)
        lines.append([*cells, f"{hits.mean():.2%}", f"{hits.all(axis=1).mean():.1%}"])
    header = ["Index", "Build or load", "One query", "1,000 queries", "Memory", "Recall"]
    yield "million", markdown([*header, "Complete lists"], lines)
