"""The statistic of an enrichment: a ratio of two binomial rates, whose one distribution gives the interval and p.

The regions' rate has the mid-p confidence distribution, which stays calibrated at counts near zero. The background's
has Jeffreys' posterior, so an expectation that rests on few windows widens the interval.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy import special

from genoscan.core.arrays import Floats

TAIL_PROBABILITY = 0.025

_NODES = np.linspace(-40, 40, 801)  # in standard deviations of the background rate's logit
_MAX_LOG_FOLD = 60.0
_GRID_STEPS = 1 << 32  # on each side of a fold of 1


class BinomialCount(NamedTuple):
    """Effective counts, which need not be integers."""

    rate: float
    size: float


class FoldTest(NamedTuple):
    fold: float | None  # None, like `fold_high`, where the background has no hit
    fold_low: float
    fold_high: float | None
    p_value: float


class _FoldDistribution:
    def __init__(self, regions: BinomialCount, background: BinomialCount) -> None:
        self._hits, self._misses = regions.rate * regions.size, (1 - regions.rate) * regions.size
        alpha, beta = background.rate * background.size + 0.5, (1 - background.rate) * background.size + 0.5
        center = special.digamma(alpha) - special.digamma(beta)
        logits = center + _NODES * np.sqrt(special.polygamma(1, [alpha, beta]).sum())
        self._rates = special.expit(logits)
        self._weights = special.softmax(alpha * special.log_expit(logits) + beta * special.log_expit(-logits))

    def compute_lower_tail(self, fold: float) -> float:
        """Return the probability that the true fold is at most `fold`."""
        rates = fold * self._rates
        tails = _compute_mid_tail(self._hits, self._misses, np.minimum(rates, 1))
        return float(self._weights @ np.where(rates >= 1, 1, tails))

    def compute_upper_tail(self, fold: float) -> float:
        """Computed apart from the lower tail, since one minus that would round a small p to zero."""
        rates = fold * self._rates
        tails = _compute_mid_tail(self._misses, self._hits, np.maximum(1 - rates, 0))
        return float(self._weights @ np.where(rates >= 1, 0, tails))

    def find_quantile(self, probability: float) -> float:
        """Bisect a grid of log folds. scipy.optimize would take longer to import than a small run takes."""
        steps = range(-_GRID_STEPS, _GRID_STEPS + 1)
        index = bisect_left(steps, probability, key=lambda step: self.compute_lower_tail(_get_grid_fold(step)))
        # Halfway between two grid points, so that a bound never equals 1, which is one of them.
        return _get_grid_fold(steps.start + index - 0.5) if index else 0.0


def _get_grid_fold(step: float) -> float:
    return float(np.exp(_MAX_LOG_FOLD * step / _GRID_STEPS))


def _compute_mid_tail(hits: float, misses: float, rates: Floats) -> Floats:
    """P(X > hits) + P(X = hits) / 2 for a binomial X of `hits + misses` trials, at each rate."""
    at_least = special.betainc(hits, misses + 1, rates) if hits > 0 else np.ones_like(rates)
    more_than = special.betainc(hits + 1, misses, rates) if misses > 0 else np.zeros_like(rates)
    return (at_least + more_than) / 2


def compare_rates(regions: BinomialCount, background: BinomialCount) -> FoldTest:
    """The 95% interval excludes 1 exactly when the two-sided p is under 0.05."""
    if regions.rate == background.rate == 0:
        return FoldTest(None, 0.0, None, 1.0)
    distribution = _FoldDistribution(regions, background)
    fold_low, lower_tail = distribution.find_quantile(TAIL_PROBABILITY), distribution.compute_lower_tail(1)
    if background.rate == 0:
        return FoldTest(None, fold_low, None, _to_p_value(lower_tail))
    p_value = _to_p_value(min(lower_tail, distribution.compute_upper_tail(1)))
    return FoldTest(regions.rate / background.rate, fold_low, distribution.find_quantile(1 - TAIL_PROBABILITY), p_value)


def _to_p_value(tail: float) -> float:
    return float(np.clip(2 * tail, 1e-300, 1))
