"""Records a run's checks, and stops the run if a critical one failed."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace

import pyarrow as pa

from ..console import log
from ..errors import DataRefused
from ..runs import Run
from .acceptance import UNACCEPTABLE, accepted_checks
from .engine import Check

MOST_NAMED = 5


class Gate:
    def __init__(self, run: Run) -> None:
        assert run.date
        self.run = run
        self.checks: list[Check] = []
        self._accepted = accepted_checks(run.project, run.date)

    def admit(self, checks: Sequence[Check]) -> None:
        checks = [
            replace(check, accepted=not check.success and check.check_name in self._accepted)
            for check in checks
        ]
        self._record(checks)
        stops = [check for check in checks if check.stops_the_run]
        for check in checks:
            if not check.success and not stops:
                log.warning("%s [%s%s]", check.message, check.check_name, ", accepted" * check.accepted)
        if stops:
            raise DataRefused(_refusal(stops))

    def _record(self, checks: Sequence[Check]) -> None:
        project, first = self.run.project, len(self.checks) + 1
        rows = [
            {"run_id": self.run.id, "check_number": first + n, **asdict(check)}
            for n, check in enumerate(checks)
        ]
        with project.warehouse.transaction() as connection:
            project.warehouse.write(connection, project.tables.checks, [pa.RecordBatch.from_pylist(rows)])
        self.checks += checks


def _refusal(stops: Sequence[Check]) -> str:
    stops = list({check.check_name: check for check in stops}.values())
    lines = ["The checks refused the data, and nothing was published:"]
    lines += [f"  {check.message} [{check.check_name}]" for check in stops[:MOST_NAMED]]
    if len(stops) > MOST_NAMED:
        lines.append(f"  and {len(stops) - MOST_NAMED} more: `churn checks list` shows them all")
    names = shlex.join(check.check_name for check in stops[:MOST_NAMED])
    if not any(check.check_name.partition(":")[0] in UNACCEPTABLE for check in stops):
        lines.append(f"If the change is real: churn checks accept {names} --reason WHY")
    return "\n".join(lines)
