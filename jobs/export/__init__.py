"""`churn export`: the contact list, as a file."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from churn_models.data.frames import as_text, column_at

from ..console import log
from ..errors import UsageError
from ..project import Project
from ..snapshot.pass_through import read_pass_through
from ..store.records import Night
from ..store.segments import free_name
from .files import Cell, as_cells, drop_rows, require_room, require_writable, write_rows

DEFAULT_FILE = "contact-list.csv"
_WORDS = ("why_1", "why_2", "why_3", "risk_tier")
_FIGURES = {  # with their format in Excel
    "churn_probability": "0.0%",
    "uplift": "0.0%",
    "customer_value": "#,##0.00",
    "expected_profit": "#,##0.00",
}


@dataclass(frozen=True)
class Exported:
    path: Path
    customers: int
    night: Night


def export(project: Project, path: Path | None = None) -> Exported:
    """Write the latest date's list, or that of its whole budget period."""
    path, store = Path(path or project.path(DEFAULT_FILE)), project.store
    require_writable(path)
    night = store.nights.latest()
    if night is None:
        raise UsageError("No scores are published yet, so there is no list to export. Run `churn score`.")
    listed = store.contacts.to_contact(night, project.settings.retention.period_start(night.score_date))
    require_room(path, listed.num_rows)

    own = {name: column_at(listed, position) for position, name in enumerate(listed.column_names)}
    theirs = read_pass_through(project, night.score_date, own["customer_id"])
    passed = set(map(str.casefold, theirs))
    segments = {
        name: one for name, one in _segments(own["segments"]).items() if name.casefold() not in passed
    }

    columns = {"priority": own["priority"].cast(pa.int64()), "customer_id": as_text(own["customer_id"])}
    for name, values in (theirs | segments).items():
        columns[free_name(name, [*own, *columns], "your_")] = values
    columns |= {name: own[name] for name in _WORDS}
    columns |= {name: pa.array(own[name].to_pandas().round(4)) for name in _FIGURES}
    columns["score_date"] = own["score_date"]
    write_rows(path, list(columns), _rows(pa.table(columns)), _FIGURES)
    return Exported(path, listed.num_rows, night)


def forget_exported(project: Project, customer_id: object) -> int:
    """Take a customer off the list in the project's folder. Returns the rows removed."""
    path = project.path(DEFAULT_FILE)
    if not path.is_file():
        return 0
    removed = drop_rows(path, "customer_id", str(customer_id))
    # A spreadsheet that saves it again may change its separator, or drop an id's zeros.
    changed = rf"\b0*{re.escape(str(customer_id).lstrip('0'))}\b"
    if not removed and re.search(changed.encode(), path.read_bytes()):
        log.warning("%s may still hold the customer. Delete it, or run `churn export` again.", path)
    return removed


def _segments(as_json: pa.Array) -> dict[str, pa.Array]:
    encoded = as_json.dictionary_encode()
    kinds = [json.loads(text) for text in encoded.dictionary.to_pylist()]
    return {
        name: pa.array([kind.get(name) for kind in kinds], pa.string()).take(encoded.indices)
        for name in (kinds[0] if kinds else ())
    }


def _rows(table: pa.Table) -> Iterator[tuple[Cell, ...]]:
    for batch in table.to_batches(10_000):
        yield from zip(*map(as_cells, batch.columns), strict=True)
