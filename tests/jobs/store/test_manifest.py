"""The protocol for warehouses without transactions. tests/faults runs it on Trino, with real kills."""

import datetime as dt
import itertools
import random
import shutil
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa

from churn_jobs.errors import ChurnError
from churn_jobs.store import manifest
from churn_jobs.store.records import Night, NightChange, Owner, Score
from churn_jobs.store.runs import Runs
from churn_jobs.store.schema import create_tables, drop_tables, open_tables
from churn_jobs.warehouse.connection import Warehouse
from churn_jobs.warehouse.engines.generic import run_sql
from tests.support.warehouses import without_transactions

DAY = dt.date(2026, 1, 1)


@pytest.fixture
def database(new_url, tmp_path):
    with without_transactions(), closing(Warehouse(new_url("postgresql"), folder=tmp_path)) as warehouse:
        create_tables(warehouse, "shop", "integer")
        yield open_tables(warehouse, "shop")


def write_night(transaction, name):
    for kind in (Score, Night):
        transaction.delete(kind, score_date=DAY)
    transaction.load_records([Score(score_date=DAY, customer_id=n, run_id=name) for n in range(3)])
    transaction.insert(Night(score_date=DAY, run_id=name))


def publish(database, name):
    with database.transaction() as transaction:
        write_night(transaction, name)


def shown(database):
    """The night that readers get, which must be whole."""
    rows = database.warehouse.rows(sa.text("SELECT customer_id, run_id FROM churn_current ORDER BY 1"))
    (night,) = database.find(Night)
    assert rows == [(n, night.run_id) for n in range(3)]
    return night.run_id


def stored(database):
    return {name for (name,) in database.warehouse.rows(sa.text("SELECT run_id FROM churn_scores_rows"))}


class Killed(BaseException):
    pass


@contextmanager
def killed_after(statements):
    numbers = itertools.count()

    def die(*_):
        if next(numbers) >= statements:
            raise Killed

    sa.event.listen(sa.Engine, "before_cursor_execute", die)
    sa.event.listen(sa.Engine, "commit", die)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", die)
        sa.event.remove(sa.Engine, "commit", die)


def test_any_changes_give_the_same_rows_as_on_an_engine_with_transactions(database, tmp_path, monkeypatch):
    monkeypatch.setattr(manifest, "KEEP_HIDDEN", dt.timedelta(0))
    plain = Warehouse("sqlite:///plain.db", folder=tmp_path, create=True)
    create_tables(plain, "shop", "integer")
    results = []
    for target in (database, open_tables(plain, "shop")):
        dice, numbers, states = random.Random(7), itertools.count(), []
        for _ in range(25):
            with target.transaction() as transaction:
                for _ in range(dice.randint(1, 4)):
                    action, where = (
                        dice.randrange(4),
                        target.columns(NightChange).gap_days == dice.randrange(3),
                    )
                    if action == 0:
                        transaction.delete(NightChange, where)
                    elif action == 1:
                        transaction.update(NightChange, {"size": dice.random()}, where)
                    else:
                        gaps = dice.choices([0, 1, 2, None], k=3)
                        rows = (
                            NightChange(score_date=DAY, measure=f"{next(numbers):04}", gap_days=n)
                            for n in gaps
                        )
                        transaction.insert(*rows)
            states.append([vars(row) for row in target.find(NightChange)])
        results.append(states)
    assert results[0] == results[1]
    assert len(results[0][-1]) > 10


def test_a_kill_at_any_statement_leaves_the_old_night_or_the_new(database, monkeypatch):
    monkeypatch.setattr(manifest, "KEEP_HIDDEN", dt.timedelta(0))
    publish(database, "old")
    endings = set()
    for statements in itertools.count():
        try:
            with killed_after(statements):
                publish(database, "new")
            break
        except Killed:
            database.state.engine.dispose()  # as the death of a process ends its transactions
            at_once = shown(database)
        with Runs(database, "{}").lock("score"):
            endings.add((at_once, shown(database)))
        publish(database, "old")
        assert shown(database) == "old"
    assert endings == {("old", "old"), ("old", "new"), ("new", "new")}
    publish(database, "last")
    assert stored(database) == {"new", "last"}


def test_of_two_changes_at_once_only_the_later_commits(database):
    with pytest.raises(ChurnError, match="Another run began"), database.transaction() as transaction:
        write_night(transaction, "stalled")
        publish(database, "next")
    assert (shown(database), stored(database)) == ("next", {"next"})


def test_two_copies_of_the_state_cannot_double_a_night(database, tmp_path):
    database.state.close()
    (tmp_path / "copy").mkdir()
    shutil.copy(tmp_path / "state.db", tmp_path / "copy")
    url = database.warehouse.url.render_as_string(hide_password=False)
    with pytest.raises(ChurnError, match="another copy of the state"), database.transaction() as transaction:
        write_night(transaction, "here")
        publish(open_tables(Warehouse(url, folder=tmp_path / "copy"), "shop"), "there")
    assert shown(database) == "there"


def test_replaced_rows_stay_for_queries_under_way_but_not_when_erased(database):
    for name in ("first", "second", "third"):
        publish(database, name)
    assert (shown(database), stored(database)) == ("third", {"first", "second", "third"})
    with database.transaction() as transaction:
        transaction.erase(Score, database.columns(Score).customer_id == 1)
    left = database.warehouse.rows(sa.text("SELECT DISTINCT customer_id FROM churn_scores_rows ORDER BY 1"))
    assert left == [(0,), (2,)]


def test_an_upgrade_adds_columns_and_keeps_rows_grants_and_views(database):
    publish(database, "kept")
    with database.warehouse.transaction() as connection:
        run_sql(connection, "ALTER TABLE churn_changes_rows DROP COLUMN size CASCADE")
        run_sql(connection, "GRANT SELECT ON churn_scores TO pg_monitor")
        run_sql(connection, "CREATE VIEW mine AS SELECT customer_id FROM churn_current")
    with database.transaction() as transaction:
        transaction.update(Owner, {"layout": "old"})
    assert open_tables(database.warehouse, "shop").find(NightChange) == []
    assert shown(database) == "kept"
    kept = "SELECT count(*), has_table_privilege('pg_monitor', 'churn_scores', 'SELECT') FROM mine"
    assert database.warehouse.rows(sa.text(kept)) == [(3, True)]


def test_dropping_the_tables_leaves_nothing(database):
    drop_tables(database)
    for place in (database.warehouse, database.state):
        inspector = sa.inspect(place.engine)
        assert inspector.get_table_names() + inspector.get_view_names() == []
