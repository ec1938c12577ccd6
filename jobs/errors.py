"""Failures, each with its exit status, and what may be said about them in logs, alerts and audit tables."""

import re
from collections.abc import Mapping
from urllib.parse import quote


class ChurnError(Exception):
    """A failure that may pass by itself, such as a warehouse that is down. Worth retrying."""

    exit_status = 1


class UsageError(ChurnError):
    """Wrong usage, settings or SQL. Retrying cannot help."""

    exit_status = 2


class DataRefused(ChurnError):
    """The data failed the checks. Nothing was published."""

    exit_status = 3


class LockHeld(ChurnError):
    """Another run of the same job is under way."""

    exit_status = 4


_secrets: set[str] = set()
_QUOTED_OR_NUMBER = re.compile(r"""(?<!\w)(["'].*|\d[\d.,-]{2,})""")
_SECRET_NAME = re.compile(r"pass|pwd|secret|token|key|credential|auth|odbc", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"(://[^:/@\s]*:)\S+@")


def keep_secret(secret: str | None) -> None:
    """Mask this text wherever `redact` meets it from now on."""
    if secret:
        _secrets.update({secret, quote(secret, safe="")})


def keep_secrets(options: Mapping[str, object]) -> None:
    """`keep_secret` for each option whose name suggests one."""
    for name, value in options.items():
        if isinstance(value, Mapping):
            keep_secrets(value)
        elif _SECRET_NAME.search(name):
            for text in value if isinstance(value, tuple) else [value]:
                keep_secret(text if isinstance(text, str) else None)


def redact(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        # A short password may well be part of an ordinary word.
        text = re.sub(
            re.escape(secret) if len(secret) > 7 else rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text
        )
    return _PASSWORD_IN_URL.sub(r"\1***@", text)


def first_line(error: BaseException) -> str:
    return next((line.strip() for line in str(error).splitlines() if line.strip()), "")


def without_values(text: str) -> str:
    """Libraries quote the value that they choked on, and that value may be a customer's."""
    return _QUOTED_OR_NUMBER.sub("(value withheld)", text)


def explain(error: BaseException) -> ChurnError:
    """Any exception as one of ours, with a message that is safe to store and send."""
    known = _recognise(error)
    return type(known)(redact(str(known)))


def _recognise(error: BaseException) -> ChurnError:
    if isinstance(error, ChurnError):
        return error
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return ChurnError("Stopped by a signal before it finished.")

    from churn_models.errors import BundleError, DataError

    from .warehouse.failures import explain_database_error

    if isinstance(error, DataError):
        return DataRefused(str(error))
    if isinstance(error, BundleError):
        return UsageError(str(error))
    if isinstance(error, PermissionError):
        return UsageError(f"No permission for {error.filename}. Grant it, or run as the project's owner.")
    if isinstance(error, ImportError | AttributeError):  # these quote code, never data
        return ChurnError(
            f"Unexpected {type(error).__name__}: {first_line(error)}. Reinstall with requirements.lock."
        )
    if "No space left on device" in str(error):
        return ChurnError("The disk is full. Free some space, or point spark.staging at a larger disk.")
    return explain_database_error(error) or ChurnError(
        f"Unexpected {type(error).__name__}: {without_values(first_line(error))[:300]} "
        "(--debug shows the traceback)"
    )
