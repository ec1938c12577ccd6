import re
import time

import pytest

from churn_jobs import console
from churn_jobs.alerts import HOLD_VARIABLE, notify
from churn_jobs.errors import keep_secret
from churn_jobs.settings import Settings
from tests.support.inboxes import mailbox, webhook


def settings(*urls, name="shop", **alerts):
    console.configure()
    data = {"id": "id", "label": "churned"}
    return Settings.model_validate({"name": name, "data": data, "alerts": {"urls": urls, **alerts}})


def test_a_webhook_gets_slacks_json_at_its_exact_address():
    with webhook() as hook:
        notify(settings(f"{hook.url}?sig=a%2Fb&format=x"), "refused", "tenure is missing.")
    text = "Churn scoring, shop: data refused by the checks\n```\ntenure is missing.\n```"
    assert hook.requests == [("/hooks/T0KEN-of-the-hook?sig=a%2Fb&format=x", {"text": text})]


def test_mail_shows_markup_as_text():
    with mailbox() as box:
        notify(settings(box.url, name="shop\nBcc: x", timeout_seconds=120), "drift", "<img src=x> drifted")
    (mail,) = box.messages
    assert mail["Subject"] == "Churn scoring, shop Bcc: x: the data has drifted"
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content().strip() == "<img src=x> drifted"


def test_text_from_data_cannot_ping_link_or_leave_its_block():
    hostile = "<!channel> @here <@U1> <http://x.example|pay> [pay](http://x.example) ``` *b* \x1b[2J"
    with webhook() as hook:
        notify(settings(hook.url, name=hostile[:40]), "drift", hostile + "x" * 50_000)
    (text,) = hook.messages
    assert not re.search(r"[<>\x1b]|@\w|\]\(", text)
    assert text.count("```") == 2
    assert "&lt;!channel&gt;" in text
    assert len(text) < 2_000


def test_secrets_stay_out_of_the_message():
    keep_secret("hunter2-hunter2")
    with webhook() as hook:
        notify(settings(hook.url), "failure", "hunter2-hunter2 and postgresql://me:other-one@db/x")
    assert "*** and postgresql://me:***@" in hook.messages[0]


def test_broken_addresses_are_logged_by_number_and_stop_no_other(capsys):
    with webhook() as closed:
        pass
    with webhook(status=500) as failing, webhook(status=302) as moved, webhook() as working:
        urls = (closed.url, failing.url, moved.url, "nosuch://T0KEN", "http://[T0KEN", working.url)
        notify(settings(*urls, timeout_seconds=120), "stale", "Nothing since Monday.")
    logged = capsys.readouterr().err
    assert len(working.messages) == 1
    assert re.findall(r"entry (\d)", logged) == list("12345")
    assert "HTTP status 500" in logged
    assert "T0KEN" not in logged


def test_a_server_that_never_answers_holds_nothing_up(capsys):
    with webhook() as hook:
        hook.answering.clear()
        started = time.monotonic()
        notify(settings(hook.url, timeout_seconds=0.5), "failure", "Down.")
        assert time.monotonic() - started < 10
    assert "did not reach entry 1" in capsys.readouterr().err


def test_under_the_scheduler_failures_are_held_and_drift_is_sent(tmp_path, monkeypatch):
    monkeypatch.setenv(HOLD_VARIABLE, str(tmp_path / "held"))
    with webhook() as hook:
        notify(settings(hook.url), "failure", "The warehouse is down.")
        notify(settings(hook.url), "drift", "tenure drifted.")
    assert (tmp_path / "held").read_text() == "The warehouse is down.\n"
    assert ["tenure drifted." in text for text in hook.messages] == [True]


def test_an_address_that_is_no_url_is_refused_with_the_settings():
    with pytest.raises(ValueError, match="webhook's https:// URL"):
        settings("team@example.com")
