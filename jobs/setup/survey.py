"""Measures a newly declared source in the warehouse: what is left out of it, and the settings that it implies."""

import statistics
from collections import Counter
from typing import Any

import sqlalchemy as sa
from sqlalchemy import func

from churn_models.data.frames import stack

from ..errors import DataRefused
from ..settings.sources import Source
from ..sources.rows import TIME_TYPES, Rows
from ..sources.statement import Expr, Select, Statement, rows_from, select_text, spell, text_of, when
from ..sources.subscriptions import OPEN, coverage, never_paid, periods, start_and_end
from ..warehouse.connection import Warehouse
from ..warehouse.queries import Query

LONGEST_GRACE, LEAST_OF_EACH, PURE_SHARE = 30, 20, 0.98


def ask(rows: Rows, select: Select, *values: Expr) -> list[tuple[Any, ...]]:
    columns = [f"{text_of(value)} AS figure_{number}" for number, value in enumerate(values)]
    query = Query(f"a query on {rows.name}", rows.sql.write(select_text(select, columns)), is_generated=True)
    table = stack(list(rows.sql.warehouse.stream(query)))
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


MIXED_TERMS_SHARE = 0.05


class Survey:
    """`source` is the source with what was measured, and `notes` say what that was."""

    def __init__(self, warehouse: Warehouse, name: str, source: Source) -> None:
        self.name, self.source, self.notes = name, source, list[str]()
        self.has_mixed_terms = False
        self.rows = Rows(Statement(warehouse), name, source)
        self.rows.refuse_long_keys()
        self._count_rows()
        if source.time:
            self._refunds()
            self._later_times()
        if source.start and source.end:
            self._ends()
            self._columns_that_show_the_end()
            self._renewals()

    def _count(self, *conditions: Expr) -> tuple[int, ...]:
        return ask(self.rows, self.rows.select(), *(func.count(when(one, 1)) for one in conditions))[0]

    def _set(self, **values: object) -> None:
        self.source = self.source.model_copy(update=values)

    def _count_rows(self) -> None:
        rows, source = self.rows, self.source
        has_id, is_usable = rows.conditions[0], sa.and_(*rows.conditions)
        if source.dated_by:
            is_usable = sa.and_(is_usable, rows.day(source.dated_by).is_not(None))
        ((every, with_id, usable, customers),) = ask(
            self.rows,
            rows_from(rows.origin),
            func.count(),
            *(func.count(when(condition, 1)) for condition in (has_id, is_usable)),
            func.count(when(is_usable, rows.customer).distinct()),
        )
        if not usable:
            lacking = f"a date in {source.dated_by}" if with_id else f"an id in {source.id}"
            raise DataRefused(f"No row of {self.name} has {lacking}. Check the columns that you named.")
        self.notes.append(f"{self.name}: {usable:,} rows of {customers:,} customers.")
        early = "".join(
            f", or are dated before their row in {join.table}" for join in source.joins if join.time
        )
        for count, lacking in (
            (every - with_id, source.id + early),
            (with_id - usable, f"{source.dated_by}"),
        ):
            if count:
                self.notes.append(
                    f"{count:,} rows ({count / every:.0%}) are left out: they have no {lacking}."
                )
        if source.kind == "attributes" and usable > customers:
            raise DataRefused(
                f"{self.name} has {usable:,} rows for {customers:,} customers, and nothing says which is meant. "
                "Give --time for events, --valid-from for versions, or --where."
            )

    def _refunds(self) -> None:
        if not self.source.amount:
            return
        amount = self.rows.column(self.source.amount)
        refunds, sales = self._count(amount < 0, amount > 0)
        if refunds > sales:
            self._set(refunds_are_activity=True)
            self.notes.append(f"Most of {self.source.amount} is negative, so such rows count as activity.")
        elif refunds:
            self.notes.append(
                f"{refunds:,} rows with a negative {self.source.amount} are refunds: features, but not activity."
            )

    def _later_times(self) -> None:
        """Of several later timestamps, the row is taken to be final at the last one that most rows reach."""
        rows, source, lags = self.rows, self.source, dict[str, tuple[bool, float]]()
        times = [column for column in source.columns if source.types[column] in TIME_TYPES]
        for column in times:
            lag = rows.sql.number(rows.real_day(column) - rows.day(source.time or ""))
            ((every, filled, mean),) = ask(
                self.rows, rows.select(), func.count(), func.count(lag), func.avg(lag)
            )
            if filled and mean > 0:
                lags[column] = (2 * filled > every, mean)
        self._set(columns=tuple(column for column in source.columns if column in lags or column not in times))
        if lags:
            self._set(known_at=max(lags, key=lambda column: lags[column]))
            self.notes.append(
                f"Rows change after {source.time}, so their other columns count from {self.source.known_at} on."
            )

    def _ends(self) -> None:
        rows, source, (start, end) = self.rows, self.source, start_and_end(self.rows)
        backwards, unpaid, usable = self._count(end < start, never_paid(rows), end >= start)
        if backwards:
            raise DataRefused(
                f"In {backwards:,} rows of {self.name}, {source.end} is before {source.start}. "
                "Correct them, or leave them out with --where."
            )
        written = spell(rows.sql.dialect.as_text, rows.column(source.end or ""))
        (stand_ins,) = self._count(sa.and_(written != "", end == OPEN))
        ((different,),) = ask(self.rows, rows_from(periods(rows).table), func.count())
        found = {
            f"have a stand-in for no end in {source.end}, such as 1970-01-01: they are read as open": stand_ins,
            "are free and last a day at most: they are not customers": unpaid,
            "repeat another's customer, start and amount: each is counted once": usable - unpaid - different,
        }
        self.notes += [f"{count:,} rows {what}." for what, count in found.items() if count]

    def _columns_that_show_the_end(self) -> None:
        _, end = start_and_end(self.rows)
        for column in self.source.columns:
            select = self.rows.select(grouped_by=1).limit(LEAST_OF_EACH)
            groups = ask(
                self.rows, select, self.rows.value(column), func.count(), func.count(when(end < OPEN, 1))
            )
            ended, every = sum(group[2] for group in groups), sum(group[1] for group in groups)
            mixed = sum(min(ends, rows - ends) for _, rows, ends in groups)
            rarer = min(ended, every - ended)
            if len(groups) < LEAST_OF_EACH <= rarer and mixed <= (1 - PURE_SHARE) * rarer:
                raise DataRefused(
                    f"{column!r} tells whether a subscription has an end, so it is written after the fact and "
                    "would show the model the future. Leave it out."
                )

    def _renewals(self) -> None:
        step = coverage(self.rows)
        gap = step["next_start"] - step["covered_until"]
        select = rows_from(step.table, gap.between(0, 3 * LONGEST_GRACE), grouped_by=2)
        found = ask(self.rows, select, gap, step["next_start"] - step["day_number"], func.count())
        gaps = Counter[int]()
        for days, _, count in found:
            gaps[int(days)] += count
        grace = grace_days(gaps)
        terms = [int(term) for days, term, count in found if days <= grace and term > 0 for _ in range(count)]
        if len(terms) >= LEAST_OF_EACH:
            if not 28 <= (usual := statistics.median(terms)) <= 31:
                self._set(term_days=float(usual))
            # By days, since a yearly plan renews seldom.
            others = sum(term for term in terms if not usual / 2 <= term <= 2 * usual)
            self.has_mixed_terms = others > MIXED_TERMS_SHARE * sum(terms)
        self._set(grace_days=grace)
        late = sum(count for days, count in gaps.items() if 1 < days <= grace)
        self.notes.append(
            f"The grace period is {grace} days, from the table's own gaps: {late:,} renewals came late, but "
            f"within it, and are not churn (sources.{self.name}.grace_days)."
        )


def grace_days(gaps: Counter[int]) -> int:
    """Late renewals crowd the days after an end. Customers who left and came back are spread thinly."""
    returns_a_day = sum(count for days, count in gaps.items() if days > LONGEST_GRACE) / (2 * LONGEST_GRACE)
    late = sum(count for days, count in gaps.items() if 1 < days <= LONGEST_GRACE)
    cost = 3 * returns_a_day + 0.002 * late + 0.1  # of each further day of waiting
    return max(
        range(LONGEST_GRACE + 1), key=lambda grace: sum(gaps[day] - cost for day in range(1, grace + 1))
    )
