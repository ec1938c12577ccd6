"""The public sets of raw tables, and the commands that take each to published scores."""

import json
from contextlib import closing

from churn_jobs.project import Project
from churn_jobs.store.records import Drift, Model
from tests.support.commands import churn

# The warehouse still aggregates every row. Only the training, which is the same on each engine, is cut short.
QUICK = {"CHURN_MODEL__TRIALS": "0", "CHURN_MODEL__EPOCHS": "1", "CHURN_MODEL__MAX_TRAINING_ROWS": "8000"}
PUBLIC = {
    "online_retail_ii": (
        ["online_retail_ii.parquet"],
        "2011-09-01",
        "online_retail_ii --id CustomerID --event-time InvoiceDate --amount Amount",
    ),
    "complete_journey": (
        [
            f"complete_journey/{name}.parquet"
            for name in ("transactions", "coupon_redemptions", "demographics")
        ],
        "2017-10-01",
        "transactions --id household_id --event-time transaction_timestamp --amount sales_value --horizon-days 30",
        "coupon_redemptions --id household_id --time redemption_date",
        "demographics --id household_id --column age --column income",
    ),
    "ravenstack": (
        [
            f"ravenstack/{name}.csv"
            for name in ("subscriptions", "churn_events", "feature_usage", "support_tickets", "accounts")
        ],
        "2024-12-31",
        "subscriptions --id account_id --start start_date --end end_date --amount mrr_amount --column plan_tier",
        "churn_events --id account_id --time churn_date --cancellations",
        "feature_usage --id account_id --time usage_date --join subscriptions:subscription_id",
        "support_tickets --id account_id --time submitted_at",
        "accounts --id account_id --column industry --column churn_flag",
    ),
}
LEAKS = {"complete_journey": {"age", "income"}, "ravenstack": {"churn_flag"}}


def check_tables_become_scores(name, data, folder, url, partitions=1):
    files, date, first, *others = PUBLIC[name]
    for file in map(data.joinpath, files):
        churn(folder, "load", file, "--table", file.stem, "--url", url)
    churn(folder, "init", "--url", url, "--table", *first.split())
    for line in others:
        churn(folder, "add", *line.split())
    assert "is now the champion" in churn(folder, "retrain", "--as-of", date, env=QUICK)
    parts = {"CHURN_SPARK__EXTRACT_PARTITIONS": str(partitions)}
    assert f"Published {date}" in churn(folder, "score", "--date", date, env=parts)
    with closing(Project.open(folder)) as project:
        assert not [row.feature for row in project.store.find(Drift, drifted=True)]
        assert LEAKS.get(name, set()) <= set(json.loads(project.store.find(Model)[0].card)["left_out"])
