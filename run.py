"""Set up an environment in .venv, build fastnn into it, and run one job.

python run.py demo             the demo
python run.py test [ARGS]      the tests; ARGS go to pytest, as in `test --benchmark-only`
python run.py lint             ruff, mypy, cython-lint and clang-format
python run.py bench [NAMES]    the benchmarks that write docs/performance.md
"""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
TOOLS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def run(tool: str, *arguments: str | Path) -> None:
    path = f"{TOOLS}{os.pathsep}{os.environ.get('PATH', '')}"
    done = subprocess.run([TOOLS / tool, *arguments], cwd=ROOT, env=os.environ | {"PATH": path})
    if done.returncode:
        sys.exit(done.returncode)


def install(target: str, *groups: str) -> None:
    print(f"Building fastnn into {ENVIRONMENT}; the first time takes a few minutes.", flush=True)
    if not any(TOOLS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    wanted = [package for group in groups for package in PROJECT["dependency-groups"][group]]
    pip = ("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    run(*pip, "cmake", "ninja", *PROJECT["build-system"]["requires"], *wanted)
    # Building in place, with the same tools each time, recompiles only what has changed.
    run(*pip, "--no-build-isolation", "--config-settings=build-dir=build/{wheel_tag}", target)


def main(job: str = "", *arguments: str) -> None:
    if job == "demo":
        install(".")
        run("python", "-m", "fastnn", "demo", *arguments)
    elif job == "test":
        install(".[all]", "test")
        run("python", "-m", "pytest", *arguments)
    elif job == "lint":
        install(".[all]", "lint")
        run("ruff", "check")
        run("ruff", "format", "--check")
        run("mypy")
        run("cython-lint", *ROOT.glob("src/**/*.pyx"), *ROOT.glob("src/**/*.pxd"))
        sources = [path for kind in ("h", "hpp", "cpp") for path in ROOT.glob(f"csrc/**/*.{kind}")]
        run("clang-format", "--dry-run", "--Werror", *sources)
    elif job == "bench":
        install(".[all]", "peers")
        run("python", "-m", "bench", *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
