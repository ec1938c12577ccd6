"""Tables filled by hand, so that each figure in the report can be worked out on paper."""

import datetime as dt
import json
import shutil

import pytest
import tomli_w

from churn_jobs.project import Project
from churn_jobs.store.database import Database
from churn_jobs.store.schema import create_tables
from churn_jobs.warehouse.connection import Warehouse
from tests.support.servers import unavailable

DAY, EARLIER = dt.date(2026, 3, 31), dt.date(2026, 2, 28)
NOON = dt.datetime(2026, 3, 31, 12, tzinfo=dt.UTC)
# tier, customers, probability. All are worth 100, an offer costs 10 and keeps half: profits 35, 5 and -7.5.
GROUPS = (("critical", 10, 0.9), ("high", 30, 0.3), ("low", 60, 0.05))


def _bare(retention):
    night = {"score_date": DAY, "run_id": "r1", "model_version": 1}
    settings = json.dumps({"retention": retention})
    return {
        "published": [night],
        "runs": [night | {"job": "score", "status": "succeeded", "started_at": NOON, "settings": settings}],
        "models": [{"model_version": 1, "trained_at": NOON}],
        "scores": [
            night
            | {"customer_id": f"PRIVATE-{tier}-{n}", "churn_probability": p, "risk_tier": tier}
            | {"customer_value": 100, "contactable": True, "expected_profit": 50 * p - 10}
            for tier, customers, p in GROUPS
            for n in range(customers)
        ],
        "tier_totals": [
            {"score_date": DAY, "risk_tier": tier, "customers": n, "expected_churners": n * p, "flagged": 0}
            for tier, n, p in GROUPS
        ],
    }


def _full(text):
    rows = _bare({"offer_cost": 10, "acceptance_rate": 0.5})
    for tier in rows["tier_totals"]:
        flagged = 10 * (tier["risk_tier"] == "critical")
        tier.update(
            revenue_at_risk=100 * tier["expected_churners"], flagged=flagged, expected_profit=35 * flagged
        )
    rows["tier_totals"].append(
        {"score_date": EARLIER, "risk_tier": "low", "customers": 80, "expected_churners": 14}
    )
    metric = {"value": 0.8, "low": 0.75, "high": 0.85}
    card = {
        "metrics": {"blend": {"auc": metric, "top_decile_lift": metric}},
        "curves": {"gains": [[0, 0], [0.1, 0.4], [1, 1]], "calibration": [[0.1, 0.12, 50], [0.5, 0.45, 50]]},
    }
    qini = {"share": [0, 0.5, 1], "uplift": [0, 0.04, 0.02], "risk": [0, 0.01, 0.02]}
    card |= {
        "features": {"town": {"label": "home town"}},
        "rule": {
            "column": text,
            "order": "lowest first",
            "metrics": {"auc": metric | {"value": 0.76}, "top_decile_lift": metric},
        },
        "uplift": {
            "summary": text,
            "saved_share": 0.4,
            "qini": {"value": 0.015, "low": 0.01, "high": 0.02},
            "curve": qini | {"low": [0, 0.03, 0.01], "high": [0, 0.05, 0.03]},
        },
    }
    rows["models"][0].update(card=json.dumps(card), horizon_days=30)
    rows["runs"].append(
        {"run_id": "r2", "job": "score", "status": "failed", "started_at": NOON, "error": text}
    )
    rates = {"flagged_churn_rate": 0.2, "control_churn_rate": 0.3, "effect": 0.1}
    interval = {"effect_low": 0.02, "effect_high": 0.18, "first_date": EARLIER, "last_date": EARLIER}
    return rows | {
        "retention_flags": [
            {
                "score_date": DAY,
                "customer_id": f"PRIVATE-critical-{n}",
                "status": status,
                "priority": n,
                "why_1": why,
                "why_2": text if status == "control" else None,
            }
            for n, status, why in (
                (0, "control", "PRIVATE"),
                (1, "flagged", "Last bought 9 days ago"),
                (2, "flagged", text),
                *((n, "control", None) for n in range(3, 11)),
            )
        ],
        "segments": [
            {
                "score_date": DAY,
                "segment": text,
                "segment_value": value,
                "customers": n,
                "mean_probability": 0.2,
                "revenue_at_risk": 20 * n,
            }
            for value, n in ((text, 99), ("PRIVATE", 1))
        ],
        "drift": [{"run_id": "r1", "feature": text, "psi": 0.4, "drifted": True}],
        "checks": [
            {"run_id": "r1", "check_number": 1, "success": True},
            {"run_id": "r1", "check_number": 2, "success": False, "severity": "warning", "message": text},
        ],
        "performance": [{"score_date": EARLIER, "model": "blend", "auc": 0.77, "churn_rate": 0.2}],
        "effects": [{"campaign": "c", "flagged": 900, "control": 100, **rates, **interval}],
    }


@pytest.fixture
def filled(tmp_path):
    """Makes a project. `text` goes wherever a user's words can; without it, only the scores are there."""
    projects = []

    def make(text=None, url="sqlite:///warehouse.db", published=True, **retention):
        settings = {"name": text or "shop", "warehouse": {"url": url}, "data": {"id": "id", "label": "left"}}
        (tmp_path / "churn.toml").write_text(tomli_w.dumps(settings | {"retention": retention}))
        warehouse = Warehouse(url, folder=tmp_path, create=True)
        create_tables(warehouse, settings["name"], "text")
        warehouse.close()
        projects.append(project := Project.open(tmp_path))
        contents = _full(text) if text else _bare({})
        database = Database(project.warehouse, project.store.id_type)
        kinds = {kind.table_name: kind for kind in database.tables}
        with database.transaction() as transaction:
            for table, rows in contents.items() if published else ():
                transaction.insert(*(kinds[f"churn_{table}"](**row) for row in rows))
        return project

    yield make
    for project in projects:
        project.warehouse.close()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or unavailable("Chromium")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=[*quiet, "--disable-gpu"])
        yield chromium
        chromium.close()
