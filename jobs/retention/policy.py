"""The retention policy: who is at risk, and what becomes of each of them tonight."""

from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..settings import RetentionSettings

if TYPE_CHECKING:
    import duckdb


def at_risk_from(
    settings: RetentionSettings, threshold: float, values: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The least probability that puts each customer at risk: the model's threshold, or just past break-even."""
    if settings.offer_cost is None or settings.acceptance_rate is None:
        return np.full(len(values), threshold)
    with np.errstate(divide="ignore", invalid="ignore"):
        break_even = settings.offer_cost / (settings.acceptance_rate * values)
    return np.where(values > 0, np.nextafter(break_even, np.inf), np.inf)


def decide(database: "duckdb.DuckDBPyConnection", settings: RetentionSettings, salt: str) -> None:
    """Makes the table `decisions` from `scored` and `cooling`, the customers contacted too recently."""
    names = ("offer_cost", "acceptance_rate", "max_contacts", "control_share")
    parameters = {"salt": salt, **{name: getattr(settings, name) for name in names}}
    database.execute((files(__package__) / "decisions.sql").read_text("utf-8"), parameters)
