import json
import subprocess
import sys
from dataclasses import replace
from hashlib import sha256

import lightgbm as lgb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from churn_models import Bundle, BundleError, DataError
from churn_models.arrays import sigmoid
from churn_models.bundle import FILES, folds_of
from tests.churn_models.simulated import customers

FRAME = customers(500, seed=1)[0]


@pytest.fixture
def bundle(trained):
    return trained.bundle


@pytest.fixture
def saved(bundle, tmp_path):
    bundle.save(tmp_path)
    return tmp_path


@pytest.mark.parametrize("place", ["{}/modèle [1]", "memory://models/1"])
def test_a_saved_bundle_scores_the_same(bundle, tmp_path, place):
    replace(bundle, attachments={"checks.json": "é"}).save(place.format(tmp_path))
    loaded = Bundle.load(place.format(tmp_path), threads=1)
    pd.testing.assert_frame_equal(loaded.score(FRAME), bundle.score(FRAME), check_exact=True)
    assert (loaded.card, loaded.attachments) == (bundle.card, {"checks.json": "é"})
    assert (loaded.threshold, loaded.tier_cutoffs) == (bundle.threshold, bundle.tier_cutoffs)


@pytest.mark.parametrize("name", [*FILES, "manifest.json", "net.onnx", "trees.txt", "trees-fold3.txt"])
def test_a_damaged_or_missing_file_is_refused_by_name(saved, name):
    (saved / name).write_bytes((saved / name).read_bytes()[:-9])
    with pytest.raises(BundleError, match=f"{name} is damaged"):
        Bundle.load(saved)
    (saved / name).unlink()
    with pytest.raises(BundleError, match=f"{name} is missing"):
        Bundle.load(saved)


@pytest.mark.parametrize("name", ["card.json", "trees-fold1.txt"])
def test_a_manifest_that_leaves_a_file_out_is_refused(saved, name):
    manifest = json.loads((saved / "manifest.json").read_text())
    del manifest["sha256"][name]
    (saved / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(BundleError, match="does not list a model's files"):
        Bundle.load(saved)


def test_a_newer_format_is_refused(saved):
    (saved / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(BundleError, match=r"format 99.*Upgrade"):
        Bundle.load(saved)


@pytest.mark.parametrize("name", ["card.json", "net-fold0.onnx", "../checks.json", "manifest.json"])
def test_an_attachment_cannot_replace_another_file(bundle, tmp_path, name):
    with pytest.raises(ValueError, match="attachment"):
        replace(bundle, attachments={name: ""}).save(tmp_path)


def test_the_saved_keras_and_lightgbm_files_give_the_bundles_scores(bundle, saved):
    from churn_models.network import keras

    numeric = bundle.members[0].view.transform(bundle.encoder.transform(FRAME))
    net = keras.saving.load_model(saved / "net.keras")(bundle.members[0].inputs.transform(numeric)).numpy()[
        :, 0
    ]
    trees = lgb.Booster(model_file=saved / "trees.txt").predict(numeric, raw_score=True)
    scores = bundle.score(FRAME)
    np.testing.assert_allclose(
        scores["coattention_probability"], sigmoid(bundle.calibration.net.logits(net)), atol=1e-5
    )
    np.testing.assert_allclose(scores["focal_probability"], sigmoid(bundle.calibration.trees.logits(trees)))


def test_scoring_imports_no_training_library(saved):
    FRAME.to_parquet(saved / "rows.parquet")
    script = f"""
import sys, pandas, churn_models
bundle, frame = churn_models.Bundle.load({str(saved)!r}), pandas.read_parquet({str(saved / "rows.parquet")!r})
bundle.score(frame), bundle.reasons(frame, ids=frame.index)
print(sorted({{"tensorflow", "keras", "sklearn", "lightgbm", "scipy"}} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (result.stdout.strip(), result.stderr) == ("[]", "")


@pytest.mark.parametrize("rows", [[3], [499, 0, 7], list(range(499, 200, -1)), []])
def test_a_score_does_not_depend_on_the_rest_of_the_batch(bundle, rows):
    pd.testing.assert_frame_equal(
        bundle.score(FRAME.iloc[rows]), bundle.score(FRAME).iloc[rows], check_exact=True
    )
    pd.testing.assert_frame_equal(bundle.reasons(FRAME.iloc[rows]), bundle.reasons(FRAME).iloc[rows])


def test_a_row_is_scored_and_explained_by_the_members_of_its_fold(bundle, saved, monkeypatch):
    monkeypatch.setattr("churn_models.members.BLOCK_ROWS", 50)
    matrix, folds, loaded = bundle.encoder.transform(FRAME), np.arange(500) % 6 - 1, Bundle.load(saved)
    scores, shap = loaded.predict(matrix, folds), loaded.contributions(matrix, folds)
    _, amounts = loaded.top_reasons(matrix, folds=folds)
    np.testing.assert_allclose(amounts[:, 0], shap.max(axis=1).clip(0))
    for fold in range(-1, 5):
        own = [replace(member, folds=(-1,)) for member in bundle.members if fold in member.folds]
        alone, rows = replace(bundle, members=own), folds == fold
        assert len(own) == 2
        np.testing.assert_array_equal(scores[rows], alone.predict(matrix[rows]))
        np.testing.assert_array_equal(shap[rows], alone.contributions(matrix[rows]))


def test_ids_choose_the_folds_of_reasons(bundle):
    columns, _ = bundle.top_reasons(bundle.encoder.transform(FRAME), folds=folds_of(FRAME.index))
    named = bundle.reasons(FRAME, ids=FRAME.index)["reason_2"].str.partition(" = ")[0]
    assert named.fillna("").tolist() == [[*FRAME, ""][column] for column in columns[:, 1]]


def test_a_member_is_not_built_until_a_row_needs_it(bundle):
    members = [member if 2 in member.folds else replace(member, content=b"\xff") for member in bundle.members]
    matrix, folds = bundle.encoder.transform(FRAME), np.full(500, 2)
    assert replace(bundle, members=members).predict(matrix, folds).equals(bundle.predict(matrix, folds))


@pytest.mark.parametrize(
    ("folds", "message"), [([0], "500 rows but 1 ids"), ([5] * 500, "one of"), ([np.nan] * 500, "one of")]
)
def test_impossible_folds_are_refused(bundle, folds, message):
    with pytest.raises(DataError, match=message):
        bundle.predict(bundle.encoder.transform(FRAME), folds)


def test_a_bundle_of_format_1_scores_every_fold_alike_and_can_be_saved_again(bundle, saved):
    model = json.loads((saved / "model.json").read_text())
    model |= {"view": model.pop("views")[0], "net_inputs": model.pop("members")[0]["inputs"]}
    (saved / "model.json").write_text(json.dumps(model))
    checksums = {
        name: sha256((saved / name).read_bytes()).hexdigest() for name in (*FILES, "net.onnx", "trees.txt")
    }
    (saved / "manifest.json").write_text(json.dumps({"format_version": 1, "sha256": checksums}))
    Bundle.load(saved).save(saved / "again")
    for old in (Bundle.load(saved), Bundle.load(saved / "again")):
        assert (old.has_fold_models, bundle.has_fold_models) == (False, True)
        assert old.score(FRAME, ids=FRAME.index).equals(bundle.score(FRAME))


def test_an_arrow_table_scores_like_a_frame(bundle):
    pd.testing.assert_frame_equal(bundle.score(pa.Table.from_pandas(FRAME)), bundle.score(FRAME))


def test_unseen_missing_and_huge_values_score_sensibly(bundle):
    def mean_risk(**columns):
        return bundle.score(FRAME.assign(**columns))["churn_probability"].mean(skipna=False)

    for unknown in ("weekly", None):
        assert mean_risk(plan="yearly") < mean_risk(plan=unknown) < mean_risk(plan="monthly")
    assert mean_risk(complaints=1e308) == mean_risk(complaints=50) > mean_risk(complaints=np.nan)
    with pytest.raises(DataError, match="plan"):
        bundle.score(FRAME.drop(columns="plan"))


def test_reasons_name_the_planted_cause_and_only_what_raises_risk(bundle):
    reasons = bundle.reasons(FRAME)
    assert (reasons.loc[FRAME["complaints"] == 3, "reason_1"] == "complaints = 3").all()
    assert not reasons.isin(["complaints = 0", "plan = yearly"]).any(axis=None)
    assert reasons["reason_3"].isna().any()


def test_reasons_are_the_largest_shap_values_that_may_be_shown(bundle):
    matrix = bundle.encoder.transform(FRAME)
    shap = lgb.Booster(model_str=bundle.members[1].content.decode()).predict(
        bundle.members[0].view.transform(matrix), pred_contrib=True
    )
    columns, amounts = bundle.top_reasons(matrix, hidden=["COMPLAINTS"])
    np.testing.assert_allclose(amounts, np.maximum(-np.sort(-shap[:, 1:-1])[:, :3], 0), atol=1e-9)
    np.testing.assert_allclose(np.where(columns < 0, 0, np.take_along_axis(shap, columns, 1)), amounts)
    assert 0 not in columns
