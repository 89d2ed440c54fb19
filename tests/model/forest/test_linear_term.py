import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor

import genoscan
from genoscan import Model
from genoscan.core.alphabet import encode_sequence
from genoscan.model.forest.linear_term import LinearTerm
from tests.helpers import generate_dna, reverse_complement
from tests.model.fitted import (
    LIGHTGBM_OPTIONS,
    ZONED_FEATURES,
    count_naive_matrix,
    generate_mixed_dna,
    generate_training_data,
    split_windows,
)

WINDOW = 60


@pytest.fixture(scope="module")
def fitted_parts():
    matrix, target = generate_training_data(ZONED_FEATURES, WINDOW)
    weights = np.random.default_rng(0).normal(size=matrix.shape[1]) / 10
    estimator = LGBMRegressor(n_estimators=5, **LIGHTGBM_OPTIONS).fit(matrix, target)
    return estimator, LinearTerm(weights, np.float32(0.25), matrix.mean(axis=0))


def create_model(fitted_parts, **model_settings):
    estimator, term = fitted_parts
    return Model.from_estimator(estimator, ZONED_FEATURES, WINDOW, linear_term=term, **model_settings)


@settings(max_examples=20)
@given(step=st.integers(1, 70), both_strands=st.booleans())
def test_linear_term_adds_dot_product(fitted_parts, make_directory, step, both_strands):
    (estimator, term), path = fitted_parts, make_directory() / "m.json"
    create_model(fitted_parts, both_strands=both_strands).save(path)
    model, sequence = genoscan.load_model(path), generate_mixed_dna(3)
    windows = split_windows(sequence, WINDOW, step)
    strands = [windows, list(map(reverse_complement, windows))][: 1 + both_strands]
    matrices = [count_naive_matrix(ZONED_FEATURES, strand) for strand in strands]
    expected = np.mean([estimator.predict(matrix) + matrix @ term.weights + 0.25 for matrix in matrices], axis=0)
    np.testing.assert_allclose(model.predict(windows), expected, atol=1e-5)
    np.testing.assert_allclose(model.scorer(step=step).score(encode_sequence(sequence)).values, expected, atol=1e-5)


def test_linear_term_is_independent_of_chunk_start(fitted_parts):
    scorer, codes = create_model(fitted_parts).scorer(step=3), encode_sequence(generate_dna(30_000))
    codes[5000] = 4
    scores = scorer.score(codes).values
    assert np.isnan(scores).sum() == WINDOW // 3
    np.testing.assert_array_equal(scorer.score(codes[3 * 777 :]).values, scores[777:])


def test_linear_term_is_included_in_shap_values(fitted_parts):
    (estimator, term), model = fitted_parts, create_model(fitted_parts)
    windows = split_windows(generate_mixed_dna(3), WINDOW, 50)
    matrix = count_naive_matrix(ZONED_FEATURES, windows)
    expected = estimator.predict(matrix, pred_contrib=True)[:, :-1] + (matrix - term.means) * term.weights
    shap_values = model.explain(windows)
    np.testing.assert_allclose(shap_values[:, :-1], expected, atol=1e-5)
    np.testing.assert_allclose(shap_values.sum(axis=1), model.margins(windows), atol=1e-5)


def test_linear_term_allows_estimator_of_first_columns(fitted_parts):
    term, (matrix, target) = fitted_parts[1], generate_training_data(ZONED_FEATURES, WINDOW)
    estimator = LGBMRegressor(n_estimators=5, **LIGHTGBM_OPTIONS).fit(matrix[:, :10], target)
    windows = split_windows(generate_mixed_dna(3), WINDOW, 50)
    matrix = count_naive_matrix(ZONED_FEATURES, windows)
    expected = estimator.predict(matrix[:, :10]) + matrix @ term.weights + 0.25
    np.testing.assert_allclose(create_model((estimator, term)).predict(windows), expected, atol=1e-5)
