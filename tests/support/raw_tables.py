"""Small raw tables, written around one date."""

import datetime as dt

DAY = dt.date(2026, 3, 1)


def day(offset):
    return None if offset is None else DAY + dt.timedelta(days=int(offset))


def csv(header, *rows):
    return header + "\n" + "".join(",".join("" if v is None else str(v) for v in row) + "\n" for row in rows)
