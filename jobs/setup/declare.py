"""From a command's options and a look at the tables to a source for churn.toml."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc
from sqlalchemy import func

from churn_models.data.frames import is_numeric

from ..errors import UsageError
from ..settings.sources import ColumnType, Source
from ..sources.columns import is_named_like_the_outcome
from ..sources.rows import Rows
from ..sources.statement import Statement, raw, spell
from ..warehouse.connection import Warehouse
from .column_kinds import column_type, describes_the_load, is_named_like_a_key, is_rewritten
from .source_table import SourceTable
from .survey import ask

MOST_COLUMNS, MOST_KEYS, MOST_LEVELS = 20, 4, 8
LEAST_LEVEL_SHARE, LEAST_LEVEL_ROWS, MANY_LEVELS = 0.01, 5, 50
_TIMES = ("time", "start", "end", "valid_from", "valid_to")


@dataclass(frozen=True, kw_only=True)
class SourceRequest:
    """The options. Columns are named as the user typed them."""

    table: str
    id: str
    time: str | None = None
    start: str | None = None
    end: str | None = None
    valid_from: str | None = None
    valid_to: str | None = None
    amount: str | None = None
    columns: tuple[str, ...] = ()
    pass_through: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    joins: tuple[str, ...] = ()
    where: str | None = None
    cancellations: bool = False


class Declaration:
    """`source` is the result, and `notes` say what was left out."""

    def __init__(
        self,
        warehouse: Warehouse,
        request: SourceRequest,
        declared: Mapping[str, Source],
        options: Mapping[str, str],
    ) -> None:
        """`options` are the command's names for roles, where they are not --ROLE."""
        self.table = SourceTable(warehouse, request.table, request.where, options.get("table", "--table"))
        self.notes: list[str] = []
        self._request, self._roles = request, dict[str, str]()
        self._joins: list[tuple[SourceTable, dict[str, Any]]] = []
        self._types: dict[str, ColumnType] = {}
        self._levels: dict[str, list[str]] = {}
        for text in request.joins:
            self._join(text, declared)

        roles = self._roles
        for role in ("id", *_TIMES, "amount"):
            if (wanted := getattr(request, role)) is not None:
                roles[role] = self._role(role, options.get(role, f"--{role.replace('_', '-')}"), wanted)
        if len(set(roles.values())) < len(roles):
            raise UsageError(
                "Two options name the same column. The id, the amount and each date need their own."
            )
        option = options.get("columns", "--column")
        columns = [self._named(option, wanted, roles, bool(request.time)) for wanted in request.columns]
        if request.time and not request.cancellations:
            skipped = [self.table.column("--skip", wanted) for wanted in request.skip]
            columns += self._usable({*roles.values(), *columns, *skipped})
        self.source = self._source(columns)

    def _source(self, columns: list[str]) -> Source:
        table = self.table
        return Source.model_validate(
            {
                **({"select": table.select_text} if table.select_text else {"table": table.name}),
                **self._roles,
                "where": self._request.where,
                "cancellations": self._request.cancellations,
                "columns": list(dict.fromkeys(columns)),
                "joins": [join for _, join in self._joins],
                "types": self._types,
                "levels": self._levels,
            }
        )

    def _locate(self, option: str, wanted: str) -> tuple[SourceTable, str]:
        """The first table that has the column. A joined table then supplies it."""
        for table, join in [] if self.table.has(wanted) else self._joins:
            if table.has(wanted):
                column = table.column(option, wanted)
                join["columns"] = list(dict.fromkeys([*join["columns"], column]))
                return table, column
        return self.table, self.table.column(option, wanted)

    def _join(self, text: str, declared: Mapping[str, Source]) -> None:
        if not (parts := re.fullmatch(r"(.+?):([^=]+)(?:=(.+))?", text)):
            raise UsageError(
                f"--join: write {text!r} as TABLE:COL, or TABLE:COL=ITS_COL where the names differ."
            )
        other = SourceTable(self.table.warehouse, parts[1], option="--join")
        (table, on), key = self._locate("--join", parts[2]), other.column("--join", parts[3] or parts[2])
        self._types[on] = _key_type(table, on)
        if self._types[on] != _key_type(other, key):
            raise UsageError(
                f"--join: of {on!r} and {other.name}'s {key!r}, one holds numbers and the other text. "
                "Convert one in a view or a SELECT."
            )
        join: dict[str, Any] = {"table": other.name, "on": on, "key": key, "columns": []}
        for source in declared.values():
            if source.table == other.name and source.dated_by and other.has(source.dated_by):
                join |= {"time": source.dated_by, "time_type": source.types.get(source.dated_by, "timestamp")}
        rows, keys = other.figures(*(f"COUNT({how}{other.reference(key)})" for how in ("", "DISTINCT ")))
        if rows > keys:
            self.notes.append(
                f"{other.name} has {rows:,} rows for {keys:,} values of {key}. One of each is used."
            )
        self._joins.append((other, join))

    def _role(self, role: str, option: str, wanted: str) -> str:
        table, column = self._locate(option, wanted)
        if role == "id":
            self._types[column] = _key_type(table, table.id_column(column))
        elif role == "amount":
            table.require_numbers(option, column)
        else:
            self._types[column] = table.time_type(option, column)
        return column

    def _named(self, option: str, wanted: str, roles: Mapping[str, str], in_events: bool) -> str:
        table, column = self._locate(option, wanted)
        if column in [name for role, name in roles.items() if role != "amount"]:
            raise UsageError(f"{option} cannot be the id or one of the dates, as {column!r} is.")
        kind = column_type(column, table.sample(column))
        if in_events and kind in ("number", "text"):
            kind = self._in_events(table, column, kind) or "key"
        self._types.setdefault(column, kind)
        return column

    def _usable(self, taken: set[str]) -> list[str]:
        """The other columns of a table of events that can become features."""
        found, left_out = list[str](), list[str]()
        for column in self.table.columns:
            if column in taken or self._types.get(column) == "text":
                continue
            values = self.table.sample(column)
            kind: ColumnType | None = column_type(column, values)
            if kind in ("number", "text"):
                kind = self._in_events(self.table, column, kind)
            is_full = len(found) >= MOST_COLUMNS or (
                kind == "key" and [*self._types.values()].count(kind) >= MOST_KEYS
            )
            if (
                not kind
                or not len(values)
                or is_full
                or describes_the_load(column)
                or is_rewritten(column, kind)
                or is_named_like_the_outcome(column)
            ):
                self._levels.pop(column, None)
                left_out.append(column)
            else:
                self._types[column] = kind
                found.append(column)
        if left_out:
            self.notes.append(f"Not used unless named with --column: {', '.join(left_out)}.")
        return found

    def _in_events(self, table: SourceTable, column: str, kind: ColumnType) -> ColumnType | None:
        """Numbers are summed, a few levels give a mix, and keys are counted. None for row ids and free text."""
        if kind == "number" and not is_named_like_a_key(column):
            return kind
        if kind == "text" and (levels := self._common_levels(column)):
            self._levels[column] = levels
            return kind
        values = table.sample(column)
        is_prose = (
            kind == "text" and (pc.mean(pc.count_substring(values.cast("string"), " ")).as_py() or 0) > 1
        )
        return None if is_prose or len(pc.unique(values)) > 0.98 * len(values) else "key"

    def _common_levels(self, column: str) -> list[str]:
        """By their number of events, also where the column is looked up in another table."""
        rows = Rows(Statement(self.table.warehouse), self.table.name, self._source([]))
        value, count = spell(rows.sql.dialect.as_text, rows.column(column)), func.count()
        select = (
            rows.select(value != "", grouped_by=1).order_by(raw("2").desc(), raw("1")).limit(MANY_LEVELS + 1)
        )
        counts = ask(rows, select, value, count, rows.sql.number(func.sum(count).over()))
        total = counts[0][2] if counts else 0
        least = max(LEAST_LEVEL_SHARE * total, LEAST_LEVEL_ROWS)
        common = {level: events for level, events, _ in counts[:MOST_LEVELS] if events >= least}
        return sorted(common) if len(counts) <= MANY_LEVELS or 2 * sum(common.values()) > total else []


def _key_type(table: SourceTable, column: str) -> ColumnType:
    return "number" if is_numeric(table.sample(column).type) else "text"
