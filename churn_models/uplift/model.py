"""The uplift model as it is saved and scored."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from ..arrays import Floats, Mask


class Effects(NamedTuple):
    uplift: Floats  # NaN for a customer unlike those in the experiment
    backfires: Mask  # contact is shown to drive such customers away


class UpliftModel:
    beats_risk: bool
    saved_share: float | None

    @classmethod
    def of(cls, attachments: Mapping[str, str]) -> Self | None:
        return None

    def predict(self, matrix: Floats, risk: Floats) -> Effects:
        raise NotImplementedError
