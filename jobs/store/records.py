"""Our tables, each as the type of its rows. This is also the data dictionary.

It gives the column comments, docs/reference/tables.md and the dbt sources. The tables themselves are made by
sql/migrations, and a test keeps the two alike.
"""

import datetime as dt
import json
from decimal import Decimal
from typing import Any

from ..warehouse.types import ExactText, IdType
from .tables import DIGEST, SMALL, WORD, Record, holds

CustomerId = int | Decimal | str

SCORE_DATE = "The date scored.", None
RUN_ID = "The run, in churn_runs.", WORD
MODEL_VERSION = "The model, in churn_models.", SMALL
CUSTOMER_ID = "The source table's id, in its own type.", None
FEATURE = "The source column.", ExactText
CHURN_PROBABILITY = "The calibrated blend of both models: the one to use.", None
EXPECTED_PROFIT = "The chance that a contact keeps them x customer value - offer cost, flagged or not.", None
EXPECTED_CHURNERS = "Sum of probabilities, over those who have not already churned.", None
REVENUE_AT_RISK = "Sum of probability x customer value, over those not already churned.", None
CAMPAIGN = "A digest of control_share, control_salt and campaign_start.", WORD


class Night(Record, table="churn_published"):
    """One row per published date, which appears together with its scores."""

    score_date: dt.date = holds(*SCORE_DATE)
    run_id: str = holds(*RUN_ID)
    model_version: int = holds(*MODEL_VERSION)
    published_at: dt.datetime = holds("When the date was published.")
    data_date: dt.date | None = holds("The newest data.date in the snapshot.")
    customers: int = holds("Customers scored.")
    flagged: int = holds("Customers flagged.")
    opted_out: int = holds("Rows marked do-not-contact.")
    typical_value: float | None = holds("The geometric mean of the positive customer values.")
    live: bool = holds("Whether its flags stand for contacts: not a backfill, not before the campaign.")
    is_open: bool = holds("Live, and within retention.open_days of the latest date, or in its budget period.")
    campaign: str | None = holds("The campaign with a control group that this night belongs to.", WORD)
    fingerprint: str = holds("A digest of the snapshot, to notice one that has not changed.", WORD)
    evaluated: bool = holds("Whether its outcomes have been measured.")
    pruned: bool = holds("Whether history.keep_days has removed its scores.")
    outcome_rows: int | None = holds("The sources' rows in its horizon when its outcomes were last measured.")
    held_out_auc: float | None = holds("The model's AUC at training.")

    @property
    def snapshot_date(self) -> dt.date:
        return self.data_date or self.score_date


class Score(Record, table="churn_scores", keys=2, for_bi=True):
    """One row per date and customer."""

    score_date: dt.date = holds(*SCORE_DATE)
    customer_id: CustomerId = holds(*CUSTOMER_ID)
    run_id: str = holds(*RUN_ID)
    model_version: int = holds(*MODEL_VERSION)
    churn_probability: float = holds(*CHURN_PROBABILITY)
    coattention_probability: float = holds("The CoAttention net's calibrated probability.")
    focal_probability: float = holds("The focal LightGBM's calibrated probability.")
    risk_percentile: float = holds("Share of that date's customers at this risk or lower; 100 is riskiest.")
    risk_tier: str = holds("low, medium, high or critical, by cut-offs fixed per model version.", WORD)
    customer_value: float | None = holds("retention.customer_value, or the estimate for data.value_days.")
    already_churned: bool = holds("The snapshot's label showed that the customer had churned.")
    contactable: bool = holds("Neither already churned nor marked do-not-contact.")
    segments: str | None = holds("The values of monitoring.segments, as a JSON object.")
    expected_profit: float | None = holds(*EXPECTED_PROFIT)
    uplift: float | None = holds(
        "The fall in churn probability that a contact causes; NULL where it is not known."
    )


class Flag(Record, table="churn_retention_flags", keys=2, for_bi=True):
    """One row per date and customer who is at risk (tier high or critical) or worth contacting."""

    score_date: dt.date = holds(*SCORE_DATE)
    customer_id: CustomerId = holds(*CUSTOMER_ID)
    run_id: str = holds(*RUN_ID)
    churn_probability: float = holds(*CHURN_PROBABILITY)
    retention_flag: bool = holds("Contact this customer.")
    status: str = holds(
        "flagged, control, cooldown, over_budget, unprofitable, no_value, untested, backfires or excluded.",
        WORD,
    )
    priority: int | None = holds("Place in that date's contact list, from 1; NULL if they cannot be on it.")
    expected_profit: float | None = holds(*EXPECTED_PROFIT)
    reason_1: str | None = holds("The column and value that raise the risk most.")
    reason_2: str | None = holds("The second reason, if any.")
    reason_3: str | None = holds("The third reason, if any.")
    why_1: str | None = holds("Why they are at risk, in plain words.")
    why_2: str | None = holds("A second sentence, about something else, if any.")
    why_3: str | None = holds("A third sentence, if any.")
    exploring: bool | None = holds("Listed at random, to learn what a contact does for such customers.")


class ReplacedFlag(Record, table="churn_replaced_flags", keys=2):
    """One row per flagged or control customer of a list that was replaced or withdrawn. They still cool down."""

    flagged_on: dt.date = holds("The date that they were chosen on.")
    customer_id: CustomerId = holds(*CUSTOMER_ID)


class Reason(Record, table="churn_reasons", keys=3, for_bi=True):
    """One row per date, flagged or control customer, and reason."""

    score_date: dt.date = holds(*SCORE_DATE)
    customer_id: CustomerId = holds(*CUSTOMER_ID)
    reason_rank: int = holds("1 is the strongest.", SMALL)
    feature: str = holds(*FEATURE)
    feature_value: str = holds("The customer's value in it.")
    contribution: float = holds("What it adds to the trees' log odds; always positive.")


class TierTotal(Record, table="churn_tier_totals", keys=2):
    """One row per date and tier. Kept when history is pruned."""

    score_date: dt.date = holds(*SCORE_DATE)
    risk_tier: str = holds("low, medium, high or critical.", WORD)
    customers: int = holds("Customers scored.")
    expected_churners: float = holds(*EXPECTED_CHURNERS)
    revenue_at_risk: float | None = holds(*REVENUE_AT_RISK)
    flagged: int = holds("Customers flagged.")
    control: int = holds("Customers in the control group.")
    expected_profit: float | None = holds("Sum of expected profit over the flagged.")


class DriverTotal(Record, table="churn_driver_totals", keys=2):
    """One row per date and column that was a reason. Kept when history is pruned."""

    score_date: dt.date = holds(*SCORE_DATE)
    feature: str = holds(*FEATURE)
    customers: int = holds("Flagged or control customers who have it among their reasons.")
    first_reason_customers: int = holds("Flagged or control customers who have it as their first reason.")
    mean_contribution: float = holds("What it adds to the trees' log odds, on average where it is a reason.")


class Owner(Record, table="churn_project"):
    """One row: the project that owns these tables."""

    name: str = holds("The project's name.", ExactText)
    id_type: IdType = holds("integer, decimal, uuid or text.", WORD)
    layout: str = holds("A digest of the views and comments, to know when to refresh them.", WORD)
    state_id: str | None = holds(
        "The state database, in its churn_state; NULL if the state is kept here.", WORD
    )


class State(Record, table="churn_state", state=True):
    """One row: which state database this is, and any change of the results that is under way."""

    state_id: str = holds("A random name, which pairs it with its warehouse.", WORD)
    writer: str | None = holds(
        "The change that is under way, or the state that this one is being filled from.", WORD
    )
    pending: str | None = holds("Rows of churn_writes that are committed, and may not have arrived, as JSON.")


class Run(Record, table="churn_runs", state=True):
    """One row per run."""

    run_id: str = holds(*RUN_ID)
    job: str = holds("score, validate, retrain, forget or unpublish.", WORD)
    score_date: dt.date | None = holds("The date scored, or a retrain's as-of date.")
    status: str = holds("running, succeeded or failed.", WORD)
    started_at: dt.datetime = holds("When the run began.")
    finished_at: dt.datetime | None = holds("When it ended.")
    rows_read: int | None = holds("Rows that the query returned.")
    rows_scored: int | None = holds("Rows published.")
    rows_rejected: int | None = holds("Rows rejected; all of them if a score run failed.")
    model_version: int | None = holds(*MODEL_VERSION)
    error: str | None = holds("Why it failed.")
    sql_text: str | None = holds("The query that it ran.")
    settings: str = holds("Its settings as JSON, without secrets.")
    code_version: str = holds("The release that ran.", WORD)
    run_by: str = holds("The operating system's user and host.")


class Check(Record, table="churn_checks", keys=2, state=True):
    """One row per run and expectation. Never holds a customer's value."""

    run_id: str = holds(*RUN_ID)
    check_number: int = holds("Its place in the run.", SMALL)
    check_name: str = holds("The name that `churn checks accept` takes.")
    expectation: str = holds("The Great Expectations type.")
    column: str | None = holds("The column checked, if any.")
    success: bool = holds("Whether it held.")
    severity: str = holds("critical stops the run; warning and info do not.", WORD)
    accepted: bool = holds("It failed, but an acceptance let the run go on.")
    unexpected_count: int | None = holds("Rows that broke it, for a row-level expectation.")
    message: str | None = holds("The cause, if it failed.")

    @property
    def stops_the_run(self) -> bool:
        return not self.success and self.severity == "critical" and not self.accepted


class RejectedRow(Record, table="churn_rejected", keys=2, state=True):
    """One row per run and rejected row."""

    run_id: str = holds(*RUN_ID)
    source_row: int = holds("Tells rows apart; follows the query's order.")
    customer_id: CustomerId = holds(*CUSTOMER_ID)
    reason: str = holds("Why it was rejected.")


class Acceptance(Record, table="churn_acceptances", state=True):
    """One row per decision to let a failing check pass."""

    acceptance_id: str = holds("Identifies the decision.", WORD)
    check_name: str = holds("The check.")
    accepted_at: dt.datetime = holds("When it was accepted.")
    accepted_by: str = holds("Who accepted it.")
    reason: str = holds("Why.")
    until_date: dt.date | None = holds("The last score date that it covers; NULL until the next promotion.")
    last_event: int = holds("The newest row of churn_model_events at the time.", SMALL)


class ForgottenCustomer(Record, table="churn_forgotten"):
    """One row per customer removed by `churn forget`."""

    id_digest: str = holds("A salted hash of the id, so that later runs can skip it.", DIGEST)
    forgotten_at: dt.datetime = holds("When.")


class ForgottenSalt(Record, table="churn_forgotten_salt", state=True):
    """One row: the secret without which churn_forgotten cannot be matched to ids."""

    salt: str = holds("32 random bytes, in hexadecimal.", DIGEST)


class Model(Record, table="churn_models", state=True):
    """One row per model version. Its figures come from rows that were neither trained nor tuned on."""

    model_version: int = holds(*MODEL_VERSION)
    status: str = holds("champion, retired, challenger (waits to be promoted by hand) or rejected.", WORD)
    verdict: str = holds("Why it was promoted or not.")
    trained_at: dt.datetime = holds("When it was trained.")
    run_id: str = holds(*RUN_ID)
    preset: str = holds("default or paper.", WORD)
    horizon_days: int | None = holds("The days ahead that its probabilities cover.", SMALL)
    trained_through: dt.date | None = holds("The newest data.date that it was trained on.")
    labels_through: dt.date = holds("The day up to which its labels had seen outcomes.")
    training_rows: int = holds("Rows trained on.")
    threshold: float = holds("The probability with the best F1 on validation rows.")
    medium_cutoff: float = holds("Where the medium tier starts.")
    high_cutoff: float = holds("Where the high tier starts.")
    critical_cutoff: float = holds("Where the critical tier starts.")
    auc: float = holds("Held-out area under the ROC curve.")
    auc_low: float = holds("Lower end of its 95% interval.")
    auc_high: float = holds("Upper end of its 95% interval.")
    pr_auc: float = holds("Held-out area under the precision-recall curve.")
    f1: float = holds("Held-out F1 at the threshold.")
    top_decile_lift: float = holds("Held-out churn rate of the riskiest tenth, over that of all.")
    brier: float = holds("Held-out Brier score.")
    calibration_error: float = holds("Held-out mean gap between probability and churn rate, over ten bins.")
    location: str = holds("Its folder under model.store.")
    checksum: str = holds("SHA-256 of its manifest.", DIGEST)
    card: str = holds("Its model card, as JSON.")

    def read_card(self) -> dict[str, Any]:
        return dict(json.loads(self.card or "{}"))


class ModelEvent(Record, table="churn_model_events", state=True):
    """One row per change of champion."""

    event_number: int = holds("Counts from 1.", SMALL)
    action: str = holds("promote or rollback.", WORD)
    model_version: int = holds(*MODEL_VERSION)
    previous_version: int | None = holds("The champion until then.", SMALL)
    changed_at: dt.datetime = holds("When.")
    changed_by: str = holds("Who.")
    reason: str = holds("Why.")


class TrainingRow(Record, table="churn_training_rows", keys=2, state=True):
    """One row per recent model version and customer trained on. With dates, only those of the newest period."""

    model_version: int = holds(*MODEL_VERSION)
    customer_id: CustomerId = holds(*CUSTOMER_ID)
    churned: bool = holds("The label at the time.")
    held_out_probability: float | None = holds("From a fold model that was not trained on this customer.")
    row_date: dt.date | None = holds("The data.date of the customer's newest row.")


class Drift(Record, table="churn_drift", keys=2, for_bi=True):
    """One row per score run and feature; the score itself is the feature churn_probability."""

    run_id: str = holds(*RUN_ID)
    feature: str = holds(*FEATURE)
    score_date: dt.date = holds(*SCORE_DATE)
    psi: float = holds("Population stability index against training.")
    drifted: bool = holds("PSI is past monitoring.drift_threshold by more than sampling noise.")
    missing_share: float = holds("Share of rows with no value.")
    trained_missing_share: float = holds("Share of training rows with no value.")
    unfamiliar_share: float = holds("Share of rows with a rare or unseen level, or beyond the trained range.")


class NightChange(Record, table="churn_changes", keys=2):
    """One row per date and measure of change since the date before. Later nights learn from it what is usual."""

    score_date: dt.date = holds(*SCORE_DATE)
    measure: str = holds("The name of the check that limits it.", WORD)
    gap_days: int = holds("The days between the two snapshots.", SMALL)
    size: float = holds("How large the change was; 0 is none.")


class Performance(Record, table="churn_performance", keys=2, for_bi=True):
    """One row per date and model, once its labels have matured. Untreated customers only."""

    score_date: dt.date = holds(*SCORE_DATE)
    model: str = holds("blend, coattention or focal.", WORD)
    model_version: int = holds(*MODEL_VERSION)
    customers: int = holds("Customers with a known outcome.")
    churners: int = holds("Those who churned.")
    auc: float | None = holds("Realised area under the ROC curve.")
    top_decile_lift: float | None = holds("Realised churn rate of the riskiest tenth, over that of all.")
    brier: float = holds("Realised Brier score.")
    calibration_error: float = holds("Realised mean gap between probability and churn rate, over ten bins.")
    predicted_rate: float = holds("Mean probability of the customers with a known outcome.")
    churn_rate: float = holds("Realised churn rate of the customers with a known outcome.")
    expected_auc: float | None = holds(
        "The AUC that the same customers would give if every probability were right."
    )
    contacted: int | None = holds("Customers left out, as they were flagged with no control group.")
    contacted_churners: int | None = holds("Those of them who churned.")
    contacted_expected_churners: float | None = holds(
        "How many would have if left alone, estimated from the untreated."
    )


class Segment(Record, table="churn_segments", keys=3, for_bi=True):
    """One row per date and value of each column in monitoring.segments."""

    score_date: dt.date = holds(*SCORE_DATE)
    segment: str = holds("The source column.", ExactText)
    segment_value: str = holds("Its value.", ExactText)
    customers: int = holds("Customers scored.")
    flag_rate: float = holds("Share of them flagged.")
    mean_probability: float = holds("Their mean probability.")
    predicted_rate: float | None = holds("Mean probability of the untreated, once outcomes are known.")
    churn_rate: float | None = holds("Realised churn rate of the same customers.")
    expected_churners: float | None = holds(*EXPECTED_CHURNERS)
    revenue_at_risk: float | None = holds(*REVENUE_AT_RISK)
    flagged: int | None = holds("Customers flagged.")


class SegmentColumn(Record, table="churn_segment_columns"):
    """One row per column that monitoring.segments has ever added to churn_current."""

    column_name: str = holds("Its name in the view.", ExactText)
    segment: str = holds("The source column.", ExactText)


class CampaignMember(Record, table="churn_campaign", keys=2):
    """One row per campaign and customer: the first night on which they were flagged or control."""

    campaign: str = holds(*CAMPAIGN)
    customer_id: CustomerId = holds(*CUSTOMER_ID)
    entered_on: dt.date = holds("That night's date.")
    arm: str = holds("flagged or control.", WORD)
    control_share: float = holds("The chance of being in the control group.")
    churned: bool | None = holds("Churned within the horizon of that date; NULL until known.")


class Effect(Record, table="churn_effects"):
    """One row per campaign: churn of flagged against control, each customer counted once."""

    campaign: str = holds(*CAMPAIGN)
    first_date: dt.date = holds("The earliest entry with a known outcome.")
    last_date: dt.date = holds("The latest entry with a known outcome.")
    flagged: int = holds("Flagged customers with a known outcome.")
    control: int = holds("Control customers with a known outcome.")
    flagged_churn_rate: float = holds("Churn among the flagged.")
    control_churn_rate: float = holds("Churn among the control group.")
    effect: float = holds("Control rate minus flagged rate: positive means that the campaign helps.")
    effect_low: float = holds("Lower end of the effect's 95% interval.")
    effect_high: float = holds("Upper end of the effect's 95% interval.")
