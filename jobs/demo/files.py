"""`churn simulate`: the simulation's raw tables as CSV files, for trying each command by hand."""

import csv
import datetime as dt
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from ..errors import UsageError
from .ownership import refuse_foreign_folder
from .simulation import DRIFT_WEEKS, HORIZON_WEEKS, Simulation

CUSTOMERS = 3000
WEEKS_AFTERWARDS = HORIZON_WEEKS + 1  # so that the data reaches past the end of the horizon
_NOTE_FILE, _NOTE = (
    "README.txt",
    "Simulated by `churn simulate`, which replaces these files when it runs again.\n",
)


def write_files(folder: Path, day: dt.date, contact_list: Path | None) -> list[str]:
    """The tables as they stand on `day`, or some weeks after a list was called on it. Returns what to tell the user.

    Nothing is kept between runs: the same day always has the same history.
    """
    refuse_foreign_folder(folder, _NOTE_FILE, _NOTE)
    simulation = Simulation(day + dt.timedelta(weeks=WEEKS_AFTERWARDS + DRIFT_WEEKS), CUSTOMERS)
    tables, lines = simulation.advance_to(day), []
    if contact_list:
        simulation.contact(called := _read_list(contact_list, day, set(simulation.people.ids)))
        later = simulation.advance_to(day + dt.timedelta(weeks=WEEKS_AFTERWARDS))
        tables = {name: pa.concat_tables([rows, later[name]]) for name, rows in tables.items()}
        lines.append(
            f"{len(called):,} customers were called on {day}, and {WEEKS_AFTERWARDS} weeks have passed."
        )

    folder.mkdir(parents=True, exist_ok=True)
    (folder / _NOTE_FILE).write_text(_NOTE, "utf-8")
    lines.append(f"Wrote an invented streaming service, as of {simulation.today}, in {folder}:")
    for name, rows in (simulation.overwritten_tables() | tables).items():
        pyarrow.csv.write_csv(rows, folder / f"{name}.csv")
        lines.append(f"  {name}.csv: {rows.num_rows:,} rows of {', '.join(rows.column_names)}")
    return lines


def _read_list(path: Path, day: dt.date, customers: set[str]) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [(row["customer_id"], row["score_date"]) for row in csv.DictReader(file)]
    except (KeyError, UnicodeDecodeError, csv.Error):
        raise UsageError(
            f"{path} is not a contact list. Give the CSV file that `churn export` wrote."
        ) from None
    for customer, flagged_on in rows:
        if customer not in customers:
            raise UsageError(f"{path} has customers who are not in the simulation.")
        if flagged_on != str(day):
            raise UsageError(
                f"{path} is the list of {flagged_on}, and not of {day}. Give that day as --date."
            )
    return [customer for customer, _ in rows]
