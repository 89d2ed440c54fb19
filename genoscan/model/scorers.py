"""Forests and k-mer tables as scorers for the engine."""

import math
from functools import partial, reduce
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Floats, Integers
from genoscan.core.scorer import Scorer, ScorerSpec, Scores
from genoscan.model.forest.sliding import SlidingForest
from genoscan.model.forest.trees import Forest
from genoscan.model.lookup_table import add_lookup_table
from genoscan.model.window_kernels import MISSING_UNITS, compute_window_means, mask_unknown_windows

if TYPE_CHECKING:
    from genoscan.model.kmer_table import KmerTable

_LIMB_BITS = 46  # with 16 more for a window's k-mers, a sum fits 63
_MAX_RELATIVE_ERROR = 2.0**-30  # of a k-mer's value; well below float32's precision
_MIN_RESIDUAL = 1e-60  # far below the smallest float32


def create_forest_scorer(spec: ScorerSpec, forest: Forest, both_strands: bool) -> Scorer:
    return add_lookup_table(spec, partial(_ForestScorer, forest, both_strands))


def create_mean_scorer(spec: ScorerSpec, table: "KmerTable") -> Scorer:
    return add_lookup_table(spec, partial(_MeanScorer, table.k, table.values))


class _ForestScorer:
    def __init__(self, forest: Forest, both_strands: bool, spec: ScorerSpec) -> None:
        self.spec, self._forest, self._both_strands = spec, forest, both_strands
        self._sliding = SlidingForest(forest, spec.window, spec.step, both_strands)

    def __reduce__(self) -> tuple[type, tuple[Forest, bool, ScorerSpec]]:
        return _ForestScorer, (self._forest, self._both_strands, self.spec)

    def score(self, codes: Codes) -> Scores:
        return Scores(self._sliding.score(np.ascontiguousarray(codes)))


class _MeanScorer:
    """The mean of the values of a window's k-mers, summed in fixed point."""

    def __init__(self, k: int, values: Floats, spec: ScorerSpec) -> None:
        self.spec, self._k, self._limbs = spec, k, _split_into_limbs(values)

    def score(self, codes: Codes) -> Scores:
        codes, window, step = np.ascontiguousarray(codes), self.spec.window, self.spec.step
        dtype = np.float32 if len(self._limbs) == 1 else np.float64
        limb_means: NDArray = np.empty((len(self._limbs), self.spec.count_windows(len(codes))), dtype)
        for (units, unit), means in zip(self._limbs, limb_means, strict=True):
            compute_window_means(codes, self._k, window, step, units, unit, means)
        scores = np.asarray(reduce(np.add, limb_means), np.float32)
        mask_unknown_windows(codes, window, step, scores)
        return Scores(scores)


def _split_into_limbs(values: Floats) -> list[tuple[Integers, float]]:
    """Return `(units, unit)` pairs whose products add up to `values`.

    One pair suffices unless tiny values lie beside large ones.
    """
    residuals = np.nan_to_num(values)
    tolerances = np.maximum(np.abs(residuals) * _MAX_RELATIVE_ERROR, _MIN_RESIDUAL)
    limbs: list[tuple[Integers, float]] = []
    while not limbs or (np.abs(residuals) > tolerances).any():
        exponent = math.frexp(max(np.abs(residuals).max(), _MIN_RESIDUAL))[1]
        unit = math.ldexp(1, exponent - _LIMB_BITS)
        units = np.rint(residuals / unit)
        residuals = residuals - units * unit
        limbs.append((units.astype(np.int64), unit))
    limbs[0][0][np.isnan(values)] = MISSING_UNITS
    return limbs
