"""Packs rows into INSERT statements, since Trino takes no file from a client.

Trino plans each value of a VALUES list, and limits a statement's length. So a column goes as one literal that
holds each of its different values once, and a second that gives each row's place among them.
"""

import base64
import itertools
import json
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from ...errors import UsageError

MAX_LENGTH = 1_000_000  # the default of query.max-length
MAX_ROWS = 2**16 - 1  # so that a place fits in two bytes


def inserts(dialect: sa.Dialect, table: sa.Table, batches: Iterable[pa.RecordBatch]) -> Iterator[str]:
    """As few statements as will hold the rows, because each is a commit and a file."""
    for schema, alike in itertools.groupby(batches, lambda batch: batch.schema):
        waiting, size = schema.empty_table(), 10_000
        while True:
            while waiting.num_rows < size and (batch := next(alike, None)) is not None:
                waiting = pa.concat_tables([waiting, pa.Table.from_batches([batch])])
            if not (rows := waiting.slice(0, size)).num_rows:
                break
            statement = _insert(dialect, table, rows)
            length = len(statement.encode())
            if length <= MAX_LENGTH:
                yield statement
                waiting = waiting.slice(rows.num_rows)
            elif rows.num_rows == 1:
                raise UsageError(
                    f"A row takes {length:,} bytes, and Trino accepts {MAX_LENGTH:,} in one statement. "
                    "Shorten its text, or leave that column out."
                )
            size = min(max(int(0.98 * rows.num_rows * MAX_LENGTH / length), 1), MAX_ROWS)


def _insert(dialect: sa.Dialect, table: sa.Table, rows: pa.Table) -> str:
    literals: list[str] = []
    unpacked: list[str] = []

    def send(text: str, unpack: str) -> str:
        name = f"v{len(literals)}"
        literals.append(_quoted(text))
        unpacked.append(f"{unpack.format(name)} AS {name}")
        return name

    def item(array: np.ndarray, place: str) -> str:
        """SQL for the bytes of one of the array's numbers."""
        name = send(base64.b64encode(array.tobytes()).decode(), "FROM_BASE64({})")
        size = array.itemsize
        return f"SUBSTR({name}, {f'{place} * {size} - {size - 1}' if size > 1 else place}, {size})"

    def value(column: pa.Array, kind: sa.types.TypeEngine[object]) -> str:
        if column.null_count == len(column):
            return "NULL"
        is_float = isinstance(kind, sa.Float)
        values, place = column.cast(pa.float64() if is_float else pa.string(), safe=False), "n"
        coded = pc.dictionary_encode(values, null_encoding="encode")
        if (different := len(coded.dictionary)) == 1:
            values, place = coded.dictionary, "1"
        elif different < 0.75 * len(column):
            places = item((coded.indices.to_numpy() + 1).astype(">u1" if different < 256 else ">u2"), "n")
            values, place = coded.dictionary, f"FROM_BIG_ENDIAN_32(LPAD({places}, 4, X'00'))"
        if is_float:
            bits = _bits(values)
            sent = item(bits, place)
            sent = f"NULLIF({sent}, X'{'FF' * bits.itemsize}')" if values.null_count else sent
            return f"FROM_IEEE754_{8 * bits.itemsize}({sent})"
        if different == 1:
            text = _quoted(values[0].as_py())
        else:
            texts = json.dumps(values.to_pylist(), ensure_ascii=False, separators=(",", ":"))
            text = f"{send(texts, 'CAST(JSON_PARSE({}) AS ARRAY(VARCHAR))')}[{place}]"
        return text if isinstance(kind, sa.String) else f"CAST({text} AS {kind.compile(dialect)})"

    names, preparer = rows.column_names, dialect.identifier_preparer
    values = [value(rows[name].combine_chunks(), table.c[name].type) for name in names]
    each_row = send(
        str(rows.num_rows - 1), "SPLIT(RPAD('', CAST({} AS INTEGER), ','), ',')"
    )  # SEQUENCE stops at 10,000
    # Without RAND(), the planner would unpack the literals itself, many times over.
    return f"""INSERT INTO {preparer.format_table(table)} ({", ".join(map(preparer.quote, names))})
SELECT {", ".join(values)}
FROM (
    SELECT {", ".join(unpacked)}
    FROM (VALUES ROW({", ".join(literals)})) AS packed ({", ".join(f"v{n}" for n in range(len(literals)))})
    WHERE RAND() < 2
) CROSS JOIN UNNEST({each_row}) WITH ORDINALITY AS numbered (blank, n)"""


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _bits(floats: pa.Array) -> np.ndarray:
    """In four bytes each if that loses nothing. NULL is all ones, a NaN that no arithmetic gives."""
    wide = floats.to_numpy(zero_copy_only=False)
    with np.errstate(over="ignore"):
        size = 4 if np.array_equal(wide.astype(np.float32), wide, equal_nan=True) else 8
    bits: np.ndarray = wide.astype(f">f{size}").view(f">i{size}")
    bits[floats.is_null().to_numpy(zero_copy_only=False)] = -1
    return bits
