"""Column names that every warehouse accepts and tells apart."""

import re
import unicodedata

from churn_models.frames import fold

from .source import Notes

MAX_NAME_BYTES = 63  # PostgreSQL cuts longer names without a word


def distinct_names(written: dict[int, str], notes: Notes) -> dict[int, str]:
    """By position. A name that is usable as it stands is never taken by one that had to change."""
    tidy = {position: _tidy(name) for position, name in written.items()}
    names: dict[int, str] = {}
    taken: set[str] = set()
    for position in sorted(tidy, key=lambda position: not 0 < len(tidy[position].encode()) <= MAX_NAME_BYTES):
        wanted = tidy[position] or f"column_{position + 1}"
        name, copy = _cut(wanted, ""), 1
        while fold(name) in taken:
            copy += 1
            name = _cut(wanted, f"_{copy}")
        taken.add(fold(name))
        names[position] = name
        if name != tidy[position]:
            notes.append(f"Column {position + 1} {_fault(tidy[position])}, so it is named {name!r}.")
    return dict(sorted(names.items()))


def _tidy(name: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", unicodedata.normalize("NFC", name)).strip()


def _cut(name: str, suffix: str) -> str:
    return name.encode()[: MAX_NAME_BYTES - len(suffix)].decode(errors="ignore").rstrip() + suffix


def _fault(name: str) -> str:
    if not name:
        return "has no name"
    if len(name.encode()) > MAX_NAME_BYTES:
        return f"has a name longer than {MAX_NAME_BYTES} bytes"
    return "repeats an earlier name"
