"""The one rule that says whether a text column holds numbers, dates or categories, and reads it."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError
from .frames import is_dated, normalise, plain

Kind = Literal["number", "date", "category"]

# Text that means "no value" wherever it stands in a column of numbers or dates.
BLANKS = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "0000-00-00", "0000-00-00 00:00:00"}
)
INFINITIES = frozenset({"inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"})
TRUTH = {
    **dict.fromkeys(("1", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n"), False),
}
MAX_MARKERS = 3
FLOAT_DIGITS = 15  # a float keeps this many exactly
PHONE_NUMBER = r"^\s*\+(\d ?){9,}\s*$"
# Text that may identify one person: a phone, card or account number, however it is punctuated.
LONG_CODE = r"^\s*\+?([ ()./-]*\d){9,}\s*$"

_GAP = "[ '\u00a0\u202f\u2019]"
_UNITS = "$€£¥%"
_EXPONENT = r"([eE][+-]?\d+)?"
_NUMBER = {
    ".": rf"^[+-]?((\d+|[1-9]\d{{0,2}}((,|{_GAP})\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}$",
    ",": rf"^[+-]?((\d+|[1-9]\d{{0,2}}((\.|{_GAP})\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}$",
}
TIME = r"([ T]\d{1,2}:\d{2}(:\d{2}(\.\d+)?)?( ?[AaPp][Mm])? ?(Z|UTC|[+-]\d{2}(:?\d{2})?)?)?$"
_DATE = {
    "ymd": r"^(?P<y>\d{4})[-/](?P<m>\d{1,2})[-/](?P<d>\d{1,2})",
    "dmy": r"^(?P<d>\d{1,2})[-/.](?P<m>\d{1,2})[-/.](?P<y>\d{4})",
    "mdy": r"^(?P<m>\d{1,2})[-/](?P<d>\d{1,2})[-/](?P<y>\d{4})",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_ENDING = r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"


@dataclass(frozen=True)
class TextType:
    """How to read a text column.

    `notation` is the decimal mark ("." or ",") of numbers, or the order ("ymd", "dmy", "mdy") of dates.
    `markers` are the normalised words, besides `BLANKS`, that stand for a missing value. `ambiguous` is a
    value that another notation reads differently, when nothing in the column settles it. `fitting`
    lists every notation that reads the whole column.
    """

    kind: Kind
    notation: str = ""
    markers: tuple[str, ...] = ()
    ambiguous: str | None = None
    fitting: tuple[str, ...] = field(default=(), repr=False, compare=False)


def classify(values: pa.Array, max_digits: int = FLOAT_DIGITS) -> TextType:
    """Type a text column from its distinct values. Whole numbers of more than `max_digits` are codes.

    >>> classify(pa.array(["12,5", "7", "Unknown"]))
    TextType(kind='number', notation=',', markers=('unknown',), ambiguous=None)
    >>> classify(pa.array(["007", "12"])).kind
    'category'
    """
    values = without_blanks(pc.utf8_trim_whitespace(values.drop_null()))
    has_digit = pc.match_substring_regex(values, r"\d")
    figures, words = values.filter(has_digit), values.filter(pc.invert(has_digit))
    if len({normalise(word) for word in words[:1000].to_pylist()}) > MAX_MARKERS:
        return TextType("category")  # without normalising a million names
    markers = tuple(sorted({normalise(word) for word in words.to_pylist()}))
    if len(markers) > MAX_MARKERS or len(figures) <= len(markers):
        return TextType("category")

    is_code = any_match(figures, rf"^0\d|^\d{{{max_digits + 1},}}$|{PHONE_NUMBER}")  # 007 is not 7
    strays = min(MAX_MARKERS - len(markers), len(figures) // 100)  # one "100+" among amounts is a marker too
    kind: Kind
    for kind, parse, notations in (("date", parse_dates, _DATE), ("number", parse_numbers, _NUMBER)):
        if kind == "number" and (is_code or _has_several_units(figures)):
            break
        likely = [notation for notation in notations if parse(figures[:100], notation).null_count <= strays]
        readings = {notation: parse(figures, notation) for notation in likely}
        unread = min((parsed.null_count for parsed in readings.values()), default=strays + 1)
        if unread <= strays:
            best = [notation for notation, parsed in readings.items() if parsed.null_count == unread]
            differing = figures.filter(pc.not_equal(readings[best[0]], readings[best[-1]]))
            ambiguous = differing[0].as_py() if len(differing) else None
            odd = map(normalise, figures.filter(pc.is_null(readings[best[0]])).to_pylist())
            return TextType(kind, best[0], (*markers, *sorted(odd)), ambiguous, tuple(best))
    return TextType("category")


def without_blanks(values: pa.Array) -> pa.Array:
    return values.filter(pc.invert(pc.is_in(pc.utf8_lower(values), pa.array(sorted(BLANKS)))))


def any_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _has_several_units(text: pa.Array) -> bool:
    text = text.filter(pc.match_substring_regex(text, f"[{_UNITS}]"))
    return sum(any_match(text, f"[{unit}]") for unit in _UNITS) > 1


@dataclass
class DecimalMark:
    """Finds the decimal mark of a column that is known to hold numbers, from one batch of it or several."""

    points: int = 0  # values that can be read only with a decimal point
    commas: int = 0
    is_needed: bool = False  # some value, such as 12.500, can be read in both ways

    def add(self, values: pa.Array) -> pa.Array:
        """Count these distinct values, and return those that can be read in both ways."""
        values = values.filter(pc.match_substring_regex(values, "[.,]"))
        point, comma = parse_numbers(values, "."), parse_numbers(values, ",")
        self.points += len(point.filter(pc.is_null(comma)).drop_null())
        self.commas += len(comma.filter(pc.is_null(point)).drop_null())
        ambiguous = values.filter(pc.not_equal(point, comma))
        self.is_needed |= len(ambiguous) > 0
        return ambiguous

    @property
    def mark(self) -> str | None:
        """None if it is needed, and the values show neither mark or both."""
        if self.is_needed and (self.points == self.commas or min(self.points, self.commas) > MAX_MARKERS):
            return None
        return "," if self.commas > self.points else "."


def ambiguous_numbers(name: str) -> DataError:
    return DataError(
        f"Column {name!r} holds text like 1.234 or 1,234, where the mark may be the decimal one or stand "
        "between thousands, and its other values do not show which. Convert it to a number in the query."
    )


def parse_numbers(text: pa.Array, decimal: str = ".") -> pa.Array:
    """Text as float64, null where it is no number. Thousands marks and unit signs are dropped."""
    return plain_numbers(text, decimal).cast(pa.float64())


def plain_numbers(text: pa.Array, decimal: str = ".") -> pa.Array:
    """Numbers as text in the form -1234.5, with every digit kept; null where it is no number."""
    if pc.all(pc.match_substring_regex(text, r"^-?\d+(\.\d+)?$" if decimal == "." else r"^-?\d+$")).as_py():
        return text  # the usual case needs none of the tidying below
    text = pc.replace_substring(pc.utf8_trim_whitespace(text), "\u2212", "-")
    text = pc.replace_substring_regex(text, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
    text = pc.replace_substring_regex(text, "^([+-]?)[$€£¥][ \u00a0]?|[ \u00a0\u202f]?[$€£¥%]$", r"\1")
    text = pc.if_else(pc.match_substring_regex(text, _NUMBER[decimal]), text, None)
    text = pc.replace_substring_regex(text, rf"[^\d{decimal}eE+-]", "")
    return pc.replace_substring(text, decimal, ".")


def parse_dates(text: pa.Array, order: str = "ymd") -> pa.Array:
    """Text as date32, null where it is no date. Year-first dates are read whatever the order."""
    text = _number_months(pc.utf8_trim_whitespace(text))
    readable = pc.if_else(pc.match_substring_regex(text, _DATE[order] + TIME), text, None)
    parts = pc.extract_regex(readable, _DATE[order])
    year, month, day = (pc.struct_field(parts, name) for name in "ymd")
    iso = pc.binary_join_element_wise(year, month, day, "-")
    dates = pc.strptime(iso, "%Y-%m-%d", "s", error_is_null=True).cast(pa.date32())
    dates = pc.if_else(pc.equal(pc.day(dates), day.cast(pa.int64())), dates, None)  # strptime accepts 30 Feb
    if order != "ymd":
        return pc.coalesce(dates, parse_dates(text))

    zoned = pc.fill_null(pc.match_substring_regex(readable, r":\d{2}(\.\d+)? ?[+-]\d{2}(:?\d{2})?$"), False)
    if pc.any(zoned).as_py():
        moments = pd.to_datetime(text.filter(zoned).to_pandas(), format="ISO8601", utc=True, errors="coerce")
        dates = pc.coalesce(pc.replace_with_mask(dates, zoned, utc_dates(pa.array(moments))), dates)
    return dates


def _number_months(text: pa.Array) -> pa.Array:
    """Rewrite "31 Jan 2024" and "January 31, 2024" year first. strptime's month names follow the locale."""
    if not any_match(text, rf"(?i)^(\d+[ -])?({'|'.join(_MONTHS)})"):
        return text
    for number, month in enumerate(_MONTHS, 1):
        name = month + _MONTH_ENDING
        named = rf"(?i)^(?:(\d{{1,2}})[ -]{name}|{name} (\d{{1,2}})),?[ -](\d{{4}})"
        text = pc.replace_substring_regex(text, named, rf"\3-{number}-\1\2")
    return text


def utc_dates(array: pa.Array) -> pa.Array:
    """Dates or timestamps as date32. Days are cut in UTC, so no machine's zone moves a score."""
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.timestamp(array.type.unit))
    return array.cast(pa.date32(), safe=False)


def as_dates(array: pa.Array) -> pa.Array:
    """A column of dates, timestamps or year-first text as date32, null where it is none of these."""
    array = plain(array)
    if is_dated(array.type):
        return utc_dates(array)
    encoded = array.cast(pa.string()).dictionary_encode()
    return parse_dates(encoded.dictionary).take(encoded.indices)


def truth_of(text: str) -> bool | None:
    """What a word such as "Yes", "f" or "True." says, or None if it says neither."""
    return TRUTH.get(normalise(text).removesuffix(".0").rstrip("."))
