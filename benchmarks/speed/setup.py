"""The warehouse and the trained projects that the speed benchmark runs on."""

import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa
import tomli_w

from churn_jobs.project import Project
from churn_jobs.retrain import retrain
from churn_jobs.setup.load import load
from churn_jobs.store.database import Database
from churn_jobs.store.tables import Record
from churn_jobs.warehouse.engines.generic import run_sql

# Real customers' categories, with new ids and with every number redrawn, so that no two rows are alike.
CUSTOMERS = """
SELECT setseed(0);
CREATE TABLE {table} AS
SELECT substr(md5(n::text), 1, 5) || '-' || n AS "customerID", {categories}, months AS tenure,
    round(monthly::numeric, 2)::float8 AS "MonthlyCharges",
    round((monthly * months * (0.95 + 0.1 * random()))::numeric, 2)::float8 AS "TotalCharges"
FROM (
    SELECT n, source.*, least(72, greatest(1, tenure + floor(random() * 5)::int - 2)) AS months,
        "MonthlyCharges" * (0.97 + 0.06 * random()) AS monthly
    FROM generate_series(1, {customers}) AS n
    JOIN (SELECT *, row_number() OVER () - 1 AS place FROM telecom) AS source ON place = n % 7043
    OFFSET 0
) AS drawn
"""
# An invented experiment: half get an offer, which keeps most churners who pay by electronic check.
EXPERIMENT = """(
SELECT "customerID", {features}, treated,
    CASE WHEN treated AND "PaymentMethod" = 'Electronic check' AND draw < 'c' THEN 'No' ELSE "Churn" END AS "Churn"
FROM telecom, substr(md5("customerID"), 2, 1) AS draw, LATERAL (SELECT md5("customerID") < '8' AS treated) AS arm
) AS experiment"""
CAMPAIGN = {
    "retention": {
        "customer_value": "MonthlyCharges",
        "offer_cost": 2,
        "acceptance_rate": 0.3,
        "control_share": 0.1,
        "max_contacts": 50_000,
        "budget_period": "week",
    },
    "monitoring": {"segments": ["Contract", "PaymentMethod"]},
}
REDRAWN = ("customerID", "tenure", "MonthlyCharges", "TotalCharges", "Churn")


class Bench:
    def __init__(self, telecom: Path, url: str, folder: Path) -> None:
        self.url, self.folder = url, folder
        self.engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        folder.mkdir(exist_ok=True)
        load(folder, telecom, "telecom", url=url, replace=True)

    def execute(self, sql: str) -> None:
        with self.engine.connect() as connection:
            run_sql(connection, sql)

    def table(self, customers: int, *, labelled: bool = False) -> str:
        table, inspector = f"customers_{customers}{'_labelled' * labelled}", sa.inspect(self.engine)
        if not inspector.has_table(table):
            names = [column["name"] for column in inspector.get_columns("telecom")]
            categories = (
                ", ".join(f'"{name}"' for name in names if name not in REDRAWN) + ', "Churn"' * labelled
            )
            self.execute(CUSTOMERS.format(table=table, categories=categories, customers=customers))
            self.execute(f"VACUUM ANALYZE {table}")
        return table

    def experiment(self) -> str:
        columns = [column["name"] for column in sa.inspect(self.engine).get_columns("telecom")]
        features = ", ".join(f'"{column}"' for column in columns if column not in ("customerID", "Churn"))
        return EXPERIMENT.format(features=features)

    def untrained_project(self, name: str, preset: str, history: str) -> Path:
        folder = self.folder / name
        (folder / "sql").mkdir(parents=True, exist_ok=True)
        settings: dict[str, Any] = {
            "name": name,
            "warehouse": {"url": self.url, "schema": f"bench_{name}"},
            "data": {"id": "customerID", "label": "Churn", "positive": "Yes"},
            # The paper's net costs the same to score however long it was trained.
            "model": {"preset": preset, **({"epochs": 2} if preset == "paper" else {})},
        }
        if name == "campaign":
            settings = {**settings, **CAMPAIGN, "data": {**settings["data"], "treatment": "treated"}}
        (folder / "churn.toml").write_text(tomli_w.dumps(settings))
        (folder / "sql/training.sql").write_text(f"SELECT * FROM {history}")
        return folder

    def project(self, name: str, customers: int) -> Project:
        """Trained on telecom.csv, and with nothing published yet. `name` is a preset, or campaign."""
        if name == "campaign":
            folder = self.untrained_project(name, "default", self.experiment())
        else:
            folder = self.untrained_project(name, name, "telecom")
        (folder / "sql/snapshot.sql").write_text(f"SELECT * FROM {self.table(customers)}")
        project = Project.open(folder)
        if not project.path("models").exists():
            retrain(project)
        self.clear(project)
        return project

    def clear(self, project: Project) -> None:
        tables = nightly_tables(Database(project.warehouse, project.store.id_type)).values()
        self.execute(f"TRUNCATE {', '.join(table.fullname for table in tables)}")

    def copy_night_into_history(self, project: Project, nights: int) -> None:
        """Turn the one published night into as many earlier ones."""
        for table in nightly_tables(Database(project.warehouse, project.store.id_type)).values():
            columns = ", ".join(f'"{name}"' for name in table.c.keys()[1:])
            self.execute(
                f"CREATE TABLE one_night AS SELECT * FROM {table.fullname}; TRUNCATE {table.fullname}"
            )
            for days in range(nights, 0, -1):
                self.execute(
                    f"INSERT INTO {table.fullname} SELECT score_date - {days}, {columns} FROM one_night"
                )
            self.execute("DROP TABLE one_night")
            self.execute(f"VACUUM ANALYZE {table.fullname}")

    def time_filtered_query(self, project: Project) -> float:
        view = project.warehouse.qualified("churn_current")
        started = time.perf_counter()
        self.execute(
            f"SELECT * FROM {view} WHERE retention_flag AND risk_tier = 'critical' ORDER BY priority LIMIT 100"
        )
        return time.perf_counter() - started

    def settle(self) -> None:
        """So that no pipeline pays for the writes of the one before."""
        self.execute("CHECKPOINT")


def nightly_tables(database: Database) -> dict[type[Record], sa.Table]:
    return {
        kind: table for kind, table in database.tables.items() if "score_date" in table.primary_key.columns
    }
