"""Z-Hunt and G4Hunter as tracks. Each loads its kernels when it first runs."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from genoscan.core.alphabet import Codes
from genoscan.core.errors import OptionError
from genoscan.core.limits import Step
from genoscan.core.scorer import MISSING_INDEX, IndexedScores, Scorer, ScorerSpec, Scores
from genoscan.core.validation import convert_argument
from genoscan.structures.finders import ZDNA, G4Hunter


def _validate_step(step: int | None) -> int:
    return 1 if step is None else convert_argument("step", step, Step)


def _compute_checksum(rule: ZDNA | G4Hunter) -> str:
    """There is no model file, so the rule's name and parameters stand in for one."""
    return sha256(repr(rule).encode()).hexdigest()


@dataclass(frozen=True)
class ZHuntScorer:
    spec: ScorerSpec

    def score(self, codes: Codes) -> Scores:
        from genoscan.structures.zhunt.solver import compute_zhunt_scores

        spec = self.spec
        return compute_zhunt_scores(codes, spec.step, spec.window // 2, (spec.window + spec.context) // 2)


class ZHuntSource:
    """Z-Hunt's score for the best window of 6 to 12 dinucleotides from each base (Ho et al. 1986)."""

    def scorer(self, window: int | None = None, step: int | None = None) -> Scorer:
        rule = ZDNA()
        min_length, max_length = 2 * rule.min_dinucleotides, 2 * rule.max_dinucleotides
        if window is not None:
            raise OptionError(f"omit `window`: z-hunt selects each window's length, from {min_length} to {max_length}")
        return ZHuntScorer(
            ScorerSpec(
                name="z-hunt",
                checksum=_compute_checksum(rule),
                window=min_length,
                step=_validate_step(step),
                context=max_length - min_length,
                anchor="start",
                score_range=(0, 9),
                log_scale=True,
                grid=2**-8,
                threshold=rule.threshold,
                segment_threshold=rule.threshold,
            )
        )


@dataclass(frozen=True)
class G4HunterScorer:
    spec: ScorerSpec

    def score(self, codes: Codes) -> Scores:
        return self.compute_value_indexes(codes).decode_scores()

    def compute_value_indexes(self, codes: Codes) -> IndexedScores:
        from genoscan.structures.g4hunter import MAX_BASE_SCORE, NO_SUM, compute_window_sums

        window = self.spec.window
        max_sum = MAX_BASE_SCORE * window
        sums = compute_window_sums(codes, window)[:: self.spec.step]
        indexes = (sums + np.int16(max_sum)).view(np.uint16)
        indexes[sums == NO_SUM] = MISSING_INDEX
        return IndexedScores(indexes, np.arange(-max_sum, max_sum + 1, dtype=np.float32) / np.float32(window))


class G4HunterSource:
    """G4Hunter's mean score over a window, negative where the minus strand is G-rich (Bedrat et al. 2016)."""

    def scorer(self, window: int | None = None, step: int | None = None) -> Scorer:
        rule = G4Hunter() if window is None else G4Hunter(window=window)
        return G4HunterScorer(
            ScorerSpec(
                name="g4hunter",
                checksum=_compute_checksum(rule),
                window=rule.window,
                step=_validate_step(step),
                context=3,  # a run counts for no more than 4
                direction="magnitude",
                score_range=(0, 4),
                threshold=rule.threshold,
                segment_threshold=rule.threshold,
            )
        )
