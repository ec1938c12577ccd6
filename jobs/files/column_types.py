"""Types a file's text columns by the encoder's rule, and stops where they can be read in two ways."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from churn_models.values import BLANKS, TextType, classify, parse_dates, parse_numbers

from ..errors import UsageError
from .conversions import Conversion, exact_type
from .source import Notes, ReadOptions, Source
from .spool import Spool

_INTEGER_DIGITS = 19  # a warehouse keeps ids of this length exactly
_LONG_TEXT_BYTES = 200
_READING = {
    ".": "with a decimal point",
    ",": "with a decimal comma",
    "dmy": "day first",
    "mdy": "month first",
}
_QUESTION = {
    "number": "numbers like 1.234 or 1,234, where the mark may be the decimal one or stand between "
    "thousands. Give the decimal mark with --decimal . or --decimal ,",
    "date": "dates like 01/02/2024, which read both day first and month first. "
    "Say which with --date-order dmy or --date-order mdy.",
}


@dataclass(frozen=True)
class ColumnTyper:
    source: Source
    spool: Spool
    names: dict[int, str]
    options: ReadOptions
    notes: Notes

    def conversions(self) -> dict[int, Conversion]:
        """By position, for the columns that do not stay as they are written."""
        # Long text is neither numbers nor dates, and its distinct values may not fit in memory.
        short = [at for at in self.names if self.spool.sizes[at] <= _LONG_TEXT_BYTES * self.spool.rows]
        untyped = [position for position in short if position in self.source.untyped]
        found = {position: classify(self.spool.distinct(position), _INTEGER_DIGITS) for position in untyped}
        conversions = {}
        for position, text_type in found.items():
            if text_type.kind == "category":
                self._note_near_miss(position)
                continue
            notation = self._settle(position, found) if text_type.ambiguous else text_type.notation
            if conversion := self._conversion(position, text_type, notation):
                conversions[position] = conversion
        return conversions

    def _settle(self, position: int, found: dict[int, TextType]) -> str:
        """An option decides; failing that, the rest of the file, if it speaks with one voice."""
        column, name = found[position], self.names[position]
        if chosen := self.options.decimal if column.kind == "number" else self.options.date_order:
            return chosen
        if column.kind == "number" and position in self.source.stored_as_numbers:
            return "."
        votes = {
            other.notation
            for at, other in found.items()
            if len(other.fitting) == 1
            and other.notation in column.fitting
            and not (other.kind == "number" and at in self.source.stored_as_numbers)
        }
        if column.kind == "number" and self.source.writes_points and "." in (column.ambiguous or ""):
            votes.add(".")
        if len(votes) != 1:
            _, row = self.spool.find(position, pa.array([column.ambiguous]))
            raise UsageError(f"Column {name!r}, from data row {row:,}, holds {_QUESTION[column.kind]}")
        notation = votes.pop()
        if notation != "." or "," in (column.ambiguous or ""):
            self.notes.append(
                f"Column {name!r} was read {_READING[notation]}, like the file's other columns."
            )
        return notation

    def _conversion(self, position: int, text_type: TextType, notation: str) -> Conversion | None:
        values, name, kind = self.spool.distinct(position), self.names[position], text_type.kind
        has_digit = pc.match_substring_regex(values, r"[1-9]" if kind == "date" else r"\d")
        stored = exact_type(values.filter(has_digit), kind, notation)
        if stored is None:
            self.notes.append(f"Column {name!r} stays text: as {kind}s, some values would lose a part.")
            return None
        if text_type.markers:
            words = ", ".join(repr(marker[:30]) for marker in text_type.markers)
            self.notes.append(
                f"Column {name!r} is stored as text, to keep {words} among its {kind}s. "
                f"Training reads it as {kind}s, with those as missing."
            )
            return Conversion(kind, notation, pa.string())
        if blanks := values.filter(pc.invert(has_digit)):
            count, _ = self.spool.find(position, blanks)
            self.notes.append(f"Column {name!r}: {count:,} of the values, such as {blanks[0]}, became NULL.")
        conversion = Conversion(kind, notation, stored)
        if stored == pa.int64() and _are_date_serials(conversion(values)):
            self.notes.append(
                f"Column {name!r} was read as whole numbers. If they are a spreadsheet's dates, "
                "format them as dates there and save it again."
            )
        return conversion

    def _note_near_miss(self, position: int) -> None:
        """One mistyped value makes a whole column text, which nobody would notice until a model is worse."""
        name = self.names[position]
        values = pc.unique(next(self.spool.batches([position])).column(0)).drop_null()[:500]
        if not len(values) or pc.any(pc.match_substring_regex(values, r"^0\d+$")).as_py():
            return
        if pc.all(pc.match_substring_regex(values, r"^\d\d?[-/.]\d\d?[-/.]\d\d( |$)")).as_py():
            self.notes.append(f"Column {name!r} stays text: dates need four-digit years.")
            return
        readers: list[tuple[str, Callable[[pa.Array, str], pa.Array], str]]
        readers = [("number", parse_numbers, mark) for mark in ".,"]
        readers += [("date", parse_dates, order) for order in ("dmy", "mdy")]
        kind, parse, notation = min(readers, key=lambda reader: reader[1](values, reader[2]).null_count)
        if parse(values, notation).null_count < len(values) / 2:
            values = self.spool.distinct(position)
            is_blank = pc.is_in(pc.utf8_lower(values), pa.array(sorted(BLANKS)))
            strays = values.filter(pc.and_not(pc.is_null(parse(values, notation)), is_blank))
            count, row = self.spool.find(position, strays)
            if count:
                self.notes.append(
                    f"Column {name!r} stays text, though it is mostly {kind}s: {count:,} of its values "
                    f"cannot be read as one, the first in data row {row:,}."
                )


def _are_date_serials(numbers: pa.Array) -> bool:
    """Spreadsheets count days from 1900, so these are 1982 to 2036."""
    return bool(pc.min(numbers).as_py() >= 30_000 and pc.max(numbers).as_py() <= 50_000)
