"""A [reasons.COLUMN] table of churn.toml: how to put that column into words."""

from .section import Section


class Wording(Section):
    label: str | None = None
    unit: str | None = None
    template: str | None = None
