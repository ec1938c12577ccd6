"""The value model as it is saved and scored."""

from collections.abc import Mapping
from typing import Self

from ..arrays import Floats


class ValueModel:
    @classmethod
    def of(cls, attachments: Mapping[str, str]) -> Self | None:
        return None

    def predict(self, matrix: Floats) -> Floats:
        raise NotImplementedError
