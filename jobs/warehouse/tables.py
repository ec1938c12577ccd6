"""The data dictionary: our tables, with what each column means.

It feeds the column comments, docs/reference/tables.md and the dbt sources. The tables themselves are made
by sql/migrations, and a test keeps the two alike.
"""

from typing import Any

import sqlalchemy as sa

from .types import ID_COLUMN_TYPES, ExactText, IdType, LongText, UtcDateTime

Count, Word, Real = sa.BigInteger(), sa.String(40), sa.Double[float]()
Day, Moment, Flag, Number = sa.Date(), UtcDateTime(), sa.Boolean(), sa.Integer()

# Ends the comment of each table and view that the BI role may read. deploy/roles.sql looks for it too.
FOR_BI = "Open to BI."


def key(name: str, kind: sa.types.TypeEngine[Any], meaning: str) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False, comment=meaning)


def column(name: str, kind: sa.types.TypeEngine[Any], meaning: str) -> sa.Column[Any]:
    return sa.Column(name, kind, comment=meaning)


class Tables:
    def __init__(self, schema: str | None, id_type: IdType) -> None:
        self.id_type = id_type
        self.metadata = sa.MetaData(schema=schema)
        self._define_nights()
        self._define_runs()
        self._define_models()
        self._define_monitoring()

    def _table(self, name: str, meaning: str, *columns: sa.Column[Any], for_bi: bool = False) -> sa.Table:
        comment = f"{meaning} {FOR_BI}" if for_bi else meaning
        return sa.Table(f"churn_{name}", self.metadata, *columns, comment=comment)

    def _customer(self, role: Any = key) -> Any:
        return role("customer_id", ID_COLUMN_TYPES[self.id_type], "The source table's id, in its own type.")

    def _define_nights(self) -> None:
        self.published = self._table(
            "published",
            "One row per published date, written in the same transaction as its scores.",
            _score_date(),
            _run_id(),
            _model_version(),
            column("published_at", Moment, "When the date was published."),
            column("data_date", Day, "The newest data.date in the snapshot."),
            column("customers", Count, "Customers scored."),
            column("flagged", Count, "Customers flagged."),
            column("opted_out", Count, "Rows marked do-not-contact."),
            column("typical_value", Real, "The geometric mean of the positive customer values."),
            column(
                "live", Flag, "Whether its flags stand for contacts: not a backfill, not before the campaign."
            ),
            column("is_open", Flag, "Live, and within retention.open_days of the latest date."),
            column("campaign", Word, "The campaign with a control group that this night belongs to."),
            column("fingerprint", Word, "A digest of the snapshot, to notice one that has not changed."),
            column("evaluated", Flag, "Whether its outcomes have been measured."),
            column("pruned", Flag, "Whether history.keep_days has removed its scores."),
        )
        self.scores = self._table(
            "scores",
            "One row per date and customer.",
            _score_date(),
            self._customer(),
            _run_id(),
            _model_version(),
            _probability(),
            column("coattention_probability", Real, "The CoAttention net's calibrated probability."),
            column("focal_probability", Real, "The focal LightGBM's calibrated probability."),
            column(
                "risk_percentile",
                Real,
                "Share of that date's customers at this risk or lower; 100 is riskiest.",
            ),
            column("risk_tier", Word, "low, medium, high or critical, by cut-offs fixed per model version."),
            column("customer_value", Real, "retention.customer_value, if set."),
            column("already_churned", Flag, "The snapshot's label showed that the customer had left."),
            column("contactable", Flag, "Neither already churned nor marked do-not-contact."),
            column("segments", LongText, "The values of monitoring.segments, as a JSON object."),
            _expected_profit(),
            for_bi=True,
        )
        self.flags = self._table(
            "retention_flags",
            "One row per date and customer who is at risk (tier high or critical) or worth contacting.",
            _score_date(),
            self._customer(),
            _run_id(),
            _probability(),
            column("retention_flag", Flag, "Contact this customer."),
            column(
                "status",
                Word,
                "flagged, control, cooldown, over_budget, unprofitable, no_value or excluded.",
            ),
            column(
                "priority", Count, "Place in that date's contact list, from 1; NULL if not in line for it."
            ),
            _expected_profit(),
            column("reason_1", LongText, "The column and value that raise the risk most."),
            column("reason_2", LongText, "The second reason, if any."),
            column("reason_3", LongText, "The third reason, if any."),
            for_bi=True,
        )
        self.replaced_flags = self._table(
            "replaced_flags",
            "One row per flagged or control customer of a list that was replaced or withdrawn. They still cool down.",
            key("flagged_on", Day, "The date that they were chosen on."),
            self._customer(),
        )
        self.reasons = self._table(
            "reasons",
            "One row per date, flagged or control customer, and reason.",
            _score_date(),
            self._customer(),
            key("reason_rank", Number, "1 is the strongest."),
            column("feature", ExactText, "The source column."),
            column("feature_value", LongText, "The customer's value in it."),
            column(
                "contribution", Real, "Its SHAP value in the focal LightGBM, in log-odds; always positive."
            ),
            for_bi=True,
        )
        self.tier_totals = self._table(
            "tier_totals",
            "One row per date and tier. Kept when history is pruned.",
            _score_date(),
            key("risk_tier", Word, "low, medium, high or critical."),
            column("customers", Count, "Customers scored."),
            column(
                "expected_churners", Real, "Sum of probabilities, over those who have not already churned."
            ),
            column(
                "revenue_at_risk",
                Real,
                "Sum of probability x customer value, over those not already churned.",
            ),
            column("flagged", Count, "Customers flagged."),
            column("control", Count, "Customers held out."),
            column("expected_profit", Real, "Sum of expected profit over the flagged."),
        )
        self.driver_totals = self._table(
            "driver_totals",
            "One row per date and column that was a reason. Kept when history is pruned.",
            _score_date(),
            key("feature", ExactText, "The source column."),
            column("customers", Count, "Flagged or control customers who have it among their reasons."),
            column(
                "first_reason_customers",
                Count,
                "Flagged or control customers who have it as their first reason.",
            ),
            column("mean_contribution", Real, "Mean SHAP value where it is a reason, in log-odds."),
        )

    def _define_runs(self) -> None:
        self.project = self._table(
            "project",
            "One row: the project that owns these tables.",
            key("name", ExactText, "The project's name."),
            column("id_type", Word, "integer, decimal, uuid or text."),
            column("layout", Word, "A digest of the views and comments, to know when to refresh them."),
        )
        self.runs = self._table(
            "runs",
            "One row per run.",
            _run_id(key),
            column("job", Word, "score, validate, retrain, forget or unpublish."),
            column("score_date", Day, "The date scored, or a retrain's as-of date."),
            column("status", Word, "running, succeeded or failed."),
            column("started_at", Moment, "When the run began."),
            column("finished_at", Moment, "When it ended."),
            column("rows_read", Count, "Rows that the query returned."),
            column("rows_scored", Count, "Rows published."),
            column("rows_rejected", Count, "Rows set aside; all of them if a score run failed."),
            _model_version(),
            column("error", LongText, "Why it failed."),
            column("sql_text", LongText, "The query that it ran."),
            column("settings", LongText, "Its settings as JSON, without secrets."),
            column("code_version", Word, "The release that ran."),
            column("run_by", LongText, "The operating system's user and host."),
        )
        self.checks = self._table(
            "checks",
            "One row per run and expectation. Never holds a customer's value.",
            _run_id(key),
            key("check_number", Number, "Its place in the run."),
            column("check_name", LongText, "The name that `churn checks accept` takes."),
            column("expectation", LongText, "The Great Expectations type."),
            column("column", LongText, "The column checked, if any."),
            column("success", Flag, "Whether it held."),
            column("severity", Word, "critical stops the run; warning and info do not."),
            column("accepted", Flag, "It failed, but an acceptance let the run go on."),
            column("unexpected_count", Count, "Rows that broke it, for a row-level expectation."),
            column("message", LongText, "The cause, if it failed."),
        )
        self.rejected = self._table(
            "rejected",
            "One row per run and row set aside.",
            _run_id(key),
            key("source_row", Count, "Tells rows apart; follows the query's order."),
            self._customer(column),
            column("reason", LongText, "Why it was set aside."),
        )
        self.acceptances = self._table(
            "acceptances",
            "One row per decision to let a failing check pass.",
            key("acceptance_id", Word, "Identifies the decision."),
            column("check_name", LongText, "The check."),
            column("accepted_at", Moment, "When it was accepted."),
            column("accepted_by", LongText, "Who accepted it."),
            column("reason", LongText, "Why."),
            column("until_date", Day, "The last score date that it covers; NULL until the next promotion."),
            column("last_event", Number, "The newest row of churn_model_events at the time."),
        )
        self.forgotten = self._table(
            "forgotten",
            "One row per customer removed by `churn forget`.",
            key("id_digest", sa.String(64), "A salted hash of the id, so that later runs can skip it."),
            column("forgotten_at", Moment, "When."),
        )
        self.forgotten_salt = self._table(
            "forgotten_salt",
            "One row: the secret without which churn_forgotten cannot be matched to ids.",
            key("salt", sa.String(64), "32 random bytes, in hexadecimal."),
        )

    def _define_models(self) -> None:
        self.models = self._table(
            "models",
            "One row per model version. Its figures come from rows that were neither trained nor tuned on.",
            _model_version(key),
            column(
                "status", Word, "champion, retired, challenger (waits to be promoted by hand) or rejected."
            ),
            column("verdict", LongText, "Why it was promoted or not."),
            column("trained_at", Moment, "When it was trained."),
            _run_id(),
            column("preset", Word, "default or paper."),
            column("horizon_days", Number, "The days ahead that its probabilities cover."),
            column("trained_through", Day, "The newest data.date that it was trained on."),
            column("labels_through", Day, "The day up to which its labels had seen outcomes."),
            column("training_rows", Count, "Rows trained on."),
            column("threshold", Real, "The probability with the best F1 on validation rows."),
            column("medium_cutoff", Real, "Where the medium tier starts."),
            column("high_cutoff", Real, "Where the high tier starts."),
            column("critical_cutoff", Real, "Where the critical tier starts."),
            column("auc", Real, "Held-out area under the ROC curve."),
            column("auc_low", Real, "Lower end of its 95% interval."),
            column("auc_high", Real, "Upper end of its 95% interval."),
            column("pr_auc", Real, "Held-out area under the precision-recall curve."),
            column("f1", Real, "Held-out F1 at the threshold."),
            *_quality("Held-out"),
            column("location", LongText, "Its folder under model.store."),
            column("checksum", sa.String(64), "SHA-256 of its manifest."),
            column("card", LongText, "Its model card, as JSON."),
        )
        self.model_events = self._table(
            "model_events",
            "One row per change of champion.",
            key("event_number", Number, "Counts from 1."),
            column("action", Word, "promote or rollback."),
            _model_version(),
            column("previous_version", Number, "The champion until then."),
            column("changed_at", Moment, "When."),
            column("changed_by", LongText, "Who."),
            column("reason", LongText, "Why."),
        )
        self.training_rows = self._table(
            "training_rows",
            "One row per recent model version and customer trained on. With dates, only those of the newest period.",
            _model_version(key),
            self._customer(),
            column("churned", Flag, "The label at the time."),
            column(
                "held_out_probability", Real, "From a fold's model that was not trained on this customer."
            ),
            column("row_date", Day, "The data.date of the customer's newest row."),
        )

    def _define_monitoring(self) -> None:
        self.drift = self._table(
            "drift",
            "One row per score run and feature; the score itself is the feature churn_probability.",
            _run_id(key),
            key("feature", ExactText, "The source column."),
            column("score_date", Day, "The date scored."),
            column("psi", Real, "Population stability index against training."),
            column("drifted", Flag, "PSI is past monitoring.drift_threshold by more than sampling noise."),
            column("missing_share", Real, "Share of rows with no value."),
            column("trained_missing_share", Real, "Share of training rows with no value."),
            column(
                "unfamiliar_share",
                Real,
                "Share of rows with a rare or unseen level, or beyond the trained range.",
            ),
            for_bi=True,
        )
        self.changes = self._table(
            "changes",
            "One row per date and measure of change since the date before. Later nights learn from it what is usual.",
            _score_date(),
            key("measure", Word, "The name of the check that limits it."),
            column("gap_days", Number, "The days between the two snapshots."),
            column("size", Real, "How large the change was; 0 is none."),
        )
        self.performance = self._table(
            "performance",
            "One row per date and model, once its labels have matured. Untreated customers only.",
            _score_date(),
            key("model", Word, "blend, coattention or focal."),
            _model_version(),
            column("customers", Count, "Customers with a known outcome."),
            column("churners", Count, "Those who churned."),
            column("auc", Real, "Realised area under the ROC curve."),
            *_quality("Realised"),
            column("predicted_rate", Real, "Mean probability of the customers with a known outcome."),
            column("churn_rate", Real, "Realised churn rate of the customers with a known outcome."),
            column(
                "expected_auc",
                Real,
                "The AUC that the same customers would give if every probability were right.",
            ),
            column("contacted", Count, "Customers left out, as they were flagged with no control group."),
            column("contacted_churners", Count, "Those of them who churned."),
            column(
                "contacted_expected_churners",
                Real,
                "How many would have, judging by the untreated customers.",
            ),
            for_bi=True,
        )
        self.segments = self._table(
            "segments",
            "One row per date and value of each column in monitoring.segments.",
            _score_date(),
            key("segment", ExactText, "The source column."),
            key("segment_value", ExactText, "Its value."),
            column("customers", Count, "Customers scored."),
            column("flag_rate", Real, "Share of them flagged."),
            column("mean_probability", Real, "Their mean probability."),
            column("predicted_rate", Real, "Mean probability of the untreated, once outcomes are known."),
            column("churn_rate", Real, "Realised churn rate of the same customers."),
            for_bi=True,
        )
        self.campaign = self._table(
            "campaign",
            "One row per campaign and customer: the first night on which they were flagged or held out.",
            _campaign(),
            self._customer(),
            column("entered_on", Day, "That night's date."),
            column("arm", Word, "flagged or control."),
            column("control_share", Real, "The chance of being held out."),
            column("churned", Flag, "Left within the horizon of that date; NULL until known."),
        )
        self.effects = self._table(
            "effects",
            "One row per campaign: churn of flagged against control, each customer counted once.",
            _campaign(),
            column("first_date", Day, "The earliest entry with a known outcome."),
            column("last_date", Day, "The latest entry with a known outcome."),
            column("flagged", Count, "Flagged customers with a known outcome."),
            column("control", Count, "Control customers with a known outcome."),
            column("flagged_churn_rate", Real, "Churn among the flagged."),
            column("control_churn_rate", Real, "Churn among the control group."),
            column(
                "effect", Real, "Control rate minus flagged rate: positive means that the campaign helps."
            ),
            column("effect_low", Real, "Lower end of the effect's 95% interval."),
            column("effect_high", Real, "Upper end of the effect's 95% interval."),
        )


def _score_date() -> sa.Column[Any]:
    return key("score_date", Day, "The date scored.")


def _run_id(role: Any = column) -> Any:
    return role("run_id", Word, "The run, in churn_runs.")


def _model_version(role: Any = column) -> Any:
    return role("model_version", Number, "The model, in churn_models.")


def _campaign() -> sa.Column[Any]:
    return key("campaign", Word, "A digest of control_share, control_salt and campaign_start.")


def _probability() -> sa.Column[Any]:
    return column("churn_probability", Real, "The calibrated blend of both models: the one to use.")


def _expected_profit() -> sa.Column[Any]:
    return column(
        "expected_profit",
        Real,
        "Probability x acceptance rate x customer value - offer cost, flagged or not.",
    )


def _quality(kind: str) -> list[sa.Column[Any]]:
    return [
        column("top_decile_lift", Real, f"{kind} churn rate of the riskiest tenth, over that of all."),
        column("brier", Real, f"{kind} Brier score."),
        column(
            "calibration_error", Real, f"{kind} mean gap between probability and churn rate, over ten bins."
        ),
    ]
