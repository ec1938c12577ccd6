import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from churn_models import Bundle, ChurnModelError, DataError, TrainingOptions, train
from churn_models.bundle import folds_of
from churn_models.data.numeric_view import ColumnPair
from churn_models.members import margins_of
from churn_models.metrics import point_metrics
from churn_models.network import fitting
from churn_models.training import pipeline, recipe, tree_tuning, tuning
from churn_models.training.portfolio import PORTFOLIO
from tests.churn_models.simulated import QUICK, customers, monthly_dates, rows_of

FRAME, LABELS, _ = customers(3000)
IDS = np.arange(3000)
NEW, NEW_LABELS, NEW_RISKS = customers(4000, seed=1)
DATES = monthly_dates(10, 300)


def risks(result, frame=NEW):
    return result.bundle.score(frame)["churn_probability"].to_numpy()


def test_new_customers_get_nearly_their_true_risk(trained):
    assert (
        point_metrics(NEW_LABELS, risks(trained))["auc"] > point_metrics(NEW_LABELS, NEW_RISKS)["auc"] - 0.015
    )
    np.testing.assert_allclose(trained.bundle.score(NEW).mean(), NEW_RISKS.mean(), atol=0.02)


def test_the_card_is_plain_json_and_describes_the_model(trained):
    card, tiers = json.loads(json.dumps(trained.bundle.card, allow_nan=False)), trained.bundle.tier_cutoffs
    assert (card["rows"], card["churners"], card["columns"]) == (3000, LABELS.sum(), list(FRAME))
    assert set(card["metrics"]) == {"blend", "coattention", "focal", "logistic"}
    assert all(
        m["low"] <= m["value"] <= m["high"] for model in card["metrics"].values() for m in model.values()
    )
    assert next(iter(card["importance"])) == card["rule"]["column"] == "complaints"
    assert sum(rows for *_, rows in card["curves"]["calibration"]) == card["reported_rows"]
    assert 0 < tiers["medium"] < tiers["high"] < tiers["critical"] < 1
    assert trained.held_out["row"].tolist() == trained.contest["row"].tolist() == IDS.tolist()


def test_a_customers_own_label_does_not_reach_their_fold_model(trained):
    own = folds_of(IDS) == 3
    flipped = train(FRAME, np.where(own, 1 - LABELS, LABELS), ids=IDS, options=QUICK)
    before, after = (
        margins_of(r.bundle.members, r.bundle.encoder.transform(FRAME), folds_of(IDS))
        for r in (trained, flipped)
    )
    np.testing.assert_array_equal((before == after).all(axis=0), own)


@pytest.mark.usefixtures("small_paper_net")
def test_folds_without_customers_or_churners_are_still_scored():
    folds = folds_of(IDS)
    # Fold 4 is empty, 3 has no churners, and without fold 1 too few are left for SMOTE-ENN.
    kept = (folds < 4) & ((LABELS == 0) | (folds == 1))
    kept[np.flatnonzero((folds == 0) & (LABELS == 1))[:2]] = True
    kept[np.flatnonzero((folds == 2) & (LABELS == 1))[:3]] = True
    options = replace(QUICK, preset="paper", epochs=1)
    result = train(FRAME[kept], LABELS[kept], ids=IDS[kept], options=options)
    assert result.held_out["churn_probability"].between(0, 1).sum() == kept.sum()
    absent = FRAME[folds == 4]
    assert result.bundle.score(absent, ids=absent.index).equals(result.bundle.score(absent))


def test_the_same_rows_in_another_order_give_the_same_model(trained):
    order = np.random.default_rng(0).permutation(3000)
    shuffled = train(FRAME.iloc[order], LABELS[order], ids=IDS[order], options=QUICK)
    np.testing.assert_array_equal(risks(shuffled), risks(trained))
    assert shuffled.bundle.card == trained.bundle.card


@pytest.mark.usefixtures("small_paper_net")
@pytest.mark.parametrize(
    "options", [replace(QUICK, trials=2), replace(QUICK, preset="paper", epochs=1)], ids=["default", "paper"]
)
def test_no_choice_sees_the_labels_that_are_reported_on(options, monkeypatch):
    monkeypatch.setattr(tree_tuning, "SEARCH_ROWS", 1500)  # so that the path for large data runs too
    monkeypatch.setattr(tuning, "COMPARED_ROWS", 1500)
    rows = rows_of(FRAME, LABELS, ids=IDS)
    reported = np.sort(rows.source[rows.folds == 0])
    flipped = np.where(np.isin(IDS, reported), 1 - LABELS, LABELS)
    original, changed = (train(FRAME, labels, ids=IDS, options=options) for labels in (LABELS, flipped))
    fold_0 = ["net-fold0.onnx", "trees-fold0.txt"]
    files = [
        {member.file: member.content for member in result.bundle.members} for result in (original, changed)
    ]
    assert [name for name in files[0] if files[0][name] == files[1][name]] == fold_0
    card = original.bundle.card
    for choice in ("hyperparameters", "resampling"):
        assert card[choice] == changed.bundle.card[choice]
    for model in card["metrics"]:  # the same predictions and thresholds, against the opposite labels
        for metric in ("auc", "accuracy"):
            opposite = changed.bundle.card["metrics"][model][metric]["value"]
            assert card["metrics"][model][metric]["value"] == pytest.approx(1 - opposite)
    rule_aucs = [result.bundle.card["rule"]["metrics"]["auc"]["value"] for result in (original, changed)]
    assert sum(rule_aucs) == pytest.approx(1)
    by_fold_models = original.bundle.score(FRAME, ids=IDS)["churn_probability"]
    np.testing.assert_array_equal(original.held_out["churn_probability"], by_fold_models)
    assert risks(original).mean() == pytest.approx(NEW_RISKS.mean(), abs=0.05)
    assert card["resampling"]["used"] == (options.preset == "paper")
    if options.preset == "default":
        assert min(card["resampling"]["auc_with"], card["resampling"]["auc_without"]) > 0.6


def test_a_model_with_a_forest_and_column_pairs_is_saved_and_explained(monkeypatch, tmp_path):
    weights = {replace(own, n_estimators=5, learning_rate=0.2): 0.2 for own in PORTFOLIO[-3:]}
    chosen = tree_tuning.tune_trees
    changes = {"weights": weights, "pairs": (ColumnPair(2, "/", 0),)}
    monkeypatch.setattr(tuning, "tune_trees", lambda *given: replace(chosen(*given), **changes))
    options = replace(QUICK, trials=1, epochs=1, resampling="none")
    bundle = train(FRAME[:600], LABELS[:600], ids=IDS[:600], options=options).bundle
    bundle.save(tmp_path)
    loaded, new = Bundle.load(tmp_path), NEW[:500]
    assert len(list(tmp_path.glob("forest*.txt"))) == 6
    assert loaded.score(new, ids=new.index).equals(bundle.score(new, ids=new.index))
    assert loaded.reasons(new)["reason_1"][new["complaints"] == 3].mode()[0] == "complaints = 3"
    assert loaded.card["hyperparameters"]["focal"]["column_pairs"] == [["spend", "/", "complaints"]]


def test_a_net_that_learns_from_a_sample_is_saved_as_it_was_trained(monkeypatch):
    sizes, fit = [], fitting.fit_net
    monkeypatch.setattr(fitting, "fit_net", lambda *given: sizes.append(len(given[0])) or fit(*given))
    monkeypatch.setattr(tuning, "MOST_NET_ROWS", 1000)
    result = train(FRAME, LABELS, ids=IDS, options=QUICK)  # which refuses an export that differs
    assert set(sizes) == {1000}
    assert (
        point_metrics(NEW_LABELS, risks(result))["auc"] > point_metrics(NEW_LABELS, NEW_RISKS)["auc"] - 0.02
    )


def test_a_net_trained_on_resampled_rows_is_still_calibrated(monkeypatch):
    calls, resample = [], fitting.smote_enn
    monkeypatch.setattr(fitting, "smote_enn", lambda *given: calls.append(len(given[1])) or resample(*given))
    result = train(FRAME, LABELS, ids=IDS, options=replace(QUICK, resampling="smoteenn"))
    assert max(calls[:-1]) < calls[-1] == 3000
    assert result.bundle.score(NEW)["coattention_probability"].mean() == pytest.approx(
        NEW_RISKS.mean(), abs=0.04
    )


def test_weights_undo_a_biased_sample():
    kept = (LABELS == 1) | (IDS % 3 == 0)
    result = train(FRAME[kept], LABELS[kept], weights=np.where(LABELS[kept], 1, 3), options=QUICK)
    assert risks(result).mean() == pytest.approx(NEW_RISKS.mean(), abs=0.03)
    assert not result.bundle.has_fold_models  # there were no ids
    curve = np.array(result.bundle.card["curves"]["calibration"])
    assert np.abs(curve[:, 0] - curve[:, 1]).mean() < 0.1


def test_a_leak_is_left_out_and_no_id_is_saved(tmp_path):
    ids = [f"person-{number}" for number in IDS]
    frame = FRAME.assign(cancelled=np.where(LABELS, "yes", None), name=ids)
    bundle = train(frame, LABELS, ids=ids, options=QUICK).bundle
    assert set(bundle.card["left_out"]) == {"cancelled", "name"}
    bundle.save(tmp_path)
    assert not any(b"person-" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_dated_model_is_measured_out_of_time_and_calibrated_to_the_newest_period():
    shift = np.where(np.datetime64("2024-09-01") <= DATES, 1.2, 0)
    frame, labels, _ = customers(3000, shift=shift)
    result = train(frame, labels, ids=IDS % 300, dates=DATES, horizon_days=30, options=QUICK)
    assert result.held_out["row"].tolist() == result.contest["row"].tolist() == IDS[2400:].tolist()
    assert result.held_out["churn_probability"].mean() < labels[2400:].mean() - 0.1  # it could not have known
    assert risks(result).mean() == pytest.approx(labels[2400:].mean(), abs=0.03)
    assert [member.folds for member in result.bundle.members[::2]] == [(fold,) for fold in range(-1, 5)]


@pytest.mark.parametrize(
    ("cutoff", "first_row", "extra_fit"),
    [("2024-05-15", 2400, None), ("2024-09-01", 2700, 2700), ("2024-10-01", 3000, None)],
)
def test_the_contest_uses_rows_after_the_champions_and_a_model_trained_up_to_them(
    cutoff, first_row, extra_fit, monkeypatch
):
    fitted, fit = {}, recipe.Recipe.fit

    def recording_fit(self, rows, stage, progress):
        fitted[stage] = len(rows)
        return fit(self, rows, stage, progress)

    monkeypatch.setattr(recipe.Recipe, "fit", recording_fit)
    result = train(FRAME, LABELS, dates=DATES, horizon_days=30, rival_cutoff=cutoff, options=QUICK)
    assert result.contest["row"].tolist() == IDS[first_row:].tolist()
    assert fitted.get("Training for the comparison") == extra_fit
    assert fitted["Training the final model"] == 3000


def test_an_export_that_disagrees_with_keras_is_refused(monkeypatch):
    export = pipeline.onnx_file
    monkeypatch.setattr(
        pipeline, "onnx_file", lambda net: export(replace(net, weights=[w + 1e-3 for w in net.weights]))
    )
    with pytest.raises(ChurnModelError, match="differs from Keras"):
        train(FRAME[:300], LABELS[:300], options=QUICK)


def test_each_stage_of_progress_runs_forward_to_its_end():
    stages = {}
    train(
        FRAME,
        LABELS,
        options=QUICK,
        progress=lambda stage, done, total: stages.setdefault(stage, []).append(done / total),
    )
    assert len(stages) > 3
    assert all(shares == sorted(shares) and shares[-1] == 1 for shares in stages.values())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": 0 * LABELS}, "0 churners and 3,000 who stayed.*which value"),
        ({"labels": IDS < 5}, "5 churners.*Add history"),
        ({"labels": IDS % 3}, r"2 \(1,000 rows\)"),
        ({"labels": np.where(IDS, LABELS, np.nan)}, "nan"),
        ({"labels": LABELS[:10]}, "3,000 rows but 10 labels"),
        ({"frame": FRAME[[]].assign(country="NZ")}, "No column.*country: it is constant"),
        ({"weights": -np.ones(3000)}, "weights"),
        ({"ids": IDS % 1}, "too few"),
        ({"dates": DATES}, "horizon_days"),
        ({"dates": DATES, "horizon_days": 365}, "shorten the horizon"),
    ],
)
def test_unusable_data_is_refused_with_the_counts(change, message):
    with pytest.raises(DataError, match=message):
        train(**{"frame": FRAME, "labels": LABELS, "options": QUICK, **change})


@pytest.mark.parametrize(
    "change", [{"preset": "best"}, {"resampling": "smote"}, {"trials": -1}, {"epochs": 0}]
)
def test_unknown_options_are_refused(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        TrainingOptions(**change)


def test_real_data_trains_without_its_leaks_and_far_above_the_baseline(real_data):
    frame = pd.read_csv(real_data / "credit_card.csv")
    labels, ids = frame.pop("Attrition_Flag") == "Attrited Customer", frame.pop("CLIENTNUM")
    card = train(frame, labels, ids=ids, options=TrainingOptions(trials=0, epochs=2)).bundle.card
    assert [name[:11] for name in card["left_out"]] == ["Naive_Bayes"] * 2
    assert (
        card["metrics"]["logistic"]["auc"]["high"] < 0.98 < card["metrics"]["blend"]["auc"]["value"] < 0.999
    )
