"""Forks, signals, threads, limits and other libraries. Most cases need a process of their own."""

import ctypes.util
import gc
import importlib.util
import os
import platform
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pytest

import fastnn
from fastnn._backends.registry import current_backend
from fastnn._base import resources as _resources

BEST = fastnn.available_backends()[0]
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or sets Linux's limits")
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork or POSIX signals")
compiled = pytest.mark.skipif(BEST == "numpy", reason="needs the compiled core")
best_and_numpy = pytest.mark.parametrize("name", sorted({BEST, "numpy"}))

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import fastnn
rng = np.random.default_rng(0)
rows = rng.normal(size=(4000, 20))
def finds_itself(index, points=rows):
    return (index.search(points[:900]).indices[:, 0] == np.arange(900)).all()
def run_in_child(work):
    if not (pid := os.fork()):
        signal.alarm(500)
        os._exit(0 if work() else 1)
    return os.waitpid(pid, 0)[1]
def status(field):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(field))
"""


def output_of(script, backend=BEST, first="", **variables):
    source = first + PRELUDE + textwrap.dedent(script)
    environment = os.environ | {"FASTNN_BACKEND": backend} | variables
    # The timeout only ends a hang. No script needs more than a few seconds of CPU time.
    done = subprocess.run(
        [sys.executable, "-c", source], env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@linux
@compiled
def test_a_child_that_imports_fastnn_after_its_parent_used_openmp():
    if not ctypes.util.find_library("gomp"):
        pytest.skip("needs GCC's OpenMP runtime")
    parent = """
import ctypes, os, signal
nothing = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda data: None)
ctypes.CDLL("libgomp.so.1").GOMP_parallel(nothing, None, 2, 0)
if child := os.fork():
    os._exit(os.waitpid(child, 0)[1] != 0)
signal.alarm(100)
"""
    assert output_of("print(finds_itself(fastnn.Index(rows, threads=2)))", first=parent) == ["True"]


@compiled
@pytest.mark.parametrize("threads", [1, 2])
def test_the_interpreter_exits_cleanly_while_a_daemon_thread_searches(threads):
    script = f"""
        class SlowToExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)
        sys.modules["slow to exit"] = SlowToExit()
        rows = rng.normal(size=(60_000, 40))
        def search():
            fastnn.search(rows, rows, metric="chebyshev", algorithm="brute", threads={threads})
        threading.Thread(target=search, daemon=True).start()
        time.sleep(0.3)
        print("done")
    """
    # Bound threads are always OpenMP's, even on a busy machine.
    assert output_of(script, OMP_PROC_BIND="true") == ["done"]


# The bits of x86's MXCSR register: each directed rounding, and flush-to-zero.
@linux
@compiled
@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets a register of x86")
@pytest.mark.parametrize("bits", [0x2000, 0x4000, 0x6000, 0x8040])
@pytest.mark.parametrize("workers", ["earlier", "later"])
def test_the_floating_point_mode_changes_no_answer_and_is_restored(bits, workers):
    script = f"""
        import ctypes, importlib.util
        libm, state = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
        def mode(new=None):
            libm.fegetenv(state)
            if new is not None:
                state[7] = new
                libm.fesetenv(state)
            return state[7] & ~0x3F
        narrow, subnormal = rows[:, :3].copy(), rows[:600, :4] * 1e-310
        def answers(threads):
            for each in fastnn.available_backends()[0], "numpy":
                with fastnn.use_backend(each):
                    for data, metric in (rows, "l2"), (narrow, "l2"), (subnormal, "manhattan"):
                        options = dict(metric=metric, threads=threads)
                        yield from fastnn.search(data, data[:600], 3, **options)
                    yield fastnn.Index(rows, metric="cosine", threads=threads).count(rows[:9], 0)
                    if importlib.util.find_spec("sklearn"):
                        yield from fastnn.NearestNeighbors().fit(rows).kneighbors(rows[:9])
        expected = [each.tobytes() for each in answers({2 if workers == "earlier" else 1})]
        changed = mode(mode() | {bits})
        print([each.tobytes() for each in answers(2)] == expected, mode() == changed)
    """
    assert output_of(script) == ["True", "True"]


@posix
@best_and_numpy
def test_search_in_a_forked_child_and_grandchild(name):
    script = """
        index = fastnn.Index(rows, threads=2)
        for generation in range(2):
            assert finds_itself(index)
            if pid := os.fork():
                print(os.waitpid(pid, 0)[1], finds_itself(index), flush=True)
                os._exit(0)
            signal.alarm(500)
        print(finds_itself(index), finds_itself(fastnn.Index(rows, threads=2)), flush=True)
    """
    # scikit-learn sets this variable, and LLVM's OpenMP runtime then ignores forks.
    printed = output_of(script, name, KMP_INIT_AT_FORK="FALSE")
    assert printed == ["True", "True", "0", "True", "0", "True"]


@posix
@compiled
def test_many_callers_share_the_pool_of_a_forked_child():
    script = """
        from concurrent.futures import ThreadPoolExecutor
        expected = fastnn.search(rows[:500], rows[:60], 3, threads=1).indices
        def search(call):
            found = fastnn.search(rows[:500], rows[:60], 3, threads=2 + call % 4).indices
            return (found == expected).all()
        print(run_in_child(lambda: all(ThreadPoolExecutor(4).map(search, range(400)))))
    """
    assert output_of(script) == ["0"]


@linux
@compiled
@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
def test_a_search_goes_on_when_threads_cannot_start(limit, field):
    script = f"""
        import resource
        assert finds_itself(fastnn.Index(rows, threads=1))
        before, cap = status("Threads"), (status("{field}") + 1500) * 1024
        resource.setrlimit(resource.{limit}, (cap, resource.getrlimit(resource.{limit})[1]))
        found = fastnn.search(rows[:500], rows[:100], threads=8).indices[:, 0]
        print((found == np.arange(100)).all(), status("Threads") - before)
    """
    assert output_of(script) == ["True", "0"]


@posix
@compiled
def test_fork_while_another_thread_builds_the_index():
    script = """
        points = rng.normal(size=(1_000_000, 3))
        index = fastnn.Index(points, algorithm="kd_tree", threads=2)
        builder = threading.Thread(target=finds_itself, args=(index, points))
        builder.start()
        time.sleep(0.005)
        print(run_in_child(lambda: finds_itself(index, points)))
    """
    assert output_of(script) == ["0"]


@posix
@pytest.mark.parametrize(
    ("name", "options"),
    [
        (BEST, "algorithm='brute'"),
        (BEST, "algorithm='kd_tree'"),
        (BEST, "metric='minkowski', p=2.7"),
        (BEST, "threads=1"),
        ("numpy", ""),
    ],
)
def test_ctrl_c_stops_a_long_search(name, options):
    # Counted in the process's own CPU time, which a busy machine does not stretch: half a second
    # on each of two threads. The whole search would take minutes.
    script = f"""
        points = rng.random((600_000, 24), dtype=np.float32)
        index = fastnn.Index(points, **{{"threads": 2, **dict({options})}})
        def interrupt():
            global sent
            sent = time.process_time()
            os.kill(os.getpid(), signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            threading.Timer(0.5, interrupt).start()
            index.search(None)
        except KeyboardInterrupt:
            print(time.process_time() - sent < 1, *index.search(points[[7, 9]]).indices[:, 0])
    """
    assert output_of(script, name, OPENBLAS_NUM_THREADS="2") == ["True", "7", "9"]


@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree"])
def test_many_threads_share_a_new_index(backend, algorithm, rng):
    rows, queries = rng.normal(size=(6000, 6)), rng.normal(size=(8, 40, 6))
    index, together = fastnn.Index(rows, algorithm=algorithm), threading.Barrier(8)

    def search(thread):
        together.wait()
        return [index.search(queries[thread], 1 + thread) for _ in range(3)]

    with ThreadPoolExecutor(8) as pool:
        for thread, results in enumerate(pool.map(search, range(8))):
            expected = oracle.search(rows, queries[thread], 1 + thread)
            for result in results:
                oracle.assert_same(result, expected)


@linux
@compiled
@pytest.mark.parametrize(
    ("limit", "variables"),
    [
        ("import threadpoolctl; threadpoolctl.threadpool_limits(1, 'openmp')", {}),
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", {}),
        ("", {"OMP_NUM_THREADS": "1"}),
    ],
)
def test_a_limit_of_one_starts_no_thread(limit, variables):
    script = f"""
        {limit}
        before = status("Threads")
        fastnn.search(rows, rows)
        print(status("Threads") - before)
        fastnn.search(rows, rows, threads=2)
        print(status("Threads") > before)
    """
    assert output_of(script, **variables) == ["0", "True"]


@compiled
def test_threadpoolctl_limits_the_calling_thread_for_its_block():
    script = """
        from threadpoolctl import threadpool_limits
        from fastnn._backends.registry import current_backend
        max_threads = current_backend().max_threads
        default = max_threads()
        with threadpool_limits(1, "openmp"):
            other = threading.Thread(target=lambda: print(max_threads() == default))
            other.start()
            other.join()
            print(max_threads())
        print(max_threads() == default)
    """
    if sys.platform == "win32":
        pytest.skip("Microsoft's OpenMP runtime has one limit for the process")
    assert output_of(script) == ["True", "1", "True"]


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "100000 100000"}, 1),
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        (
            "3:cpu,cpuacct:/x",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 12),
    ],
)
def test_container_quota_on_a_large_host(tmp_path, monkeypatch, groups, files, cores):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **contents}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    quota = _resources.cpu_quota(tmp_path)
    monkeypatch.setattr(_resources, "cpu_quota", lambda: quota)
    monkeypatch.setattr(current_backend(), "max_threads", lambda: 12)
    assert _resources.thread_count(None, current_backend()) == cores


@pytest.mark.parametrize("fastnn_first", [True, False])
@pytest.mark.parametrize(
    ("package", "call"),
    [
        (
            "sklearn.neighbors",
            "peer.NearestNeighbors(algorithm='brute').fit(rows).kneighbors(rows, 1)",
        ),
        ("faiss", "peer.knn(*[rows.astype('float32')] * 2, 1)"),
        ("torch", "peer.cdist(*[peer.tensor(rows)] * 2).min(1, keepdim=True)"),
    ],
)
def test_beside_another_openmp_library(package, call, fastnn_first):
    if not importlib.util.find_spec(package.split(".")[0]):
        pytest.skip(f"{package} is not installed")
    imports = ["import fastnn\n", f"import {package} as peer\n"][:: 1 if fastnn_first else -1]
    script = f"""
        for _ in range(2):
            print(finds_itself(fastnn.Index(rows)), {call}[1][:, 0].tolist() == [*range(4000)])
    """
    assert output_of(script, first="".join(imports)) == ["True"] * 4


@linux
@pytest.mark.parametrize(
    ("name", "algorithm", "k"), [(BEST, "brute", 1), (BEST, "kd_tree", 1), ("numpy", "auto", 5000)]
)
def test_a_failed_allocation_leaves_the_index_usable(name, algorithm, k):
    script = f"""
        import resource
        points = rng.normal(size=(200_000, 64))
        assert finds_itself(fastnn.Index(rows, threads=2))  # starts the threads
        points[:500] @ points[500:1000].T  # OpenBLAS exits if it cannot get its first buffer
        index = fastnn.Index(points, algorithm="{algorithm}", threads=2)
        before = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, ((status("VmData") + 2048) * 1024, before[1]))
        try:
            index.search(points[:900], {k if BEST != "numpy" else 5000})
        except MemoryError:
            resource.setrlimit(resource.RLIMIT_DATA, before)
            print(*index.search(points[:8]).indices[:, 0])
    """
    assert output_of(script, name) == list("01234567")


@posix
def test_an_output_too_large_for_memory_is_refused(backend):
    rows = np.zeros((2_000_000, 1), dtype=np.uint8)
    with pytest.raises(MemoryError, match="fewer neighbours"):
        fastnn.search(rows, rows, len(rows))


@linux
@compiled
def test_no_growth_over_many_calls():
    # 16 bytes lost in each small call, or 1 KiB in each large one, would show.
    script = """
        small = rows[:100, :3].copy()
        index = fastnn.Index(small)
        def calls(count):
            for call in range(count):
                index.search(small[call % 100], 1 + call % 3)
                if call % 100 == 0:
                    algorithm = "brute" if call % 200 else "kd_tree"
                    fastnn.search(rows[:700], rows[:60], algorithm=algorithm)
            return status("VmRSS"), sys.getrefcount(small), sys.getrefcount(rows)
        before, after = calls(3000), calls(50_000)
        print(after[0] - before[0] < 400, after[1:] == before[1:])
    """
    assert output_of(script) == ["True", "True"]


def test_calls_leave_no_python_object_behind(backend, rng):
    rows = rng.normal(size=(100, 3))
    index = fastnn.Index(rows)

    def blocks_after(calls):
        for call in range(calls):
            index.search(rows[call % 100], 1 + call % 3)
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(300)
    assert blocks_after(600) - before < 300
