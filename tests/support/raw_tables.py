"""Small raw tables, written around one date."""

import datetime as dt

import numpy as np

from tests.support.projects_from_files import load_text

DAY = dt.date(2026, 3, 1)


def day(offset):
    return None if offset is None else DAY + dt.timedelta(days=int(offset))


def csv(header, *rows):
    return header + "\n" + "".join(",".join("" if v is None else str(v) for v in row) + "\n" for row in rows)


def load_tables(folder, url, **tables):
    """Each table is CSV text."""
    for name, content in tables.items():
        load_text(folder, content, "--url", url, table=name)


def purchases(customers=300, first=-400, last=0, seed=0):
    """(who, day offset, amount). Each customer buys at a rate of their own, and some stop for good."""
    rng, rows = np.random.default_rng(seed), []
    for who in range(customers):
        days = np.arange(first, min(last, first + rng.exponential(1200)))
        bought = days[rng.random(len(days)) < rng.uniform(0.02, 0.25)]
        rows += [(who, int(offset), round(rng.uniform(1, 50), 2)) for offset in bought]
    return rows


def purchases_csv(rows):
    return csv("who,at,paid", *((who, day(offset), paid) for who, offset, paid in rows))


EVENTS = ["--id", "who", "--event-time", "at", "--amount", "paid", "--horizon-days", "30"]
