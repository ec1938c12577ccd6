"""The views for BI, from sql/views, and what their columns mean."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files

from .tables import FOR_BI, Tables

_TABLE = re.compile(r"\{(churn_\w+)\}")
_DERIVED = {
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
    "held_out_auc": "The model's AUC at training.",
    "realised_auc": "The model's AUC on this date's outcomes.",
}


@dataclass(frozen=True)
class View:
    """A file that starts with a comment, names tables in braces, and selects one column a line.

    A new column goes last: PostgreSQL replaces a view in place only if the old columns keep their places.
    """

    name: str
    text: str

    @property
    def meaning(self) -> str:
        return self.text.partition("\n")[0].removeprefix("-- ") + f" {FOR_BI}"

    def select(self, qualify: Callable[[str], str]) -> str:
        return _TABLE.sub(lambda table: qualify(table[1]), self.text.partition("\n")[2])

    def columns(self, tables: Tables) -> dict[str, str]:
        """Each column with its meaning, which is that of the table's column where it is merely passed on."""
        by_name = {table.name: table for table in tables.metadata.tables.values()}
        aliases = {
            alias: by_name[name] for name, alias in re.findall(_TABLE.pattern + r" AS (\w+)", self.text)
        }
        meanings = {}
        for line in self.text.partition("\nFROM ")[0].splitlines():
            if selected := re.fullmatch(r" {4}(?:\S.* AS |\w+\.)(\w+),?", line):
                source = re.search(rf"(\w+)\.{selected[1]}\b", line)
                meanings[selected[1]] = (
                    str(aliases[source[1]].c[selected[1]].comment) if source else _DERIVED[selected[1]]
                )
        return meanings


def all_views() -> list[View]:
    paths = sorted((files("churn_jobs.sql") / "views").iterdir(), key=lambda path: path.name)
    return [View(path.name.removesuffix(".sql"), path.read_text("utf-8")) for path in paths]
