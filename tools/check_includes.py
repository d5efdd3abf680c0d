"""Fail if a file of csrc/ includes one from a later layer."""

import re
import sys
from pathlib import Path

CSRC = Path(__file__).resolve().parent.parent / "csrc"
LAYERS = ["base", "collect", "metrics", "screen", "tree", "engines", "isa"]
STANDALONE = ["learn", "text"]
INTERFACE = CSRC / "fastnn.h"


def layer(path: Path) -> str:
    """A file's folder. The interface comes before all others, and loose files after them."""
    *folders, _ = path.relative_to(CSRC).parts
    if folders:
        return folders[0]
    return LAYERS[0] if path == INTERFACE else LAYERS[-1]


def may_include(user: str, used: str) -> bool:
    if user in LAYERS and used in LAYERS:
        return LAYERS.index(used) <= LAYERS.index(user)
    return user == used


def faults(source: Path) -> list[str]:
    if layer(source) not in [*LAYERS, *STANDALONE]:
        return ["is in a folder that has no place in the order"]
    found = []
    for name in re.findall(r'(?m)^\s*#\s*include\s*"(.+?)"', source.read_text(encoding="utf-8")):
        places = [(folder / name).resolve() for folder in (source.parent, CSRC)]
        included = next(filter(Path.exists, places), None)
        if included is None or not may_include(layer(source), layer(included)):
            found.append(f"may not include {name}")
    return found


if __name__ == "__main__":
    sources = sorted(path for path in CSRC.rglob("*") if path.suffix in (".h", ".hpp", ".cpp"))
    lines = [f"{path.relative_to(CSRC.parent)} {each}" for path in sources for each in faults(path)]
    if lines:
        sys.exit(
            "\n".join([*lines, f"The order is {', '.join(LAYERS)}; {STANDALONE} stand apart."])
        )
