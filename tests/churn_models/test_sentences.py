"""Reasons in plain words. Most tests give the SHAP values themselves, so that no model is trained."""

import datetime as dt
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from churn_models import Bundle, DataError, Encoder
from churn_models.arrays import sigmoid
from churn_models.data.rows import Rows
from churn_models.reasons.explainer import LONGEST_SENTENCE, Explainer
from churn_models.reasons.groups import group_columns
from churn_models.reasons.labels import plain_label
from churn_models.reasons.norms import Norms
from churn_models.reasons.units import Unit
from tests.churn_models.simulated import customers

ROWS, DAY = 4000, dt.date(2026, 3, 1)


class Case:
    def __init__(self, frame, labels, card=None):
        self.frame, self.card, self.encoder = frame, card or {}, Encoder().fit(frame)
        rows = Rows.build(self.encoder.transform(frame, DAY), self.encoder.level_counts_, labels.astype(int))
        self.norms = Norms.learn(self.encoder.columns_, rows)

    def explainer(self, hidden=(), wording=None, currency="", norms=None):
        return Explainer(
            self.encoder.columns_, norms or self.norms, self.card, hidden, wording or {}, currency
        )

    def say(self, columns, **options):
        """The sentences for one customer, from the (value, SHAP value) of some columns."""
        row = self.frame.iloc[:1].assign(**{name: [value] for name, (value, _) in columns.items()})
        shap = np.array([[columns.get(name, (0, 0.0))[1] for name in self.frame]], float)
        said = self.explainer(**options).sentences(self.encoder.transform(row, DAY), shap)
        return [text for texts in said.values() if (text := texts[0].as_py())]


@pytest.fixture(scope="module")
def case():
    random = np.random.default_rng(0)
    tickets, tenure = random.poisson(0.5, ROWS), random.integers(1, 73, ROWS)
    contract = random.choice(["Yearly", "Monthly", "Unknown"], ROWS, p=[0.65, 0.25, 0.1])
    has_internet = random.random(ROWS) < 0.75
    add_ons = np.where(has_internet, random.choice(["Yes", "No"], (2, ROWS)), "No internet service")
    frame = pd.DataFrame(
        {
            "support_tickets_90d": tickets,
            "tenure": tenure,
            "TotalCharges": tenure * random.uniform(50, 70, ROWS),
            "Contract": contract,
            "OnlineSecurity": add_ons[0],
            "TechSupport": add_ons[1],
            "noise": random.normal(size=ROWS),
        }
    )
    margins = tickets - tenure / 20 + (contract != "Yearly") + 0.7 * (add_ons == "No").sum(axis=0) - 1.5
    return Case(frame, random.random(ROWS) < sigmoid(margins))


@pytest.mark.parametrize(
    ("name", "usual", "value", "sentence"),
    [
        ("support_tickets_90d", 0, 3, "3 support tickets in 90 days (typical: 0)"),
        ("NumOfProducts", 2, 1, "1 product (typical: 2)"),
        ("logins_last_30d", 12, 0, "No logins in the last 30 days (typical: 12)"),
        ("Total_Trans_Ct", 70, 1200, "1,200 transactions (typical: 70)"),
        ("days_since_last_login", 5, 27, "27 days since last login (typical: 5)"),
        ("tenure_months", 30, 1, "Tenure: 1 month (typical: 30)"),
        ("MonthlyCharges", 60, 29.85, "Monthly charges: 29.85 (typical: 60)"),
        ("BALANCE", 900, 125510.82, "Balance: 125,511 (typical: 900)"),
        ("Avg_Utilization_Ratio", 0.2, 0.8731, "Average utilization ratio: 87% (typical: 20%)"),
        ("discount_pct", 5, 30, "Discount percent: 30% (typical: 5%)"),
        ("IsActiveMember", 1, 0, "Active member: no"),
        ("auto_renew_flag", True, False, "Auto renew: no"),
        ("Int'l Plan?", "n", "y", "International plan: yes"),
        ("Gender", "M", "F", "Gender: F"),
        ("signup_year", 2015, 2024, "Signup year: 2024"),
        (
            "last_login_at",
            DAY - dt.timedelta(3),
            DAY - dt.timedelta(40),
            "Last login: 40 days ago (typical: 3)",
        ),
        ("contract_end_date", DAY + dt.timedelta(200), DAY + dt.timedelta(1), "Contract end: in 1 day"),
        ("días_sin_comprar", 4, 30, "días sin comprar: 30 (typical: 4)"),
        ("月額料金", 4000, 9800, "月額料金: 9,800 (typical: 4,000)"),
        ("{0.__class__}é", "a", "{value}", "{0. class }é: {value}"),
    ],
)
def test_a_users_column_reads_well_by_default(name, usual, value, sentence):
    labels = np.arange(200) < 50
    one = Case(pd.DataFrame({name: [value if churned else usual for churned in labels]}), labels)
    assert one.say({name: (value, 1)}) == [sentence]


@pytest.mark.parametrize(
    ("unit", "numbers", "texts"),
    [
        (Unit(), [0.45512, -1e-9, 23.9312, 1e30], ["0.46", "0", "24", "1e+30"]),
        (Unit("days"), [23.93, 2.46], ["24", "2.5"]),
        (Unit("share"), [0.0031, 0.5, 12.5], ["0.3%", "50%", "1,250%"]),
        (Unit("amount", "€"), [3.5, -1234.56], ["€3.50", "-€1,235"]),
        (Unit("amount", "CHF"), [20], ["20 CHF"]),
    ],
)
def test_numbers_have_few_digits(unit, numbers, texts):
    assert unit.written(unit.rounded(np.array(numbers, float)).tolist()) == texts


def test_columns_that_say_the_same_are_one_reason_with_their_sum(case):
    groups = [{case.encoder.names_[column] for column in group} for group in case.explainer().groups]
    assert [one for one in groups if len(one) > 1] == [
        {"tenure", "TotalCharges"},
        {"OnlineSecurity", "TechSupport"},
    ]
    said = case.say(
        {
            "support_tickets_90d": (3, 0.5),
            "tenure": (2, 0.3),
            "TotalCharges": (120.5, 0.4),
            "OnlineSecurity": ("No", 0.1),
            "TechSupport": ("No", 0.2),
        }
    )
    assert [text.partition(" (")[0] for text in said] == [
        "Tenure: 2",
        "3 support tickets in 90 days",
        "Tech support: no",
    ]


def test_a_chain_of_alike_columns_is_not_one_group():
    links = [(0, 1, 1.2), (1, 2, 1.1), (0, 2, 0.6)]
    assert group_columns({0: "", 1: "", 2: "", 3: "topic", 4: "topic"}, links) == [[0, 1], [2], [3, 4]]


@pytest.mark.parametrize(
    "unusable",
    [
        {"tenure": (None, 1)},
        {"Contract": (None, 1)},
        {"Contract": ("Unknown", 1)},
        {"Contract": ("never seen", 1)},
        {"tenure": (70, 0.1)},  # on the good side
        {"noise": (0.01, 0.1)},
        {"tenure": (2, 0.01)},  # too small beside the tickets
    ],
)
def test_what_explains_nothing_gives_way_to_the_next_reason(case, unusable):
    said = case.say({**unusable, "support_tickets_90d": (2, 0.5), "TechSupport": ("No", 0.09)})
    assert said == ["2 support tickets in 90 days (typical: 0)", "Tech support: no"]


def test_a_hidden_or_missing_column_adds_nothing_to_its_group(case):
    columns = {"tenure": (2, 2), "TotalCharges": (120, 0.2), "Contract": ("Monthly", 0.5)}
    for said in (case.say(columns, hidden=["TENURE"]), case.say({**columns, "tenure": (None, 2)})):
        assert said[0] == "Contract: Monthly (typical: Yearly)"
        assert [text.partition(" (")[0] for text in said[1:]] == ["Total charges: 120"]
    assert case.say(columns, hidden=list(case.frame)) == []


@pytest.mark.parametrize(
    ("own", "tickets", "sentence"),
    [
        ({"label": "Calls for help"}, 3, "Calls for help: 3 (typical: 0)"),
        ({"label": "Help", "unit": "calls"}, 1, "Help: 1 call (typical: 0)"),
        ({"label": "Owed", "unit": "$"}, 3, "Owed: $3 (typical: $0)"),
        ({"unit": "calls", "template": "Made {value} {unit} (most: {typical})"}, 1, "Made 1 call (most: 0)"),
        ({"template": "Rang {value} times (most: {typical})"}, 0, "Rang 0 times"),
        ({"label": "{x}", "template": "{{=0}} {label}\n100%s"}, 3, "{=0} {x} 100%s"),
        ({"label": "x" * 80, "template": "{label}" * 20}, 3, "x" * (LONGEST_SENTENCE - 1) + "…"),
    ],
)
def test_users_can_give_a_label_a_unit_or_a_template(case, own, tickets, sentence):
    norms = Norms([replace(norm, risks=[]) for norm in case.norms.columns])
    said = case.say({"support_tickets_90d": (tickets, 1)}, wording={"Support_Tickets_90d": own}, norms=norms)
    assert said == [sentence]


@pytest.mark.parametrize(
    "template",
    [
        "{value.__class__}",
        "{value!r}",
        "{value:>999999}",
        "{}",
        "{",
        "{TotalCharges}",
        "{>0}",
        " ",
        "x" * 161,
    ],
)
def test_a_bad_template_is_refused_by_name(case, template):
    with pytest.raises(DataError, match="wording of 'tenure', a template"):
        case.explainer(wording={"tenure": {"template": template}})


def test_a_model_without_norms_still_gives_sentences(case):
    said = case.say(
        {"TotalCharges": (1234.5678, 1), "Contract": ("Monthly", 0.5), "noise": (1, 0.1)}, norms=Norms()
    )
    assert said == ["Total charges: 1,235", "Contract: Monthly"]


def test_labels_are_plain_and_short():
    card = {"features": {"recency_days": {"label": "Days since the last order"}}}
    labels = [
        plain_label(name, card) for name in ("recency_days", "Churn?", "StreamingTV", "Kündigungs_Frist")
    ]
    assert labels == ["Days since the last order", "Churn", "Streaming TV", "Kündigungs Frist"]
    assert len(plain_label("word_" * 100, {})) == 80


def test_a_trained_bundle_keeps_its_wording_and_names_the_planted_cause(trained, tmp_path):
    frame = customers(300, seed=1)[0]
    trained.bundle.save(tmp_path)
    bundle = Bundle.load(tmp_path)
    said = bundle.sentences(frame, ids=frame.index)
    assert bundle.norms == trained.bundle.norms
    assert json.loads((tmp_path / "card.json").read_text())["labels"]["complaints"] == "Complaints"
    assert set(said.loc[frame["complaints"] == 3, "why_1"]) == {"3 complaints (typical: 1)"}
    assert not said.stack().str.contains("yearly|missing|nan|No complaints").any()
    for rows in ([], [7], [299, 0, 5]):
        pd.testing.assert_frame_equal(bundle.sentences(frame.iloc[rows], ids=rows), said.iloc[rows])
    with pytest.raises(DataError, match="wording for 'complains'"):
        bundle.sentences(frame, wording={"complains": {"label": "Complaints"}})
