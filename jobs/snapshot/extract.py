"""Runs the snapshot query once, into staging, and finds the rows that cannot be scored."""

import datetime as dt
from contextlib import closing
from dataclasses import dataclass, replace

import pyarrow as pa

from churn_models.data.frames import stack
from churn_models.errors import DataError

from ..console import Progress
from ..errors import ChurnError
from ..project import Project
from ..sources.columns import require_columns
from ..sources.queries import Queries
from ..spark.blocks import for_each_block
from ..spark.session import Spark
from ..warehouse.queries import Query
from .decimal_marks import with_clear_numbers
from .scratch import Relation, Scratch
from .stager import FORGOTTEN, Stager

_REPEATED = "SELECT customer_id FROM staged WHERE customer_id IS NOT NULL GROUP BY ALL HAVING count(*) > 1"
_REJECTED = """
WITH repeats AS (
    SELECT source_row, customer_id, problem,
        min(content) OVER same_id <> max(content) OVER same_id AS in_conflict,
        source_row > min(source_row) OVER same_id AS is_copy
    FROM staged SEMI JOIN repeated USING (customer_id)
    WINDOW same_id AS (PARTITION BY customer_id)
)
SELECT source_row, customer_id, problem AS reason, false AS is_repeat FROM staged WHERE problem IS NOT NULL
UNION ALL
SELECT source_row, customer_id,
    if(in_conflict, 'its id has several rows that differ', 'an exact copy of an earlier row'), true
FROM repeats WHERE problem IS NULL AND (in_conflict OR is_copy)
"""
_TOTALS = """
SELECT
    count(*),
    count(*) - count(customer_value),
    exp(avg(ln(CASE WHEN customer_value > 0 THEN customer_value END))),
    count(*) FILTER (opted_out),
    -- One row dated years ahead must not make a stale snapshot look fresh.
    coalesce(max(data_date) FILTER (data_date <= $date + 1), max(data_date)),
    sum(content)
FROM staged
"""


@dataclass(frozen=True)
class Snapshot:
    date: dt.date
    stager: Stager
    scratch: Scratch
    staged: Relation  # every row, with the columns that `Stager` gives it
    rejected_rows: Relation
    rows: int
    rejected: dict[str, int]  # rows by reason
    repeated_rows: int
    valueless_rows: int
    typical_value: float | None
    opted_out: int
    data_date: dt.date | None
    fingerprint: str

    @property
    def rows_rejected(self) -> int:
        return sum(self.rejected.values())

    @property
    def rows_accepted(self) -> int:
        return self.rows - self.rows_rejected

    @property
    def rows_forgotten(self) -> int:
        """These are rejected too, but do not count against a limit."""
        return self.rejected.get(FORGOTTEN, 0)


def extract(
    queries: Queries, query: Query, stager: Stager, scratch: Scratch, spark: Spark, progress: Progress
) -> Snapshot:
    for folder in stager.folders:
        folder.made()
    if stager.settings.spark.extract_partitions > 1:
        _stage_on_executors(queries, query, stager, spark)
    else:
        with closing(queries.warehouse.stream(query, id_column=stager.settings.data.id)) as batches:
            for rows in stager.stage(with_clear_numbers(batches, stager)):
                progress(rows)
    if stager.keep_source_columns:
        _align_source_types(stager)
    return _summarise(stager, scratch)


def _stage_on_executors(queries: Queries, query: Query, stager: Stager, spark: Spark) -> None:
    settings, warehouse = stager.settings, queries.warehouse
    parts, key = settings.spark.extract_partitions, settings.spark.extract_key or settings.data.id
    whole = f"SELECT * FROM ({query.text}) AS whole_snapshot"
    (header,) = warehouse.stream(Query(query.name, f"{whole} WHERE 1 = 0"))
    stager.positions(header)
    position = require_columns(header, query.name, {key: "spark.extract_key"})[key]
    bucket = warehouse.dialect.bucket(warehouse.quote(header.column_names[position]), parts)
    folder = queries.folder

    def stage_part(part: int) -> Exception | None:
        source = Project(folder, settings).warehouse
        piece = replace(query, text=f"{whole} WHERE COALESCE({bucket}, 0) = {part}")
        for staged in stager.folders:
            staged.remove(f"{part:04}-")  # an earlier attempt's
        try:
            batches = source.stream(piece, id_column=settings.data.id)
            list(stager.stage(with_clear_numbers(batches, stager, part), part))
        except (ChurnError, DataError) as error:
            return error  # raised here, it would reach the driver as Java's text
        finally:
            source.close()
        return None

    for error in for_each_block(spark.session(), range(parts), stage_part, "reading the snapshot"):
        if error:
            raise error


def _align_source_types(stager: Stager) -> None:
    """Give every file the same types, and only types that Spark reads."""
    folder = stager.source_folder
    schemas = {name: folder.schema(name) for name in folder.names()}
    common = stack([schema.empty_table() for schema in schemas.values()]).schema
    common = pa.schema(field.with_type(_spark_type(field.type)) for field in common)
    for name, schema in schemas.items():
        if not schema.equals(common):
            folder.write(name, folder.read(name).cast(common, safe=False))


def _spark_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.string() if pa.types.is_null(kind) or pa.types.is_time(kind) else kind


def _summarise(stager: Stager, scratch: Scratch) -> Snapshot:
    staged = scratch.parquet(stager.rows_folder, stager.rows_folder.names())
    repeated = scratch.query(_REPEATED, staged=staged).stored()
    rejected = scratch.query(_REJECTED, staged=staged, repeated=repeated).stored()
    totals = scratch.query(_TOTALS, staged=staged, date=stager.date)
    rows, valueless, typical_value, opted_out, data_date, fingerprint = totals.row()
    by_reason = "SELECT reason, count(*), bool_or(is_repeat) FROM rejected GROUP BY 1 ORDER BY 2 DESC, 1"
    counts = scratch.query(by_reason, rejected=rejected).rows()
    return Snapshot(
        stager.date,
        stager,
        scratch,
        staged,
        rejected,
        rows=rows,
        rejected={reason: count for reason, count, _ in counts},
        repeated_rows=sum(count for _, count, is_repeat in counts if is_repeat),
        valueless_rows=valueless,
        typical_value=typical_value,
        opted_out=opted_out,
        data_date=data_date,
        fingerprint=f"{fingerprint or 0:x}",
    )
