"""Writes a section's tables into the docs."""

import importlib
import re
from pathlib import Path

from bench import SEARCH_SECTIONS
from bench.timing import TOY

ROOT = Path(__file__).resolve().parent.parent


def write(marker, text):
    """Replace what stands between `<!-- marker -->` and `<!-- end -->`, on whichever page."""
    print(f"<!-- {marker} -->\n{text}\n", flush=True)
    pattern = re.compile(f"(<!-- {re.escape(marker)} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        new, found = pattern.subn(lambda m: f"{m[1]}{text}\n{m[2]}", page.read_text("utf-8"))
        if found:
            if not TOY:
                page.write_text(new, "utf-8")
            return True
    return False


def run_section(name):
    if name in SEARCH_SECTIONS:
        tables = getattr(importlib.import_module("bench.searches"), name.replace("-", "_"))()
    else:
        tables = importlib.import_module(f"bench.{name}").tables()
    if homeless := [marker for marker, text in tables if not write(marker, text)]:
        raise LookupError(f"no page has a marker for {', '.join(homeless)}")
