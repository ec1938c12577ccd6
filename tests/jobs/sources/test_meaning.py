import pytest

from churn_jobs.settings import Settings
from churn_jobs.sources.meaning import churn_meaning

DATED = {"date": "day", "horizon_days": 30}
SUBSCRIPTIONS = {"start": "began", "end": "ended"}


@pytest.mark.parametrize(
    ("data", "sources", "meaning"),
    [
        ({"positive": "Yes"}, {}, "Churn = Yes"),
        (DATED, {"orders": {"time": "at"}}, "Churn = true within 30 days"),
        (
            DATED | {"source": "orders"},
            {"orders": {"time": "at", "amount": "total"}},
            "no purchase for 30 days",
        ),
        (DATED | {"source": "logins", "horizon_days": 1}, {"logins": {"time": "at"}}, "no login for 1 day"),
        (DATED | {"source": "usage"}, {"usage": {"time": "at"}}, "no usage event for 30 days"),
        (DATED | {"source": "plans"}, {"plans": SUBSCRIPTIONS}, "the subscription ends within 30 days"),
        (
            DATED | {"source": "plans"},
            {"plans": SUBSCRIPTIONS | {"grace_days": 5}},
            "the subscription ends within 30 days and is not renewed within 5 days",
        ),
        (
            DATED | {"source": "plans"},
            {"plans": SUBSCRIPTIONS, "left": {"time": "at", "cancellations": True}},
            "a cancellation within 30 days",
        ),
    ],
)
def test_each_kind_of_project_says_what_churn_is(data, sources, meaning):
    tables = {name: {"table": name, "id": "who", **source} for name, source in sources.items()}
    settings = Settings(name="p", data={"id": "who", "label": "Churn", **data}, sources=tables)
    assert churn_meaning(settings) == meaning
    if "30 days" in meaning:  # a champion that was trained before the horizon was changed
        assert churn_meaning(settings, 60) == meaning.replace("30", "60")
