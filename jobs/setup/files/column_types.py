"""Types a file's text columns by the encoder's rule, and stops where they can be read in two ways."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from churn_models.data.values import TextType, any_match, classify, parse_dates, parse_numbers, without_blanks

from ...errors import DataRefused, UsageError
from ..column_kinds import is_named_like_a_key, rounded_id
from .conversions import Conversion, exact_type
from .row_copy import RowCopy
from .source import Notes, RawFile, ReadOptions

_INTEGER_DIGITS = 19  # a warehouse keeps ids of this length exactly
_LONG_TEXT_BYTES = 200
_READING = {
    ".": "with a decimal point",
    ",": "with a decimal comma",
    "dmy": "day first",
    "mdy": "month first",
}
_PARSERS: list[tuple[str, Callable[[pa.Array, str], pa.Array], str]]
_PARSERS = [("number", parse_numbers, mark) for mark in ".,"]
_PARSERS += [("date", parse_dates, order) for order in ("dmy", "mdy")]
_SPREADSHEET_DAYS = range(30_000, 50_001)  # counted from 1900, these are 1982 to 2036
_QUESTION = {
    "number": "numbers like 1.234 or 1,234, where the mark may be the decimal one or stand between "
    "thousands. Give the decimal mark with --decimal . or --decimal ,",
    "date": "dates like 01/02/2024, which read both day first and month first. "
    "Say which with --date-order dmy or --date-order mdy.",
}


@dataclass(frozen=True)
class ColumnTyper:
    file: RawFile
    copy: RowCopy
    names: dict[int, str]
    options: ReadOptions
    notes: Notes

    def conversions(self) -> dict[int, Conversion]:
        """By position, for the columns that do not stay as they are written."""
        # Long text is neither numbers nor dates, and its distinct values may not fit in memory.
        short = [at for at in self.names if self.copy.bytes[at] <= _LONG_TEXT_BYTES * self.copy.rows]
        untyped = [position for position in short if position in self.file.untyped]
        found = {position: classify(self.copy.distinct(position), _INTEGER_DIGITS) for position in untyped}
        conversions = {}
        for position, text_type in found.items():
            self._refuse_rounded_ids(position)
            if text_type.kind == "category":
                self._note_if_nearly_typed(position)
                continue
            notation = self._choose_notation(position, found) if text_type.ambiguous else text_type.notation
            if conversion := self._conversion(position, text_type, notation):
                conversions[position] = conversion
        return conversions

    def _refuse_rounded_ids(self, position: int) -> None:
        name = self.names[position]
        if is_named_like_a_key(name) and (example := rounded_id(self.copy.distinct(position))):
            raise DataRefused(
                f"Column {name!r} holds ids such as {example}, which a spreadsheet has rounded, so different "
                "ones have become equal. Export the data again with the ids as text."
            )

    def _choose_notation(self, position: int, found: dict[int, TextType]) -> str:
        """An option decides. Without one, the other columns decide if they all show one notation."""
        column, name = found[position], self.names[position]
        if chosen := self.options.decimal if column.kind == "number" else self.options.date_order:
            return chosen
        if column.kind == "number" and position in self.file.stored_as_numbers:
            return "."
        shown = {
            other.notation
            for at, other in found.items()
            if len(other.fitting) == 1
            and other.notation in column.fitting
            and not (other.kind == "number" and at in self.file.stored_as_numbers)
        }
        if column.kind == "number" and self.file.comma_separated and "." in (column.ambiguous or ""):
            shown.add(".")
        if len(shown) != 1:
            _, row = self.copy.find(position, pa.array([column.ambiguous]))
            raise UsageError(f"Column {name!r}, from data row {row:,}, holds {_QUESTION[column.kind]}")
        notation = shown.pop()
        if notation != "." or "," in (column.ambiguous or ""):
            self.notes.append(
                f"Column {name!r} was read {_READING[notation]}, like the file's other columns."
            )
        return notation

    def _conversion(self, position: int, text_type: TextType, notation: str) -> Conversion | None:
        values, name, kind = self.copy.distinct(position), self.names[position], text_type.kind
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
            count, _ = self.copy.find(position, blanks)
            self.notes.append(f"Column {name!r}: {count:,} of the values, such as {blanks[0]}, became NULL.")
        conversion = Conversion(kind, notation, stored)
        if kind == "number" and all(
            int(end.as_py()) in _SPREADSHEET_DAYS for end in pc.min_max(conversion(values)).values()
        ):
            self.notes.append(
                f"Column {name!r} was read as numbers. If they are a spreadsheet's dates, "
                "format them as dates there and save it again."
            )
        return conversion

    def _note_if_nearly_typed(self, position: int) -> None:
        """One mistyped value makes a whole column text, which nobody would notice until a model is worse."""
        name = self.names[position]
        sample = pc.unique(next(self.copy.batches([position])).column(0)).drop_null()[:500]
        if not len(sample) or any_match(sample, r"^0\d+$"):
            return
        if pc.all(pc.match_substring_regex(sample, r"^\d\d?[-/.]\d\d?[-/.]\d\d( |$)")).as_py():
            self.notes.append(f"Column {name!r} stays text: dates need four-digit years.")
            return
        kind, parse, notation = min(_PARSERS, key=lambda parser: parser[1](sample, parser[2]).null_count)
        if parse(sample, notation).null_count < len(sample) / 2:
            values = without_blanks(self.copy.distinct(position))
            count, row = self.copy.find(position, values.filter(pc.is_null(parse(values, notation))))
            if count:
                self.notes.append(
                    f"Column {name!r} stays text, though it is mostly {kind}s: {count:,} of its values "
                    f"cannot be read as one, the first in data row {row:,}."
                )
