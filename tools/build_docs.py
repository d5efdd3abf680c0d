"""Build the manual as a web site, in build/site. Run by `run.py docs`. Any warning is an error.

The pages link to each other and to source files by relative paths, so that they can be read in a
clone. Sphinx can link only to its own pages. So this copies the manual into a folder with the
repository's layout, and adds a page for each source file or folder that a link leads to.
"""

import os
import re
import shutil
import sys
from pathlib import Path

from sphinx.cmd.build import build_main

ROOT = Path(__file__).resolve().parent.parent
README = ROOT / "README.md"
SOURCE, SITE = ROOT / "build" / "site-source", ROOT / "build" / "site"
CONTENTS = {
    "Start": ["docs/building", "docs/guide"],
    "Guides": [
        "docs/self-tuning",
        "docs/files",
        "docs/command-line",
        "docs/scikit-learn",
        "docs/clustering",
        "docs/embeddings",
        "docs/documents",
        "docs/large-data",
        "docs/plots",
    ],
    "Reference": ["docs/api", "docs/reference", "docs/formats", "CHANGELOG"],
    "How it works": ["docs/performance", "docs/exactness", "docs/architecture", "CONTRIBUTING"],
}
LANGUAGES = {".py": "python", ".pyi": "python", ".sh": "bash", ".yml": "yaml", ".toml": "toml"}
LANGUAGES |= dict.fromkeys([".h", ".hpp", ".cpp"], "cpp")
LANGUAGES |= dict.fromkeys([".pyx", ".pxd", ".pxi"], "cython")
# Code, which is left alone, or else the path in a link that is not a URL.
CODE_OR_LINK = re.compile(r"^```.*?^```|`[^`\n]*`|(?<=\]\()([^)#:\s]+)(?=[)#])", re.M | re.S)


def page_of(path: Path) -> Path:
    """Where Sphinx reads the page for a file or folder of the repository."""
    if path == README:
        return SOURCE / "index.md"
    # A web server may refuse to serve a hidden folder, such as .github.
    page = SOURCE.joinpath(*(part.lstrip(".") for part in path.relative_to(ROOT).parts))
    return page if path.suffix in (".md", ".png") else page.with_name(f"{page.name}.md")


def markdown_of(path: Path) -> str:
    title = f"# `{path.relative_to(ROOT).as_posix()}`\n\n"
    if path.is_dir():
        listed = (each for each in path.iterdir() if each.suffix in (*LANGUAGES, ".md", ".csv"))
        return title + "".join(f"- [`{each.name}`]({each.name})\n" for each in sorted(listed))
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        return text if text.startswith("# ") else title + text
    return f"{title}``````{LANGUAGES.get(path.suffix, 'text')}\n{text}``````\n"


def add_page(path: Path) -> None:
    """Write the page for this path, and those for everything that it links to."""
    page = page_of(path)
    if page.exists():
        return
    page.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".png":
        shutil.copy(path, page)
        return
    page.touch()  # pages may link to each other in a circle

    def link_to_page(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        target = ((path if path.is_dir() else path.parent) / match[1]).resolve()
        if not target.exists():
            sys.exit(f"{path.relative_to(ROOT)} links to {match[1]}, which does not exist")
        add_page(target)
        return Path(os.path.relpath(page_of(target), page.parent)).as_posix()

    text = markdown_of(path)
    if path.is_dir() or path.suffix == ".md":
        text = CODE_OR_LINK.sub(link_to_page, text)
    if path == README:
        for caption, names in CONTENTS.items():
            text += "\n".join(
                ["\n```{toctree}", ":hidden:", f":caption: {caption}", *names, "```\n"]
            )
    elif path not in manual():  # Sphinx warns if a page of the manual is missing from CONTENTS
        text = f"---\norphan: true\nnosearch: true\n---\n{text}"
    page.write_text(text, encoding="utf-8")


def manual() -> list[Path]:
    return [README, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")]


if __name__ == "__main__":
    for folder in (SOURCE, SITE):
        shutil.rmtree(folder, ignore_errors=True)
    for path in manual():
        add_page(path)
    options = ["--quiet", "--fail-on-warning", "--conf-dir", ROOT / "docs"]
    options += ["--doctree-dir", SOURCE / ".doctrees"]
    if status := build_main([*map(str, options), str(SOURCE), str(SITE)]):
        sys.exit(status)
    print(f"Open {SITE / 'index.html'}")
