"""Create the tables."""

import sqlalchemy as sa
from alembic import context, op

from churn_jobs.warehouse.types import ExactText, LongText, UtcDateTime

revision = "0001"
down_revision = None

Count, Number, Real, Flag = sa.BigInteger(), sa.Integer(), sa.Double(), sa.Boolean()
Day, Moment, Word, Digest = sa.Date(), UtcDateTime(), sa.String(40), sa.String(64)


def create(name: str, keys: int, /, **columns: sa.types.TypeEngine) -> None:
    """A table whose first `keys` columns are its primary key."""
    op.create_table(
        name,
        *(
            sa.Column(column, kind, primary_key=position < keys, autoincrement=False)
            for position, (column, kind) in enumerate(columns.items())
        ),
        schema=context.config.attributes["schema"],
        if_not_exists=True,  # MySQL commits each statement, so an interrupted attempt leaves some behind
    )


def upgrade() -> None:
    Id = context.config.attributes["id_type"]
    create(
        "churn_published",
        1,
        score_date=Day,
        run_id=Word,
        model_version=Number,
        published_at=Moment,
        data_date=Day,
        customers=Count,
        flagged=Count,
        opted_out=Count,
        typical_value=Real,
        live=Flag,
        is_open=Flag,
        campaign=Word,
        fingerprint=Word,
        evaluated=Flag,
        pruned=Flag,
    )
    create(
        "churn_scores",
        2,
        score_date=Day,
        customer_id=Id,
        run_id=Word,
        model_version=Number,
        churn_probability=Real,
        coattention_probability=Real,
        focal_probability=Real,
        risk_percentile=Real,
        risk_tier=Word,
        customer_value=Real,
        already_churned=Flag,
        contactable=Flag,
        segments=LongText,
    )
    create(
        "churn_retention_flags",
        2,
        score_date=Day,
        customer_id=Id,
        run_id=Word,
        churn_probability=Real,
        retention_flag=Flag,
        status=Word,
        priority=Count,
        expected_profit=Real,
        reason_1=LongText,
        reason_2=LongText,
        reason_3=LongText,
    )
    create("churn_replaced_flags", 2, flagged_on=Day, customer_id=Id)
    create(
        "churn_reasons",
        3,
        score_date=Day,
        customer_id=Id,
        reason_rank=Number,
        feature=ExactText,
        feature_value=LongText,
        contribution=Real,
    )
    create(
        "churn_tier_totals",
        2,
        score_date=Day,
        risk_tier=Word,
        customers=Count,
        expected_churners=Real,
        revenue_at_risk=Real,
        flagged=Count,
        control=Count,
        expected_profit=Real,
    )
    create(
        "churn_driver_totals",
        2,
        score_date=Day,
        feature=ExactText,
        customers=Count,
        first_reason_customers=Count,
        mean_contribution=Real,
    )
    create("churn_project", 1, name=ExactText, id_type=Word, layout=Word)
    create(
        "churn_runs",
        1,
        run_id=Word,
        job=Word,
        score_date=Day,
        status=Word,
        started_at=Moment,
        finished_at=Moment,
        rows_read=Count,
        rows_scored=Count,
        rows_rejected=Count,
        model_version=Number,
        error=LongText,
        sql_text=LongText,
        settings=LongText,
        code_version=Word,
        run_by=LongText,
    )
    create(
        "churn_checks",
        2,
        run_id=Word,
        check_number=Number,
        check_name=LongText,
        expectation=LongText,
        column=LongText,
        success=Flag,
        severity=Word,
        accepted=Flag,
        unexpected_count=Count,
        message=LongText,
    )
    create("churn_rejected", 2, run_id=Word, source_row=Count, customer_id=Id, reason=LongText)
    create(
        "churn_acceptances",
        1,
        acceptance_id=Word,
        check_name=LongText,
        accepted_at=Moment,
        accepted_by=LongText,
        reason=LongText,
        until_date=Day,
        last_event=Number,
    )
    create("churn_forgotten", 1, id_digest=Digest, forgotten_at=Moment)
    create(
        "churn_models",
        1,
        model_version=Number,
        status=Word,
        verdict=LongText,
        trained_at=Moment,
        run_id=Word,
        preset=Word,
        horizon_days=Number,
        trained_through=Day,
        labels_through=Day,
        training_rows=Count,
        threshold=Real,
        medium_cutoff=Real,
        high_cutoff=Real,
        critical_cutoff=Real,
        auc=Real,
        auc_low=Real,
        auc_high=Real,
        pr_auc=Real,
        f1=Real,
        top_decile_lift=Real,
        brier=Real,
        calibration_error=Real,
        location=LongText,
        checksum=Digest,
        card=LongText,
    )
    create(
        "churn_model_events",
        1,
        event_number=Number,
        action=Word,
        model_version=Number,
        previous_version=Number,
        changed_at=Moment,
        changed_by=LongText,
        reason=LongText,
    )
    create(
        "churn_training_rows",
        2,
        model_version=Number,
        customer_id=Id,
        churned=Flag,
        held_out_probability=Real,
    )
    create(
        "churn_drift",
        2,
        run_id=Word,
        feature=ExactText,
        score_date=Day,
        psi=Real,
        drifted=Flag,
        missing_share=Real,
        trained_missing_share=Real,
        unfamiliar_share=Real,
    )
    create(
        "churn_performance",
        2,
        score_date=Day,
        model=Word,
        model_version=Number,
        customers=Count,
        churners=Count,
        auc=Real,
        top_decile_lift=Real,
        brier=Real,
        calibration_error=Real,
        predicted_rate=Real,
        churn_rate=Real,
    )
    create(
        "churn_segments",
        3,
        score_date=Day,
        segment=ExactText,
        segment_value=ExactText,
        customers=Count,
        flag_rate=Real,
        mean_probability=Real,
        predicted_rate=Real,
        churn_rate=Real,
    )
    create(
        "churn_campaign",
        2,
        campaign=Word,
        customer_id=Id,
        entered_on=Day,
        arm=Word,
        control_share=Real,
        churned=Flag,
    )
    create(
        "churn_effects",
        1,
        campaign=Word,
        first_date=Day,
        last_date=Day,
        flagged=Count,
        control=Count,
        flagged_churn_rate=Real,
        control_churn_rate=Real,
        effect=Real,
        effect_low=Real,
        effect_high=Real,
    )

    if op.get_bind().dialect.name == "postgresql":
        # Its planner does not trust a two-column key to be in date order, and would scan all of history.
        schema = context.config.attributes["schema"]
        for table in ("churn_scores", "churn_retention_flags", "churn_reasons"):
            op.create_index(f"{table}_by_date", table, ["score_date"], schema=schema, if_not_exists=True)
