"""A file larger than the heap, and a cluster, each against one process with the data in memory.

Needs Linux (for RLIMIT_DATA), 3 GB of temporary disk space and about 8 GB of memory.
"""

import resource
import tempfile
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import fastnn
from bench.timing import THREADS, Comparison, in_own_process, sized, table, timed

WIDTH = 30
K = 10
HEAP_LIMIT = 700 * 2**20


def compared(task, peer, expected, found):
    """From two results of `timed`, which must hold the same neighbours."""
    np.testing.assert_equal(tuple(found[1]), tuple(expected[1]))
    return Comparison(task, peer, expected[0], found[0])


def search_file(path, queries, mapped):
    if mapped:
        resource.setrlimit(resource.RLIMIT_DATA, (HEAP_LIMIT, HEAP_LIMIT))
    data = np.load(path, mmap_mode="r" if mapped else None)
    return timed(lambda: fastnn.search(data, queries, K, threads=THREADS))


def larger_than_memory(rows, queries):
    rng = np.random.default_rng(0)
    points = rng.standard_normal((queries, WIDTH), dtype=np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.npy"
        np.save(path, rng.standard_normal((rows, WIDTH), dtype=np.float32))
        in_memory = in_own_process(search_file, path, points, False)  # this also caches the file
        mapped = in_own_process(search_file, path, points, True)
    task = (
        f"{rows * WIDTH * 4 / 1e9:.1f} GB float32 file, {queries:,} queries, "
        f"heap capped at {HEAP_LIMIT >> 20} MiB"
    )
    return compared(task, "the same rows in memory", in_memory, mapped)


def two_workers(rows, queries):
    rng = np.random.default_rng(0)
    data, points = rng.standard_normal((rows, WIDTH)), rng.standard_normal((queries, WIDTH))
    alone = timed(lambda: fastnn.search(data, points, K, threads=THREADS))
    with (
        LocalCluster(
            n_workers=THREADS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        # As on the other side, the rows are in memory before the clock starts.
        blocks = np.array_split(data, 2 * THREADS)
        stored = da.concatenate(
            [
                da.from_delayed(future, block.shape, block.dtype)
                for future, block in zip(client.scatter(blocks), blocks, strict=True)
            ]
        ).persist()
        wait(stored)
        # The workers import fastnn off the clock.
        dask.compute(*fastnn.distributed.search(stored, points[:1], K))
        spread = timed(lambda: dask.compute(*fastnn.distributed.search(stored, points, K)))
    task = f"{rows:,} x {WIDTH}, {queries:,} queries, {THREADS} one-thread workers"
    return compared(task, f"one process with {THREADS} threads", alone, spread)


def measure() -> list[Comparison]:
    return [
        larger_than_memory(sized(25_000_000), sized(2000)),
        two_workers(sized(1_000_000), sized(20_000)),
    ]


def tables():
    yield "large", table(measure())
