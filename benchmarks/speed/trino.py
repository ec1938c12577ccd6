"""The same projects and the same customers, on a Trino server that shares this machine."""

import itertools
from contextlib import closing
from pathlib import Path

from churn_jobs.project import Project
from churn_jobs.store.database import Database
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.queries import Query
from churn_jobs.warehouse.user_tables import TableName, write_table

from .setup import Bench, nightly_tables


class TrinoBench(Bench):
    def __init__(self, postgresql: Bench, url: str, folder: Path) -> None:
        self.postgresql, self.url, self.folder = postgresql, url, folder
        self._copy("telecom", "telecom")

    def table(self, customers: int, *, labelled: bool = False) -> str:
        table = self.postgresql.table(customers, labelled=labelled)
        return self._copy(table, table)

    def experiment(self) -> str:
        return self._copy(self.postgresql.experiment(), "experiment")

    def clear(self, project: Project) -> None:
        database = Database(project.warehouse, project.store.id_type)
        with database.transaction() as transaction:
            for kind in nightly_tables(database):
                transaction.delete(kind)
        with project.warehouse.transaction() as connection:
            for table in nightly_tables(database).values():  # the hidden rows too
                connection.exec_driver_sql(f"DELETE FROM {table.fullname}_rows")

    def settle(self) -> None:
        """Trino has no work left once a statement ends."""

    def _copy(self, origin: str, table: str) -> str:
        name = TableName(None, table)
        with (
            closing(Warehouse(self.postgresql.url, folder=Path())) as source,
            closing(Warehouse(self.url, folder=Path())) as target,
            target.engine.connect() as connection,
        ):
            if not name.exists(connection):
                parts = source.stream(Query(table, f"SELECT * FROM {origin}"))
                first = next(parts)
                batches = (batch for part in itertools.chain([first], parts) for batch in part.to_batches())
                write_table(target, name, first.schema, batches)
        return table
