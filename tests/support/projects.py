"""Small projects on simulated subscribers, trained as quickly as real training allows."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
import tomli_w

from churn_jobs.project import Project
from churn_jobs.store.database import Database
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.engines.generic import run_sql

QUICK = {"trials": 0, "epochs": 2}


def subscribers(rows=1500, seed=0):
    """Churn is caused by the contract most of all, then by complaints and short tenure."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"{number:05}" for number in range(rows)],
            "contract": random.choice(["Monthly", "One year", "Two year"], rows, p=[0.45, 0.3, 0.25]),
            "region": random.choice(["North", "South", "East", "West"], rows),
            "tenure": random.integers(1, 72, rows),
            "complaints": random.poisson(0.7, rows),
            "charges": random.gamma(9, 7, rows).round(2),
            "autopay": random.integers(0, 2, rows),
            "paperless": random.choice(["Yes", "No"], rows),
            "last_login": (
                pd.Timestamp("2026-01-01") - pd.to_timedelta(random.integers(0, 90, rows), "D")
            ).strftime("%F"),
        }
    )
    risk = -3 + 3 * (frame.contract == "Monthly") + 0.5 * frame.complaints - 0.015 * frame.tenure
    frame["churned"] = (random.random(rows) < 1 / (1 + np.exp(-risk))).astype(int)
    frame.loc[random.random(rows) < 0.03, "charges"] = np.nan
    return frame


def put_table(url, name, frame, types=None):
    """Replace a table with a frame's rows."""
    warehouse = Warehouse(url, folder=Path(), create=True)
    guessed = {"i": sa.BigInteger(), "f": sa.Double(), "b": sa.Boolean()}
    columns = [
        sa.Column(column, (types or {}).get(column, guessed.get(frame[column].dtype.kind, sa.String(300))))
        for column in frame
    ]
    table = sa.Table(name, sa.MetaData(), *columns)
    with warehouse.transaction() as connection:
        table.drop(connection, checkfirst=True)
        table.create(connection)
        warehouse.write(connection, table, pa.Table.from_pandas(frame, preserve_index=False).to_batches())
    warehouse.close()


def execute(project, sql):
    with project.warehouse.transaction() as connection:
        run_sql(connection, sql)


def read(project, sql, *, state=False):
    with (project.warehouse.state if state else project.warehouse).engine.connect() as connection:
        result = run_sql(connection, sql)
        return pd.DataFrame(result.all(), columns=list(result.keys()))


def write_project(
    folder, url, *, snapshot="SELECT * FROM tonight", training="SELECT * FROM history", **sections
):
    """Write (or rewrite) a project's files. Each keyword is a table of churn.toml."""
    settings = {"warehouse": {"url": url}, "data": {"id": "id", "label": "churned"}, "model": QUICK}
    for name, values in sections.items():
        settings[name] = settings.get(name, {}) | values
    (folder / "sql").mkdir(parents=True, exist_ok=True)
    (folder / "churn.toml").write_text(tomli_w.dumps({"name": "shop", **settings}))
    (folder / "sql/snapshot.sql").write_text(snapshot)
    (folder / "sql/training.sql").write_text(training)
    return Project.open(folder)


def trained_project(folder, url, **sections):
    """A project with a champion. Its snapshot is the table `tonight`: other customers than it trained on."""
    from churn_jobs.retrain import retrain

    put_table(url, "history", subscribers())
    put_table(url, "tonight", tonight())
    project = write_project(folder, url, **sections)
    retrain(project, as_of=pd.Timestamp("2026-01-01").date())
    return project


def tonight(rows=600):
    frame = subscribers(rows, seed=1).drop(columns="churned")
    return frame.assign(id="9" + frame.id)


def copy_of(template, folder, url, id_type="text", **sections):
    """The trained `template` project again on another warehouse, without training again."""
    from churn_jobs.store.schema import create_tables

    put_table(url, "history", subscribers())
    put_table(url, "tonight", tonight())
    project = write_project(folder, url, **sections)
    shutil.copytree(template.folder / "models", folder / "models")
    create_tables(project.warehouse, "shop", id_type)
    with project.warehouse.state.transaction() as connection:
        for name in ("models", "model_events", *["training_rows"] * (id_type == "text")):
            rows = template.warehouse.rows(sa.select(table_of(template, name)))
            connection.execute(table_of(project, name).insert(), [row._asdict() for row in rows])
    return project


def table_of(project, name):
    """One of our tables, to fill by hand."""
    tables = Database(project.warehouse, project.store.id_type).tables.values()
    return next(table for table in tables if table.name == f"churn_{name}")


def bundle_of(project, version=None):
    return project.store.registry.files.load(project.store.registry.find(version))


def reconfigure(project, **changes):
    return write_project(project.folder, project.settings.warehouse.url, **changes)


def put_tonight(project, frame, types=None):
    put_table(project.settings.warehouse.url, "tonight", frame, types)


def current_scores(project):
    return (
        read(project, "SELECT * FROM churn_current").set_index("customer_id").churn_probability.sort_index()
    )
