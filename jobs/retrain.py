"""`churn retrain`: trains, evaluates, registers, and promotes the new model if it earns it."""

import datetime as dt
import json
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from churn_models.training import TrainingOptions, TrainingResult, train

from . import registry
from .console import stage
from .errors import DataRefused
from .project import Project
from .runs import Run, alerting, job_lock, recorded_run
from .snapshot.ids import id_type_of, same_type
from .snapshot.source import require_columns
from .training import trained_rows
from .training.attachments import attach
from .training.contest import Verdict, judge
from .training.history import History, named_columns, read_history
from .warehouse.schema import NoTables, create_tables, drop_tables, open_tables
from .warehouse.types import now


@dataclass(frozen=True)
class Retrained:
    version: int
    status: str  # champion, challenger or rejected
    verdict: str
    card: dict[str, Any]
    folder: str


def retrain(
    project: Project,
    *,
    as_of: dt.date | None = None,
    preset: Literal["default", "paper"] | None = None,
    promote: bool = True,
    champion_lost: bool = False,
) -> Retrained:
    """`champion_lost` goes on without the champion's files, which must otherwise be in the store."""
    settings, as_of = project.settings, as_of or project.today()
    options = TrainingOptions(
        preset=preset or settings.model.preset,
        resampling=settings.model.resampling,
        trials=settings.model.trials,
        epochs=settings.model.epochs,
        seed=settings.model.seed,
        level_map=settings.data.level_map,
        keep=settings.data.keep,
    )
    with alerting(project, "retrain"):
        _prepare_tables(project, as_of)
        with (
            job_lock(project, "retrain") as lock,
            recorded_run(project, lock, date=as_of, sql=project.query("training").text) as run,
        ):
            with project.warehouse.engine.connect() as connection:
                last_event = registry.last_event(project, connection)
            champion = registry.champion(project)
            champions_bundle = registry.load(project, champion) if champion and not champion_lost else None
            registry.require_writable_store(project)
            champions_columns = json.loads(champion.card)["columns"] if champion else []

            with stage("Reading the history") as progress:
                history = read_history(project, as_of, progress, champions_columns)
                run.rows_read = history.rows_read

            with stage("Training") as progress:
                result = train(
                    history.features,
                    history.labels,
                    ids=history.ids,
                    dates=history.dates,
                    horizon_days=settings.data.horizon_days,
                    as_of=as_of,
                    weights=history.weights,
                    rival_cutoff=champion and champion.trained_through,
                    options=options,
                    progress=lambda step, done, total: progress(done, total, step),
                )

            with stage("Judging and registering"):
                attach(project, history, result, as_of)
                verdict = judge(project, champion, champions_bundle, history, result)
                if verdict.status == "champion" and not promote:
                    verdict = Verdict("challenger", verdict.reason)
                return _register(run, history, result, verdict, last_event)


def _prepare_tables(project: Project, as_of: dt.date) -> None:
    """Our tables take the type of the source's id, which is settled once a model is registered."""
    warehouse, settings, query, tables = project.warehouse, project.settings, project.query("training"), None
    with suppress(NoTables):
        tables = open_tables(warehouse, settings.name)
        if warehouse.row(sa.select(tables.models.c.model_version).limit(1)):
            return
    with closing(warehouse.stream(query, id_column=settings.data.id, as_of=as_of)) as batches:
        types = (
            id_type_of(
                batch, require_columns(batch, query.name, named_columns(settings.data))[settings.data.id]
            )
            for batch in batches
        )
        id_type = next(filter(None, types), None)
    if id_type is None:
        raise DataRefused(
            f"{query.name} returns no row with an id, as of {as_of}. Check the query and --as-of."
        )
    if tables and not same_type(id_type, tables.id_type):
        drop_tables(warehouse, tables)  # they hold nothing but failed attempts
        vars(project).pop("tables", None)
    create_tables(warehouse, settings.name, id_type)


def _register(
    run: Run, history: History, result: TrainingResult, verdict: Verdict, last_event: int
) -> Retrained:
    """`last_event` is the registry's newest when the champion was read."""
    assert run.date
    project, bundle, models = run.project, result.bundle, run.project.tables.models
    version = (project.warehouse.row(sa.select(sa.func.max(models.c.model_version)))[0] or 0) + 1
    location = f"v{version}-{run.id}"
    folder = registry.folder_of(project, location)
    bundle.save(folder)

    horizon, figures = project.settings.data.horizon_days, bundle.card["metrics"]["blend"]
    trained_through = None if history.dates is None else history.dates.max().item()
    customers = trained_rows.batches_to_store(trained_rows.rows_to_store(history, result), version)
    row = {
        "model_version": version,
        "trained_at": now(),
        "run_id": run.id,
        "preset": bundle.card["preset"],
        "horizon_days": horizon,
        "trained_through": trained_through,
        # An undated table holds what is known today, whatever --as-of says.
        "labels_through": trained_through + dt.timedelta(horizon or 0)
        if trained_through
        else max(run.date, project.today()),
        "training_rows": len(history.ids),
        "threshold": bundle.threshold,
        **{f"{tier}_cutoff": cutoff for tier, cutoff in bundle.tier_cutoffs.items()},
        **{name: figure["value"] for name, figure in figures.items() if name in models.c},
        "auc_low": figures["auc"]["low"],
        "auc_high": figures["auc"]["high"],
        "location": location,
        "checksum": registry.checksum_of(folder),
        "card": json.dumps(bundle.card),
    }
    with project.warehouse.transaction() as connection:
        registry.lock_registry(project, connection)
        if verdict.status == "champion" and registry.last_event(project, connection) != last_event:
            verdict = Verdict("challenger", f"The champion was changed while it trained. {verdict.reason}")
        status = "rejected" if verdict.status == "rejected" else "challenger"
        connection.execute(models.insert().values(**row, status=status, verdict=verdict.reason))
        project.warehouse.write(connection, project.tables.training_rows, customers)
        if verdict.status == "champion":
            registry.crown(project, connection, version, "promote", verdict.reason)
        trained_rows.prune_rows(project, connection, version)
        run.succeed(connection, model_version=version)
    return Retrained(version, verdict.status, verdict.reason, bundle.card, folder)
