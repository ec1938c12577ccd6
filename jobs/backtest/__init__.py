"""`churn backtest`: replays the past as it would have run, and publishes and promotes nothing."""

import datetime as dt
from collections.abc import Collection

from ..errors import DataRefused
from ..project import Project
from ..sources.meaning import churn_meaning
from ..spark.session import Spark
from .figures import figures_of, lead_over_rule, mark_repeats
from .lists import Lists
from .notes import notes_on
from .outcomes import add_outcomes
from .past import open_past
from .plan import plan_steps, require_a_past, require_acceptable, require_history
from .replay import Replay
from .results import Backtest


def backtest(
    project: Project,
    first: dt.date,
    last: dt.date,
    *,
    every: int = 7,
    retrain_every: int | None = None,
    accept: Collection[str] = (),
) -> Backtest:
    """Make a contact list every `every` days, as of then, and see who on it churned.

    It trains as of `first`, and again as schedule.retrain says, or else every `retrain_every` days (0 is never).
    `accept` names checks that may fail.
    """
    settings, steps = project.settings, plan_steps(project, first, last, every, retrain_every)
    require_a_past(project)
    require_acceptable(accept)
    data_ends = require_history(project, first)

    with open_past(project, accept) as past:
        replay, dates = Replay(past, Lists(settings.retention, past.staging)), []
        with Spark(settings.spark, past.staging) as spark:
            spark.start()
            for step in steps:
                if step.retrain_as_of:
                    replay.retrain(step.retrain_as_of)
                spark.session()  # each night finds it running, and leaves it so
                dates.append(replay.score(step.date))
        if all(one.refusal for one in dates):
            raise DataRefused(
                f"Every date was refused. On {first}: {dates[0].refusal}\n"
                "If a check failed on a real change, replay with --accept CHECK."
            )

        dates, contacts = add_outcomes(replay, dates, data_ends)
        contacts = mark_repeats(contacts, settings)
        totals = figures_of(contacts)
        return Backtest(
            name=settings.name,
            churn_meaning=churn_meaning(settings),
            currency=settings.retention.currency,
            dates=dates,
            trainings=replay.trainings,
            totals=totals,
            lead=lead_over_rule(contacts, "churners") if totals else None,
            worth_lead=lead_over_rule(contacts, "worth") if totals and totals["model"].worth else None,
            notes=list(notes_on(replay, dates, totals)),
            contacts=contacts,
        )
