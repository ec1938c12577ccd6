"""The sentences of generated features, and the wording in churn.toml."""

from contextlib import closing

import numpy as np
import pytest

from churn_jobs.errors import UsageError
from churn_jobs.project import Project
from churn_jobs.settings import read_settings
from churn_jobs.settings.sources import Source
from churn_jobs.settings.wording import label_of
from churn_jobs.sources.definitions import Described
from churn_jobs.sources.wording import Nouns
from churn_models.data.columns import Column
from churn_models.reasons.explainer import Explainer
from churn_models.reasons.norms import Norm, Norms
from churn_models.reasons.templates import Template

SETTINGS = """
name = "shop"
[data]
id = "who"
label = "churned"
date = "day"
horizon_days = 30
source = "orders"
[sources.orders]
table = "orders"
id = "who"
time = "at"
amount = "paid"
columns = ["product_id", "{kind}", "is_gift", "weight"]
types = {product_id = "key", "{kind}" = "text", is_gift = "boolean", weight = "number"}
levels = {"{kind}" = ["{odd"]}
[sources.support_tickets]
table = "tickets"
id = "who"
time = "at"
prefix = "tickets_"
columns = ["closed_at"]
types = {closed_at = "timestamp"}
[sources.plans]
table = "plans"
id = "who"
start = "at"
amount = "mrr"
prefix = "plans_"
"""


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wording")
    (folder / "churn.toml").write_text(SETTINGS)
    (folder / "warehouse.db").touch()
    with closing(Project.open(folder)) as project:
        offered = project.queries.features()
    return {
        name: Described.model_validate(one, from_attributes=True).model_dump()
        for name, one in offered.items()
    }


def say(features, values, hidden=(), typical=0):
    """The model has only the columns in `values`, and each raises the risk alike."""
    columns, norms = [Column(name, "number") for name in values], Norms([Norm(typical)] * len(values))
    explainer = Explainer(columns, norms, {"features": features}, hidden, {}, "$")
    said = explainer.sentences(np.array([list(values.values())], float), np.ones((1, len(values))))
    return [text for texts in said.values() if (text := texts[0].as_py())]


@pytest.mark.parametrize(
    ("values", "sentence"),
    [
        ({"tickets_events_90d": 3}, "3 support tickets in 90 days (typical: 0)"),
        (
            {"tickets_events_30d": 1, "tickets_events_decayed_90d": 2.2},
            "1 support ticket in 30 days (typical: 0)",
        ),
        ({"tickets_recency_days": 1}, "Last support ticket 1 day ago (typical: 0)"),
        ({"tickets_before_closed_at": 2}, "2 support tickets not closed yet (typical: 0)"),
        ({"active_days_90d": 1}, "Bought on 1 of the last 90 days (typical: 0)"),
        ({"weight_last": 12}, "Latest weight per order: 12 (typical: 0)"),
        ({"events_30d": 0}, "No orders in 30 days"),
        ({"spend_90d": 1234.5}, "Spent $1,234 in 90 days (typical: $0)"),
        ({"spend_vs_usual_30d": 0.4}, "Spend in the last 30 days: 60% below their usual"),
        ({"recency_vs_usual_gap": 2.34}, "No orders for 2.3 times their usual gap"),
        ({"plans_last_amount_change": -20}, "MRR went down by $20 with the newest plan"),
    ],
)
def test_generated_features_have_their_own_words(features, values, sentence):
    assert say(features, values) == [sentence]


def test_a_second_feature_is_named_only_where_it_is_known_shown_and_makes_sense(features):
    values = {"recency_days": 27, "recency_vs_usual_gap": 1.13, "usual_gap_days": 23.93}
    assert "Last bought 27 days ago, usually every 24" in say(features, values)
    alone = "Last bought 27 days ago (typical: 5)"
    assert say(features, values, hidden=["usual_gap_days"], typical=5) == [alone]
    assert say(features, {**values, "usual_gap_days": np.nan}, typical=5) == [alone]
    assert alone in say(features, {**values, "recency_vs_usual_gap": 0.3, "usual_gap_days": 90}, typical=5)
    assert "27" not in str(say(features, values, hidden=["recency_days"]))


def test_a_silence_is_said_once_for_each_source(features):
    values = {"events_7d": 0, "spend_7d": 0, "spend_vs_usual_30d": 0, "recency_days": 40, "usual_gap_days": 6}
    said = say(features, {**values, "tickets_events_30d": 0}, typical=6)
    assert said[0] == "Last bought 40 days ago, usually every 6"
    assert [text for text in said if text.startswith("No ")] == ["No support tickets in 30 days (typical: 6)"]


def test_a_count_speaks_for_the_recent_rows_of_another_source(features):
    values = {"tickets_recency_days": 29, "tickets_active_days_90d": 2}
    assert len(say(features, values)) == 1
    assert say(features, {**values, "tickets_events_90d": 3}) == ["3 support tickets in 90 days (typical: 0)"]


def test_no_spend_gives_way_to_an_amount_and_is_compared_with_nothing(features):
    assert say(features, {"spend_7d": 0}, typical=21) == ["No spend in 7 days"]
    assert say(features, {"spend_7d": 0, "spend_90d": 5}, typical=21) == [
        "Spent $5 in 90 days (typical: $21)"
    ]


def test_buying_more_is_no_reason_but_more_tickets_are(features):
    values = {"spend_vs_usual_30d": 4.6, "events_trend_30d": 2, "tickets_events_vs_usual_30d": 3}
    assert say(features, values) == ["Support tickets in the last 30 days: 200% above their usual"]


@pytest.mark.parametrize(
    ("name", "key", "counted"),
    [("sales", "basket_id", "sale lines"), ("orders", "order_id", "orders"), ("sales", "store_id", "sales")],
)
def test_the_lines_of_a_basket_are_not_counted_as_purchases(name, key, counted):
    source = Source(table="t", id="who", time="at", amount="paid", columns=[key], types={key: "key"})
    assert Nouns.of(name, source).counted == counted


def test_every_generated_feature_can_be_said(features):
    for name, feature in features.items():
        assert all(Template.parse(text).other_columns <= features.keys() for text in feature["templates"]), (
            name
        )
        (sentence,) = say(features, {name: 4}, typical=2) or say(features, {name: -4}, typical=2)
        assert "_" not in sentence + feature["label"]


@pytest.mark.parametrize(
    ("name", "amount", "nouns"),
    [
        ("fct_order", "total", Nouns("orders", "order", True)),
        ("work_orders", "cost", Nouns("work orders", "work order", False)),
        ("transactions", "sales_value", Nouns("transactions", "transaction", True)),
        ("transactions", "amount", Nouns("transactions", "transaction", False)),
        ("usage", None, Nouns("usage events", "usage event", False)),
    ],
)
def test_rows_are_purchases_only_where_the_names_say_so(name, amount, nouns):
    assert Nouns.of(name, Source(table="t", id="who", time="at", amount=amount)) == nouns


def test_the_settings_give_labels_and_refuse_a_bad_template(tmp_path):
    file = tmp_path / "churn.toml"
    file.write_text(SETTINGS + '[reasons.Tenure]\nlabel = "Months with us"\n')
    reasons = read_settings(file).reasons
    assert [label_of(name, {}, reasons) for name in ("tenure", "PlanType")] == ["Months with us", "Plan type"]
    file.write_text(SETTINGS + '[reasons.tenure]\ntemplate = "{value.real} months"\n')
    with pytest.raises(UsageError, match=r"reasons\.tenure\.template.*cannot hold \{value\.real\}"):
        read_settings(file)
