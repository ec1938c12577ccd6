"""Alerts."""

from .settings import Settings


def notify(settings: Settings, event: str, message: str) -> None:
    """Tell `alerts.urls` of an event: failure, refused, drift or stale. Never raises."""
