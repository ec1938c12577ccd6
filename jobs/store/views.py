"""The views for BI, from sql/views, and what their columns mean."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.resources import files

import sqlalchemy as sa

from .tables import FOR_BI

CURRENT = "churn_current"
_TABLE = re.compile(r"\{(churn_\w+)\}")
TIER_LABELS = (
    "WHEN 'critical' THEN '4 critical' WHEN 'high' THEN '3 high' WHEN 'medium' THEN '2 medium' ELSE '1 low'"
)
DERIVED = {
    "tier_order": "1 for low up to 4 for critical, for sorting.",
    "tier_label": "The tier as 1 low, 2 medium, 3 high or 4 critical, so that legends and axes sort by risk.",
    "previous_probability": "The probability on the previous published date.",
    "probability_change": "How much the probability rose.",
    "previous_tier": "The tier on the previous published date.",
    "previous_date": "The previous published date.",
    "model_changed": "The two dates were scored by different models, which may explain the rise.",
    "is_current": "This is the latest published date.",
    "customers_saved": "Effect x flagged.",
    "conclusion": "helps, harms or no clear effect, by the interval.",
    "drifted_features": "How many features drifted, the score included.",
    "score_psi": "Population stability index of the score.",
    "realised_auc": "The model's AUC on this date's outcomes.",
}


@dataclass(frozen=True)
class View:
    """A file that starts with a comment, and names tables in braces.

    A new column goes last: PostgreSQL replaces a view in place only if the old columns keep their places.
    """

    name: str
    text: str

    @property
    def meaning(self) -> str:
        return self.text.partition("\n")[0].removeprefix("-- ") + f" {FOR_BI}"

    def select(self, qualify: Callable[[str], str]) -> str:
        sql = self.text.partition("\n")[2].replace("{tier_labels}", TIER_LABELS)
        return _TABLE.sub(lambda table: qualify(table[1]), sql)

    def split(self, qualify: Callable[[str], str]) -> tuple[dict[str, str], str]:
        """Of a view with one column on each line: each column's SQL by its name, and all that follows."""
        selected, _, rest = self.select(qualify).removeprefix("SELECT\n").partition("\nFROM ")
        return {re.split(r"[ .]", line)[-1]: line.strip() for line in selected.split(",\n")}, f"FROM {rest}"

    def columns(self, tables: Iterable[sa.Table]) -> dict[str, str]:
        """Each column with its meaning, which is that of the table's column of the same name, if any."""
        from sqlglot import exp, parse_one

        query = parse_one(self.select(str), into=exp.Select)
        by_name = {table.name: table for table in tables}
        aliases = {table.alias: by_name[table.name] for table in query.find_all(exp.Table)}
        meanings = {}
        for selected in query.selects:
            name = selected.output_name
            source = next((column for column in selected.find_all(exp.Column) if column.name == name), None)
            meanings[name] = str(aliases[source.table].c[name].comment) if source else DERIVED[name]
        return meanings


def all_views() -> list[View]:
    paths = sorted((files("churn_jobs.sql") / "views").iterdir(), key=lambda path: path.name)
    return [View(path.name.removesuffix(".sql"), path.read_text("utf-8")) for path in paths]
