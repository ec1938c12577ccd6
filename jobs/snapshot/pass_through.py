"""Columns for the contact list, such as a name. They are read from the user's tables when needed, and never stored."""

import datetime as dt
from collections.abc import Mapping
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc

from churn_models.data.frames import column_at, locate, stack

from ..errors import UsageError
from ..project import Project
from ..sources.rows import Rows
from ..sources.statement import Statement, select_text
from ..store.arrow import as_ids
from ..store.segments import free_name
from ..warehouse.queries import Query
from .stager import columns_named_by

_SETTING = "retention.pass_through"


def require_named_columns(project: Project, date: dt.date) -> None:
    """Finds a misspelt setting without reading a row, so that no training is spent first."""
    for query, _ in _table_queries(project):
        _header(project, query)
    named = columns_named_by(project.settings) | dict.fromkeys(_in_the_snapshot(project), _SETTING)
    if not named:
        return
    try:
        query = _snapshot(project, date, named)
        header = _header(project, query)
    except UsageError:
        return  # its tables may not exist before the first night, which will check it
    _require(header, query, named)


def read_pass_through(project: Project, date: dt.date, ids: pa.Array) -> dict[str, pa.Array]:
    """Each column's values for the `ids`, in their order. Of a customer's several rows, the newest counts."""
    queries, id_type, found = _table_queries(project), project.store.id_type, dict[str, pa.Array]()
    if names := _in_the_snapshot(project):
        queries.insert(0, (_snapshot_query(project, date, names), names))
    for query, names in queries:
        parts = []
        with closing(project.warehouse.stream(query, id_column="row_customer")) as batches:
            for batch in batches:
                places = pc.index_in(as_ids(column_at(batch, 0), id_type), value_set=ids)
                parts.append(batch.set_column(0, "place", places).filter(pc.is_valid(places)))
        rows = stack(parts)
        if times := rows.column_names[1 + len(names) :]:
            rows = rows.sort_by(
                [(time, "descending") for time in times if rows[time].type != pa.null()] or "place"
            )
        firsts = pc.index_in(pa.array(range(len(ids)), pa.int32()), value_set=column_at(rows, 0))
        for position, name in enumerate(names, 1):
            # Two tables may each have a `name`.
            found[free_name(name, found, "other_") if name in found else name] = column_at(
                rows, position
            ).take(firsts)
    order = locate(list(found), project.settings.retention.pass_through)
    return {name: found[name] for name in [*(list(found)[position] for position in order.values()), *found]}


def _in_the_snapshot(project: Project) -> list[str]:
    names = project.settings.retention.pass_through
    in_tables = dict.fromkeys(
        name for table in project.settings.pass_through.values() for name in table.columns
    )
    elsewhere = locate(list(in_tables), names)
    return [name for name in names if name not in elsewhere]


def _table_queries(project: Project) -> list[tuple[Query, list[str]]]:
    """Each gives the id, its columns, and then what dates a row."""
    queries = []
    for name, table in project.settings.pass_through.items():
        rows = Rows(Statement(project.warehouse), name, table)
        values = [rows.column(column) for column in table.columns]
        values += [rows.day(table.dated_by), rows.column(table.dated_by)] if table.dated_by else []
        columns = [rows.sql.named(value, f"value_{number}") for number, value in enumerate(values)]
        sql = select_text(rows.select(), [rows.sql.named(rows.customer, "row_customer"), *columns])
        queries.append((Query(f"the query of [pass_through.{name}]", sql), list(table.columns)))
    return queries


def _snapshot_query(project: Project, date: dt.date, names: list[str]) -> Query:
    named, id_name = dict.fromkeys(names, _SETTING), project.settings.data.id
    query = _snapshot(project, date, named)
    header = _header(project, query)
    positions = _require(header, query, named | {id_name: "data.id"})
    aliased = [(id_name, "row_customer"), *((name, f"value_{number}") for number, name in enumerate(names))]
    columns = (f"t.{project.warehouse.quote(header[positions[name]])} AS {alias}" for name, alias in aliased)
    sql = f"SELECT {', '.join(columns)} FROM ({query.text}) AS t"
    return Query(query.name, sql, is_generated=query.is_generated)


def _snapshot(project: Project, date: dt.date, wanted: Mapping[str, str]) -> Query:
    return project.queries.for_model({}, wanted).on("snapshot", date)


def _header(project: Project, query: Query) -> list[str]:
    empty = Query(query.name, f"SELECT * FROM ({query.text}) AS t WHERE 1 = 0")
    with closing(project.warehouse.stream(empty)) as batches:
        return list(next(batches).column_names)


def _require(header: list[str], query: Query, named: Mapping[str, str]) -> dict[str, int]:
    positions = locate(header, named)
    for name, setting in named.items():
        if name not in positions:
            option = "--pass-through" if setting == _SETTING else "--column"
            raise UsageError(
                f"{setting} names {name!r}, but {query.name} returns no such column. Correct the name, "
                f"or bring the column in with `churn add TABLE --id COL {option} COL`."
            )
    return positions
