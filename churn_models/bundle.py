"""A trained model as it is saved and scored. It imports neither TensorFlow nor LightGBM."""

import datetime as dt
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from .arrays import Floats, Integers
from .calibration import Calibration
from .data.encoder import Encoder
from .data.frames import Frame, normalise
from .data.rows import EVERY_FOLD, NO_FOLD, folds_of
from .errors import DataError
from .members import Member, contributions_of, margins_of, members_from_dict, members_to_dict
from .reasons.explainer import Explainer, UsersWording
from .reasons.norms import Norms
from .reasons.ranking import REASONS, largest, not_hidden
from .season import Season
from .storage import Folder, SavedFiles, is_plain_name, write_files

__all__ = ["Bundle", "folds_of"]

OUTPUTS = {
    "blend": "churn_probability",
    "coattention": "coattention_probability",
    "focal": "focal_probability",
}
FILES = ("encoder.json", "model.json", "card.json", "net.keras")  # and one for each member


@dataclass(kw_only=True, eq=False, repr=False)
class Bundle:
    """The nets and trees, their encoder and calibration, and the card that describes them.

    `folds`, in the methods, has a number for each row. Fold k is scored by the members that trained on no
    customer of that fold, and -1 (the default) by those that trained on all rows.
    """

    encoder: Encoder
    members: list[Member]
    net_keras: bytes
    calibration: Calibration
    threshold: float
    tier_cutoffs: dict[str, float]
    season: Season = field(default_factory=Season)
    norms: Norms = field(default_factory=Norms)
    card: dict[str, Any] = field(default_factory=dict)
    attachments: dict[str, str] = field(default_factory=dict)
    threads: int | None = None

    @property
    def has_fold_models(self) -> bool:
        """Without them, `folds` and `ids` change nothing."""
        return any(member.folds != EVERY_FOLD for member in self.members)

    def score(self, frame: Frame, date: Any = None, ids: Any = None) -> pd.DataFrame:
        """Calibrated probabilities on `date`, which is today by default. Date columns count back from it.

        With `ids`, each row is scored by the models that left its customer out.
        """
        folds = None if ids is None else folds_of(ids)
        return _indexed_like(frame, self.predict(self.encoder.transform(frame, date), folds, date))

    def predict(self, matrix: Floats, folds: Any = None, date: Any = None) -> pd.DataFrame:
        """`score`, for rows that the encoder has already turned into a matrix."""
        margins = margins_of(self.members, matrix, self._checked_folds(matrix, folds), self.threads)
        shifts = self.season.shifts(dt.date.today() if date is None else date)
        return pd.DataFrame(self.calibration.probabilities(margins, shifts)).rename(columns=OUTPUTS)

    def contributions(self, matrix: Floats, folds: Any = None) -> Floats:
        """What each column adds to each row's raw margin from the trees: for small trees, its SHAP value."""
        contributions = np.empty(matrix.shape)
        for rows, values in contributions_of(self.members, matrix, self._checked_folds(matrix, folds)):
            contributions[rows] = values
        return contributions

    def top_reasons(
        self, matrix: Floats, hidden: Iterable[str] = (), folds: Any = None
    ) -> tuple[Integers, Floats]:
        """Per row, the three columns that raise its risk most, and by how much; -1 and 0 where fewer do."""
        shown = not_hidden(self.encoder.names_, hidden)
        columns, amounts = np.full((len(matrix), REASONS), -1), np.zeros((len(matrix), REASONS))
        for rows, values in contributions_of(self.members, matrix, self._checked_folds(matrix, folds)):
            columns[rows], amounts[rows] = largest(values, shown)
        return columns, amounts

    def reasons(
        self, frame: Frame, date: Any = None, hidden: Iterable[str] = (), ids: Any = None
    ) -> pd.DataFrame:
        """Up to three reasons a row, such as "Contract = Month-to-month"; None where there are fewer."""
        folds = None if ids is None else folds_of(ids)
        columns, _ = self.top_reasons(self.encoder.transform(frame, date), hidden, folds)
        table = self.encoder.clean(frame).table
        prefixes = np.array([f"{name} = " for name in self.encoder.names_], dtype=object)
        reasons = {}
        for place, chosen in enumerate(columns.T, start=1):
            texts, given = self.encoder.display(table, chosen), chosen >= 0
            texts[given] = prefixes[chosen[given]] + texts[given]
            reasons[f"reason_{place}"] = texts
        return _indexed_like(frame, pd.DataFrame(reasons))

    def sentences(
        self,
        frame: Frame,
        date: Any = None,
        hidden: Iterable[str] = (),
        ids: Any = None,
        *,
        wording: UsersWording | None = None,
        currency: str = "",
    ) -> pd.DataFrame:
        """Up to three reasons a row in plain words, such as "3 support tickets in 90 days (typical: 0)".

        `wording` gives columns a label, a unit or a template: `{"tenure": {"unit": "months"}}`.
        """
        known = {*self.encoder.names_, *self.card.get("left_out", ()), *self.card.get("unhelpful", ())}
        if unknown := [name for name in wording or {} if normalise(name) not in set(map(normalise, known))]:
            raise DataError(f"There is wording for {unknown[0]!r}, but the model has no such column.")
        explainer, matrix = self.explainer(hidden, wording, currency), self.encoder.transform(frame, date)
        contributions = self.contributions(matrix, None if ids is None else folds_of(ids))
        return _indexed_like(frame, pa.table(explainer.sentences(matrix, contributions)).to_pandas())

    def explainer(
        self, hidden: Iterable[str] = (), wording: UsersWording | None = None, currency: str = ""
    ) -> Explainer:
        """`sentences`, for rows whose matrix and contributions are at hand."""
        return Explainer(self.encoder.columns_, self.norms, self.card, hidden, wording or {}, currency)

    def save(self, folder: Folder) -> None:
        """Write plain files to a local folder or an fsspec URI."""
        models = {member.file: member.content for member in self.members}
        for name in self.attachments:
            if name in FILES or name in models or not is_plain_name(name):
                raise ValueError(f"An attachment cannot be named {name!r}.")
        model = {
            **members_to_dict(self.members),
            "calibration": asdict(self.calibration),
            "season": self.season.amplitudes,
            "norms": self.norms.to_dict(),
            "threshold": self.threshold,
            "tier_cutoffs": self.tier_cutoffs,
        }
        documents = {"encoder.json": self.encoder.to_dict(), "model.json": model, "card.json": self.card}
        texts = {name: json.dumps(document, indent=1) for name, document in documents.items()}
        files = {name: text.encode() for name, text in (texts | self.attachments).items()}
        write_files(folder, {**files, **models, "net.keras": self.net_keras})

    @classmethod
    def load(cls, folder: Folder, threads: int | None = None) -> Self:
        """Read a saved bundle, checking every file. `threads` limits the net; None lets it use every core."""
        files = SavedFiles(folder)
        model = json.loads(files["model.json"])
        members = list(members_from_dict(model, files))
        own = {*FILES, *(member.file for member in members)}
        return cls(
            encoder=Encoder.from_dict(json.loads(files["encoder.json"])),
            members=members,
            net_keras=files["net.keras"],
            calibration=Calibration.from_dict(model["calibration"]),
            threshold=model["threshold"],
            tier_cutoffs=model["tier_cutoffs"],
            season=Season(tuple(model.get("season", ()))),
            norms=Norms.from_dict(model.get("norms", {})),
            card=json.loads(files["card.json"]),
            attachments={name: content.decode() for name, content in files.items() if name not in own},
            threads=threads,
        )

    def _checked_folds(self, matrix: Floats, folds: Any) -> Integers:
        if matrix.shape[1:] != (len(self.encoder.columns_),):
            raise DataError(f"Expected a matrix of {len(self.encoder.columns_)} columns, not {matrix.shape}.")
        none = np.full(len(matrix), NO_FOLD, np.int8)
        numbers = none if folds is None else np.asarray(folds)
        if numbers.shape != (len(matrix),):
            raise DataError(
                f"There are {len(matrix):,} rows but {numbers.size:,} ids or folds. Give one per row."
            )
        if not np.isin(numbers, EVERY_FOLD).all():
            raise DataError(f"A fold must be one of {EVERY_FOLD}. Take the numbers from folds_of.")
        return numbers if self.has_fold_models else none


def _indexed_like(frame: Frame, result: pd.DataFrame) -> pd.DataFrame:
    return result.set_axis(frame.index) if isinstance(frame, pd.DataFrame) else result
