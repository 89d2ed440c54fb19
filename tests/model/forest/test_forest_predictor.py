"""Scanned and whole-sequence scores against each library's own prediction."""

import os
import subprocess
import sys

import lightgbm
import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier, XGBRegressor

import genoscan
from genoscan import Model
from tests.helpers import ROOT, generate_dna
from tests.model.fitted import (
    LIGHTGBM_OPTIONS,
    ZONED_FEATURES,
    count_naive_matrix,
    fit_estimator,
    generate_mixed_dna,
    generate_training_data,
    predict_expected,
    scan_sequence,
    split_windows,
)

ESTIMATORS = {
    "lightgbm": lambda: LGBMClassifier(n_estimators=40, **LIGHTGBM_OPTIONS),
    "lightgbm-regression": lambda: LGBMRegressor(n_estimators=10, num_leaves=150, **LIGHTGBM_OPTIONS),
    "lightgbm-forest": lambda: LGBMRegressor(
        boosting_type="rf", subsample=0.5, subsample_freq=1, n_estimators=5, **LIGHTGBM_OPTIONS
    ),
    "xgboost": lambda: XGBClassifier(n_estimators=20, n_jobs=1),
    "xgboost-regression": lambda: XGBRegressor(n_estimators=20, n_jobs=1),
    "random-forest": lambda: ensemble.RandomForestClassifier(8, random_state=0),
    "extra-trees": lambda: ensemble.ExtraTreesRegressor(4, random_state=0),
    "gradient-boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=10, random_state=0),
}


def assert_scores_match(directory, estimator, features, window, step, sequence=None, **model_settings):
    sequence = sequence or generate_mixed_dna(10)
    Model.from_estimator(estimator, features, window, **model_settings).save(directory / "m.json")
    model, windows = genoscan.load_model(directory / "m.json"), split_windows(sequence, window, step)
    expected = predict_expected(estimator, features, windows, model_settings.get("both_strands"))
    np.testing.assert_allclose(scan_sequence(directory, model, sequence, step=step), expected, atol=1e-5, rtol=0)
    np.testing.assert_allclose(model.predict(windows), expected, atol=1e-5, rtol=0)
    return model


@pytest.mark.parametrize("library", ESTIMATORS)
@pytest.mark.parametrize(
    ("features", "window", "step"),
    [("steps", 10, 3), ("kmers81", 500, 10), (ZONED_FEATURES, 60, 5)],
    ids=["short", "counts-past-255", "zones"],
)
def test_forest_scores_equal_library_predictions(tmp_path, library, features, window, step):
    """XGBoost's thresholds are values that occur, so many windows sit exactly on one."""
    assert_scores_match(tmp_path, fit_estimator(ESTIMATORS[library](), features, window), features, window, step)


@pytest.mark.parametrize("window", [6, 8])
def test_short_window_scan_equals_booster(tmp_path, window):
    matrix, target = generate_training_data("steps", window)
    booster = lightgbm.train({"objective": "binary", **LIGHTGBM_OPTIONS}, lightgbm.Dataset(matrix, target > 0), 30)
    sequence = generate_dna(40_000)
    model = assert_scores_match(tmp_path, booster, "steps", window, 1, sequence)
    assert (model.window_range, model.step, model.threshold, model.grid) == ((window, window), 1, 0.5, 2**-10)


@pytest.fixture(scope="module")
def zoned_estimator():
    return fit_estimator(LGBMRegressor(n_estimators=40, **LIGHTGBM_OPTIONS), ZONED_FEATURES, 60)


@settings(max_examples=25)
@given(st.integers(1, 70), st.integers(50, 3000), st.lists(st.integers(0, 1499), max_size=3), st.booleans())
def test_sliding_forest_handles_any_step_chunk_size_and_gaps(
    zoned_estimator, make_directory, step, chunk_size, gaps, both_strands
):
    sequence = "".join("N" if position in gaps else base for position, base in enumerate(generate_mixed_dna(5)))
    windows = [window for window in split_windows(sequence, 60, step) if "N" not in window]
    model = Model.from_estimator(zoned_estimator, ZONED_FEATURES, 60, both_strands=both_strands)
    actual = scan_sequence(make_directory(), model, sequence, step=step, chunk_size=chunk_size)
    np.testing.assert_allclose(
        actual, predict_expected(zoned_estimator, ZONED_FEATURES, windows, both_strands), atol=1e-5, rtol=0
    )
    assert (model.threshold, model.grid) == (None, None)


def test_forest_handles_trees_of_one_leaf_and_of_thousands(tmp_path):
    stump = fit_estimator(LGBMRegressor(n_estimators=3, min_child_samples=1000, verbosity=-1), "steps", 30)
    assert genoscan.models(save_model(assert_scores_match(tmp_path, stump, "steps", 30, 1), tmp_path))["leaves"] == 1
    deep = fit_estimator(ensemble.RandomForestRegressor(2, random_state=0), "steps", 30, row_count=6000)
    assert min(tree.get_n_leaves() for tree in deep.estimators_) > 2000
    assert_scores_match(tmp_path, deep, "steps", 30, 1, both_strands=True)


def save_model(model, directory):
    model.save(directory / "saved.json")
    return directory / "saved.json"


def test_from_estimator_respects_early_stopping(tmp_path):
    matrix, target = generate_training_data("steps", 20)
    validation = {"eval_set": [(matrix[:99], -target[:99])], "verbose": False}
    stopped = XGBRegressor(n_estimators=50, early_stopping_rounds=3, n_jobs=1).fit(matrix, target, **validation)
    assert stopped.best_iteration + 1 < stopped.get_booster().num_boosted_rounds()
    assert_scores_match(tmp_path, stopped, "steps", 20, 7)


@pytest.mark.parametrize(
    ("create_estimator", "cause"),
    [
        (lambda x, y: LGBMRegressor(n_estimators=3, linear_tree=True, **LIGHTGBM_OPTIONS).fit(x, y), "linear"),
        (lambda x, y: LGBMRegressor(n_estimators=3, zero_as_missing=True, **LIGHTGBM_OPTIONS).fit(x, y), "zero"),
        (
            lambda x, y: LGBMRegressor(n_estimators=3, **LIGHTGBM_OPTIONS).fit(x, x[:, 0] % 2, categorical_feature=[0]),
            "categorical",
        ),
        (
            lambda x, y: LGBMClassifier(n_estimators=3, **LIGHTGBM_OPTIONS).fit(x, np.digitize(y, [-1, 1])),
            "several classes",
        ),
        (lambda x, y: ensemble.RandomForestClassifier(2).fit(x, np.digitize(y, [-1, 1])), "several classes"),
        (lambda x, y: XGBRegressor(n_estimators=3, missing=0).fit(x, y), "missing"),
        (lambda x, y: XGBRegressor(n_estimators=3).fit(x[:, :9], y), "9 columns"),
        (lambda x, y: LogisticRegression().fit(x, y > 0), "cannot make a model"),
        (lambda x, y: LGBMRegressor(), "fitted"),
    ],
)
def test_from_estimator_rejects_irreproducible_estimators(create_estimator, cause):
    with pytest.raises(genoscan.GenoscanError, match=cause):
        Model.from_estimator(create_estimator(*generate_training_data("steps", 20)), "steps", 20)


def test_explain_equals_library_shap_values():
    sequences = split_windows(generate_mixed_dna(5), 20, 13)
    matrix = count_naive_matrix("steps", sequences)
    lightgbm_estimator, xgboost_estimator = (
        fit_estimator(ESTIMATORS[name](), "steps", 20) for name in ("lightgbm", "xgboost")
    )
    for estimator, expected in (
        (lightgbm_estimator, lightgbm_estimator.predict(matrix, pred_contrib=True)),
        (xgboost_estimator, xgboost_estimator.get_booster().predict(xgboost.DMatrix(matrix), pred_contribs=True)),
    ):
        np.testing.assert_allclose(Model.from_estimator(estimator, "steps", 20).explain(sequences), expected, atol=1e-5)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize("processor", ["haswell", "x86-64"])
def test_simd_kernels_score_alike_on_older_processors(tmp_path, processor):
    """The kernels pick their instructions by the processor's features."""
    script = "import sys, genoscan; print(*genoscan.load_model('a-form').predict(sys.argv[1:]))"
    sequences = split_windows(generate_dna(3000), 10, 10)
    features = {"haswell": "+avx2", "x86-64": ""}[processor]
    env = os.environ | {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script, *sequences], env=env, cwd=ROOT)
    np.testing.assert_array_equal(
        np.array(output.split(), np.float32), genoscan.load_model("a-form").predict(sequences)
    )
