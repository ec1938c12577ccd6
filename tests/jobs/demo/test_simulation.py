import datetime as dt
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pytest

from churn_jobs.demo.scenario import HORIZON_DAYS, Scenario
from churn_jobs.demo.simulation import Simulation

END = dt.date(2026, 6, 1)
MIDWAY = END - dt.timedelta(weeks=20)
SCENARIO = Scenario(end=END, customers=2000)


def history(scenario, *, contact_everyone_on=None):
    simulation = Simulation(scenario)
    if contact_everyone_on:
        simulation.advance_to(contact_everyone_on)
        simulation.contact(simulation.people.ids)
    simulation.advance_to(END)
    return pa.Table.from_batches(simulation.snapshots()).to_pandas()


@pytest.fixture(scope="module")
def rows():
    return history(SCENARIO)


def test_the_seed_decides_everything(rows):
    pd.testing.assert_frame_equal(history(SCENARIO), rows)
    assert not history(replace(SCENARIO, seed=1)).equals(rows)


def test_eighteen_months_of_a_growing_business(rows):
    sizes = rows.groupby("snapshot_date").size()
    assert (sizes.index[-1], len(sizes)) == (END, 79)
    assert sizes.iloc[-1] == pytest.approx(2000, rel=0.1)
    assert sizes.iloc[-1] > 1.15 * sizes.iloc[0]
    assert not rows.duplicated(["customer_id", "snapshot_date"]).any()
    assert 0.05 < rows.age.isna().mean() < 0.2


def test_the_label_says_who_is_gone_a_horizon_later_and_is_null_until_then(rows):
    horizon = dt.timedelta(days=HORIZON_DAYS)
    then, later = (rows[rows.snapshot_date == day] for day in (MIDWAY, MIDWAY + horizon))
    assert (then.churned == ~then.customer_id.isin(later.customer_id)).all()
    assert (rows.churned.isna() == (rows.snapshot_date > END - horizon)).all()


def test_behaviour_drives_churn(rows):
    for at_risk in (rows.failed_payments_90d > 0, rows.hours_watched_28d < 10, rows.support_tickets_90d > 1):
        assert rows.churned[at_risk].mean() > 1.8 * rows.churned[~at_risk].mean()


def test_a_contact_lowers_churn_only_where_an_effect_is_planted(rows):
    contacted = history(SCENARIO, contact_everyone_on=MIDWAY)
    rates = [frame.churned[frame.snapshot_date == MIDWAY].mean() for frame in (contacted, rows)]
    assert rates[0] / rates[1] == pytest.approx(0.5, abs=0.15)
    assert history(replace(SCENARIO, campaign_effect=0), contact_everyone_on=MIDWAY).equals(rows)


def test_planted_drift_moves_one_column_from_its_date_on(rows):
    changed = history(replace(SCENARIO, drift_from=MIDWAY)).compare(rows)
    assert set(changed.columns.get_level_values(0)) == {"buffering_minutes"}
    assert rows.snapshot_date[changed.index].min() == MIDWAY
