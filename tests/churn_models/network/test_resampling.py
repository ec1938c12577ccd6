import numpy as np
import pytest

from churn_models import DataError
from churn_models.network import resampling


@pytest.mark.parametrize("block_rows", [35_000, 300])
def test_resampling_balances_the_classes_and_keeps_their_weights(block_rows, monkeypatch):
    monkeypatch.setattr(resampling, "BLOCK_ROWS", block_rows)
    labels = (np.arange(1000) % 10 == 0).astype(int)
    inputs = (np.random.default_rng(0).normal(size=(1000, 3, 1)) + 2 * labels[:, None, None]).astype(
        np.float32
    )
    inputs, labels, weights = resampling.smote_enn(inputs, labels, 1.0 + 4 * labels, seed=0)
    assert inputs.shape[1:] == (3, 1)
    assert labels.mean() == pytest.approx(0.5, abs=0.05)
    np.testing.assert_allclose(weights, 1 + 4 * labels, rtol=1e-5)


def test_resampling_says_when_churners_are_too_few():
    with pytest.raises(DataError, match="3 churners"):
        resampling.smote_enn(np.zeros((50, 2, 1)), (np.arange(50) < 3).astype(int), np.ones(50), seed=0)
