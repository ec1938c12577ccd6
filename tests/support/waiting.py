"""Tests that involve other processes, and the clock."""

import datetime as dt
import time

import psutil


def wait_for(condition, seconds=180, every=0.05):
    """The first true result of `condition`. The limit is long, so that a busy machine fails no test."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(every)
    return result


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def zone_at_noon():
    """A time zone where it is now about noon, so that no test meets a change of date."""
    return f"Etc/GMT{dt.datetime.now(dt.UTC).hour - 12:+d}"
