"""`churn sql`: a project's queries, as they would reach the warehouse."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..project import Project
from ..snapshot.stager import columns_named_by
from ..sources.queries import QUERIES, Queries
from ..store.schema import NoTables


def listing(project: Project, names: Sequence[str], date: dt.date) -> Iterator[str]:
    nightly = _for_the_champion(project)
    for name in names or filter(nightly.has, QUERIES):
        query = (project.queries if name == "training" else nightly).on(name, date)
        yield f"-- {name}: {query.name}, on {date}\n{query.text};\n"


def _for_the_champion(project: Project) -> Queries:
    """A night computes only the features that its model uses."""
    with suppress(NoTables):
        if champion := project.store.registry.champion():
            bundle = project.store.registry.files.load(champion)
            wanted = [*bundle.encoder.names_, *columns_named_by(project.settings)]
            return project.queries.for_model(bundle.attachments, wanted)
    return project.queries
