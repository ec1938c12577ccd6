"""The net together with the preparation of its input, fitted on the same rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .arrays import Floats
from .hyperparameters import NetSettings
from .net_fitting import FittedNet, fit_net
from .net_inputs import EmbeddedInputs, NetInputs, OneHotInputs, net_input
from .numeric_view import NumericView
from .resampling import smote_enn
from .rows import Rows


@dataclass(frozen=True)
class NetModel:
    view: NumericView
    inputs: NetInputs
    net: FittedNet

    def margins(self, matrix: Floats) -> Floats:
        return self.net.margins(net_input(self.inputs, matrix, self.view.transform(matrix)))


def fit_net_model(
    rows: Rows,
    settings: NetSettings,
    seed: int,
    *,
    resample: bool,
    columns: Sequence[int] | None = None,
    on_epoch: Callable[[int, int], None] | None = None,
) -> NetModel:
    """`columns` narrows an embedded net to some of the matrix's columns."""
    view, numeric = NumericView.fit_transform(rows)
    inputs: NetInputs
    if settings.layout == "one_hot":
        inputs = OneHotInputs.fit(rows.matrix, rows.level_counts)
    else:
        inputs = EmbeddedInputs.fit(
            numeric, rows.level_counts, range(numeric.shape[1]) if columns is None else columns
        )
    learned = net_input(inputs, rows.matrix, numeric), rows.labels, rows.weights
    if resample:
        learned = smote_enn(*learned, seed)
    return NetModel(view, inputs, fit_net(*learned, settings, seed, on_epoch))
