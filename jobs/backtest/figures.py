"""From contacts and their outcomes to figures. The intervals treat a customer's contacts as one draw."""

import math

import numpy as np
import pandas as pd

from churn_models.metrics import Z_95

from ..settings import Settings
from .results import LISTS, Estimate, Figures


def mark_repeats(contacts: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Two dates whose label windows overlap see the same churn. Only a list's first contact counts it."""
    source = settings.sources.get(settings.data.source or "")
    window = (settings.data.horizon_days or 0) + (source.grace_days if source else 0)
    churners = contacts[contacts["churned"].fillna(False)].sort_values("date", kind="stable")
    since_last = churners.groupby(["list", "customer_id"])["date"].diff()
    return contacts.assign(repeat=contacts.index.isin(churners.index[since_last.dt.days < window]))


def figures_of(contacts: pd.DataFrame) -> dict[str, Figures]:
    """Empty unless each list has a contact whose outcome is known."""
    lists = {name: _by_customer(contacts, name) for name in LISTS}
    if any(customers.empty for customers in lists.values()):
        return {}
    has_value, has_cost = (contacts[column].notna().any() for column in ("customer_value", "offer_cost"))

    def figures(customers: pd.DataFrame) -> Figures:
        count, churners, repeats = (
            int(customers[name].sum()) for name in ("contacts", "churners", "repeats")
        )
        worth, profit = (_interval(*_mean(customers, name)).times(count) for name in ("worth", "profit"))
        if customers["worth"].min() >= 0:
            worth = Estimate(worth.value, max(worth.low, 0), worth.high)
        rate = _rate(customers).times(100)
        return Figures(
            count, churners, repeats, rate, worth if has_value else None, profit if has_cost else None
        )

    return {name: figures(customers) for name, customers in lists.items()}


def lead_over_rule(contacts: pd.DataFrame, figure: str) -> Estimate:
    """In churners or worth for 100 contacts. Customers who are on both lists narrow the interval."""
    (model, of_model), (rule, of_rule) = (
        _mean(_by_customer(contacts, name), figure) for name in ("model", "rule")
    )
    return _interval(model - rule, of_model.sub(of_rule, fill_value=0)).times(100)


def _by_customer(contacts: pd.DataFrame, name: str) -> pd.DataFrame:
    rows = contacts[(contacts["list"] == name) & contacts["churned"].notna()]
    counted = rows["churned"].astype(bool) & ~rows["repeat"]
    worth = rows["customer_value"].fillna(0) * counted
    profit = worth * rows["acceptance_rate"] - rows["offer_cost"]
    parts = {"churners": counted, "repeats": rows["repeat"], "worth": worth, "profit": profit, "contacts": 1}
    return pd.DataFrame(parts).groupby(rows["customer_id"]).sum()


def _mean(customers: pd.DataFrame, figure: str) -> tuple[float, pd.Series]:
    """For one contact, and how far each customer moves it."""
    count = customers["contacts"].sum()
    mean = float(customers[figure].sum() / count)
    return mean, (customers[figure] - mean * customers["contacts"]) / count


def _interval(value: float, influence: pd.Series) -> Estimate:
    margin = Z_95 * float(np.linalg.norm(influence))
    return Estimate(value, value - margin, value + margin)


def _rate(customers: pd.DataFrame) -> Estimate:
    """Wilson's interval, which holds near 0 and 1, for as many independent contacts as would vary this much."""
    rate, influence = _mean(customers, "churners")
    variance = float(np.square(influence).sum())
    size = min(rate * (1 - rate) / variance, int(customers["contacts"].sum())) if variance else len(customers)
    shrinkage = Z_95**2 / size
    centre = (rate + shrinkage / 2) / (1 + shrinkage)
    margin = math.sqrt(shrinkage * rate * (1 - rate) + shrinkage**2 / 4) / (1 + shrinkage)
    return Estimate(rate, max(centre - margin, 0), min(centre + margin, 1))
