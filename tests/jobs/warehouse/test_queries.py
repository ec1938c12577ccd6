import datetime as dt

import pytest

from churn_jobs.warehouse.engines import dialect_for
from churn_jobs.warehouse.queries import Query


@pytest.mark.parametrize(
    ("engine", "text"),
    [
        (
            "postgresql",
            r"E'it\'s :as_of;', '\', $a$ ' :as_of; $a$, $$;$$, x::as_of, price$usd, j #>> '{a}', j ? 'é😀'",
        ),
        ("postgresql", "/* a /* nested ; */ :as_of */ U&'d\\0061t;', a[1:2], b'01', 1 # 2\r\n"),
        ("mariadb", r"""'it\'s :as_of;', "a\";", `it's;`, @n := 1, 1--1, 2nd_col # it's :as_of;""" + "\n"),
        ("sqlite", r"[it's :as_of;], `a;`, '\', x'00', 1 /* /* ; */"),
        ("snowflake", r"'it\'s;', $$ ' :as_of; $$, $1, v:a.b::string // it's :as_of;" + "\n"),
        ("duckdb", "{'a': ';'}, $$ ' :as_of; $$, l[1:], #1, COLUMNS('a;')"),
    ],
)
def test_only_parameters_and_the_last_semicolon_change(engine, text):
    dialect, day = dialect_for(engine), dt.date(2026, 3, 1)
    query, date = (
        Query("q", f"SELECT :score_date, {text}, a<=:score_date;; -- end"),
        dialect.date_literal(day),
    )
    assert query.render(dialect, score_date=day) == f"SELECT {date}, {text}, a<={date} -- end\n"
    assert query.uses("score_date", dialect) and not query.uses("as_of", dialect)
