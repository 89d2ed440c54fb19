"""The finders of non-B_gfa's repeat classes. Each imports its kernels when it first runs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from msgspec import Meta

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Floats
from genoscan.core.finder import ColumnTypes
from genoscan.structures.finders import MaxArm, MaxSpacer, MinArm
from genoscan.structures.parameters import StructureFinder

if TYPE_CHECKING:
    from genoscan.core.intervals import Intervals


@dataclass(frozen=True)
class InvertedRepeat(StructureFinder):
    """Unions of repeats whose right arm is the reverse complement of the left."""

    name = "inverted-repeat"
    columns: ClassVar[ColumnTypes] = {"spacer": np.int64, "cruciform": np.bool_}
    ordered_parameters = (("min_arm", "max_arm"),)

    min_arm: MinArm = 6
    max_arm: MaxArm = 1000
    max_spacer: MaxSpacer = 100
    long_arm: Annotated[int, Meta(ge=4, le=1000, description="Minimum arm length around a long spacer")] = 10
    short_spacer: Annotated[int, Meta(ge=0, le=100, description="Maximum spacer length between short arms")] = 4

    @property
    def context(self) -> int:
        return 2 * self.max_arm + self.max_spacer + 1

    def find_sites(self, codes: Codes) -> "Intervals":
        from genoscan.structures.arm_repeats import find_inverted_sites

        return find_inverted_sites(codes, self.min_arm, self.max_arm, self.max_spacer, self.long_arm, self.short_spacer)

    def normalize_score(self, score: Floats) -> Floats:
        return score / 100


@dataclass(frozen=True)
class MirrorRepeat(StructureFinder):
    """Unions of repeats whose right arm is the reverse of the left."""

    name = "mirror-repeat"
    columns: ClassVar[ColumnTypes] = {"spacer": np.int64}
    ordered_parameters = (("min_arm", "max_arm"),)

    min_arm: MinArm = 10
    max_arm: MaxArm = 1000
    max_spacer: MaxSpacer = 100

    @property
    def context(self) -> int:
        return 2 * self.max_arm + self.max_spacer + 1

    def find_sites(self, codes: Codes) -> "Intervals":
        from genoscan.structures.arm_repeats import find_mirror_sites

        return find_mirror_sites(codes, self.min_arm, self.max_arm, self.max_spacer)

    def normalize_score(self, score: Floats) -> Floats:
        return score / 100


@dataclass(frozen=True)
class DirectRepeat(StructureFinder):
    """Unions of repeats whose right arm is a copy of the left, at most `max_arm + max_spacer` bases further on."""

    name = "direct-repeat"
    columns: ClassVar[ColumnTypes] = {"spacer": np.int64}
    ordered_parameters = (("min_arm", "max_arm"),)

    min_arm: MinArm = 10
    max_arm: MaxArm = 300
    max_spacer: MaxSpacer = 10

    @property
    def context(self) -> int:
        return 2 * (self.max_arm + self.max_spacer) + 1

    def find_sites(self, codes: Codes) -> "Intervals":
        from genoscan.structures.periodic_repeats import find_direct_sites

        return find_direct_sites(codes, self.min_arm, self.max_arm, self.max_spacer)

    def normalize_score(self, score: Floats) -> Floats:
        return score / 100


@dataclass(frozen=True)
class TandemRepeat(StructureFinder):
    """Unions of maximal intervals with a short period."""

    name = "tandem-repeat"
    columns: ClassVar[ColumnTypes] = {"unit": str, "copies": np.int64}

    max_period: Annotated[int, Meta(ge=1, le=100, description="Maximum length of the repeated unit")] = 9
    min_length: Annotated[int, Meta(ge=4, le=10_000, description="Minimum length of a repeat")] = 10
    min_copies: Annotated[int, Meta(ge=2, le=1000, description="Minimum number of whole copies")] = 3

    @property
    def context(self) -> int:
        return max(self.min_length, self.min_copies * self.max_period)

    def find_sites(self, codes: Codes) -> "Intervals":
        from genoscan.structures.periodic_repeats import find_tandem_sites

        return find_tandem_sites(codes, self.max_period, self.min_length, self.min_copies)

    def normalize_score(self, score: Floats) -> Floats:
        return score / 100


@dataclass(frozen=True)
class APhasedRepeat(StructureFinder):
    """Chains of A-tracts whose centers lie 10 to 11 bases apart."""

    name = "a-phased-repeat"
    ordered_parameters = (("min_tract_length", "max_tract_length"),)

    min_tract_length: Annotated[int, Meta(ge=2, le=12, description="Minimum length of an A-tract")] = 3
    max_tract_length: Annotated[int, Meta(ge=2, le=12, description="Maximum length of an A-tract's run of A and T")] = 9
    min_tracts: Annotated[int, Meta(ge=2, le=100, description="Minimum number of A-tracts")] = 3

    @property
    def context(self) -> int:
        # A cut changes only the run that it touches, and `min_tracts` centers lie at most 11 apart.
        return 2 * self.max_tract_length + 11 * (self.min_tracts - 1) + 1

    def find_sites(self, codes: Codes) -> "Intervals":
        from genoscan.structures.phased_repeats import find_phased_sites

        return find_phased_sites(codes, self.min_tract_length, self.max_tract_length, self.min_tracts)

    def normalize_score(self, score: Floats) -> Floats:
        return score / 10
