"""Runs `retrain` and `score` on each past date."""

import datetime as dt
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from churn_models.errors import DataError
from churn_models.training.rule import Rule

from ..console import log, only_warnings
from ..errors import DataRefused, explain
from ..score import score
from ..settings import HistorySettings
from ..store.records import Check
from .lists import Lists
from .past import PastProject
from .results import ReplayedDate, Training

# The checks compare a night with the one before. The cooldown needs only flags, and they are kept.
_LATEST_SCORES = HistorySettings(keep_days=1, keep_month_ends=False)


@dataclass
class Replay:
    past: PastProject
    lists: Lists
    trainings: list[Training] = field(default_factory=list)
    cards: dict[dt.date, dict[str, Any]] = field(default_factory=dict)  # of the champions, by as-of date

    def retrain(self, as_of: dt.date) -> None:
        """If a later one fails, the champion goes on, as it would have."""
        from ..retrain import retrain  # late, so that a refusal does not wait for TensorFlow

        log.info("Retraining as of %s.", as_of)
        try:
            with only_warnings():
                retrained = retrain(self.past.on(as_of))
        except (DataRefused, DataError) as error:
            training = Training(as_of, False, str(explain(error)).replace("--as-of", "--from"))
        else:
            training = Training(as_of, retrained.status == "champion", retrained.verdict)
            if training.promoted:
                self.cards[as_of] = retrained.card
        if not self.cards:
            raise DataRefused(
                f"The history before {as_of} gives no model to start with, so try a later --from. {training.verdict}"
            )
        self.trainings.append(training)

    def score(self, date: dt.date) -> ReplayedDate:
        log.info("Replaying %s.", date)
        project, trained = self.past.on(date).for_scoring(), max(self.cards)
        card = self.cards[trained]
        replayed = ReplayedDate(date, trained, _rule_in_words(card))
        try:
            with only_warnings():
                (night,) = score(project, [date], observer=partial(self.lists.add, Rule.of(card)))
        except (DataRefused, DataError) as error:
            refusal = _failed_checks(project) or str(explain(error))
            log.warning("%s is refused: %s", date, refusal)
            return replace(replayed, refusal=refusal)
        project.store.nights.prune(_LATEST_SCORES, date, flags_needed_days=0)
        return replace(replayed, contacts=night.statuses.get("flagged", 0))


def _rule_in_words(card: dict[str, Any]) -> str:
    column = card["rule"]["column"]
    description = card.get("features", {}).get(column, {}).get("description")
    return f"{description.rstrip('.') if description else column}, {card['rule']['order']}"


def _failed_checks(project: PastProject) -> str:
    """The error's own text speaks of publishing, and of commands that cannot see the replay's tables."""
    run = project.store.runs.latest("score")
    checks = project.store.find(Check, run_id=run and run.run_id, success=False)
    stops = {check.check_name: check.message for check in checks if check.stops_the_run}
    return "; ".join(f"{message} [{name}]" for name, message in list(stops.items())[:3])
