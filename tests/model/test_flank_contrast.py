import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor

import genoscan
from genoscan import Model
from genoscan.core.alphabet import encode_sequence
from tests.helpers import ROOT, generate_dna, reverse_complement
from tests.model.fitted import LIGHTGBM_OPTIONS, fit_estimator, predict_expected, scan_sequence, split_windows

FEATURES = [{"k": 2}, {"k": 1, "zone": [3, 12]}]
OCCUPANCY_WINDOW, FLANK, SPACING = 21, 28, 4
WINDOW = OCCUPANCY_WINDOW + 2 * FLANK
CALIBRATION_SEQUENCE = generate_dna(20_000, seed=5)


@pytest.fixture(scope="module")
def estimator():
    return fit_estimator(LGBMRegressor(n_estimators=20, **LIGHTGBM_OPTIONS), FEATURES, OCCUPANCY_WINDOW)


@pytest.fixture(scope="module")
def model(estimator):
    occupancy = Model.from_estimator(estimator, FEATURES, OCCUPANCY_WINDOW, step=SPACING, both_strands=True)
    return Model.from_occupancy(occupancy, [CALIBRATION_SEQUENCE, "N" * 500, "ACGT"], FLANK)


def compute_naive_contrasts(estimator, windows):
    samples = [sample for window in windows for sample in split_windows(window, OCCUPANCY_WINDOW, SPACING)]
    occupancy = predict_expected(estimator, FEATURES, samples, both_strands=True).reshape(len(windows), -1)
    center = FLANK // SPACING
    return np.array([max(*row[:center], *row[center + 1 :]) - row[center] for row in occupancy])


@settings(max_examples=15)
@given(step=st.integers(1, 90), chunk_size=st.integers(100, 700), gap=st.integers(0, 599))
def test_flank_contrast_equals_naive_rule(estimator, model, make_directory, step, chunk_size, gap):
    sequence = generate_dna(gap) + "N" + generate_dna(599 - gap, seed=1)
    all_windows = split_windows(sequence, WINDOW, step)
    windows = [window for window in all_windows if "N" not in window]
    contrasts, calibration = compute_naive_contrasts(estimator, windows), model.predictor.calibration
    points = np.linspace(calibration.minimum, calibration.maximum, len(calibration.quantiles))
    expected = np.interp(contrasts, points, calibration.quantiles)
    actual = scan_sequence(make_directory(), model, sequence, step=step, chunk_size=chunk_size)
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    np.testing.assert_allclose(model.margins(windows), contrasts, atol=2e-5)
    predicted = model.predict(all_windows)
    np.testing.assert_array_equal(predicted[~np.isnan(predicted)], actual)


def test_flank_contrast_scores_are_uniform_on_calibration_sequence(model):
    scores = model.scorer().score(encode_sequence(CALIBRATION_SEQUENCE)).values
    levels = np.linspace(0, 1, 11)
    np.testing.assert_allclose(np.quantile(scores, levels), levels, atol=0.01)
    assert (model.window, model.step, model.scored_span) == (WINDOW, SPACING, "center")


@pytest.mark.parametrize("step", [1, 4, 7])
def test_flank_contrast_is_independent_of_batches_and_strand(model, step):
    sequence = generate_dna(WINDOW + 280_000, seed=2)
    forward, reverse = (
        model.scorer(step=step).score(encode_sequence(strand)).values
        for strand in (sequence, reverse_complement(sequence))
    )
    assert len(forward) == 280_000 // step + 1
    np.testing.assert_allclose(forward, reverse[::-1], atol=1e-5)


def test_flank_contrast_shap_values_sum_to_contrast(model):
    windows = [*split_windows(generate_dna(400), WINDOW, 31), "N" + "A" * (WINDOW - 1), "ACGT"]
    shap_values = model.explain(windows)
    np.testing.assert_allclose(shap_values.sum(axis=1), model.margins(windows), atol=2e-5)
    assert np.isnan(shap_values).all(axis=1).tolist()[-3:] == [False, True, True]
    assert np.isnan(model.explain("ACGT")).all()


def test_shipped_pattern_holds_shipped_occupancy():
    pattern, occupancy = map(genoscan.load_model, ("nucleosome-pattern", "nucleosome-occupancy"))
    assert pattern.predictor.occupancy.to_dict() == occupancy.predictor.to_dict()
    assert pattern.window == occupancy.window + 500


def test_shipped_pattern_is_reproduced_by_its_script(reference_data, tmp_path):
    script, genome = ROOT / "models/calibrate_nucleosome_pattern.py", reference_data / "yeast/sacCer3.fa.gz"
    subprocess.run([sys.executable, script, genome, "-o", tmp_path / "m.json"], check=True)
    actual, expected = map(genoscan.load_model, (tmp_path / "m.json", "nucleosome-pattern"))
    assert actual.to_json() == expected.to_json()
    assert not {"chrII", "chrVII", "chrXI", "chrXVI"} & set(actual.training["chromosomes"])
