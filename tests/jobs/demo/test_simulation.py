import copy
import datetime as dt

import pandas as pd
import pytest

from churn_jobs.demo.simulation import Simulation

END = dt.date(2026, 6, 1)
MIDWAY = END - dt.timedelta(weeks=20)


def tables(simulation, day=END):
    rows = simulation.advance_to(day) | simulation.overwritten_tables()
    return {name: table.to_pandas().set_index("customer_id") for name, table in rows.items()}


def test_the_seed_decides_everything():
    first, again, other = (tables(Simulation(END, 300, seed)) for seed in (0, 0, 1))
    assert all(first[name].equals(again[name]) and not first[name].equals(other[name]) for name in first)


def test_the_tables_hold_only_the_past_of_about_as_many_subscribers_as_asked_for():
    rows = tables(Simulation(END, 2000))
    subscriptions, sessions = rows["subscriptions"], rows["sessions"]
    assert subscriptions.ended_on.isna().sum() == pytest.approx(2000, rel=0.1)
    assert (
        max(subscriptions.started_on.max(), subscriptions.ended_on.dropna().max(), sessions.watched_on.max())
        < END
    )
    assert (sessions.watched_on > subscriptions.started_on[sessions.index]).all()


def test_a_call_keeps_some_does_nothing_for_others_and_drives_the_rest_away():
    alone = Simulation(END, 20_000)
    before = tables(alone, MIDWAY)
    called = copy.deepcopy(alone)
    called.contact(called.people.ids)
    present = before["subscriptions"].ended_on.isna()
    outcomes = pd.DataFrame(
        {
            name: tables(world, MIDWAY + dt.timedelta(weeks=4))["subscriptions"].ended_on.notna()
            for name, world in (("alone", alone), ("called", called))
        }
    ).loc[present.index[present]]

    def churn(ids):
        return outcomes[outcomes.index.isin(ids)].mean()

    bundled = before["accounts"].query("channel == 'Phone bundle'").index
    recent = before["tickets"].opened_on > MIDWAY - dt.timedelta(weeks=8)
    troubled = churn(recent.index[recent].difference(bundled))
    idle = before["sessions"].groupby("customer_id").hours.last() < 1.2
    bored = churn(idle.index[idle].difference(bundled).difference(before["tickets"].index))
    assert troubled.called < 0.4 * troubled.alone
    assert churn(bundled).called > 1.7 * churn(bundled).alone
    assert bored.alone > 1.5 * outcomes.alone.mean() and bored.called == pytest.approx(bored.alone, rel=0.05)
