"""`churn explain` and `churn forget`."""

from .errors import UsageError
from .export import forget_exported
from .project import Project
from .snapshot.staging import remove_leftovers
from .store.arrow import parse_id
from .store.records import Flag, Score


def customer_history(project: Project, customer_id: str, nights: int) -> list[tuple[Score, Flag | None]]:
    history = project.store.customers.history(parse_id(customer_id, project.store.id_type), nights)
    if not history:
        raise UsageError(
            f"Customer {customer_id} has no published score. churn_rejected lists the rejected rows."
        )
    return history


def forget(project: Project, customer_id: str) -> int:
    """Remove a customer from all our tables and files, and keep them out. Returns the rows removed."""
    runs, parsed = project.store.runs, parse_id(customer_id, project.store.id_type)
    # A run under way has the customer in its staging, and would write them back.
    with runs.lock("score") as lock, runs.lock("validate"), runs.lock("retrain"):
        for job in ("score", "validate", "backtest"):
            remove_leftovers(project, job)
        with runs.record(lock, "forget") as run:
            return forget_exported(project, parsed) + project.store.customers.forget(run, parsed)
