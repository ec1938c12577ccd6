"""What a column holds, judged by its name and a sample of its values."""

from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc

from churn_models.data.frames import as_text, is_numeric, is_text

from ..settings.sources import ColumnType, TimeType
from ..sources.columns import words_of

_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?$"
# From 1973 to 2100 and after, so that no two overlap.
_NUMERIC_TIMES: dict[TimeType, str] = {
    "yyyymmdd": r"^(19|20|99)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])$",
    "epoch_seconds": r"^[1-9]\d{8,9}$",
    "epoch_milliseconds": r"^[1-9]\d{11,12}$",
}
_KEY_WORDS = {"id", "no", "nr", "num", "number", "code", "key", "sku", "upc", "ean", "uuid", "guid"}
_TIME_WORDS = {"at", "on", "date", "time", "timestamp", "ts"}
_CALENDAR_WORDS = {"year", "quarter", "month", "week", "day"}
_LOADING_WORDS = {
    "loaded",
    "load",
    "ingested",
    "synced",
    "extracted",
    "inserted",
    "etl",
    "dbt",
    "fivetran",
    "airbyte",
}
_REWRITING_WORDS = {"updated", "update", "modified", "changed", "edited", "modstamp", "last", "latest"}
_SPREADSHEET_NUMBER = r"^\d(\.\d{1,5})?E\+(1[1-9]|[2-9]\d)$"
LONG_ID = 1e11  # a spreadsheet shows larger numbers with six digits


def is_named_like_a_key(name: str) -> bool:
    return bool(_KEY_WORDS.intersection(words_of(name)[-1:]))


def describes_the_load(name: str) -> bool:
    """Such columns, and those of the calendar, say nothing of a customer."""
    words = set(words_of(name))
    return bool(words & _LOADING_WORDS) or words - _KEY_WORDS in [{word} for word in _CALENDAR_WORDS]


def is_rewritten(name: str, kind: ColumnType) -> bool:
    """A time such as updated_at or last_login. On a past date, a later one tells that the customer came back."""
    return kind in get_args(TimeType) and bool(_REWRITING_WORDS.intersection(words_of(name)))


def time_type(values: pa.Array) -> TimeType | None:
    if pa.types.is_date(values.type):
        return "date"
    if pa.types.is_timestamp(values.type):
        return "zoned_timestamp" if values.type.tz else "timestamp"
    if is_numeric(values.type) and len(values):
        whole = pc.floor(values.cast(pa.float64(), safe=False)).cast(pa.int64(), safe=False)
        text = as_text(whole.filter(pc.greater(whole, 0)))  # 0 stands for "never"
        return next((kind for kind, form in _NUMERIC_TIMES.items() if len(text) and _all(text, form)), None)
    text = as_text(values)
    filled = text.filter(pc.not_equal(text, ""))
    if not _all(filled, _ISO_DATE):
        return None
    return "text_date" if len(filled) < len(text) else "timestamp"


def column_type(name: str, values: pa.Array) -> ColumnType:
    if pa.types.is_boolean(values.type):
        return "boolean"
    may_be_a_time = not is_numeric(values.type) or _TIME_WORDS.intersection(words_of(name)[-1:])
    if len(values) and may_be_a_time and (kind := time_type(values)):
        return kind
    return "number" if is_numeric(values.type) else "text"


def rounded_id(values: pa.Array) -> str | None:
    """An example, if the ids went through a spreadsheet that kept six digits of each, as in 1.03293E+19."""
    if is_text(values.type):
        found = values.filter(pc.match_substring_regex(values, _SPREADSHEET_NUMBER))
        # A short code of digits and capitals can look like that too, but has no point.
        return next((text for text in found[:100].to_pylist() if "." in text), None)
    if not pa.types.is_floating(values.type):
        return None
    long = [value for value in pc.unique(values).to_pylist() if value >= LONG_ID]
    rounded = [value for value in long if float(f"{value:.5E}") == value]
    return f"{rounded[0]:.5E}" if 2 * len(rounded) > len(long) else None


def _all(text: pa.Array, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(text, pattern)).as_py() is not False
