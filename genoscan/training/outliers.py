"""The adjusted boxplot of Hubert and Vandervieren (2008): interquartile fences that allow for skewness."""

import numpy as np
from numpy.typing import NDArray

WHISKER_FACTOR = 1.5
MAX_VALUES = 3001  # the medcouple is quadratic, so a longer column is reduced to this many quantiles


def compute_medcouple(values: NDArray[np.float64]) -> float:
    """Return a robust measure of skewness, from -1 to 1."""
    if len(values) > MAX_VALUES:
        values = np.quantile(values, np.linspace(0, 1, MAX_VALUES), method="nearest")
    centered = np.sort(values) - np.median(values)
    above, below = centered[centered >= 0, None], centered[centered <= 0]
    with np.errstate(invalid="ignore"):
        kernel = (above + below) / (above - below)
    # Pairs of values that equal the median count as -1, 0 or 1: above, on or below the antidiagonal.
    ties = np.arange(np.count_nonzero(centered == 0))
    kernel[: len(ties), len(below) - len(ties) :] = np.sign(ties[:, None] + ties - (len(ties) - 1))
    return float(np.median(kernel))


def compute_fences(values: NDArray[np.float64]) -> tuple[float, float]:
    """Return the bounds beyond which a value is an outlier."""
    first_quartile, third_quartile = np.quantile(values, [0.25, 0.75])
    skewness = compute_medcouple(values)
    lower_exponent, upper_exponent = (-4, 3) if skewness >= 0 else (-3, 4)
    whisker_length = WHISKER_FACTOR * (third_quartile - first_quartile)
    low = first_quartile - whisker_length * np.exp(lower_exponent * skewness)
    high = third_quartile + whisker_length * np.exp(upper_exponent * skewness)
    return float(low), float(high)
