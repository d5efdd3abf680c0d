"""Runs the manual's snippets and commands, and the examples in the public docstrings.

A page's `python` and `pycon` blocks run in order, in one namespace. `<!-- skip: next -->` leaves
out a block that needs a package which the tests do not have. Its commands run in order too, in one
folder.
"""

import doctest
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from sybil import Document
from sybil.evaluators.doctest import DocTestEvaluator
from sybil.parsers.abstract import DocTestStringParser
from sybil.parsers.markdown import CodeBlockParser, PythonCodeBlockParser, SkipParser
from sybil.parsers.markdown.lexers import FencedCodeBlockLexer
from test_public import MODULES, NAMES, resolve

import fastnn
from fastnn._cli import demo, main

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SHELLS = ("sh", "bash", "shell", "console")
NOT_RUN = ("", "text", "cpp", "toml", "{eval-rst}")
COMMAND = re.compile(r"(?:python3? -m )?fastnn (.*)")
# The module that code needs if it matches the pattern.
EXTRAS = {
    "sklearn": r"sklearn|(K|Nearest|Radius)Neighbors|Outlier|Imputer|DBSCAN|neighbors_graph",
    "pandas": r"pandas|read_table|fastnn .*\.(csv|data)\b",
    "polars": r"polars",
    "pyarrow": r"pyarrow",
    "imblearn": r"imblearn",
    "tqdm": r"progress=True",
    "matplotlib": r"\bplot\b|matplotlib",
    "distributed": r"dask|distributed",
}


def fences(page):
    """The language and the text of each fenced block."""
    document = Document(page.read_text(encoding="utf-8"), str(page))
    for region in FencedCodeBlockLexer(language=".*")(document):
        yield region.lexemes["language"], region.lexemes["source"]


def pycon_parser(document):
    """Sybil's own doctest parsers take a closing fence for output, or need the word `python`."""
    parse = DocTestStringParser(DocTestEvaluator(doctest.ELLIPSIS))
    for block in CodeBlockParser("pycon")(document):
        for region in parse(block.parsed, document.path):
            region.adjust(block, block.parsed)
            yield region


def commands(page):
    """Each ``fastnn`` command's arguments, with the output that the page shows, if any."""
    for language, text in fences(page):
        text = text.replace("\\\n", " ")
        entries = re.split(r"(?m)^\$ ", text) if language == "console" else text.splitlines()
        for entry in entries if language in SHELLS else []:
            line, _, shown = entry.partition("\n")
            if match := COMMAND.match(line):
                yield match[1], shown


def python_of(page):
    return "".join(text for language, text in fences(page) if language in ("python", "pycon"))


def skip_without_extras(code):
    for module, pattern in EXTRAS.items():
        if re.search(pattern, code):
            pytest.importorskip(module)


def write_rows(name, rows):
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.fixture(autouse=True)
def _empty_folder_and_no_windows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for table in (ROOT / "examples").glob("*.csv"):
        shutil.copy(table, tmp_path)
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
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Port 8787 is already in use")
@pytest.mark.parametrize("page", list(filter(python_of, PAGES)), ids=lambda page: page.name)
def test_snippets(page):
    skip_without_extras(python_of(page))
    parsers = [PythonCodeBlockParser(doctest_optionflags=doctest.ELLIPSIS), pycon_parser]
    document = Document.parse(str(page), *parsers, SkipParser())
    document.namespace["__name__"] = "__main__"
    assert document.regions
    for example in document.examples():
        example.evaluate()


@pytest.mark.usefixtures("_example_files")
@pytest.mark.parametrize("page", [p for p in PAGES if any(commands(p))], ids=lambda page: page.name)
def test_commands(page, capsys, monkeypatch):
    monkeypatch.setattr(demo, "_ROWS", 2000)  # the demo's timing is of no interest here
    for line, shown in commands(page):
        skip_without_extras(f"fastnn {line}")
        status = main(shlex.split(line, comments=True))
        printed, messages = capsys.readouterr()
        assert status == 0, (line, messages)
        assert "warning:" not in messages, line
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
        test = doctest.DocTestParser().get_doctest(text, {"fastnn": fastnn, "np": np}, title, "", 0)
        skip_without_extras("".join(example.source for example in test.examples))
        assert (
            not doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(test).failed
        )


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(r"(?m)^   ([\w.]+)$", (ROOT / "docs" / "api.md").read_text("utf-8"))
    methods = {name for name in NAMES if "." in name and name.split(".")[0] not in MODULES}
    assert sorted(listed) == sorted({*NAMES} - methods - {*MODULES})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_snippet_escapes_the_tests(page):
    for language, text in fences(page):
        assert language in ("python", "pycon", *SHELLS, *NOT_RUN)
        assert language in ("python", "pycon") or ">>>" not in text
