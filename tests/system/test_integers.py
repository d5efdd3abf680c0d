"""No integer whose width depends on the platform.

On Windows a C `long` has 32 bits, and so has NumPy's default integer before NumPy 2. The core
refuses such arrays, and products of row numbers overflow in them.
"""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# NumPy's functions that would choose the default integer, and the position of their `dtype`.
NEED_A_DTYPE = {"arange": 3, "indices": 1}
PLATFORM_TYPES = {"int", "np.int_", "np.uint", "np.long", "np.ulong", "'int'", "'l'", "'long'"}
COMMENTS_AND_TEXT = re.compile(r'""".*?"""|"[^"\n]*"|//[^\n]*|# [^\n]*', re.DOTALL)


def is_whole(node):
    return re.fullmatch(r"-?\d+|len\(.*\)|NO_[A-Z]+", ast.unparse(node)) is not None


def has_platform_width(call):
    name = ast.unparse(call.func)
    dtypes = [keyword.value for keyword in call.keywords if keyword.arg == "dtype"]
    if name.startswith("np.") and not dtypes:
        if len(call.args) <= NEED_A_DTYPE.get(name[3:], -1):
            return True
        if name == "np.full" and len(call.args) == 2 and is_whole(call.args[1]):
            return True
    if name.startswith("np.") or name.endswith((".astype", ".view")):
        dtypes += call.args
    return any(ast.unparse(dtype) in PLATFORM_TYPES for dtype in dtypes)


def default_integers(source):
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    return [ast.unparse(call) for call in calls if has_platform_width(call)]


def c_longs(source):
    # _BitScanForward64 takes one.
    code = COMMENTS_AND_TEXT.sub("", source).replace("unsigned long place", "")
    return re.findall(r"\blong\b|\b\d+[uU]?[lL]\b|__builtin_(?:ctz|clz|popcount)l\b", code)


@pytest.mark.parametrize(
    ("source", "count"),
    [
        ("np.arange(n); np.zeros(n, int); a.astype(int); a.sum(dtype=np.int_); np.full(n, -1)", 5),
        ("np.arange(n, dtype=np.int64); np.full(n, -1.0); isinstance(n, int); map(int, a)", 0),
    ],
)
def test_default_integers_are_recognised(source, count):
    assert len(default_integers(source)) == count


def test_c_longs_are_recognised():
    assert c_longs("long a = 1UL << b, c = 1ull;  // a long row") == ["long", "1UL"]


@pytest.mark.parametrize(
    ("pattern", "find"),
    [
        ("src/**/*.py", default_integers),
        ("src/**/*.p[xy][dix]", c_longs),
        ("csrc/**/*.[ch]*", c_longs),
    ],
)
def test_the_source_has_none(pattern, find):
    paths = [path for path in ROOT.glob(pattern) if path.is_file()]
    if not paths:
        pytest.skip("the source is not beside the tests")
    found = {str(path): find(path.read_text(encoding="utf-8")) for path in paths}
    assert {path: uses for path, uses in found.items() if uses} == {}
