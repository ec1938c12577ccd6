"""What churn means in a project, in a few words."""

from ..settings import Settings


def churn_meaning(settings: Settings) -> str:
    return f"{settings.data.label} = {settings.data.positive}"
