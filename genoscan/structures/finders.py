"""The finders of Z-DNA, H-DNA and G-quadruplexes. Each imports its kernels when it first runs.

The rule scorers hash the `repr` of `ZDNA` and `G4Hunter` into their checksums, so those names and fields are fixed.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from msgspec import Meta

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Floats
from genoscan.core.finder import ColumnTypes
from genoscan.structures.parameters import StructureFinder

if TYPE_CHECKING:
    from genoscan.core.intervals import Intervals

MinArm = Annotated[int, Meta(ge=4, le=1000, description="Minimum arm length")]
MaxArm = Annotated[int, Meta(ge=4, le=1000, description="Maximum arm length")]
MaxSpacer = Annotated[int, Meta(ge=0, le=100, description="Maximum spacer length")]


@dataclass(frozen=True)
class ZDNA(StructureFinder):
    """Unions of Z-Hunt's results that reach a threshold."""

    name = "z-dna"
    columns: ClassVar[ColumnTypes] = {"linking_difference": np.float64}
    ordered_parameters = (("min_dinucleotides", "max_dinucleotides"),)

    threshold: Annotated[float, Meta(ge=0.001, le=10**10, description="Score that a window must reach")] = 700.0
    min_dinucleotides: Annotated[int, Meta(ge=1, le=24, description="Minimum dinucleotides in a window")] = 6
    max_dinucleotides: Annotated[int, Meta(ge=1, le=24, description="Maximum dinucleotides in a window")] = 12

    @property
    def context(self) -> int:
        return 2 * self.max_dinucleotides + 1

    def find_sites(self, codes: Codes) -> "Intervals":
        from genoscan.structures.zhunt.solver import find_zdna_sites

        return find_zdna_sites(codes, self.threshold, self.min_dinucleotides, self.max_dinucleotides)

    def normalize_score(self, score: Floats) -> Floats:
        return np.log10(score) / 9


@dataclass(frozen=True)
class HDNA(StructureFinder):
    """Unions of mirror repeats whose arms are mostly purines or mostly pyrimidines."""

    name = "h-dna"
    columns: ClassVar[ColumnTypes] = {"spacer": np.int64}
    ordered_parameters = (("min_arm", "max_arm"),)

    min_arm: MinArm = 10
    max_arm: MaxArm = 100
    max_spacer: MaxSpacer = 8
    purity: Annotated[
        float, Meta(ge=0.5, le=1, description="Minimum fraction of purines, or of pyrimidines, in an arm")
    ] = 0.9
    max_mismatch: Annotated[float, Meta(ge=0, le=0.5, description="Maximum fraction of an arm's pairs that differ")] = (
        0.0
    )

    @property
    def context(self) -> int:
        return 2 * self.max_arm + self.max_spacer + 1

    def find_sites(self, codes: Codes) -> "Intervals":
        from genoscan.structures.hdna import find_hdna_sites

        return find_hdna_sites(codes, self.min_arm, self.max_arm, self.max_spacer, self.purity, self.max_mismatch)

    def normalize_score(self, score: Floats) -> Floats:
        return score / 100


@dataclass(frozen=True)
class G4(StructureFinder):
    """The QuadParser motif: runs of G joined by short loops."""

    name = "g4"
    columns: ClassVar[ColumnTypes] = {"longest_gap": np.int64}

    min_run: Annotated[int, Meta(ge=2, le=20, description="Minimum length of a run of G")] = 3
    max_loop: Annotated[int, Meta(ge=1, le=100, description="Maximum loop length")] = 7
    min_runs: Annotated[int, Meta(ge=2, le=20, description="Minimum number of runs")] = 4

    @property
    def context(self) -> int:
        # A run of up to 2 * min_run counts once, so any part of a chain that is this long is itself a site.
        return (self.min_runs + 1) * (2 * self.min_run + self.max_loop)

    def find_sites(self, codes: Codes) -> "Intervals":
        from genoscan.structures.g4 import find_g4_sites

        return find_g4_sites(codes, self.min_run, self.max_loop, self.min_runs)

    def normalize_score(self, score: Floats) -> Floats:
        return score / 20


@dataclass(frozen=True)
class G4Hunter(StructureFinder):
    """Unions of windows whose mean G4Hunter score reaches a threshold."""

    name = "g4hunter"
    columns: ClassVar[ColumnTypes] = {"best_window": np.float64}

    threshold: Annotated[float, Meta(ge=0.1, le=4, description="Score that a window must reach")] = 1.2
    window: Annotated[int, Meta(ge=4, le=1000, description="Bases in a window")] = 25

    @property
    def context(self) -> int:
        # A cut changes three base scores; a window on them merges with the next, and an end moves by under a window.
        return 2 * self.window + 4

    def find_sites(self, codes: Codes) -> "Intervals":
        from genoscan.structures.g4hunter import find_g4hunter_sites

        return find_g4hunter_sites(codes, self.threshold, self.window)

    def normalize_score(self, score: Floats) -> Floats:
        return np.abs(score) / 4
