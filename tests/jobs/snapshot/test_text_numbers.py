"""Numbers that a warehouse holds as text, from `churn load` to the published values."""

import datetime as dt

import numpy as np
import pytest

from churn_jobs.warehouse.engines import generic
from churn_models.data.encoder import Encoder
from tests.support.commands import churn
from tests.support.projects import (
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


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(generic, "batch_rows", lambda columns: 200)


def worth(first="987", last="987"):
    """600 values in three batches. Only the first and the last can show the decimal mark."""
    return [first, *["12.500", "987"] * 299, last]


def put_values(project, values):
    put_tonight(project, tonight().assign(worth=values))
    return reconfigure(project, retention={"customer_value": "worth"})


def test_training_refuses_ambiguous_text(new_url, tmp_path):
    url = new_url("sqlite")
    put_table(url, "history", subscribers(600).assign(worth=worth()))
    write_project(tmp_path, url)
    assert "'worth' holds text like 1.234" in churn(tmp_path, "retrain", status=3)


@pytest.mark.parametrize("values", [worth(), worth("1.5", "1,5")], ids=["no mark", "both marks"])
def test_an_ambiguous_customer_value_is_refused(project, values):
    put_values(project, values)
    assert "'worth' holds text like 1.234" in churn(project.folder, "score", "--date", DAY, status=3)


@pytest.mark.parametrize(
    ("values", "meaning"),
    [(worth(last="1,5"), 12_500), (worth(first="1,5"), 12_500), (worth(last="1.5"), 12.5)],
)
def test_one_batch_shows_the_mark_for_all(project, values, meaning):
    churn(put_values(project, values).folder, "score", "--date", DAY)
    published = read(project, "SELECT customer_value FROM churn_scores").customer_value
    assert published.value_counts().to_dict() == {meaning: 299, 987: 300, 1.5: 1}


def test_a_trained_number_that_turns_into_ambiguous_text_is_refused(project):
    put_tonight(project, tonight().assign(charges=worth()))
    assert "'charges' holds text like 1.234" in churn(project.folder, "score", "--date", DAY, status=3)


def test_one_word_does_not_make_sqlites_numbers_ambiguous(project):
    put_values(project, [12.125, 987.0] * 300)
    execute(project, "UPDATE tonight SET worth = 'n/a' WHERE id = '900001'")
    churn(project.folder, "score", "--date", DAY)
    published = read(project, "SELECT customer_value FROM churn_scores").customer_value
    assert published.value_counts().to_dict() == {12.125: 300, 987: 299}


@pytest.mark.parametrize(("mark", "meaning"), [(",", 12.125), (".", 12_125)])
def test_training_reads_what_load_stored_as_text(tmp_path, mark, meaning):
    (tmp_path / "f.csv").write_text("id;worth\na;12,125\nb;987\nc;Unknown\n")
    churn(tmp_path, "load", tmp_path / "f.csv", "--table", "t", "--decimal", mark)
    stored = read(write_project(tmp_path, f"sqlite:///{tmp_path}/warehouse.db"), "SELECT worth FROM t")
    np.testing.assert_array_equal(Encoder().fit(stored).transform(stored)[:, 0], [meaning, 987, np.nan])


def test_executors_decide_the_mark_too(project):
    put_values(project, worth())
    reconfigure(project, retention={"customer_value": "worth"}, spark={"extract_partitions": 2})
    assert "'worth' holds text like 1.234" in churn(project.folder, "score", "--date", DAY, status=3)
