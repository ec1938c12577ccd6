"""Records a run's checks, and stops the run if a critical one failed."""

import datetime as dt
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from ..console import log
from ..errors import DataRefused
from ..store.checks import CheckLog, can_be_accepted
from ..store.records import Check

MOST_NAMED = 5


class Gate:
    def __init__(self, check_log: CheckLog, run_id: str, date: dt.date) -> None:
        self.checks: list[Check] = []
        self._log, self._run_id, self._accepted = check_log, run_id, check_log.accepted(date)

    def admit(self, checks: Sequence[Check], rejected: Iterable[pa.RecordBatch] = ()) -> None:
        def numbered(number: int, check: Check) -> Check:
            accepted = not check.success and check.check_name in self._accepted
            return replace(check, run_id=self._run_id, check_number=number, accepted=accepted)

        checks = [numbered(*entry) for entry in enumerate(checks, len(self.checks) + 1)]
        self._log.record(checks, rejected)
        self.checks += checks
        if stops := [check for check in checks if check.stops_the_run]:
            raise DataRefused(_refusal(stops))
        for check in checks:
            if not check.success:
                log.warning("%s [%s%s]", check.message, check.check_name, ", accepted" * check.accepted)


def _refusal(stops: Sequence[Check]) -> str:
    stops = list({check.check_name: check for check in stops}.values())
    lines = ["The checks refused the data, and nothing was published:"]
    lines += [f"  {check.message} [{check.check_name}]" for check in stops[:MOST_NAMED]]
    if len(stops) > MOST_NAMED:
        lines.append(f"  and {len(stops) - MOST_NAMED} more: `churn checks list` shows them all")
    names = shlex.join(check.check_name for check in stops[:MOST_NAMED])
    if all(can_be_accepted(check.check_name) for check in stops):
        lines.append(f"If the change is real: churn checks accept {names} --reason WHY")
    return "\n".join(lines)
