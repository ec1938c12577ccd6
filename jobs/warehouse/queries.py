"""A user's SQL file. It reaches the warehouse as written, but for its date parameters."""

import datetime as dt
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

from ..errors import UsageError

if TYPE_CHECKING:
    from sqlglot.tokenizer_core import Token

    from .engines import Dialect

PARAMETERS = (":score_date", ":as_of")


@dataclass(frozen=True)
class Query:
    name: str
    text: str
    is_generated: bool = field(default=False, kw_only=True)

    def uses(self, parameter: str, dialect: "Dialect") -> bool:
        return f":{parameter}" in self._parameters(self._tokens(dialect)).values()

    def render(self, dialect: "Dialect", **dates: dt.date) -> str:
        """One statement with no semicolon, safe to wrap in parentheses.

        Dates go in as literals: binding would make every `%`, `?` and `:` in the user's text a placeholder.
        """
        tokens, sql = self._tokens(dialect), self.text
        while tokens and tokens[-1].token_type.name == "SEMICOLON":
            position = tokens.pop().start
            sql = sql[:position] + sql[position + 1 :]
        if not tokens:
            raise UsageError(f"{self.name} is empty. It needs a SELECT.")
        if any(token.token_type.name == "SEMICOLON" for token in tokens):
            raise UsageError(f"{self.name} holds more than one statement. Keep a single SELECT.")
        for start, parameter in reversed(self._parameters(tokens).items()):
            if parameter[1:] not in dates:
                allowed = " or ".join(f":{name}" for name in dates) or "no parameter"
                raise UsageError(f"{self.name} uses {parameter}, but it is given {allowed}.")
            sql = sql[:start] + dialect.date_literal(dates[parameter[1:]]) + sql[start + len(parameter) :]
        return sql.strip() + "\n"

    def _parameters(self, tokens: list["Token"]) -> dict[int, str]:
        """By their place in the text. A parameter is two tokens: a colon and a name."""
        pairs = {colon.start: self.text[colon.start : name.end + 1] for colon, name in pairwise(tokens)}
        return {start: pair for start, pair in pairs.items() if pair in PARAMETERS}

    def _tokens(self, dialect: "Dialect") -> list["Token"]:
        """Only tokens: a parser would refuse SQL that it does not know, and respell the rest."""
        import sqlglot

        try:
            return sqlglot.tokenize(self.text, dialect.sqlglot_name)
        except sqlglot.TokenError:
            raise UsageError(
                f"{self.name} has a quote or comment that is not closed. Correct the SQL."
            ) from None
