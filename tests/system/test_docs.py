"""Runs the manual's snippets and commands, and the examples in the public docstrings."""

import doctest
import re
import shlex
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from test_public import NAMES, resolve

import fastnn
from fastnn._cli import demo, main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:python3? -m )?fastnn (.*)")
# The module that code needs if it matches the pattern.
EXTRAS = {
    "sklearn": r"sklearn|KNeighbors|NearestNeighbors|RadiusNeighbors",
    "pandas": r"pandas|read_table|fastnn .*\.(csv|data)\b",
    "tqdm": r"progress=True",
    "matplotlib": r"\bplot\b|matplotlib",
    "distributed": r"dask|distributed",
}


class Block(NamedTuple):
    language: str
    text: str
    line: int
    """How many lines of the page come before `text`."""


def blocks(page, *languages):
    text = page.read_text(encoding="utf-8")
    return [
        Block(match[2], textwrap.dedent(match[3]), text.count("\n", 0, match.start(3)))
        for match in FENCE.finditer(text)
        if match[2] in languages
    ]


def commands(page):
    """Each ``fastnn`` command's arguments, with the output that the page shows, if any."""
    for block in blocks(page, "sh", "bash", "shell", "console"):
        text = block.text.replace("\\\n", " ")
        entries = re.split(r"^\$ ", text, flags=re.MULTILINE)
        for entry in entries if block.language == "console" else text.splitlines():
            line, _, shown = entry.partition("\n")
            if match := COMMAND.match(line):
                yield pytest.param(match[1], shown, id=f"{page.name}: {match[1]}")


def skip_without_extras(code):
    for module, pattern in EXTRAS.items():
        if re.search(pattern, code):
            pytest.importorskip(module)


def check_examples(text, namespace, name, line=0):
    test = doctest.DocTestParser().get_doctest(text, {}, name, name, line)
    test.globs = namespace  # not a copy, so that later blocks see what this one defines
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    if runner.run(test, out=report.append, clear_globs=False).failed:
        pytest.fail("".join(report), pytrace=False)


def write_rows(name, rows):
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.fixture(autouse=True)
def _empty_folder_and_no_windows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def _example_files():
    """The files that the manual's commands name, the first two in UCI's layouts."""
    wdbc = [
        [842302 + 7 * number, "BM"[int(row[-1])], *row[:-1]]
        for number, row in enumerate(fastnn.datasets.load_wdbc().tolist())
    ]
    write_rows("wdbc.data", wdbc)
    abalone = fastnn.datasets.load_abalone()[:300].tolist()
    write_rows("abalone.data", [["FIM"[row.index(1)], *row[3:]] for row in abalone])
    header = ["id", "diagnosis", *(f"feature{number}" for number in range(30))]
    write_rows("train.csv", [header, *wdbc[:400]])
    write_rows("test.csv", [header, *wdbc[400:]])
    Path("notes").mkdir()
    for day, text in {
        "monday": "Nearest neighbours vote on a label.",
        "tuesday": "The neighbours have a dog.",
        "wednesday": "Bake the bread for an hour.",
        "thursday": "Mars has frozen water.",
    }.items():
        Path("notes", f"{day}.txt").write_text(text)


# A Dask scheduler serves HTTP even without a dashboard, and moves on if its usual port is taken.
@pytest.mark.filterwarnings("ignore:Port 8787 is already in use")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python", "pycon")], ids=lambda page: page.name
)
def test_snippets(page):
    snippets = blocks(page, "python", "pycon")
    skip_without_extras("".join(block.text for block in snippets))
    namespace = {"__name__": "__main__"}
    for language, text, line in snippets:
        if language == "python":
            exec(compile("\n" * line + text, page, "exec"), namespace)
        else:
            check_examples(text, namespace, str(page), line)


@pytest.mark.usefixtures("_example_files")
@pytest.mark.parametrize(("line", "shown"), [each for page in PAGES for each in commands(page)])
def test_command(line, shown, capsys, monkeypatch):
    skip_without_extras(f"fastnn {line}")
    monkeypatch.setattr(demo, "_ROWS", 2000)  # the demo's timing is of no interest here
    status = main(shlex.split(line, comments=True))
    printed, messages = capsys.readouterr()
    assert status == 0, messages
    assert "warning:" not in messages
    if shown:
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


@pytest.mark.parametrize("name", NAMES)
def test_docstring_examples(name):
    documented = resolve(name)
    texts = {name: documented.__doc__}
    if isinstance(documented, type):
        # An estimator's own methods are spread over private base classes.
        texts |= {
            f"{name}.{attribute}": member.__doc__ or ""
            for base in documented.__mro__
            if base.__module__.startswith("fastnn")
            for attribute, member in vars(base).items()
            if not attribute.startswith("_") and f"{name}.{attribute}" not in NAMES
        }
    for title, text in texts.items():
        examples = doctest.DocTestParser().get_examples(text)
        skip_without_extras("".join(example.source for example in examples))
        check_examples(text, {"fastnn": fastnn, "np": np}, title)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_snippet_escapes_the_tests(page):
    text = page.read_text(encoding="utf-8")
    assert "```" not in FENCE.sub("", text), "a fence is unclosed, or has more than a language"
    assert blocks(page, "py", "python3") == []
    assert [block for block in blocks(page, "", "text") if ">>>" in block.text] == []
