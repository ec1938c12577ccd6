"""A session on a Spark Connect server. This host then needs no Java."""

from contextlib import suppress
from typing import Any

from ..errors import ChurnError, UsageError, first_line

FIRST_CALL_RETRIES = 4  # about four seconds. Later calls keep the client's ten minutes


def connect(address: str, wanted: dict[str, str], required: dict[str, str]) -> Any:
    """Rented Spark lets a client change few properties, so those that are only `wanted` may be refused."""
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession
    from pyspark.sql.connect.client.retries import DefaultPolicy

    try:
        session: Any = SparkSession.builder.remote(address).create()
    except (PySparkException, ValueError) as error:
        raise UsageError(f"spark.master is not a Spark Connect address: {first_line(error)}") from None
    patient = session.client.get_retry_policies()
    session.client.set_retry_policies([DefaultPolicy(max_retries=FIRST_CALL_RETRIES)])
    try:
        session.version  # noqa: B018 (the first call to the server)
    except Exception as error:
        session.release_session_on_close = False
        session.stop()
        raise ChurnError(
            f"The Spark Connect server at {session.client.host} cannot be used ({type(error).__name__}). "
            "Check that it is up, and the address and token in spark.master."
        ) from error
    session.client.set_retry_policies(patient)

    for key, value in wanted.items():
        with suppress(PySparkException):
            session.conf.set(key, value)
    for key, value in required.items():
        try:
            session.conf.set(key, value)
        except PySparkException:
            session.stop()
            raise UsageError(f"{key} in spark.conf can be set only on the Spark Connect server.") from None
    return session
