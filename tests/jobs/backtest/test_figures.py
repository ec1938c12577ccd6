import numpy as np
import pandas as pd
import pytest

from churn_jobs.backtest.figures import figures_of, lead_over_rule, mark_repeats
from churn_jobs.settings import Settings

SETTINGS = Settings(name="shop", data={"id": "id", "label": "churned", "date": "at", "horizon_days": 30})


def contacts(name, ids, churned, days=0, value=100.0):
    return pd.DataFrame(
        {
            "date": pd.Timestamp("2026-01-01") + pd.to_timedelta(days, "D"),
            "list": name,
            "customer_id": ids,
            "churned": pd.array(churned, "boolean"),
            "customer_value": value,
            "offer_cost": 5.0,
            "acceptance_rate": 0.5,
        }
    )


def test_a_churner_who_is_reached_twice_costs_twice_and_counts_once():
    ids, churned, days = [1, 1, 1, 2, 3], [True, True, True, False, None], [0, 7, 60, 0, 0]
    lists = [contacts(name, ids, churned, days) for name in ("model", "rule", "random")]
    for figures in figures_of(mark_repeats(pd.concat(lists, ignore_index=True), SETTINGS)).values():
        assert (figures.contacts, figures.churners, figures.repeats) == (4, 2, 1)
        assert (figures.per_100.value, figures.worth.value) == (50, 200)
        assert figures.profit.value == pytest.approx(200 * 0.5 - 4 * 5)


def test_the_intervals_hold_though_customers_recur_and_the_lists_overlap():
    rng, ids, held = np.random.default_rng(0), np.repeat(np.arange(150), 4), []
    for _ in range(80):
        churns = rng.random(200) < 0.3
        lists = [
            contacts(name, ids + shift, churns[ids + shift])
            for name, shift in (("model", 0), ("rule", 30), ("random", 50))
        ]
        rows = pd.concat(lists, ignore_index=True).assign(repeat=False)
        rate, lead = figures_of(rows)["model"].per_100, lead_over_rule(rows, "churners")
        held.append((rate.low < 30 < rate.high, lead.low < 0 < lead.high))
        assert lead.high - lead.low < rate.high - rate.low
    assert np.mean(held, axis=0).min() > 0.88
