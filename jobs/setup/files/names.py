"""Column names that every warehouse accepts and tells apart."""

import itertools
import re
import unicodedata

from churn_models.data.frames import normalise

from ...warehouse.engines import Dialect
from .source import Notes

MAX_NAME_BYTES = 63  # PostgreSQL silently cuts longer names


def distinct_names(
    written: dict[int, str], notes: Notes, unfit: re.Pattern[str] = Dialect.unfit_in_names
) -> dict[int, str]:
    """By position. Names that need no change are given out first."""
    tidy = {at: re.sub(r"[\s\x00-\x1f]+", " ", name).strip() for at, name in written.items()}
    tidy = {at: unicodedata.normalize("NFC", name) for at, name in tidy.items()}
    names, taken = dict(tidy), set()
    for at in sorted(
        tidy, key=lambda at: not 0 < len(tidy[at].encode()) <= MAX_NAME_BYTES or bool(unfit.search(tidy[at]))
    ):
        fitting = unfit.sub("_", tidy[at])
        wanted = (fitting or f"column_{at + 1}").encode()
        for suffix in itertools.chain([""], (f"_{copy}" for copy in itertools.count(2))):
            names[at] = wanted[: MAX_NAME_BYTES - len(suffix)].decode(errors="ignore").rstrip() + suffix
            if normalise(names[at]) not in taken:
                break
        taken.add(normalise(names[at]))
        if names[at] != tidy[at]:
            fault = "too long a name" if len(wanted) > MAX_NAME_BYTES else "no name of its own"
            fault = "a name that this warehouse refuses" if fitting != tidy[at] else fault
            notes.append(f"Column {at + 1} has {fault}, so it is named {names[at]!r}.")
    return names
