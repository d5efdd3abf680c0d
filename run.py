"""Set up an environment in .venv, build fastnn into it, and run one job.

demo             the demo
test [ARGS]      the tests; ARGS go to pytest, as in `python run.py test --benchmark-only`
lint             ruff, mypy, cython-lint and clang-format
bench [NAMES]    the benchmarks that write docs/performance.md; with `--against COMMIT`,
                 the working tree beside that commit
wheel            the sdist and a repaired Linux wheel, in dist/
sanitize [ARGS]  the property tests under AddressSanitizer and UBSan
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
PYTHON = TOOLS / "python"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def run(*command: str | Path) -> None:
    path = f"{TOOLS}{os.pathsep}{os.environ.get('PATH', '')}"
    done = subprocess.run(command, cwd=ROOT, env=os.environ | {"PATH": path})
    if done.returncode:
        sys.exit(done.returncode)


def pip_install(*arguments: str) -> None:
    run(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments)


def install_tools(*groups: str) -> None:
    print(f"Setting up {ENVIRONMENT}; the first time takes a few minutes.", flush=True)
    if not any(TOOLS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    wanted = [package for group in groups for package in PROJECT["dependency-groups"][group]]
    pip_install("numpy", "cmake", "ninja", *PROJECT["build-system"]["requires"], *wanted)


def install(target: str, *groups: str) -> None:
    install_tools(*groups)
    # Building in place, with the same tools each time, recompiles only what has changed.
    pip_install("--no-build-isolation", "--config-settings=build-dir=build/{wheel_tag}", target)


def lint() -> None:
    run(TOOLS / "ruff", "check")
    run(TOOLS / "ruff", "format", "--check")
    run(TOOLS / "mypy")
    run(TOOLS / "cython-lint", *ROOT.glob("src/**/*.pyx"), *ROOT.glob("src/**/*.pxd"))
    sources = [path for kind in ("h", "hpp", "cpp") for path in ROOT.glob(f"csrc/**/*.{kind}")]
    run(TOOLS / "clang-format", "--dry-run", "--Werror", *sources)


def main(job: str = "", *arguments: str) -> None:
    if job == "demo":
        install(".")
        run(PYTHON, "-m", "fastnn", "demo", *arguments)
    elif job == "test":
        install(".[all]", "test")
        run(PYTHON, "-m", "pytest", *arguments)
    elif job == "lint":
        install(".[all]", "lint")
        lint()
    elif job == "bench":
        install(".[all]", "peers")
        run(PYTHON, "-m", "bench", *arguments)
    elif job in ("wheel", "sanitize"):
        install_tools("wheel" if job == "wheel" else "test")
        run("bash", f"tools/{job}.sh", *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
