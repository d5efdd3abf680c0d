"""Set up an environment in .venv, build fastnn into it, and run one job.

demo             the demo
quick [ARGS]     lint, then the quicker tests on the best backend and the NumPy one
test [ARGS]      all tests; ARGS go to pytest, as in `python run.py test --benchmark-only`
lint             ruff, mypy, cython-lint, clang-format, and the order of imports and includes
docs             the manual, as a web site in build/site
bench [NAMES]    the benchmarks that write the tables in the docs; with `--against COMMIT`,
                 the working tree beside that commit
wheel            the sdist and a repaired Linux wheel, in dist/
sanitize [ARGS]  the property tests under AddressSanitizer and UBSan
mutate [ARGS]    check that the tests fail when a bound loses its margin
setup [GROUPS]   install only these extras and dependency groups of pyproject.toml
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
TOOLS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = TOOLS / "python"
INSTALLED = ENVIRONMENT / "requirements-installed.txt"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
GROUPS = PROJECT["dependency-groups"] | PROJECT["project"]["optional-dependencies"]


def run(*command: str | Path, **variables: str) -> None:
    if shutil.which("ccache"):
        variables["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"
    path = f"{TOOLS}{os.pathsep}{os.environ.get('PATH', '')}"
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables | {"PATH": path})
    if done.returncode:
        sys.exit(done.returncode)


def pip_install(*arguments: str) -> None:
    options = ["--quiet", "--disable-pip-version-check", "--no-compile"]
    run(PYTHON, "-m", "pip", "install", *options, *arguments)


def requirements(*groups: str) -> set[str]:
    """The packages of these extras and dependency groups, and of those that they include."""
    found = set()
    for entry in (entry for group in groups for entry in GROUPS[group]):
        if isinstance(entry, dict):
            found |= requirements(entry["include-group"])
        elif extras := re.fullmatch(r"fastnn-exact\[(.*)]", entry):
            found |= requirements(*extras[1].split(","))
        else:
            found.add(entry)
    return found


def setup(*groups: str) -> None:
    wanted = {"cmake", "ninja", *PROJECT["build-system"]["requires"]}
    wanted |= {*PROJECT["project"]["dependencies"], *requirements(*groups)}
    installed = set(INSTALLED.read_text().splitlines()) if INSTALLED.exists() else set()
    if wanted <= installed:
        return
    print(f"Setting up {ENVIRONMENT}; the first time takes a few minutes.", flush=True)
    if not any(TOOLS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    pip_install(*sorted(wanted))
    INSTALLED.write_text("\n".join(sorted(installed | wanted)))


def install(*groups: str) -> None:
    setup(*groups)
    # Building in place, with the same tools each time, recompiles only what has changed.
    build_folder = "--config-settings=build-dir=build/{wheel_tag}"
    pip_install("--no-deps", "--no-build-isolation", build_folder, ".")


def lint() -> None:
    run(TOOLS / "ruff", "check", "--quiet")
    run(TOOLS / "ruff", "format", "--check", "--quiet")
    run(TOOLS / "lint-imports", "--no-cache", PYTHONPATH="src")
    run(PYTHON, "tools/check_includes.py")
    run(TOOLS / "cython-lint", *ROOT.glob("src/**/*.pyx"), *ROOT.glob("src/**/*.pxd"))
    sources = [path for kind in ("h", "hpp", "cpp") for path in ROOT.glob(f"csrc/**/*.{kind}")]
    run(TOOLS / "clang-format", "--dry-run", "--Werror", *sources)
    run(TOOLS / "mypy")


def test(*arguments: str) -> None:
    if "--benchmark-only" in arguments:  # times need the machine to themselves
        run(PYTHON, "-m", "pytest", *arguments)
    else:
        # With a process on each core, idle OpenMP and BLAS threads must not spin.
        sharing = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}
        run(PYTHON, "-m", "pytest", "-n", "auto", "--dist=worksteal", *arguments, **sharing)


def main(job: str = "", *arguments: str) -> None:
    if job == "demo":
        install()
        run(PYTHON, "-m", "fastnn", "demo", *arguments)
    elif job == "quick":
        install("all", "lint", "test")
        lint()
        test("-qx", "--quick", "--hypothesis-profile=brief", *arguments)
    elif job == "test":
        install("all", "test")
        test(*arguments)
    elif job == "lint":
        setup("all", "lint")
        lint()
    elif job == "docs":
        install("all", "docs")
        run(PYTHON, "tools/build_docs.py")
    elif job == "bench":
        install("all", "peers", *["hnswlib"] * ("million" in arguments))
        run(PYTHON, "-m", "bench", *arguments)
    elif job in ("wheel", "sanitize"):
        setup(*(["wheel"] if job == "wheel" else ["all", "test"]))
        run("bash", f"tools/{job}.sh", *arguments)
    elif job == "mutate":
        setup("all", "test")
        run(PYTHON, "tools/mutate_bounds.py", *arguments)
    elif job == "setup" and set(arguments) <= set(GROUPS):
        setup(*arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
