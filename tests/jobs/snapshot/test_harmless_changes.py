"""Changes that must not move a score."""

import datetime as dt
import os
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from churn_jobs.retrain import retrain
from tests.support.commands import churn, start_churn
from tests.support.projects import (
    bundle_of,
    copy_of,
    current_scores,
    execute,
    put_table,
    put_tonight,
    read,
    reconfigure,
    subscribers,
    tonight,
    write_project,
)

DAY = dt.date(2026, 1, 1)


@pytest.fixture(scope="module")
def clean_scores(template):
    return bundle_of(template).score(tonight().set_index("id"), DAY).churn_probability


def assert_same_scores(project, clean_scores):
    churn(project.folder, "score", "--date", DAY)
    pd.testing.assert_series_equal(
        current_scores(project), clean_scores, check_names=False, atol=1e-6, rtol=0
    )


def test_other_order_case_types_and_extra_columns(template, spark, any_url, tmp_path, clean_scores):
    project = copy_of(template, tmp_path, any_url)
    frame = tonight().sample(frac=1, random_state=0)
    frame = frame.assign(
        contract="  " + frame.contract.str.upper() + " ",
        tenure=frame.tenure.astype(float),
        complaints=frame.complaints.astype(str),
        charges=[None if np.isnan(value) else Decimal(f"{value:.2f}") for value in frame.charges],
        autopay=frame.autopay.astype(bool),
        paperless=(frame.paperless == "Yes").astype(int),
        last_login=pd.to_datetime(frame.last_login).dt.date,
        notes="extra",
    )
    put_tonight(
        project,
        frame.iloc[:, ::-1].rename(columns=str.upper),
        {"CHARGES": sa.Numeric(10, 2), "LAST_LOGIN": sa.Date()},
    )
    assert_same_scores(project, clean_scores)


def test_users_sql_with_postgresqls_own_syntax(template, spark, new_url, tmp_path, clean_scores):
    sql = """-- Who's in; as of :score_date
        WITH base AS (SELECT * FROM tonight WHERE region NOT LIKE '%x'
            AND '12:30'::time > '09:00' AND E'\\'' <> $$:as_of$$)
        SELECT id::char(9), contract, region, tenure::smallint, complaints::numeric(9, 3), charges::real,
            autopay::int::boolean, paperless, (last_login || ' 12:00+00')::timestamptz AS last_login,
            ARRAY[1, 2] AS list, '{"a": 1}'::jsonb AS document, 'infinity'::date AS never, :score_date::text AS day
        FROM base ORDER BY charges DESC;"""
    assert_same_scores(copy_of(template, tmp_path, new_url("postgresql"), snapshot=sql), clean_scores)


def test_another_time_zone_and_locale(project, clean_scores):
    put_tonight(project, tonight().assign(last_login=lambda frame: frame.last_login + "T23:30:00Z"))
    machine = {
        "TZ": "Pacific/Kiritimati",
        "LC_ALL": "C",
        "JAVA_TOOL_OPTIONS": "-Duser.language=tr -Duser.country=TR",
    }
    process = start_churn(project.folder, "score", "--date", DAY, env=os.environ | machine)
    output, _ = process.communicate()
    assert process.returncode == 0, output
    assert "Warning" not in output and "WARN" not in output
    pd.testing.assert_series_equal(
        current_scores(project), clean_scores, check_names=False, atol=1e-6, rtol=0
    )


def test_odd_column_names_and_thousands_of_levels(spark, new_url, tmp_path):
    names = {
        "contract": 'plan "type"',
        "region": "select",
        "tenure": "a.b c",
        "charges": "100% né?",
        "complaints": ":score_date'; --",
    }
    frame = (
        subscribers(6000)
        .assign(store=lambda rows: "s" + (rows.index % 1100).astype(str))
        .rename(columns=names)
    )
    url = new_url("postgresql")
    put_table(url, "history", frame)
    project = write_project(
        tmp_path, url, snapshot="SELECT * FROM history", monitoring={"segments": ['plan "type"']}
    )
    assert {*names.values(), "store"} <= set(retrain(project, as_of=DAY).card["columns"])
    churn(tmp_path, "score", "--date", DAY)
    expected = bundle_of(project).score(frame.set_index("id"), DAY, ids=frame.id)
    np.testing.assert_allclose(current_scores(project), expected.churn_probability, atol=1e-6)
    assert 'plan "type" = Monthly' in set(read(project, "SELECT reason_1 FROM churn_current").reason_1)


@pytest.mark.parametrize(
    ("engine", "id_type", "column_type", "make"),
    [
        ("postgresql", "uuid", sa.Uuid(as_uuid=False), lambda n: str(uuid.UUID(int=n * 7919**9))),
        ("postgresql", "decimal", sa.Numeric(30, 0), lambda n: Decimal(10**25 + n)),
        ("postgresql", "integer", sa.BigInteger(), lambda n: 2**62 + n),
        ("sqlite", "integer", sa.BigInteger(), lambda n: 2**62 + n),
        ("mariadb", "integer", sa.BigInteger(), lambda n: 2**62 + n),
        ("sqlite", "text", sa.String(20), lambda n: f"{n // 2:0{4 * (n % 2)}}"),
    ],
)
def test_ids_join_straight_back(template, spark, new_url, tmp_path, engine, id_type, column_type, make):
    project = copy_of(template, tmp_path, new_url(engine), id_type=id_type, retention={"control_share": 0.5})
    put_tonight(project, tonight().assign(id=[make(n) for n in range(600)]), {"id": column_type})
    churn(tmp_path, "score", "--date", DAY)
    joined = read(project, "SELECT t.id FROM tonight t JOIN churn_current c ON c.customer_id = t.id")
    assert len(joined) == joined.id.nunique() == 600
    assert "2026-01-01" in churn(tmp_path, "explain", make(5))
    churn(tmp_path, "forget", make(5))
    assert "599 of 600" in churn(tmp_path, "score", "--date", DAY)


def test_a_change_of_id_type_is_refused_with_the_remedy(project):
    reconfigure(
        project,
        snapshot="SELECT CAST(id AS INTEGER) AS id, contract, region, tenure, complaints, charges, "
        "autopay, paperless, last_login FROM tonight",
    )
    assert "is now integer, but our tables hold text ids. Cast it back" in churn(
        project.folder, "validate", status=3
    )


def test_unusual_values_are_scored_and_counted(project):
    execute(project, "UPDATE tonight SET tenure = tenure + 24")
    execute(
        project, "UPDATE tonight SET region = 'Moon', charges = 1e300, contract = NULL WHERE id < '900030'"
    )
    assert "600 of 600" in churn(project.folder, "score", "--date", DAY)
    drift = read(project, "SELECT * FROM churn_drift").set_index("feature")
    assert drift.unfamiliar_share["region"] == drift.missing_share["contract"] == 0.05
    assert drift.unfamiliar_share["tenure"] > 0.25 and current_scores(project).between(0, 1).all()
