"""``fastnn similar``."""

import json
import os
import re
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import fastnn
from fastnn._base.printable import listed, printable
from fastnn._cli.output import note
from fastnn._documents.index import search_and_say_how

_FIRST_CHARACTERS = 4096


def similar(options: Namespace) -> None:
    folder = Path(options.folder).expanduser()
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; name the folder of text files, then the query")
    try:
        "a".encode(options.encoding)
    except LookupError as error:
        raise ValueError(f"--encoding {options.encoding} is unknown; try cp1252") from error
    query, own_file = _query(options)

    texts, skipped = {}, []
    for path in _files(folder):
        try:
            if not (own_file and path.samefile(own_file)):
                texts[path] = _read(path, options.encoding)
        except (OSError, UnicodeError):
            skipped.append(str(path))
    unread = (
        f"{len(skipped)} skipped as unreadable or not {options.encoding.removesuffix('-sig')} "
        f"text ({listed(skipped, 3)}); --encoding reads others, such as cp1252 or utf-16"
    )
    if not texts:
        advice = f": {unread}" if skipped else "; name a folder that has some"
        raise ValueError(f"{folder} has no text files to search{advice}")
    if skipped:
        note(f"warning: of the files, {unread}")

    paths = list(texts)
    found, by_counts = search_and_say_how(fastnn.DocumentIndex(texts.values()), query, options.k)
    if by_counts:
        note("ranked by word counts, as no word of the query is rare among these files")
    hits = [(1 - float(d), str(paths[row])) for d, row in zip(*found, strict=True)]
    if not hits:
        note(f"none of the {len(paths)} files shares a word with the query")
    if options.json:
        print(json.dumps([{"file": name, "similarity": share} for share, name in hits]))
    else:
        for share, name in hits:
            print(f"{share:.3f}  {printable(name)}")


def _query(options: Namespace) -> tuple[str, Path | None]:
    """The text to look for, and the file that it came from."""
    query = options.query
    if not query.strip():
        raise ValueError("the query is empty; give a phrase or a file")
    for name in (query, os.path.join(options.folder, query)):
        if os.path.isfile(name):  # unlike Path.is_file, it takes a phrase of any length
            note(f"comparing with the file {name}")
            try:
                return _read(Path(name), options.encoding), Path(name)
            except UnicodeError as error:
                raise ValueError(
                    f"{name} is not {options.encoding.removesuffix('-sig')} text; name its "
                    "encoding, as in --encoding cp1252"
                ) from error
    if re.fullmatch(r"\S+\.[A-Za-z]{2,4}", query):
        note(f"warning: there is no file {query}, so it is taken as a phrase")
    return query, None


def _files(folder: Path) -> Iterator[Path]:
    """In a fixed order, without hidden files and folders."""

    def warn(error: OSError) -> None:
        note(f"warning: skipped {error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=warn):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.is_file())


def _read(path: Path, encoding: str) -> str:
    with path.open(encoding=encoding) as file:
        start = file.read(_FIRST_CHARACTERS)
        if "\0" in start:
            raise UnicodeError("not text")
        return start + file.read()
