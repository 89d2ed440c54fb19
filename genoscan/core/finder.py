"""The interface between the engine and a finder of sites. Importing it does not load Numba."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Floats, Integers

if TYPE_CHECKING:
    from genoscan.core.intervals import Intervals

# A NumPy scalar type, or `str` for text, which is stored in an array of strings or of objects.
ColumnTypes = Mapping[str, type]


class Finder(Protocol):
    """Shared by threads, and pickled once for each worker of a cluster.

    A finder is unaware of chunks. The engine passes it a sequence that may be cut from a contig, and reads further
    while a site is near the cut. That is exact if, for every cut:

    - more than `context` bases from the cut, the sites are those of the whole contig;
    - a site that comes within `context` bases of the cut and extends over `2 * context` bases from it is found, with
      its far end correct and its near end within `2 * context` bases of the cut.
    """

    @property
    def name(self) -> str: ...

    @property
    def context(self) -> int: ...

    @property
    def alignment(self) -> int:
        """Each sequence must start at a multiple of this, both on its contig and in `codes`."""

    @property
    def columns(self) -> ColumnTypes:
        """The columns of the sites, other than `score`. None may hold a position."""

    def find_sites(self, codes: Codes) -> "Intervals":
        """Return all sites, in any order, as `create_sites` does. OUTSIDE separates the contigs in `codes`."""

    def normalize_score(self, score: Floats) -> Floats:
        """Map scores to a fixed scale from 0 to 1, which BED shows as 0 to 1000. The caller clips."""


def create_sites(
    start: Integers, end: Integers, score: NDArray, strand: NDArray[np.int8] | None = None, **columns: NDArray
) -> "Intervals":
    """Return intervals on contig 0 that index a finder's `codes`, with a strand and the float64 column `score`."""
    from genoscan.core.intervals import Intervals

    strand = np.zeros(len(start), np.int8) if strand is None else strand
    return Intervals(np.zeros(len(start), np.int64), start, end, strand, {"score": score.astype(np.float64)} | columns)
