"""Turns a record class into its table."""

import dataclasses
import datetime as dt
from typing import Any, ClassVar, dataclass_transform, get_args

import sqlalchemy as sa

from ..warehouse.types import ID_COLUMN_TYPES, IdType, LongText, UtcDateTime

# Ends the comment of each table and view that the BI role may read. deploy/roles.sql looks for it too.
FOR_BI = "Open to BI."
SMALL, WORD, DIGEST = sa.Integer(), sa.String(40), sa.String(64)
_SQL_TYPES: dict[object, sa.types.TypeEngine[Any]] = {
    bool: sa.Boolean(),
    int: sa.BigInteger(),
    float: sa.Double(),
    str: LongText,
    dt.date: sa.Date(),
    dt.datetime: UtcDateTime(),
}


def holds(meaning: str, sql_type: sa.types.TypeEngine[Any] | None = None) -> Any:
    """A column. Without `sql_type`, its annotation gives the type."""
    return dataclasses.field(default=None, metadata={"meaning": meaning, "sql_type": sql_type})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Record:
    """A row. The first `keys` fields are the primary key, and the docstring is the table's comment."""

    table_name: ClassVar[str]
    key_count: ClassVar[int]
    is_state: ClassVar[bool]  # kept where `state.url` says. The other tables are the results.
    meaning: ClassVar[str]

    def __init_subclass__(cls, table: str, keys: int = 1, for_bi: bool = False, state: bool = False) -> None:
        cls.table_name, cls.key_count, cls.is_state = table, keys, state
        cls.meaning = f"{cls.__doc__}{' Part of the state.' * state}{f' {FOR_BI}' * for_bi}"
        dataclasses.dataclass(frozen=True, kw_only=True, repr=False, eq=False)(cls)


def define_tables(
    schema: str | None = None, id_type: IdType = "text", *, state_schema: str | None = None
) -> dict[type[Record], sa.Table]:
    from . import records  # noqa: F401 (defines the subclasses)

    def columns(record: Any) -> Any:
        for position, field in enumerate(dataclasses.fields(record)):
            if field.name == "customer_id":
                sql_type = ID_COLUMN_TYPES[id_type]
            else:
                sql_type = field.metadata["sql_type"] or _SQL_TYPES[(*get_args(field.type), field.type)[0]]
            is_key, meaning = position < record.key_count, field.metadata["meaning"]
            yield sa.Column(field.name, sql_type, primary_key=is_key, autoincrement=False, comment=meaning)

    results, state = sa.MetaData(schema=schema), sa.MetaData(schema=state_schema)
    return {
        record: sa.Table(
            record.table_name,
            state if record.is_state else results,
            *columns(record),
            comment=record.meaning,
        )
        for record in Record.__subclasses__()
    }
