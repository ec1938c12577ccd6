"""A dashboard that never stops refreshing."""

import threading
import time

import sqlalchemy as sa

from tests.support.waiting import wait_for

# One statement, so one view of the warehouse: what churn_current shows, beside what its run says it wrote.
LOOK = """
SELECT c.run_id, c.customers, c.flagged, p.customers AS published, p.flagged AS flagged_by_run, t.totals, e.reasons
FROM (
    SELECT run_id, score_date, COUNT(*) AS customers, COUNT(CASE WHEN retention_flag THEN 1 END) AS flagged
    FROM churn_current GROUP BY run_id, score_date
) AS c
LEFT JOIN churn_published AS p ON p.run_id = c.run_id
LEFT JOIN (
    SELECT score_date, SUM(customers) AS totals FROM churn_tier_totals GROUP BY score_date
) AS t ON t.score_date = c.score_date
LEFT JOIN (
    SELECT score_date, SUM(first_reason_customers) AS reasons FROM churn_driver_totals GROUP BY score_date
) AS e ON e.score_date = c.score_date
"""
# The engine fails a read that waits a second for a lock. A stopwatch would also count a busy processor.
PATIENCE = {
    "sqlite": {"timeout": 1},
    "postgresql": {"options": "-c lock_timeout=1000"},
    "mariadb": {"init_command": "SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1"},
}


class Reader(threading.Thread):
    def __init__(self, url, customers):
        super().__init__(daemon=True)
        patience = PATIENCE.get(url.get_backend_name(), {})
        self.engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=patience)
        self.customers, self.reads, self.slowest = customers, 0, 0.0
        # On Trino a read takes a core for seconds.
        self.rest, self._asked, self._answered = 10 * (self.engine.name == "trino"), 0.0, 0.0
        self.run_id, self.complaints = None, []
        self.outage_expected, self.done = False, threading.Event()

    def run(self):
        while not self.done.wait(0.15):
            if self._asked < self._answered > time.monotonic() - self.rest:
                continue
            started, excused = time.monotonic(), self.outage_expected
            try:
                with self.engine.connect() as connection:
                    self._judge(connection.exec_driver_sql(LOOK).all())
            except sa.exc.DBAPIError as error:
                if not (excused or self.outage_expected):
                    self.complaints.append(error)
            self.slowest = max(self.slowest, time.monotonic() - started)
            self.reads, self._answered = self.reads + 1, started

    def _judge(self, rows):
        if not rows and self.run_id is None:  # before the first night
            return
        if len(rows) == 1 and (
            rows[0].customers == rows[0].published == rows[0].totals == self.customers
            and rows[0].flagged == rows[0].flagged_by_run >= (rows[0].reasons or 0) > 0
        ):
            self.run_id = rows[0].run_id
        else:
            self.complaints.append(rows)

    def sees(self):
        """The run whose night a read that starts from now shows. Every read so far must have been whole."""
        self._asked = time.monotonic()
        wait_for(lambda: self._answered > self._asked)
        assert self.complaints == []
        return self.run_id
