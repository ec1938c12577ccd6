import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from churn_models import DataError, UpliftEstimator
from churn_models.uplift.assignment import require_random
from churn_models.uplift.experiment import places
from churn_models.uplift.fitting import fit_uplift
from churn_models.uplift.model import UPLIFT_FILE, UpliftModel
from churn_models.uplift.support import Support
from tests.churn_models.uplift.experiments import (
    RESENTFUL,
    by_segment,
    customers,
    no_effect,
    share_of_risk,
    simulate,
)

MATRIX, RISK = customers(4000, np.random.default_rng(99))
NAMES = list("abcdefgh")


@pytest.fixture(scope="module")
def experiment():
    return simulate(by_segment, rows=6000)


@pytest.fixture(scope="module")
def fitted(experiment):
    return fit_uplift(experiment)


def test_a_planted_effect_is_found_at_about_its_size(fitted):
    model, figures = fitted
    uplift, truth = model.predict(MATRIX, RISK).uplift, by_segment(MATRIX, RISK)
    known = ~np.isnan(uplift)
    assert model.beats_risk and figures["qini"]["low"] > 0 and known.mean() > 0.99
    assert np.corrcoef(uplift[known], truth[known])[0, 1] > 0.9
    assert np.polyfit(uplift[known], truth[known], 1)[0] == pytest.approx(1, abs=0.25)
    assert figures["curve"]["uplift"][0] == 0
    assert figures["curve"]["uplift"][-1] == pytest.approx(figures["average_effect"]["value"])


def test_contact_backfires_for_those_who_resent_it(fitted):
    backfires, resentful = fitted[0].predict(MATRIX, RISK).backfires, MATRIX[:, 1] == RESENTFUL
    assert backfires[resentful].mean() > 0.6 and backfires[~resentful].mean() < 0.05


def test_the_saved_model_scores_alike_in_any_block_and_holds_no_customers_value(fitted, experiment):
    attachments = fitted[0].to_attachments()
    whole = fitted[0].predict(MATRIX, RISK)
    np.testing.assert_array_equal(
        UpliftModel.of(attachments).predict(MATRIX[7:20], RISK[7:20])[0], whole[0][7:20]
    )
    assert len(fitted[0].predict(MATRIX[:0], RISK[:0]).uplift) == 0 and UpliftModel.of({}) is None
    saved = np.array(re.findall(r"-?\d+\.\d+", attachments[UPLIFT_FILE]), float)
    assert not np.isin(experiment.matrix[:, 0], saved).any()


def test_scoring_imports_no_training_library():
    code = "import sys, churn_models.uplift.model; print({'lightgbm', 'sklearn', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_customers_unlike_the_experiments_are_not_known(fitted):
    matrix = np.zeros((5, 8))
    matrix[1, 1], matrix[2, 2], matrix[3, 2] = 4, 50, np.nan  # a new level, a far value, a new gap
    effects = fitted[0].predict(matrix, np.array([0.2, 0.2, 0.2, 0.2, 0.001]))
    assert (
        np.isnan(effects.uplift).tolist() == [False, True, True, True, True] and not effects.backfires.any()
    )


def test_a_campaign_on_the_risky_says_nothing_of_the_safe_and_columns_may_age(experiment):
    listed = experiment.take(experiment.risk > 0.3)
    known = Support.learn(listed, {}).covers(list(MATRIX.T), RISK)
    assert known[RISK > 0.3].mean() > 0.99 and not known[RISK < 0.22].any()
    later = list((listed.matrix + 30 * np.eye(8)[2]).T)
    assert not Support.learn(listed, {}).covers(later, listed.risk).any()
    assert Support.learn(listed, {2: 365}).covers(later, listed.risk).mean() > 0.99


def test_where_risk_ranks_as_well_uplift_stays_near_the_average():
    model, figures = fit_uplift(simulate(share_of_risk, rows=4000, propensity=0.8))
    uplift = pd.Series(model.predict(MATRIX, RISK).uplift)
    assert not model.beats_risk and model.saved_share == pytest.approx(0.3, abs=0.12)
    assert uplift.mean() == pytest.approx(figures["average_effect"]["value"], abs=0.005)
    assert 0 < uplift.std() < share_of_risk(MATRIX, RISK).std() and uplift.corr(pd.Series(RISK)) > 0.3


def test_an_offer_that_harms_on_average_backfires_though_no_group_shows_it():
    model, figures = fit_uplift(simulate(lambda matrix, risk: np.full(len(risk), -0.06), seed=1))
    effects = model.predict(MATRIX, RISK)
    assert figures["average_effect"]["high"] < 0 and not model.beats_risk
    assert (effects.backfires == (effects.uplift <= 0)).all() and effects.backfires.mean() > 0.95


@pytest.mark.parametrize("seeds", [3, pytest.param(100, marks=pytest.mark.exhaustive)])
def test_no_effect_is_claimed_where_none_was_planted(seeds):
    claims = []
    for seed in range(1000, 1000 + seeds):
        experiment = simulate(no_effect, seed=seed, propensity=(0.5, 0.7, 0.9)[seed % 3])
        require_random(experiment, NAMES, "It")
        model, figures = fit_uplift(experiment)
        harm, average = model.harmed_below is not None, model.saved_share is not None
        claims.append([model.beats_risk, figures["qini"]["low"] > 0, harm, average])
    print("beats risk, Qini above 0, backfires, an average effect:", np.sum(claims, axis=0))
    assert (np.mean(claims, axis=0) <= [0.03, 0.06, 0.03, 0.1]).all()


def test_control_shares_that_differ_with_the_risk_do_not_look_like_an_effect():
    both = simulate(no_effect, rows=40_000, propensity=lambda matrix: np.where(matrix[:, 0] > 0, 0.9, 0.5))
    both = replace(both, risk=np.full(len(both), 0.2))
    assert both.churned[both.treated].mean() > both.churned[~both.treated].mean() + 0.04
    average = both.mean(both.effects)
    assert average.low < 0 < average.high
    sample = both.take(np.arange(3000))
    require_random(sample, NAMES, "It")
    with pytest.raises(DataError, match=r"It was not assigned at random: it can be predicted from 'a' \("):
        require_random(replace(sample, propensity=np.full(3000, 0.7)), NAMES, "It")


def test_qini_is_the_area_over_the_diagonal_and_repeated_rows_add_no_certainty(experiment):
    truth = by_segment(experiment.matrix, experiment.risk)
    order = places(truth)
    area, curve = experiment.qini(order), [experiment.gain(order < step / 20).value for step in range(21)]
    assert area.value == pytest.approx(np.trapezoid(curve, dx=0.05) - curve[-1] / 2, rel=0.1)
    assert area.low < np.mean(truth * (0.5 - order)) < area.high
    twice = experiment.take(np.tile(np.arange(len(experiment)), 2))
    assert twice.qini(np.tile(order, 2)) == pytest.approx(area)


def test_the_estimator_takes_a_raw_frame(experiment):
    rows = experiment.take(np.arange(2500))
    frame = pd.DataFrame(
        {"x": rows.matrix[:, 0], "plan": np.take(list("pqrs"), rows.matrix[:, 1].astype(int))}
    )
    estimator = clone(UpliftEstimator(random_state=1)).fit(frame, rows.churned, rows.treated.astype(int))
    new = pd.DataFrame({"plan": ["p", "q", "unseen"], "x": 0.5})
    helped, harmed, unknown = estimator.predict(new)
    assert helped > 0.1 and harmed < -0.03 and np.isnan(unknown)
    assert estimator.predict_risk(new) == pytest.approx(0.27, abs=0.1)


def test_the_estimator_names_what_is_wrong():
    x, flags = np.arange(1000.0)[:, None], np.arange(1000) % 2
    with pytest.raises(DataError, match=r"too small.* 150 treated and 150 control"):
        UpliftEstimator().fit(x[:300], flags[:300], flags[:300])
    with pytest.raises(DataError, match="treatment must be 0 or 1"):
        UpliftEstimator().fit(x, flags, flags * 2)
    with pytest.raises(DataError, match="propensity must be above 0"):
        UpliftEstimator().fit(x, flags, flags, propensity=1)
    with pytest.raises(DataError, match="not assigned at random"):
        UpliftEstimator().fit(x, flags, x[:, 0] > 500)


def test_columns_that_say_nothing_still_give_the_average():
    random = np.random.default_rng(0)
    treated = random.random(1000) < 0.5
    estimator = UpliftEstimator().fit(np.ones((1000, 1)), random.random(1000) < 0.4 - 0.2 * treated, treated)
    assert estimator.predict(np.ones((1, 1))) == pytest.approx(0.2, abs=0.07)
