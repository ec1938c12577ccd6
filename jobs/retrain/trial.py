"""The rows of a randomised trial as queries give them, and the past experiment that data.treatment marks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from churn_models.arrays import Floats, Mask
from churn_models.data.encoder import Encoder
from churn_models.data.rows import hash_ids
from churn_models.errors import DataError
from churn_models.training.screening import screen
from churn_models.uplift.assignment import require_random
from churn_models.uplift.experiment import Assignment

from ..errors import DataRefused
from ..settings import DataSettings
from ..snapshot.loaded_model import Days

FEWEST_ROWS_OF_A_DATE = 200


@dataclass(frozen=True)
class Trial:
    features: pa.Table
    ids: pa.Array
    days: Days  # that each row's date columns count back from
    treated: Mask
    propensity: Floats  # each row's chance of being treated
    churned: Mask

    def encoded(self, encoder: Encoder, data: DataSettings) -> Assignment:
        """A value that cannot be read counts as missing."""
        return Assignment(
            matrix=encoder.encode(encoder.clean(self.features, data.level_map).table, self.days),
            level_counts=encoder.level_counts_,
            customers=hash_ids(self.ids),
            treated=self.treated,
            propensity=self.propensity,
        )


def _treated_shares(treated: Floats, days: Days) -> Floats:
    """Each row's chance of being treated, which may change over time."""
    arms = pd.Series(treated)
    is_large = arms.groupby(days).transform("count").to_numpy() >= FEWEST_ROWS_OF_A_DATE
    periods = np.where(is_large, days, days.astype("datetime64[M]"))
    return np.asarray(arms.groupby([is_large, periods]).transform("mean").where(arms.notna()))


def past_experiment(
    data: DataSettings, features: pa.Table, ids: pa.Array, days: Days, treated: Floats, churned: Mask
) -> tuple[Trial, Floats]:
    """The rows whose arm was left to chance, and every row's weight for the churn model.

    `treated` is 1, 0, or NaN outside the experiment. An assignment that was not random is refused.
    """
    shares, subject = _treated_shares(treated, days), f"The treatment {data.treatment!r}"
    rows, weights = (shares > 0) & (shares < 1), np.where(treated == 1, 0.0, 1.0)
    weights[rows] /= 1 - shares[rows]  # the control group stands for the treated too
    trial = Trial(
        features.filter(rows), ids.filter(rows), days[rows], treated[rows] == 1, shares[rows], churned[rows]
    )
    if not rows.any():
        if 0 in treated and 1 in treated:
            raise DataRefused(
                f"{subject} was not assigned at random: it can be predicted from {data.date!r}. "
                "Use an experiment whose two groups ran at the same time."
            )
        return trial, weights
    # The leak guard also takes out row numbers, which tell the arm of a table that is sorted by it.
    left_out = screen(trial.features, trial.churned, keep=data.keep, ids=trial.ids, dates=trial.days)
    if len(left_out) < features.num_columns:
        encoder = Encoder(level_map=data.level_map).fit(trial.features.drop_columns(list(left_out)))
        assignment = trial.encoded(encoder, data)
        try:
            require_random(assignment, encoder.names_, subject)
        except DataError as error:
            raise DataRefused(
                f"{error} If a column repeats the treatment or was written after it, name it in data.exclude. "
                "Otherwise, make the treatment NULL for the customers whose group was not left to chance."
            ) from None
    return trial, weights
