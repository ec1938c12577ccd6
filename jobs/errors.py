"""Failures, each with its exit status, and what may be said about them in logs, alerts and audit tables."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote


class ChurnError(Exception):
    """A transient failure, such as a warehouse that is down. Worth retrying."""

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
_FROM_STATE = "It came from the state database."
_QUOTED_OR_NUMBER = re.compile(r"""(?<!\w)(["'].*|\d[\d.,-]{2,}|(?<=value: ).*)""")
_SECRET_NAME = re.compile(r"pass|pwd|secret|token|key|credential|auth|odbc", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"(://[^:/@\s]*:)\S+@")
# Drivers' error classes differ, so these match the message. The first match wins.
_DATABASE_CAUSES: tuple[tuple[str, type[ChurnError], str], ...] = (
    (
        r"authentication failed|no password supplied|access denied for user|pg_hba|role .* does not exist"
        r"|incorrect username or password|^error 401|invalid access token",
        UsageError,
        "Check the user and password in warehouse.url.",
    ),
    (
        r"database \S+ does not exist|unknown database|unable to open database|not a database"
        r"|invalid connection option",
        UsageError,
        "Check warehouse.url and warehouse.connect_args.",
    ),
    (
        r"permission.denied|command denied|must be owner|read-?only|insufficient.p(rivileges|ermissions)"
        r"|^access denied: ",
        UsageError,
        "Grant this user the right, or use another (deploy/roles.sql lists what the job needs).",
    ),
    (
        r"could not set lock on file",
        ChurnError,
        "A DuckDB file serves one process at a time. Wait for the other, or close it.",
    ),
    (r"table property 'partitioning'", UsageError, "Name an Iceberg catalog in warehouse.url."),
    (
        r"^query_has_too_many_stages",
        UsageError,
        "Raise query.max-stage-count on Trino, or use fewer sources.",
    ),
    (r"is full|no space left|disk i/o error", ChurnError, "Free some space on its disk."),
    (
        r"connection (failed|refused|is bad|is closed|is lost|timeout)|can't connect|lost connection|gone away"
        r"|resolve host|translate host|closed the connection|terminating connection|consuming input failed"
        r"|^failed to (execute|fetch): |^error 50[234]|^server_(starting_up|shutting_down)",
        ChurnError,
        "Check that it is up and that warehouse.url is right.",
    ),
    (
        r"syntax|no such|does ?n[o']t exist|unknown column|ambiguous|incomplete input|unrecognized token"
        r"|binder error|catalog error|parser error|compilation error|^(column|function)_not_found|^type_mismatch"
        r"|^(unrecognized name|not found: |no matching signature)|^\[(unresolved_|\w+_not_found|datatype_mismatch)",
        UsageError,
        "Correct the SQL.",
    ),
    (
        r"statement (or warehouse )?timeout|execution cancell?ed|^exceeded_time_limit|^query_queue_full"
        r"|^(user_canceled|abandoned_query|administratively_)",
        ChurnError,
        "It may pass when the warehouse is less busy. If not, raise its time limit.",
    ),
)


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
    """Libraries quote the value that they failed on, and that value may be a customer's."""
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

    if isinstance(error, DataError):
        return DataRefused(str(error))
    if isinstance(error, BundleError):
        return UsageError(str(error))
    if isinstance(error, PermissionError):
        return UsageError(f"No permission for {error.filename}. Grant it, or run as the project's owner.")
    if isinstance(error, OSError) and re.search(r"libg?omp", str(error)):
        return UsageError(
            "LightGBM needs OpenMP. Install it (Debian, Ubuntu: `apt install libgomp1`; macOS: `brew install libomp`)."
        )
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


def blame_state(error: BaseException) -> None:
    """Marks a driver's error as the state database's, so that its remedy names the right settings."""
    error.add_note(_FROM_STATE)


def explain_database_error(error: BaseException, doing: str = "") -> ChurnError | None:
    """None if `error` did not come from a database driver."""
    cause: Any = getattr(error, "orig", None) or error  # SQLAlchemy wraps the driver's error
    if cause.args and isinstance(cause.args[0], Exception) and "google." in type(cause).__module__:
        cause = cause.args[0]  # and BigQuery's driver wraps its client's
    kinds = {kind.__name__ for kind in (*type(error).__mro__, *type(cause).__mro__)}
    if not kinds & {
        "DBAPIError",
        "DatabaseError",
        "InterfaceError",
        "TrinoQueryError",
        "HttpError",
        "GoogleAPICallError",
    }:
        return None
    message = first_line(cause)
    if list(map(type, cause.args)) == [int, str]:  # PyMySQL's code and text
        message = cause.args[1].partition("\n")[0]
    if "SQL compilation error" in message:  # Snowflake gives the cause on the next line
        message = " ".join(str(cause).strip().splitlines()[:2])
    if "TrinoQueryError" in kinds:
        message = f"{cause.error_name}: {first_line(cause.message)}"
    if "GoogleAPICallError" in kinds:  # without the request's address and the job's id
        message = re.sub(r"^\d+ (\w+ http\S+ )?|; reason: .*", "", message)
    if "SQLSTATE: 22" in str(cause):  # Databricks has one class for every error
        kinds.add("DataError")
    message = message.rstrip(".")
    lead = f"The warehouse refused {doing}" if doing else "Warehouse error"
    section = "warehouse."
    if _FROM_STATE in getattr(cause, "__notes__", ()):
        lead, section = "State database error", "state."
    if not kinds & {"DataError", "IntegrityError"}:
        for pattern, kind, remedy in _DATABASE_CAUSES:
            if re.search(pattern, message, re.IGNORECASE):
                return kind(f"{lead}: {message}. {remedy.replace('warehouse.', section)}")
    is_query_at_fault = doing and kinds & {"ProgrammingError", "DataError", "NotSupportedError", "BadRequest"}
    return (UsageError if is_query_at_fault else ChurnError)(f"{lead}: {without_values(message)}.")
