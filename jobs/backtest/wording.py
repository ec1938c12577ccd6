"""A backtest's findings as sentences, for the terminal and the page."""

from ..report import formats
from ..report.formats import number
from .results import Backtest, Estimate


def money(result: Backtest, amount: float | None) -> str:
    return formats.money(number(amount), result.currency)


def span(estimate: Estimate, digits: int = 0) -> str:
    return f"{number(estimate.low, digits)} to {number(estimate.high, digits)}"


def headline(result: Backtest) -> str:
    if not result.totals:
        if any(one.has_outcome for one in result.dates):
            return "The model listed nobody on the dates whose outcome is known."
        return "No outcome is known yet: the data ends before the horizon of these dates has passed."
    model = result.totals["model"]
    worth = f", worth {money(result, model.worth_per_100)}" if model.worth else ""
    return f"Of 100 contacts on the model's lists, {number(model.per_100.value)} would have churned{worth}."


def comparison(result: Backtest) -> list[str]:
    """Says that a list is better only if the interval shows it."""
    if not result.lead:
        return []
    rule, random = (number(result.totals[name].per_100.value) for name in ("rule", "random"))
    sentences = [
        f"The best one-column rule would have reached {rule}, and a random list {random}.",
        f"In churners, the model {_standing(result.lead)} the rule: {result.lead.value:+z.1f} in 100 contacts "
        f"(95% interval {span(result.lead, 1)}).",
    ]
    if lead := result.worth_lead:
        sentences.append(
            f"In worth, it {_standing(lead)} the rule: {'+' * (lead.value > 0)}{money(result, lead.value)} "
            f"in 100 contacts ({span(lead)})."
        )
    return sentences


def _standing(lead: Estimate) -> str:
    return "beats" if lead.low > 0 else "falls behind" if lead.high < 0 else "is not clearly different from"
