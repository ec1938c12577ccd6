"""The real `churn` command, which stands still at a chosen moment so that a fault lands exactly there.

    pausing_churn.py FOLDER MOMENT ARGUMENTS...

MOMENT is patterns joined by " > ", to be met in that order among the run's log lines, statements, commits and
bulk loads. It then makes FOLDER/paused, and goes on once that file is removed.
"""

import datetime as dt
import re
import sys
import time
from pathlib import Path

import sqlalchemy as sa

from churn_jobs.cli import main
from churn_jobs.console import log
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.locks import Lease

marker, awaited, write = Path(sys.argv[1]) / "paused", sys.argv[2].split(" > "), Warehouse.write


def reach(event):
    if awaited and re.match(awaited[0], event.strip()):
        del awaited[0]
        if not awaited:
            marker.touch()
            while marker.exists():
                time.sleep(0.05)
    return True


def watched_write(warehouse, connection, table, batches):
    def in_halves():
        for batch in batches:
            yield batch.slice(0, batch.num_rows // 2)
            reach(f"half of {table.name}")
            yield batch.slice(batch.num_rows // 2)

    reach(f"loading {table.name}")
    write(warehouse, connection, table, in_halves())


Warehouse.write = watched_write
Lease.duration = dt.timedelta(seconds=12)  # spares a test the full minute
log.addFilter(lambda record: reach(record.getMessage()))
sa.event.listen(sa.Engine, "before_cursor_execute", lambda _, __, statement, *rest: reach(statement))
sa.event.listen(sa.Engine, "commit", lambda _: reach("COMMIT"))
main(sys.argv[3:])
