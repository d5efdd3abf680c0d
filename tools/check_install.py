"""Check an installed fastnn: its backend, OpenMP, the demo, and the tests that need no extra.

Run it with the Python that has fastnn and the `test-core` dependency group.
"""

import argparse
import importlib
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import fastnn

ROOT = Path(__file__).resolve().parent.parent
CORE_TESTS = [
    "compat/test_pickle.py",
    "documents/test_words.py",
    "kernels",
    "learn/test_datasets.py",
    "learn/test_loops.py",
    "learn/test_predict.py",
    "learn/test_validator.py",
    "search/test_cases.py",
    "search/test_errors.py",
    "search/test_search.py",
    "search/test_spanning_tree.py",
    "system/test_backends.py",
]
# Without one of these, fastnn would silently use its slower NumPy version.
OTHER_EXTENSIONS = ["_documents._words", "_learn._loops", "_search._forest"]
HAS_SIMD = platform.machine().lower() in ("x86_64", "amd64", "aarch64", "arm64")


def describe() -> str:
    backend = fastnn.available_backends()[0]
    if backend == "numpy":
        return "numpy"
    from fastnn._backends import native

    for name in OTHER_EXTENSIONS:
        importlib.import_module(f"fastnn.{name}")
    if backend == "portable" and HAS_SIMD:
        return "no-simd"
    return "full" if native.HAS_OPENMP else "no-openmp"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--expect", default="full", help="full, no-openmp, no-simd or numpy")
    parser.add_argument("--build-only", action="store_true", help="skip the demo and the tests")
    options = parser.parse_args()
    fastnn.show_config()
    if describe() != options.expect:
        sys.exit(f"expected a '{options.expect}' installation, but found '{describe()}'")
    if not options.build_only:
        tests = [ROOT / "tests" / name for name in CORE_TESTS]
        with tempfile.TemporaryDirectory() as outside:
            for command in (
                ["fastnn", "demo"],
                ["pytest", "-q", "--hypothesis-profile=brief", *tests],
            ):
                subprocess.run([sys.executable, "-m", *command], cwd=outside, check=True)
