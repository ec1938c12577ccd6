"""A trained project under fault, with a reader on it throughout."""

import datetime as dt
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import psutil

from churn_jobs.store.records import Run
from tests.faults.reader import Reader
from tests.support.projects import copy_of, put_table, read, tonight
from tests.support.waiting import is_alive, wait_for, zone_at_noon

CUSTOMERS = 20_000  # enough that SQLite writes to its log before the commit
MID_PUBLISH = "loading churn_retention_flags"
BEFORE_PUBLISH = "Deciding whom to contact"
TRAINED_AS_OF = dt.date(2026, 1, 1)


class Job:
    """A process that a test started, and whatever that process started."""

    def __init__(self, command, env):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `end`)
        # A Spark session in this process sets SPARK_LOCAL_IP, which must not do the job's work for it.
        inherited = {name: value for name, value in os.environ.items() if name != "SPARK_LOCAL_IP"}
        self.process = psutil.Popen(command, stdout=self._log, stderr=subprocess.STDOUT, env=inherited | env)
        self._seen = set()

    @property
    def output(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode(errors="replace")

    def descendants(self, *words):
        """Those now alive whose command line has all these words."""
        found = []
        with suppress(psutil.NoSuchProcess):
            self._seen.update(self.process.children(recursive=True))
        for process in self._seen:
            with suppress(psutil.NoSuchProcess):
                line = " ".join(process.cmdline())
                if process.is_running() and is_alive(process.pid) and all(word in line for word in words):
                    found.append(process)
        return found

    def python_workers(self):
        daemons = self.descendants("spark.daemon")
        with suppress(psutil.NoSuchProcess):
            return [process for process in daemons if process.parent() in daemons]

    def await_(self, condition):
        def met():
            assert self.process.poll() is None, self.output
            return condition()

        return wait_for(met, seconds=600)

    def finish(self, status=0):
        assert self.process.wait(600) == status, self.output
        return self.output

    def kill(self):
        """SIGKILL for this process alone. The rest must end by themselves."""
        self.descendants()
        self.process.kill()
        self.process.wait()
        wait_for(lambda: not self.descendants())

    def end(self):
        for process in (*self.descendants(), self.process):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        self._log.close()


class Site:
    def __init__(self, template, folder, url, **sections):
        schedule = {"timezone": zone_at_noon(), "retry_seconds": 2}
        self.project = copy_of(template, folder, url, schedule=schedule, **sections)
        self.folder, self.jobs = folder, []
        # The dates that the tests score lie just before today, so the customers' dates move there too.
        self.first_date = self.project.today() - dt.timedelta(20)
        customers = tonight(CUSTOMERS)
        logins = pd.to_datetime(customers.last_login) + (self.first_date - TRAINED_AS_OF)
        put_table(url, "tonight", customers.assign(last_login=logins.dt.strftime("%F")))

    def start(self, *arguments, program=(sys.executable, "-m", "churn_jobs"), env=None):
        self.jobs.append(Job([*program, "--project", str(self.folder), *map(str, arguments)], env or {}))
        return self.jobs[-1]

    def score(self, *, again=False, **options):
        """Start on the next date, or on the latest one again."""
        latest = self.read("SELECT MAX(score_date) AS day FROM churn_published").day[0]
        date = pd.Timestamp(latest).date() + dt.timedelta(0 if again else 1) if latest else self.first_date
        return self.start("score", "--date", date, **options)

    def score_until(self, moment, **options):
        """Returns once the run stands still at that moment: see pausing_churn.py."""
        self.resume()
        program = (sys.executable, "-P", Path(__file__).with_name("pausing_churn.py"), self.folder, moment)
        job = self.score(program=program, **options)
        job.await_((self.folder / "paused").exists)
        return job

    def resume(self):
        (self.folder / "paused").unlink(missing_ok=True)

    def read(self, sql):
        return read(self.project, sql)

    def runs(self):
        return pd.DataFrame(
            map(vars, self.project.store.find(Run, job="score", order_by="started_at")), columns=vars(Run())
        )

    def staging(self):
        return set(self.project.staging.glob("*"))

    def assert_whole(self):
        """Each table holds every published night in full, and no trace of any other."""
        published = self.read("SELECT score_date, customers, flagged FROM churn_published ORDER BY 1")
        for column, count, table in (
            ("customers", "COUNT(*)", "churn_scores"),
            ("customers", "SUM(customers)", "churn_tier_totals"),
            ("flagged", "COUNT(CASE WHEN retention_flag THEN 1 END)", "churn_retention_flags"),
        ):
            found = self.read(f"SELECT score_date, {count} FROM {table} GROUP BY 1 ORDER BY 1")
            assert found.to_numpy().tolist() == published[["score_date", column]].to_numpy().tolist(), table
        explained = self.read("SELECT DISTINCT score_date FROM churn_reasons ORDER BY 1")
        assert list(explained.score_date) == list(published.score_date)

    def assert_published(self, job):
        """The job succeeds, readers get its night, and nothing of any earlier fault is left."""
        job.finish()
        runs = self.runs()
        assert self.reader.sees() == runs.run_id.iloc[-1]
        assert "running" not in set(runs.status)
        assert self.staging() == set()
        self.assert_whole()

    @contextmanager
    def watched(self):
        """With a reader on it. No job outlives the block."""
        self.reader = Reader(self.project.warehouse.url, CUSTOMERS)
        self.reader.start()
        try:
            yield self
        finally:
            while self.jobs:
                self.jobs.pop().end()
            self.reader.done.set()
            self.reader.join()
            self.project.warehouse.close()
        print(f"{self.reader.engine.name}: {self.reader.reads} reads, slowest {self.reader.slowest:.2f} s")
        assert self.reader.complaints == []
