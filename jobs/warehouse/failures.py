"""Database errors as ours: terminal or transient, with the remedy."""

import re

from sqlalchemy.exc import DBAPIError

from ..errors import ChurnError, UsageError, first_line, without_values

# Drivers agree on little but the wording. The first match wins.
_CAUSES: tuple[tuple[str, type[ChurnError], str], ...] = (
    (
        r"authentication failed|no password supplied|access denied for user|pg_hba|role .* does not exist"
        r"|incorrect username or password",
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
        r"permission denied|command denied|must be owner|read-?only|insufficient privileges",
        UsageError,
        "Grant this user the right, or use another (deploy/roles.sql lists what the job needs).",
    ),
    (
        r"could not set lock on file",
        ChurnError,
        "A DuckDB file serves one process at a time. Wait for the other, or close it.",
    ),
    (r"is full|no space left|disk i/o error", ChurnError, "Free some space on its disk."),
    (
        r"connection (failed|refused|is bad|is closed|is lost|timeout)|can't connect|lost connection|gone away"
        r"|resolve host|translate host|closed the connection|terminating connection|consuming input failed",
        ChurnError,
        "Check that it is up and that warehouse.url is right.",
    ),
    (
        r"syntax|no such|does ?n[o']t exist|unknown column|ambiguous|incomplete input|unrecognized token"
        r"|binder error|catalog error|parser error|compilation error",
        UsageError,
        "Correct the SQL.",
    ),
)
_DBAPI_ERRORS = {"DatabaseError", "InterfaceError"}


def explain_database_error(error: BaseException, doing: str = "") -> ChurnError | None:
    """None if `error` did not come from a database driver."""
    cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
    kinds = {kind.__name__ for kind in type(cause).__mro__}
    if not (isinstance(error, DBAPIError) or kinds & _DBAPI_ERRORS):
        return None
    message = first_line(cause).rstrip(".")
    lead = f"The warehouse refused {doing}" if doing else "Warehouse error"
    if not kinds & {"DataError", "IntegrityError"}:
        for pattern, kind, remedy in _CAUSES:
            if re.search(pattern, message, re.IGNORECASE):
                return kind(f"{lead}: {message}. {remedy}")
    is_query_at_fault = doing and kinds & {"ProgrammingError", "DataError", "NotSupportedError"}
    return (UsageError if is_query_at_fault else ChurnError)(f"{lead}: {without_values(message)}.")
