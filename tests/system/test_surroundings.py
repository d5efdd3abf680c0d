"""Settings of other software that fastnn must work under: cgroups, Dask and a bare pytest."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from fastnn._base import resources

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(sys.platform != "linux", reason="file names that only Linux allows")
@pytest.mark.parametrize("name", [b"my job", b"caf\xe9", b"a:b\tc\rd "])
def test_a_cgroup_of_any_name_limits_cores_and_memory(tmp_path, name):
    group = tmp_path / "sys/fs/cgroup" / os.fsdecode(name)
    group.mkdir(parents=True)
    (group / "cpu.max").write_text("300000 100000\n")
    (group / "memory.max").write_text("123456789\n")
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_bytes(b"0::/" + name + b"\n")
    assert (resources.cpu_quota(tmp_path), resources.memory_limit(tmp_path)) == (3, 123456789)


UNDER_QUERY_PLANNING = """
import dask
dask.config.set({"array.query-planning": True})
import dask.array as da
import numpy as np
import fastnn

table = np.random.default_rng(0).integers(0, 9, (60, 4)).astype(float)
X, y = table[:, :3], table[:, 3]
lazy = da.from_array(X - 1, chunks=(25, 2)) + 1
for queries, in_memory in [(X[:7], X[:7]), (lazy[5:], X[5:]), (None, None)]:
    found = dask.compute(*fastnn.distributed.search(lazy, queries, 3))
    np.testing.assert_equal(found, tuple(fastnn.search(X, in_memory, 3)))
for training in [(lazy, da.from_array(y, chunks=17)), (lazy, y), da.from_array(table, chunks=25)]:
    for name, options in [("nn_classify", {"class_weight": "balanced"}), ("nn_regress", {})]:
        found = getattr(fastnn.distributed, name)(training, lazy, 3, scale=True, **options)
        expected = getattr(fastnn, name)((X, y), X, 3, scale=True, **options)
        np.testing.assert_equal((found + 1).compute(), expected + 1)
"""


@pytest.mark.slow
def test_dask_with_query_planning():
    pytest.importorskip("dask", "2025.2")
    subprocess.run([sys.executable, "-c", UNDER_QUERY_PLANNING], check=True)


@pytest.mark.slow
def test_the_benchmarks_are_collected_without_the_tests_packages():
    missing = "hypothesis numpydoc sybil threadpoolctl sklearn scipy pandas dask matplotlib"
    script = (
        f"import sys, pytest; sys.modules.update(dict.fromkeys({missing.split()}));"
        "sys.exit(pytest.main('-p pytest_benchmark.plugin --benchmark-only --co -q'.split()))"
    )
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "test_validate_wdbc" in run.stdout
