"""The little SQL that engines spell differently, as the templates need it."""

# Not sqlglot: it writes date arithmetic that SQLite cannot run, such as `+ INTERVAL (n) DAY`.

from dataclasses import dataclass


@dataclass(frozen=True)
class Spelling:
    """Format strings. A day number counts days from 1970-01-01, so date arithmetic is the same anywhere."""

    date: str = "CAST({} AS DATE)"
    zoned_date: str = "CAST({} AT TIME ZONE 'UTC' AS DATE)"
    day_number: str = "({} - DATE '1970-01-01')"
    from_day_number: str = "(DATE '1970-01-01' + CAST({} AS INTEGER))"


_MYSQL = Spelling(
    day_number="DATEDIFF({}, '1970-01-01')", from_day_number="(DATE '1970-01-01' + INTERVAL {} DAY)"
)
_SPELLINGS = {
    "sqlite": Spelling(
        date="date({})",
        day_number="CAST(julianday({}) - julianday('1970-01-01') AS INTEGER)",
        from_day_number="date({} + julianday('1970-01-01'))",
    ),
    "mariadb": _MYSQL,
    "mysql": _MYSQL,
    "snowflake": Spelling(zoned_date="CAST(CONVERT_TIMEZONE('UTC', {}) AS DATE)"),
}


def spelling_for(engine: str) -> Spelling:
    return _SPELLINGS.get(engine, Spelling())
