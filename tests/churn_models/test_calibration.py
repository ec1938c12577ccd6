import numpy as np
import pytest
from scipy.special import logit

from churn_models.arrays import sigmoid
from churn_models.calibration import Calibration, Curve
from tests.churn_models.simulated import customers

_, LABELS, RISKS = customers(20_000)
ONES = np.ones(len(LABELS))
NOISE = np.random.default_rng(1).normal(size=len(LABELS))


def test_a_shifted_and_stretched_margin_gives_back_the_true_risk():
    margins = 3 * logit(RISKS) + 4
    assert np.abs(sigmoid(Curve.fit(margins, LABELS, ONES).logits(margins)) - RISKS).mean() < 0.01


@pytest.mark.parametrize("margins", [logit(RISKS), -logit(RISKS), NOISE, 40.0 * LABELS - 20])
def test_calibration_never_ties_or_reverses_a_ranking(margins):
    assert (np.diff(Curve.fit(margins, LABELS, ONES).logits(np.linspace(-30, 30, 5000))) > 0).all()


def test_the_blend_ignores_a_model_that_is_noise_or_constant():
    for useless in (NOISE, 0 * NOISE):
        margins = np.stack([useless, logit(RISKS)])
        blend = Calibration.fit(margins, LABELS, ONES).probabilities(margins)["blend"]
        assert np.abs(blend - RISKS).mean() < 0.01
