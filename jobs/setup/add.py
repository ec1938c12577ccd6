"""`churn add`: one more source in churn.toml."""

import shutil
import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from churn_models.data.frames import column_at, normalise, stack

from ..errors import DataRefused, UsageError
from ..project import Project
from ..settings import SETTINGS_FILE, Settings, read_settings
from ..settings.sources import Source
from ..snapshot.ids import id_type_of
from ..sources.columns import is_named_like_the_outcome, require_columns
from ..sources.generated import catalog_of
from ..sources.meaning import churn_meaning
from ..sources.statement import slug
from ..warehouse.queries import Query
from ..warehouse.user_tables import TableName
from .declare import Declaration, SourceRequest
from .survey import Survey


def source_name(source: Source) -> str | None:
    return slug(TableName.parse(source.table).name)[:30] if source.table else None


def as_toml_table(source: Source) -> dict[str, Any]:
    return source.model_dump(mode="json", exclude_defaults=True)


def add(project: Project, request: SourceRequest, name: str | None = None) -> list[str]:
    """Returns what to tell the user."""
    tables, notes = dict[str, Any](), list[str]()
    if request.pass_through:
        name, table = _pass_through_table(project, request, name)
        tables["pass_through"] = {name: as_toml_table(table)}
        notes.append(f"Added [pass_through.{name}] to {SETTINGS_FILE}. `churn export` will show its columns.")
    if not request.pass_through or request.columns or request.amount or request.end or request.cancellations:
        name, source, of_features = _source(project, request, name)
        tables["sources"] = {name: as_toml_table(source)}
        notes += of_features
    else:
        notes.append("It gives no features. For those, add it again without --pass-through.")
    _append(project.folder / SETTINGS_FILE, "\n" + tomli_w.dumps(tables))
    return notes


def _name(source: Source, name: str | None, taken: Collection[str], kind: str) -> str:
    if not (name := slug(name) if name else source_name(source)):
        raise UsageError("A SELECT needs a --name.")
    if name in taken:
        raise UsageError(
            f"There is already a {kind} {name}. Give another --name, or first delete its tables from {SETTINGS_FILE}."
        )
    return name


def _pass_through_table(project: Project, request: SourceRequest, name: str | None) -> tuple[str, Source]:
    """Whatever dates its rows is only needed to find a customer's newest."""
    dates = {"--time": request.time, "--start": request.start, "--valid-from": request.valid_from}
    option = next((option for option, column in dates.items() if column), "--valid-from")
    plain = SourceRequest(table=request.table, id=request.id, joins=request.joins, where=request.where)
    table = Declaration(
        project.warehouse,
        replace(plain, valid_from=dates[option], columns=request.pass_through),
        project.settings.sources,
        {"table": "TABLE", "columns": "--pass-through", "valid_from": option},
    ).source
    name = _name(table, name, project.settings.pass_through, "pass-through table")
    _check_ids(project, table)
    return name, Survey(project.warehouse, name, table).source


def _source(project: Project, request: SourceRequest, name: str | None) -> tuple[str, Source, list[str]]:
    settings, warehouse = project.settings, project.warehouse
    _check_options(project, request)
    declared = Declaration(warehouse, request, settings.sources, {"table": "TABLE"})
    name = _name(declared.source, name, settings.sources, "source")
    if declared.source.kind in ("attributes", "versions") and not request.columns:
        offered = ", ".join(
            column for column in declared.table.columns if column not in declared.source.types
        )
        raise UsageError(
            "Give --time for a table of events. From any other table only the columns that you name with "
            f"--column are used, because one that is overwritten later shows the model the future. It has {offered}."
        )
    taken = _check_ids(project, declared.source)
    survey = Survey(warehouse, name, declared.source)

    source, known = survey.source, catalog_of(warehouse, settings)
    taken |= set(map(normalise, [*known, settings.data.id, settings.data.label, settings.data.date or ""]))
    if source.kind in ("events", "subscriptions") or taken.intersection(map(normalise, source.columns)):
        source = source.model_copy(update={"prefix": f"{name}_"})
    passed = set(map(normalise, [*settings.passed_through, *request.pass_through]))
    used = source.model_copy(
        update={"columns": [one for one in source.columns if normalise(one) not in passed]}
    )
    extended = settings.model_copy(update={"sources": {**settings.sources, name: used}})
    features = len(catalog_of(warehouse, extended)) - len(known)
    notes = [
        f"Added [sources.{name}] to {SETTINGS_FILE}, with {features} features.",
        *survey.notes,
        *declared.notes,
        *_cautions(extended, source),
        "Next: `churn retrain`. Only a new model uses these features.",
    ]
    return name, source, notes


def _check_options(project: Project, request: SourceRequest) -> None:
    data = project.settings.data
    problems = {
        "This project's rows have no date, so nothing says which rows of another table came before the label. "
        "Start it with --date, --event-time or --start.": not data.date,
        "This project derives its label in sql/training.sql and also names data.source. Delete one of them.": (
            data.source and (project.folder / "sql/training.sql").exists()
        ),
        "Give only one of --time, --start and --valid-from.": (
            sum(map(bool, (request.time, request.start, request.valid_from))) > 1
        ),
        "--end needs --start.": request.end and not request.start,
        "--valid-to needs --valid-from.": request.valid_to and not request.valid_from,
        "--amount needs --time or --start.": request.amount and not (request.time or request.start),
        "--cancellations needs --time, the date of each.": request.cancellations and not request.time,
        "--cancellations is for a project on events or subscriptions. This one has its label.": (
            request.cancellations and not data.source
        ),
        "This project already has a table of cancellations. For several, give a SELECT with UNION ALL.": (
            request.cancellations and project.settings.cancellations
        ),
    }
    if problem := next((problem for problem, applies in problems.items() if applies), None):
        raise UsageError(problem)


def _check_ids(project: Project, source: Source) -> set[str]:
    """Returns the names of the columns that the project's own rows have."""
    data, query = project.settings.data, project.queries.id_query()
    sql = query.render(project.warehouse.dialect, as_of=project.today())
    sample = Query(query.name, f"SELECT * FROM ({sql}) AS t LIMIT 1000")
    rows = stack(list(project.warehouse.stream(sample)))
    position = require_columns(rows, query.name, {data.id: "data.id"})[data.id]
    theirs, ours = source.types[source.id], id_type_of(rows, position)
    if ours and (ours in ("text", "uuid")) != (theirs == "text"):
        raise DataRefused(
            f"--id: {source.id!r} holds {'text' if theirs == 'text' else 'numbers'}, but the project's ids are like "
            f"{column_at(rows, position).drop_null()[0].as_py()!r}. Give a SELECT that converts it."
        )
    return set(map(normalise, rows.column_names))


def _cautions(settings: Settings, source: Source) -> list[str]:
    if source.cancellations:
        return [f"Churn now means: {churn_meaning(settings)}."]
    if source.kind != "attributes":
        return []
    return [
        "It has no time, so training sees today's values on past dates. Retraining leaves out a column that "
        "shows who stayed.",
        *(
            f"{column} is named like the outcome, so it will be left out."
            for column in source.columns
            if is_named_like_the_outcome(column)
        ),
    ]


def _append(path: Path, text: str) -> None:
    """The user's comments and the file's mode stay, and a failure leaves the file as it was."""
    with tempfile.TemporaryDirectory(dir=path.resolve().parent) as folder:
        draft = Path(shutil.copy2(path, folder))
        with draft.open("a", encoding="utf-8") as file:
            file.write(text)
        read_settings(draft)
        draft.replace(path.resolve())
