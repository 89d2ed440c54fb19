"""The interval and p of a ratio of two rates."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from genoscan.analysis.regions.fold_statistic import BinomialCount, compare_rates


@st.composite
def generate_counts(draw, sizes):
    size = draw(st.sampled_from(sizes))
    return BinomialCount(draw(st.integers(0, size)) / size, size * draw(st.sampled_from([1, 1.3])))


@given(generate_counts([1, 3, 20, 400, 100_000]), generate_counts([1, 7, 300, 5_000_000]))
def test_compare_rates_interval_excludes_one_exactly_when_p_is_significant(regions, background):
    result = compare_rates(regions, background)
    excludes_one = result.fold_low > 1 or (result.fold_high is not None and result.fold_high < 1)
    assert excludes_one == (result.p_value < 0.05)
    assert 0 < result.p_value <= 1


def test_compare_rates_agrees_on_both_sides_of_each_boundary():
    results = [compare_rates(BinomialCount(hits / 200, 200), BinomialCount(0.3, 900)) for hits in range(40, 82)]
    is_significant = [result.p_value < 0.05 for result in results]
    assert is_significant == [not result.fold_low <= 1 <= result.fold_high for result in results]
    assert is_significant[0] and is_significant[-1] and not is_significant[20]


@pytest.mark.parametrize(("hits", "size", "rate"), [(0, 50, 0.04), (9, 50, 0.04), (48, 50, 0.99), (900, 2000, 0.2)])
def test_compare_rates_equals_binomial_mid_p_for_exact_background(hits, size, rate):
    binomial = stats.binom(size, rate)
    expected = 2 * (min(binomial.cdf(hits - 1), binomial.sf(hits)) + binomial.pmf(hits) / 2)
    p_value = compare_rates(BinomialCount(hits / size, size), BinomialCount(rate, 1e10)).p_value
    assert p_value == pytest.approx(expected, rel=1e-3, abs=0)


@pytest.mark.parametrize(("rate", "fold", "background_size"), [(0.05, 3, 200), (0.8, 0.5, 5000), (0.3, 1, 40)])
def test_compare_rates_interval_covers_true_fold(rate, fold, background_size):
    random = np.random.default_rng(0)
    covered = []
    for hits, background_hits in random.binomial([100, background_size], [rate * fold, rate], (120, 2)):
        background = BinomialCount(background_hits / background_size, background_size)
        result = compare_rates(BinomialCount(hits / 100, 100), background)
        covered.append(result.fold_low <= fold <= (result.fold_high or np.inf))
    assert 0.9 <= np.mean(covered) < 1


def test_compare_rates_without_hits_claims_nothing():
    assert compare_rates(BinomialCount(0, 10), BinomialCount(1e-5, 1e7)).p_value > 0.99
    assert compare_rates(BinomialCount(0, 10), BinomialCount(0, 1e7)) == (None, 0, None, 1)
