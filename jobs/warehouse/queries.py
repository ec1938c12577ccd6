"""A user's SQL file. It reaches the warehouse as written, but for its date parameters."""

import datetime as dt
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..errors import UsageError

if TYPE_CHECKING:
    from .engines import Dialect

PARAMETERS = ("score_date", "as_of")


@dataclass(frozen=True)
class Query:
    name: str
    text: str

    def uses(self, parameter: str, dialect: "Dialect") -> bool:
        return any(token["parameter"] == parameter for token in self._tokens(dialect))

    def render(self, dialect: "Dialect", **dates: dt.date) -> str:
        """One statement with no semicolon, safe to wrap in parentheses.

        Dates go in as literals: binding would make every `%`, `?` and `:` in the user's text a placeholder.
        """
        pieces, ended, empty = [], False, True
        for token in self._tokens(dialect):
            piece, parameter = token[0], token["parameter"]
            if token["comment"] or piece.isspace():
                pieces.append(piece)
            elif piece == ";":
                ended = True
            elif ended:
                raise UsageError(f"{self.name} holds more than one statement. Keep a single SELECT.")
            elif parameter and parameter not in dates:
                allowed = " or ".join(f":{name}" for name in dates) or "no parameter"
                raise UsageError(f"{self.name} uses :{parameter}, but it is given {allowed}.")
            else:
                empty = False
                pieces.append(dialect.date_literal(dates[parameter]) if parameter else piece)
        if empty:
            raise UsageError(f"{self.name} is empty. It needs a SELECT.")
        return "".join(pieces).strip() + "\n"

    def _tokens(self, dialect: "Dialect") -> Iterator[re.Match[str]]:
        pattern = (
            rf"(?P<comment>{dialect.comment_pattern})|{dialect.quoted_pattern}"
            rf"|::|:(?P<parameter>{'|'.join(PARAMETERS)})\b|\w+|\s+|."
        )
        return re.finditer(pattern, self.text, re.DOTALL)
