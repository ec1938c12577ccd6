"""Alerts through Apprise to the services that it knows, and in Slack's format to any other webhook."""

import html
import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from .console import log
from .errors import DataRefused, LockHeld, explain, redact
from .settings import Settings

if TYPE_CHECKING:
    from apprise import Apprise

# The scheduler names a file here. A run's failure goes into it and is not sent, since a retry may fix it.
HOLD_VARIABLE = "CHURN_HELD_ALERT"

_TITLES = {
    "failure": "a run failed",
    "refused": "data refused by the checks",
    "drift": "the data has drifted",
    "stale": "no fresh scores",
}
_MAX_LENGTH = 1_500
_INVISIBLE = "\u200b"
# Chat services act on @channel, on [label](link), and on ``` which would end our code block.
_NO_MARKUP = str.maketrans({"@": f"@{_INVISIBLE}", "]": f"]{_INVISIBLE}", "`": "'"})
# Apprise turns <!channel>, <at>name</at> and <link|label> into mentions and links, even when they are escaped.
_NO_TAGS = str.maketrans("<>", "\u2039\u203a")


@contextmanager
def alerting(settings: Settings, job: str) -> Iterator[None]:
    """Send an alert if the block fails, even before it could reach the warehouse."""
    try:
        yield
    except LockHeld:
        raise
    except (Exception, KeyboardInterrupt) as error:
        failure = explain(error)
        notify(
            settings, "refused" if isinstance(failure, DataRefused) else "failure", f"churn {job}: {failure}"
        )
        raise


def notify(settings: Settings, event: str, message: str) -> None:
    """Tell `alerts.urls` of an event: failure, refused, drift or stale. Never raises."""
    try:
        if event in ("failure", "refused") and _hold(message):
            return
        title = _as_text(f"Churn scoring, {' '.join(settings.name.split())}: {_TITLES[event]}")
        _send_to_all(settings, title, _as_text(message))
    except Exception as error:
        log.warning("The %s alert was not sent: %s.", event, type(error).__name__)


def _hold(message: str) -> bool:
    path = os.environ.get(HOLD_VARIABLE)
    if path:
        with Path(path).open("a", encoding="utf-8") as held:
            print(redact(message), file=held)
    return bool(path)


def _as_text(text: str) -> str:
    text = "".join(char if char.isprintable() or char == "\n" else " " for char in redact(text))
    return (text if len(text) <= _MAX_LENGTH else f"{text[:_MAX_LENGTH]}...").translate(_NO_MARKUP)


def _send_to_all(settings: Settings, title: str, body: str) -> None:
    timeout = settings.alerts.timeout_seconds
    problems: list[str | None] = [f"no answer in {timeout:g} s"] * len(settings.alerts.urls)

    def send(position: int, url: str, service: "Apprise") -> None:
        try:
            if service:
                problems[position] = _send_through(service, url, title, body)
            elif url.lower().startswith(("http://", "https://")):
                problems[position] = _post(url, title, body, timeout)
            else:
                problems[position] = "Apprise cannot read that URL"
        except Exception as error:  # its text may quote the URL, which is the secret
            problems[position] = type(error).__name__

    # Daemon threads, because a socket's timeout bounds neither a name lookup nor a server that answers slowly.
    senders = [
        threading.Thread(target=send, args=(position, url, _service(url)), daemon=True)
        for position, url in enumerate(settings.alerts.urls)
    ]
    deadline = time.monotonic() + timeout
    for sender in senders:
        sender.start()
    for position, sender in enumerate(senders):
        sender.join(max(0, deadline - time.monotonic()))
        if problem := problems[position]:
            log.warning("The alert did not reach entry %d of alerts.urls: %s.", position + 1, problem)


def _post(url: str, title: str, body: str, timeout: float) -> str | None:
    """Not through Apprise's json://, which takes a webhook's query string for its own options."""
    import requests

    text = html.escape(f"{title}\n```\n{body}\n```", quote=False)  # the three characters that Slack reserves
    # A redirect would turn the POST into a GET, which may well succeed and deliver nothing.
    status = requests.post(url, json={"text": text}, timeout=timeout, allow_redirects=False).status_code
    return None if 200 <= status < 300 else f"HTTP status {status}"


def _service(url: str) -> "Apprise":
    """Empty if Apprise does not know the URL. It knows many https:// ones, such as those of Teams Workflows."""
    import apprise

    logging.getLogger("apprise").disabled = True  # it quotes the URLs that it cannot use
    # Without images, a message links to nothing on Apprise's own site.
    service = apprise.Apprise(
        asset=apprise.AppriseAsset(image_url_mask="", image_url_logo="", async_mode=False)
    )
    service.add(url)
    return service


def _send_through(service: "Apprise", url: str, title: str, body: str) -> str | None:
    if not url.lower().startswith("mailto"):
        title, body = title.translate(_NO_TAGS), body.translate(_NO_TAGS)
    sent = service.notify(title=title, body=body, body_format="text")
    return None if sent else "the service refused it, or is down"
