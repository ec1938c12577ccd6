"""A trained model as it is saved and scored. It imports neither TensorFlow nor LightGBM."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .arrays import Floats, Integers
from .calibration import Calibration
from .encoder import Encoder
from .errors import DataError
from .frames import Frame, fold
from .net_inputs import NetInputs, inputs_from_dict, net_input
from .numeric_view import NumericView
from .onnx_net import OnnxNet
from .storage import Folder, is_plain_name, read_files, write_files
from .tree_tables import BLOCK_ROWS, TreeTables

REASONS = 3
LEAST_CONTRIBUTION = 1e-9  # anything smaller is rounding, not a reason
OUTPUTS = {
    "blend": "churn_probability",
    "coattention": "coattention_probability",
    "focal": "focal_probability",
}
FILES = ("encoder.json", "model.json", "card.json", "net.keras", "net.onnx", "trees.txt")


@dataclass(kw_only=True, eq=False, repr=False)
class Bundle:
    """Both models, their encoder and calibration, and the card that describes them."""

    encoder: Encoder
    view: NumericView
    net_inputs: NetInputs
    net_keras: bytes
    net_onnx: bytes
    trees_text: str
    calibration: Calibration
    threshold: float
    tier_cutoffs: dict[str, float]
    card: dict[str, Any] = field(default_factory=dict)
    attachments: dict[str, str] = field(default_factory=dict)
    threads: int | None = None

    def score(self, frame: Frame, date: Any = None) -> pd.DataFrame:
        """Calibrated probabilities. Date columns count back from `date`, which is today by default."""
        return _indexed_like(frame, self.predict(self.encoder.transform(frame, date)))

    def predict(self, matrix: Floats) -> pd.DataFrame:
        """`score`, for rows that the encoder has already turned into a matrix."""
        margins = np.empty((2, len(matrix)))
        for rows, numeric in self._blocks(matrix):
            margins[0, rows] = self._net.margins(net_input(self.net_inputs, matrix[rows], numeric))
            margins[1, rows] = self._trees.margins(numeric)
        return pd.DataFrame(self.calibration.probabilities(margins)).rename(columns=OUTPUTS)

    def contributions(self, matrix: Floats) -> Floats:
        """The trees' exact SHAP value for each row and column, in units of their raw margin."""
        contributions = np.empty(matrix.shape)
        for rows, numeric in self._blocks(matrix):
            contributions[rows] = self._trees.contributions(numeric)
        return contributions

    def top_reasons(self, matrix: Floats, hidden: Iterable[str] = ()) -> tuple[Integers, Floats]:
        """Per row, the three columns that raise its risk most, and by how much; -1 and 0 where fewer do."""
        names = {fold(name) for name in hidden}
        shown = np.array([fold(name) not in names for name in self.encoder.names_])
        columns, amounts = np.full((len(matrix), REASONS), -1), np.zeros((len(matrix), REASONS))
        for rows, numeric in self._blocks(matrix):
            left = np.multiply(self._trees.contributions(numeric), shown, order="C")
            every_row = np.arange(len(left))
            for place in range(REASONS):
                best = left.argmax(axis=1)
                raises = left[every_row, best] > LEAST_CONTRIBUTION
                columns[rows, place] = np.where(raises, best, -1)
                amounts[rows, place] = np.where(raises, left[every_row, best], 0)
                left[every_row, best] = 0
        return columns, amounts

    def reasons(self, frame: Frame, date: Any = None, hidden: Iterable[str] = ()) -> pd.DataFrame:
        """Up to three reasons a row, such as "Contract = Month-to-month"; None where there are fewer."""
        columns, _ = self.top_reasons(self.encoder.transform(frame, date), hidden)
        table = self.encoder.clean(frame).table
        prefixes = np.array([f"{name} = " for name in self.encoder.names_], dtype=object)
        reasons = {}
        for place, chosen in enumerate(columns.T, start=1):
            texts, given = self.encoder.display(table, chosen), chosen >= 0
            texts[given] = prefixes[chosen[given]] + texts[given]
            reasons[f"reason_{place}"] = texts
        return _indexed_like(frame, pd.DataFrame(reasons))

    def save(self, folder: Folder) -> None:
        """Write plain files to a local folder or an fsspec URI."""
        for name in self.attachments:
            if name in FILES or not is_plain_name(name):
                raise ValueError(f"An attachment cannot be named {name!r}.")
        model = {
            "view": self.view.to_dict(),
            "net_inputs": self.net_inputs.to_dict(),
            "calibration": asdict(self.calibration),
            "threshold": self.threshold,
            "tier_cutoffs": self.tier_cutoffs,
        }
        documents = {"encoder.json": self.encoder.to_dict(), "model.json": model, "card.json": self.card}
        texts = {name: json.dumps(document, indent=1) for name, document in documents.items()}
        texts |= {"trees.txt": self.trees_text, **self.attachments}
        files = {name: text.encode() for name, text in texts.items()}
        write_files(folder, {**files, "net.keras": self.net_keras, "net.onnx": self.net_onnx})

    @classmethod
    def load(cls, folder: Folder, threads: int | None = None) -> Self:
        """Read a saved bundle, checking every file. `threads` limits the net; None lets it use every core."""
        files = read_files(folder, FILES)
        model = json.loads(files["model.json"])
        return cls(
            encoder=Encoder.from_dict(json.loads(files["encoder.json"])),
            view=NumericView.from_dict(model["view"]),
            net_inputs=inputs_from_dict(model["net_inputs"]),
            net_keras=files["net.keras"],
            net_onnx=files["net.onnx"],
            trees_text=files["trees.txt"].decode(),
            calibration=Calibration.from_dict(model["calibration"]),
            threshold=model["threshold"],
            tier_cutoffs=model["tier_cutoffs"],
            card=json.loads(files["card.json"]),
            attachments={name: content.decode() for name, content in files.items() if name not in FILES},
            threads=threads,
        )

    @cached_property
    def _net(self) -> OnnxNet:
        return OnnxNet(self.net_onnx, self.threads)

    @cached_property
    def _trees(self) -> TreeTables:
        return TreeTables(self.trees_text)

    def _blocks(self, matrix: Floats) -> Iterator[tuple[slice, Floats]]:
        if matrix.shape[1:] != (len(self.encoder.columns_),):
            raise DataError(f"Expected a matrix of {len(self.encoder.columns_)} columns, not {matrix.shape}.")
        for start in range(0, len(matrix), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            yield rows, self.view.transform(matrix[rows])


def _indexed_like(frame: Frame, result: pd.DataFrame) -> pd.DataFrame:
    return result.set_axis(frame.index) if isinstance(frame, pd.DataFrame) else result
