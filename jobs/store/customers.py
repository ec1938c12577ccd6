"""Single customers: their history, and forgetting them."""

import hashlib
from dataclasses import dataclass

from ..errors import UsageError
from ..warehouse.types import now
from .database import Database
from .records import Flag, ForgottenCustomer, ForgottenSalt, Night, Score
from .runs import OpenRun
from .tables import Record
from .writers import Condition


@dataclass(frozen=True)
class Forgotten:
    """The customers removed by `churn forget`, known only by their digests."""

    project_name: str
    salt: bytes
    digests: set[str]

    def digest(self, customer_id: object) -> str:
        """In two steps, so that a migration could add the salt to digests whose ids it did not know."""
        unsalted = hashlib.sha256(f"{self.project_name}:{customer_id}".encode()).digest()
        return hashlib.blake2b(unsalted, key=self.salt, digest_size=32).hexdigest()


@dataclass(frozen=True)
class Customers:
    database: Database
    project_name: str

    def history(self, customer_id: object, nights: int) -> list[tuple[Score, Flag | None]]:
        """Newest first."""
        find = self.database.find
        flags = {flag.score_date: flag for flag in find(Flag, self._rows_of(Flag, customer_id))}
        scores = find(Score, self._rows_of(Score, customer_id), order_by="-score_date", limit=nights)
        return [(score, flags.get(score.score_date)) for score in scores]

    def forgotten(self) -> Forgotten:
        salt = self.database.first(ForgottenSalt)
        if salt is None:
            raise UsageError(
                "churn_forgotten_salt is empty, so forgotten customers cannot be recognised. Restore it from a backup."
            )
        digests = {row.id_digest for row in self.database.find(ForgottenCustomer)}
        return Forgotten(self.project_name, bytes.fromhex(salt.salt), digests)

    def forget(self, run: OpenRun, customer_id: object) -> int:
        """Returns the rows removed."""
        forgotten, removed = self.forgotten(), 0
        with run.succeeding() as transaction:
            for kind, table in self.database.tables.items():
                if "customer_id" in table.c:
                    removed += transaction.erase(kind, self._rows_of(kind, customer_id))
            if (digest := forgotten.digest(customer_id)) not in forgotten.digests:
                transaction.insert(ForgottenCustomer(id_digest=digest, forgotten_at=now()))
        for place in {self.database.warehouse, self.database.state}:
            place.dialect.after_erasure(place)
        return removed

    def _rows_of(self, kind: type[Record], customer_id: object) -> Condition:
        columns = self.database.tables[kind].c
        theirs = columns.customer_id == customer_id
        # The key starts with the date, so naming every date avoids a scan.
        if "score_date" in columns and not self.database.manifest:
            return theirs & columns.score_date.in_(self.database.select(Night, "score_date"))
        return theirs
