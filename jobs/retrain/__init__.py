"""`churn retrain`: trains, compares with the champion, registers, and promotes a model that is not worse."""

import datetime as dt
import json
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from churn_models import TrainingOptions, train
from churn_models.bundle import Bundle

from ..alerts import alerting
from ..console import stage
from ..errors import DataRefused
from ..project import Project
from ..snapshot.ids import id_type_of, same_type
from ..snapshot.loaded_model import LoadedModel
from ..snapshot.pass_through import require_named_columns
from ..sources.columns import require_columns
from ..store.records import Model
from ..store.schema import NoTables, create_tables, drop_tables, open_tables
from ..warehouse.types import now
from .attachments import attach
from .comparison import compare, training_rows
from .experiment import attach_uplift
from .features import attach_definitions, choose_features
from .history import History, named_columns, read_history
from .newest import read_newest
from .value import attach_value, require_amounts
from .wording import attach_wording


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
    with alerting(settings, "retrain"):
        require_amounts(project)
        prepare_tables(project, as_of)
        require_named_columns(project, as_of)
        runs, registry, sql = project.store.runs, project.store.registry, project.queries["training"].text
        with runs.lock("retrain") as lock, runs.record(lock, "retrain", as_of, sql=sql) as run:
            last_event, champion = registry.last_event(), registry.champion()
            loaded = LoadedModel.load(registry, champion) if champion and not champion_lost else None
            registry.files.require_writable()

            with stage("Reading the history") as progress:
                history = read_history(
                    project, as_of, progress, loaded.bundle if loaded else None, run.note_sql
                )
                run.rows_read = history.rows_read

            with stage("Training") as progress:
                choice = choose_features(settings, project.queries.features(), history)
                history = choice.history
                result = train(
                    history.features,
                    history.labels,
                    ids=history.ids,
                    dates=history.dates,
                    horizon_days=settings.data.horizon_days,
                    as_of=as_of,
                    weights=history.weights,
                    rival_cutoff=champion.trained_through if champion else None,
                    options=options,
                    progress=lambda step, done, total: progress(done, total, step),
                )
                attach_definitions(settings, choice, result.bundle)
                attach_wording(settings, history, result)
                attach_value(project, history, result)
                attach_uplift(project, history, result)

            with stage("Comparing and registering"):
                attach(settings, history, result, read_newest(project, as_of, result.bundle))
                verdict = compare(registry, champion, loaded, history, result)
                status = "challenger" if verdict.status == "champion" and not promote else verdict.status
                model = replace(
                    _save(project, run.id, history, result.bundle), status=status, verdict=verdict.reason
                )
                rows = training_rows(history, result, model.model_version)
                model = registry.register(run, model, rows, last_event)
    folder = registry.files.folder(model.location)
    return Retrained(model.model_version, model.status, model.verdict, result.bundle.card, folder)


def prepare_tables(project: Project, as_of: dt.date) -> None:
    """Our tables take the type of the source's id, which is fixed once a model is registered."""
    data, query, database = project.settings.data, project.queries.id_query(), None
    with suppress(NoTables):
        database = open_tables(project.store_warehouse, project.settings.name)
        if database.first(Model):
            return
    with closing(project.warehouse.stream(query, id_column=data.id, as_of=as_of)) as batches:
        name, named = query.name, {data.id: "data.id"} if project.settings.sources else named_columns(data)
        types = (id_type_of(batch, require_columns(batch, name, named)[data.id]) for batch in batches)
        id_type = next(filter(None, types), None)
    if id_type is None:
        raise DataRefused(f"{name} returns no row with an id, as of {as_of}. Check the query and --as-of.")
    if database and not same_type(id_type, database.id_type):
        drop_tables(database)  # they hold nothing but failed attempts
        vars(project).pop("store", None)
    create_tables(project.store_warehouse, project.settings.name, id_type)


def _save(project: Project, run_id: str, history: History, bundle: Bundle) -> Model:
    """Writes the model's files. Returns its record, with no status yet."""
    registry, horizon = project.store.registry, project.settings.data.horizon_days
    version, figures = registry.next_version(), bundle.card["metrics"]["blend"]
    location, last = f"v{version}-{run_id}", None if history.dates is None else history.dates.max().item()
    bundle.save(registry.files.folder(location))
    return Model(
        model_version=version,
        trained_at=now(),
        run_id=run_id,
        preset=bundle.card["preset"],
        horizon_days=horizon,
        trained_through=last,
        # An undated table holds what is known today, whatever --as-of says.
        labels_through=last + dt.timedelta(horizon or 0) if last else max(history.as_of, project.today()),
        training_rows=len(history.ids),
        threshold=bundle.threshold,
        medium_cutoff=bundle.tier_cutoffs["medium"],
        high_cutoff=bundle.tier_cutoffs["high"],
        critical_cutoff=bundle.tier_cutoffs["critical"],
        **{name: figure["value"] for name, figure in figures.items() if name in Model.__annotations__},
        auc_low=figures["auc"]["low"],
        auc_high=figures["auc"]["high"],
        location=location,
        checksum=registry.files.checksum(location),
        card=json.dumps(bundle.card),
    )
