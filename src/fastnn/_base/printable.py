"""Showing users' text without letting it act."""

import unicodedata

_DIRECTION_OVERRIDES = frozenset(map(chr, [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]))


def printable(text: object) -> str:
    """One line, with escape codes and other control characters spelt out."""
    return "".join(
        ascii(character)[1:-1]
        if unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        or character in _DIRECTION_OVERRIDES
        else character
        for character in str(text)
    )


def quoted(text: str) -> str:
    """A cell as a message shows it: short, and with control characters escaped."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(items: list[str], most: int = 8) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
