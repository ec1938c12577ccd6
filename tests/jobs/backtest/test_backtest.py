"""Whole replays, checked against the raw rows."""

import datetime as dt
import hashlib
import re
import uuid
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from churn_jobs.backtest import backtest
from churn_jobs.backtest.page import write_page
from churn_jobs.backtest.past import open_past
from churn_jobs.project import Project
from churn_jobs.retrain import retrain
from churn_jobs.score import score
from churn_jobs.snapshot.staging import remove_leftovers, staging_folder
from tests.support.commands import churn
from tests.support.inboxes import webhook
from tests.support.projects import execute, put_table, subscribers, write_project
from tests.support.projects_from_files import load_text, start_project
from tests.support.raw_tables import EVENTS, csv, day, purchases, purchases_csv

ROWS = purchases(300, -300, 0)
QUICK = "\n[model]\ntrials = 0\nepochs = 1\n"
POLICY = '\n[retention]\nmax_contacts = 12\ncooldown_days = 20\ncurrency = "<EUR>"\n'
DATES = [day(offset) for offset in (-56, -42, -28)]  # the data ends within the last one's horizon


def new_project(folder, content, *options, settings=POLICY, **where):
    start_project(folder, content, *options, **where)
    with (folder / "churn.toml").open("a") as file:
        file.write(QUICK + settings)
    return closing(Project.open(folder))


def replay_purchases(folder, rows):
    with new_project(folder, purchases_csv(rows), *EVENTS, table="orders") as project:
        return backtest(project, DATES[0], DATES[-1], every=14)


@pytest.fixture(scope="module")
def result(tmp_path_factory, spark):
    return replay_purchases(tmp_path_factory.mktemp("purchases"), ROWS)


def test_the_figures_are_those_of_the_raw_rows(result):
    def churned(who, date):
        return not any(str(w) == who and 0 <= (day(offset) - date).days < 30 for w, offset, _ in ROWS)

    for one in result.dates[:2]:
        listed = result.contacts[result.contacts.date.dt.date == one.date].groupby("list").customer_id
        assert {name: figures.churners for name, figures in one.lists.items()} == {
            name: sum(churned(who, one.date) for who in ids) for name, ids in listed
        }
        assert set(one.lists) == {"model", "rule", "random"}
        assert min(one.auc.values()) > 0.6
    assert result.totals["model"].churners > result.totals["random"].churners
    assert result.totals["model"].worth.value > 0


def test_every_list_keeps_to_the_budget_and_the_cooldown(result):
    sizes = result.contacts.groupby(["date", "list"]).size().unstack()
    assert sizes.shape == (3, 3)
    assert sizes.model.max() == 12
    assert sizes.eq(sizes.model, axis=0).all(axis=None)
    gaps = result.contacts.groupby(["list", "customer_id"]).date.diff().dropna()
    assert set(gaps.dt.days) == {28}  # some come back, but none after 14 days


def test_a_date_with_no_outcome_yet_is_named_and_not_counted(result, tmp_path):
    *mature, last = result.dates
    assert (last.contacts > 0, last.lists, last.why_no_figures) == (True, {}, "no outcome yet")
    assert result.totals["model"].contacts == sum(one.contacts for one in mature)

    write_page(result, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("No outcome yet") == 1
    assert "no purchase for 30 days" in page
    assert "&lt;EUR&gt;" in page
    assert "<EUR>" not in page


@pytest.mark.slow
def test_another_future_gives_the_same_lists_and_values(result, tmp_path):
    """After the second date, other customers buy, and for far more."""
    past = [row for row in ROWS if row[1] < -42]
    future = [((who + 7) % 300, offset, 9 * paid) for who, offset, paid in ROWS if offset >= -42]
    other = replay_purchases(tmp_path, past + future)

    ours, theirs = (one.contacts[one.contacts.date.dt.date <= day(-42)] for one in (result, other))
    pd.testing.assert_frame_equal(*(one.drop(columns=["churned", "repeat"]) for one in (ours, theirs)))
    assert not ours.churned.equals(theirs.churned)


@pytest.mark.slow
def test_it_changes_nothing_sends_no_alert_and_needs_no_lock(tmp_path, spark, new_url):
    """On the user's own SQL, over a labelled table with one half-loaded date. Its snapshot has the label too."""

    def contents():
        with project.warehouse.engine.connect() as connection:
            dump = list(connection.connection.driver_connection.iterdump())
        files = (path for path in tmp_path.rglob("*") if path.is_file() and path.name != "backtest.html")
        return dump, {path: hashlib.sha256(path.read_bytes()).digest() for path in files}

    url, dates = new_url("sqlite"), [day(offset) for offset in range(-140, 1, 14)]
    columns = ["id", "contract", "tenure", "complaints", "churned"]
    tables = [subscribers(300, seed)[columns].assign(day=str(date)) for seed, date in enumerate(dates)]
    tables[-2] = tables[-2][:100]
    put_table(url, "t", pd.concat(tables))
    with webhook() as hook:
        project = write_project(
            tmp_path,
            url,
            snapshot="SELECT * FROM t WHERE day = :score_date",
            training="SELECT * FROM t",
            data={"date": "day", "horizon_days": 14},
            retention={"max_contacts": 30, "control_share": 0.2},
            alerts={"urls": [hook.url]},
        )
        retrain(project, as_of=dates[-3])
        list(score(project, [dates[-3]]))
        hook.messages.clear()
        with project.store.runs.lock("score"), project.store.runs.lock("retrain"):
            before = contents()
            output = churn(tmp_path, "backtest", "--from", dates[-3], "--to", dates[-1], "--every", 14)
            assert contents() == before
        assert hook.messages == []

    assert f"{dates[-2]} was refused: " in output
    assert re.search(rf"{dates[-1]} +30 +no outcome yet", output)
    model, random = re.search(r"lists, (\d+) would have churned.*a random list (\d+)", output, re.S).groups()
    assert int(model) > int(random)
    assert "Churn means: churned = true within 14 days" in output
    assert "may really have been contacted" in output
    assert "Of 100 contacts" in (tmp_path / "backtest.html").read_text()


@pytest.mark.exhaustive
def test_subscriptions_with_retrains_and_a_monthly_budget(tmp_path, spark, any_url):
    rng, rows = np.random.default_rng(0), []
    for who in range(2500):
        start, plan = int(rng.integers(-600, 0)), rng.choice(["basic", "pro"])
        end = start + 1 + int(rng.exponential(100 if plan == "basic" else 900))
        rows.append((uuid.UUID(int=who + 2**127), day(start), day(end) if end < 0 else None, 10, plan))
    options = ["--id", "who", "--start", "began", "--end", "ended", "--amount", "price", "--column", "plan"]
    policy = '\n[retention]\nmax_contacts = 100\nbudget_period = "month"\n'
    content = csv("who,began,ended,price,plan", *rows)
    with new_project(tmp_path, content, *options, settings=policy, url=any_url) as project:
        if any_url.startswith("postgresql"):
            execute(project, "ALTER TABLE t ALTER who TYPE uuid USING who::uuid")
        first = dt.date(2025, 11, 3)
        result = backtest(project, first, dt.date(2025, 12, 1), every=14, retrain_every=28)
        assert sa.inspect(project.warehouse.engine).get_table_names() == ["t"]

    assert [training.as_of for training in result.trainings] == [first, dt.date(2025, 12, 1)]
    assert [one.contacts for one in result.dates] == [100, 0, 100]
    assert result.totals["model"].per_100.value > result.totals["random"].per_100.value
    assert result.churn_meaning.startswith("the subscription ends within 30 days")


def test_a_past_date_has_the_feeds_that_it_had_then(tmp_path):
    with new_project(tmp_path, purchases_csv(ROWS[:3000]), *EVENTS) as project:
        load_text(tmp_path, csv("who,plan", (1, "basic"), (2, "pro")), table="plans")
        churn(tmp_path, "add", "plans", "--id", "who", "--column", "plan")
    with closing(Project.open(tmp_path)) as project, open_past(project, ()) as past:
        for date in (day(-400), day(-100), day(5)):
            assert past.on(date).queries.feeds(date) == project.queries.feeds(date)
            assert past.on(date).queries.label_reach(date) == project.queries.label_reach(date)


def test_a_killed_backtests_folder_is_removed_and_a_running_ones_is_kept(tmp_path):
    with new_project(tmp_path, purchases_csv(ROWS[:3000]), *EVENTS) as project:
        with open_past(project, ()) as running, staging_folder(project, "backtest") as killed:
            (killed / "in-use.lock").touch()
            remove_leftovers(project, "backtest")
            assert (running.staging.exists(), killed.exists()) == (True, False)
        assert not running.staging.exists()
