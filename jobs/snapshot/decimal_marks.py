"""Decides from the whole snapshot what text such as 12.500 means, so that its batch does not matter."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from churn_models.data.frames import as_text, column_at, distinct, is_numeric, locate
from churn_models.data.values import DecimalMark, ambiguous_numbers

from .stager import Stager


def with_clear_numbers(batches: Iterable[pa.Table], stager: Stager, part: int = 0) -> Iterator[pa.Table]:
    """The same batches, with each number that reads in two ways rewritten so that it reads in one.

    Batches wait in staging until some value shows the column's decimal mark. If none does, it is refused.
    """
    decimals = {name: DecimalMark() for name in _columns_to_decide(stager)}
    used: dict[str, str | None] = {}
    waiting: dict[str, dict[str, pa.Array]] = {}
    for number, batch in enumerate(batches):
        ambiguous = _count(batch, decimals)
        if not all(decimal.mark for decimal in decimals.values()):
            waiting[file := f"{part:04}-{number:06}.arrow"] = ambiguous
            stager.waiting_folder.write(file, batch)
            continue
        used = {name: decimal.mark for name, decimal in decimals.items() if decimal.is_needed} | used
        for file, values in waiting.items():
            yield _rewritten(stager.waiting_folder.read(file), values, used)
        waiting.clear()
        yield _rewritten(batch, ambiguous, used)
    for name, decimal in decimals.items():
        if decimal.mark is None or decimal.mark != used.get(name, decimal.mark):
            raise ambiguous_numbers(name)


def _columns_to_decide(stager: Stager) -> list[str]:
    """The numbers whose mark the model does not know, and the customer's value, which decides who is called."""
    columns, value = stager.encoder.columns_, stager.settings.retention.customer_value
    names = [column.name for column in columns if column.kind == "number" and not column.notation]
    if isinstance(value, str):
        position = locate(stager.encoder.names_, [value]).get(value)
        if position is None:
            names.append(value)
        elif columns[position].kind == "number":
            names.append(columns[position].name)
    return names


def _count(batch: pa.Table, decimals: dict[str, DecimalMark]) -> dict[str, pa.Array]:
    """Adds the batch to `decimals`. Returns, by column, its values that read in two ways."""
    ambiguous = {}
    for name, position in locate(batch.column_names, decimals).items():
        if not is_numeric(batch.column(position).type):
            values, _ = distinct(column_at(batch, position))
            if found := decimals[name].add(values):
                ambiguous[name] = found
    return ambiguous


def _rewritten(batch: pa.Table, ambiguous: dict[str, pa.Array], marks: dict[str, str | None]) -> pa.Table:
    """12.500 becomes 12.5000 under a decimal point, and 12500 under a decimal comma."""
    for name, position in locate(batch.column_names, ambiguous).items():
        text, mark = as_text(column_at(batch, position)), marks[name]
        clear = pc.replace_substring(text, "," if mark == "." else ".", "")
        clear = pc.replace_substring_regex(clear, r"([.,]\d{3})", r"\10")
        text = pc.if_else(pc.is_in(text, ambiguous[name]), clear, text)
        batch = batch.set_column(position, batch.column_names[position], text)
    return batch
