import json
import re
import time

import pytest
import requests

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


TEAMS = "/workflows/0a1b2c/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=S1G"
TEAMS_URLS = [
    f"https://prod-01.westeurope.logic.azure.com:443{TEAMS}",
    f"https://default0a.1b.environment.api.powerplatform.com:443/powerautomate/automations/direct{TEAMS}",
]
SLACK_URL = "https://hooks.slack.com/services/T000/B000/XXXX"


@pytest.fixture
def outbox(monkeypatch):
    """Takes the place of the network, so no request leaves the process."""
    sent = []

    def send(_, request, **__):
        sent.append(request)
        response = requests.Response()
        response.status_code, response._content, response.request = 200, b"ok", request
        return response

    monkeypatch.setattr(requests.Session, "send", send)
    return sent


@pytest.mark.parametrize("url", TEAMS_URLS)
def test_teams_workflows_get_an_adaptive_card(outbox, url):
    notify(settings(url), "failure", "The warehouse is down")
    (request,) = outbox
    assert request.url.partition("?")[0] == url.partition("?")[0] and "sig=S1G" in request.url
    (attachment,) = json.loads(request.body)["attachments"]
    assert attachment["content"]["type"] == "AdaptiveCard"
    texts = [block["text"] for block in attachment["content"]["body"]]
    assert texts == ["Churn scoring, shop: a run failed", "The warehouse is down"]


def test_other_addresses_that_apprise_knows_get_their_own_format(outbox):
    notify(settings(f"https://discord.com/api/webhooks/{'1' * 18}/{'t' * 64}"), "failure", "Down")
    assert "Down" in json.loads(outbox[0].body)["content"]


@pytest.mark.parametrize("url", [TEAMS_URLS[0], SLACK_URL, "slack://T000/B000/XXXX"])
def test_text_from_data_cannot_ping_or_link_through_apprise(outbox, url):
    notify(settings(url), "drift", "<!channel> <at>Ann</at> <https://x.example|pay> [pay](https://x.example)")
    (request,) = outbox
    assert "Ann" in request.body and not re.search(r'[<>]|"mention"|\]\(', request.body)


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
