"""Show that the engine tests fail when a bound loses its margin.

Each mutation is built from a copy of the tree. Run this with the Python in .venv after
`python run.py test`; it takes under a minute a mutation.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CERTAIN_RESIDUALS = "sqrt(squared_reach(limit, scale)) + residuals"

# Each is a list of replacements in csrc/bounds.hpp.
MUTATIONS = {
    "none": [],
    "no residual of the row": [(CERTAIN_RESIDUALS, f"{CERTAIN_RESIDUALS} - row_residual")],
    "no residual of the query": [(CERTAIN_RESIDUALS, f"{CERTAIN_RESIDUALS} - query.residual")],
    "no outward rounding": [("distance * (1 + 1e-8) + 1e-6", "distance"), ("(1 + 2e-9)", "1")],
    "bar at the lowest score kept": [("lowest_kept - 1", "lowest_kept")],
    "no float32 slack": [("(2.25 * double(terms) + 16)", "0 * double(terms)")],
    "no guard against overflow": [("(1.5 * double(width))", "(0.1 * double(width))")],
    "no guard against saturation": [("PairedBytes = 90", "PairedBytes = 128")],
}


def tests_pass(tree: Path) -> bool:
    target = tree / "installed"
    shutil.rmtree(target, ignore_errors=True)
    pip = "-m pip install -q --no-deps --no-build-isolation --config-settings=build-dir=build ."
    pytest = "-m pytest -qx --tb=no --no-header tests/test_engines.py"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"FASTNN_REQUIRE_CORE": "1", "PYTHONPATH": str(target), "PATH": path}
    unoptimised = "--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"  # builds sooner
    build = [sys.executable, *pip.split(), unoptimised, "--target", str(target)]
    subprocess.run(build, cwd=tree, env=variables, check=True)
    status = subprocess.run([sys.executable, *pytest.split()], cwd=tree, env=variables).returncode
    assert status in (0, 1), "the tests did not run"
    return status == 0


if __name__ == "__main__":
    surprises = []
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder) / "fastnn"
        shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".*", "build", "dist", "*.so"))
        for name, replacements in MUTATIONS.items():
            source = (ROOT / "csrc/bounds.hpp").read_text()
            for old, new in replacements:
                assert source.count(old) == 1, f"bounds.hpp no longer has {old!r} just once"
                source = source.replace(old, new)
            (tree / "csrc/bounds.hpp").write_text(source)
            print(f"== mutation: {name}", flush=True)
            if tests_pass(tree) == bool(replacements):
                surprises.append(name)
    sys.exit(f"wrong outcome for: {', '.join(surprises)}" if surprises else 0)
