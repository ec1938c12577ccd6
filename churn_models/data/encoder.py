"""The fitted encoder that training and scoring share: source columns in, a float matrix out."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import DataError
from .columns import Column, Faults
from .frames import Frame, as_text, column_at, column_names, locate, normalise
from .values import LONG_CODE

LevelMap = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Cleaned:
    """The trained columns under their trained names and types, and by cause the rows that are unreadable."""

    table: pa.Table
    faults: Faults


class Encoder:
    """Learns each column's kind and levels, then gives one matrix column per source column.

    A number stays itself (NaN when missing), a date becomes days before the row's own date, and a category
    becomes a code. A row's encoding depends on that row and its date alone.

    `level_map` reads one level as another: `{"OnlineBackup": {"No internet service": "No"}}`.

    >>> frame = pd.DataFrame({"plan": ["Basic"] * 6 + ["Pro"] * 5, "spend": ["9.5"] * 10 + [" "]})
    >>> Encoder().fit(frame).transform(pd.DataFrame({"SPEND": [3], "PLAN": [" pro"]}))
    array([[1., 3.]])
    """

    def __init__(self, *, level_map: LevelMap | None = None) -> None:
        self.level_map = level_map

    def fit(self, frame: Frame) -> Self:
        names = column_names(frame)
        self.columns_ = [
            Column.learn(name, column_at(frame, position), _map_for(name, self.level_map))
            for name, position in locate(names, names).items()
        ]
        return self

    @property
    def names_(self) -> list[str]:
        return [column.name for column in self.columns_]

    @property
    def level_counts_(self) -> list[int]:
        """How many codes each column has; 0 for numbers and dates."""
        return [len(column.levels) + 2 if column.kind == "category" else 0 for column in self.columns_]

    def transform(self, frame: Frame, dates: Any = None) -> NDArray[np.float64]:
        """Encode `frame`. `dates` is one date or one per row, and today by default."""
        cleaned = self.clean(frame)
        if cleaned.faults:
            causes = "; ".join(f"{cause} ({rows.sum():,} rows)" for cause, rows in cleaned.faults.items())
            raise DataError(f"Some values cannot be read: {causes}. Correct them or make them missing.")
        return self.encode(cleaned.table, dates)

    def clean(self, frame: Frame, level_map: LevelMap | None = None) -> Cleaned:
        """Find and type the trained columns. `level_map` adds renamings made since training."""
        positions = locate(column_names(frame), self.names_)
        if missing := [name for name in self.names_ if name not in positions]:
            raise DataError(f"The model needs columns that are missing: {', '.join(map(repr, missing))}.")
        arrays = []
        faults: Faults = {}
        for column in self.columns_:
            renamed = _map_for(column.name, self.level_map) | _map_for(column.name, level_map)
            array, found = column.read(column_at(frame, positions[column.name]), renamed)
            arrays.append(array)
            faults |= {f"{column.name}: {cause}": rows for cause, rows in found.items() if rows.any()}
        return Cleaned(pa.Table.from_arrays(arrays, names=self.names_), faults)

    def encode(self, table: pa.Table, dates: Any = None) -> NDArray[np.float64]:
        """The matrix for columns that `clean` gave, taken by position."""
        matrix = np.empty((len(self.columns_), table.num_rows))
        for position, column in enumerate(self.columns_):
            matrix[position] = column.encode(column_at(table, position), dates)
        return np.ascontiguousarray(matrix.T)

    def display(self, table: pa.Table, column_indexes: Any) -> NDArray[np.object_]:
        """For each row of a cleaned table, its value in the given column as text; None where that is -1."""
        column_indexes = np.asarray(column_indexes)
        shown = np.full(len(column_indexes), None, dtype=object)
        for position in np.unique(column_indexes[column_indexes >= 0]).tolist():
            rows = np.flatnonzero(column_indexes == position)
            array = column_at(table, position).take(rows)
            if self.columns_[position].kind == "number":
                text = as_text(_rounded(array))
            else:
                text = pc.replace_substring_regex(as_text(array), LONG_CODE, "(hidden)")
            shown[rows] = pc.fill_null(text, "(missing)").to_numpy(zero_copy_only=False)
        return shown

    def to_dict(self) -> dict[str, Any]:
        level_map = {name: dict(levels) for name, levels in (self.level_map or {}).items()}
        return {"level_map": level_map, "columns": [asdict(column) for column in self.columns_]}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        encoder = cls(level_map=saved["level_map"])
        encoder.columns_ = [
            Column(**{**column, "levels": tuple(column["levels"]), "markers": tuple(column["markers"])})
            for column in saved["columns"]
        ]
        return encoder


def _rounded(array: pa.Array) -> pa.Array:
    numbers = pd.Series(array.to_numpy(zero_copy_only=False), dtype=float)
    with np.errstate(over="ignore"):
        return pa.array(numbers.round(2).where(numbers.abs() >= 1, numbers.round(4)))


def _map_for(name: str, level_map: LevelMap | None) -> dict[str, str]:
    return {
        normalise(old): new
        for column, levels in (level_map or {}).items()
        if normalise(column) == normalise(name)
        for old, new in levels.items()
    }
