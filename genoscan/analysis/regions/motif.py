"""An IUPAC motif on either strand."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes, encode_sequence
from genoscan.core.arrays import Integers, compute_offsets
from genoscan.core.errors import OptionError
from genoscan.core.intervals import Intervals
from genoscan.core.jit import kernel
from genoscan.genome.fasta_reader import FastaReader

MAX_MOTIF_LENGTH = 100
MotifGap = Annotated[int, Meta(ge=0, le=10_000)]
NO_MOTIF = -1

IUPAC = {"A": "A", "C": "C", "G": "G", "T": "T", "U": "T", "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT"}
IUPAC |= {"M": "AC", "B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGT"}

_BLOCK_SIZE = 8192  # bases that go through all of the motif's letters while they are in the cache
_BATCH_BASES = 1 << 21  # bounds the memory of the flanks, which a large gap makes far longer than the sites


@dataclass(frozen=True)
class Motif:
    letters: str
    max_gap: int  # bases between the motif and a site

    @classmethod
    def parse(cls, text: str, max_gap: int) -> "Motif":
        letters = text.strip().upper()
        if not letters or not set(letters) <= set(IUPAC):
            raise OptionError(f"cannot read `motif` {text!r:.60}; write it like CCAAT, from {''.join(IUPAC)}")
        if len(letters) > MAX_MOTIF_LENGTH:
            raise OptionError(f"`motif` must have at most {MAX_MOTIF_LENGTH} letters, not {len(letters):,}")
        return cls(letters, max_gap)

    @property
    def flank(self) -> int:
        """An occurrence is near an interval exactly if it lies inside the interval and flanks of this length."""
        return self.max_gap + len(self.letters)

    def find_starts(self, codes: Codes) -> Integers:
        """Return the sorted starts of all occurrences. A palindrome counts once."""
        is_accepted = np.zeros((len(self.letters), 4), np.bool_)
        for row, letter in zip(is_accepted, self.letters, strict=True):
            row[encode_sequence(IUPAC[letter])] = True
        masks = np.packbits([is_accepted, is_accepted[::-1, ::-1]], axis=2, bitorder="little")[:, :, 0]
        return np.flatnonzero(_match_masks(codes, np.ascontiguousarray(masks)))

    def find_nearest(self, sites: Intervals, reader: FastaReader, skip_masked: bool) -> Integers:
        """Return the start of each site's nearest occurrence (the leftmost of ties), or NO_MOTIF if none is near.

        Row i of `reader` reads the contig of site i.
        """
        nearest = np.full(len(sites), NO_MOTIF)
        batch_size = max(1, _BATCH_BASES // (2 * self.flank + int(sites.lengths.max(initial=0))))
        for first_row in range(0, len(sites), batch_size):
            rows = slice(first_row, first_row + batch_size)
            nearest[rows] = self._find_nearest_in_batch(sites.take(rows), reader.take(rows), skip_masked)
        return nearest

    def _find_nearest_in_batch(self, sites: Intervals, reader: FastaReader, skip_masked: bool) -> Integers:
        flanked = sites.expand(self.flank)
        offsets = compute_offsets(flanked.lengths + 1)  # the extra code keeps an occurrence from spanning two sites
        code_indexes = self.find_starts(reader.read_codes(flanked.start, flanked.end, offsets, skip_masked))
        rows = np.searchsorted(offsets, code_indexes, side="right") - 1
        starts = code_indexes + (flanked.start - offsets[:-1])[rows]
        gaps = np.maximum(sites.start[rows] - starts - len(self.letters), starts - sites.end[rows])
        order = np.lexsort((starts, np.maximum(gaps, -1), rows))  # all overlaps tie
        matched_rows, first_indexes = np.unique(rows[order], return_index=True)
        nearest = np.full(len(sites), NO_MOTIF)
        nearest[matched_rows] = starts[order[first_indexes]]
        return nearest


@kernel
def _match_masks(codes: Codes, masks: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Whether the motif starts at each code. `masks` is (strands, letters); bit c is set where code c is accepted."""
    letter_count = masks.shape[1]
    is_match = np.zeros(max(0, len(codes) - letter_count + 1), np.bool_)
    bits, is_candidate = np.empty(_BLOCK_SIZE + letter_count, np.uint8), np.empty(_BLOCK_SIZE, np.bool_)
    for block_start in range(0, len(is_match), _BLOCK_SIZE):
        block_matches = is_match[block_start : block_start + _BLOCK_SIZE]
        block_codes = codes[block_start : block_start + len(block_matches) + letter_count - 1]
        for index in range(len(block_codes)):
            code = block_codes[index]  # comparisons vectorize on bytes, where a variable shift would not
            bits[index] = (code == 0) | ((code == 1) << 1) | ((code == 2) << 2) | ((code == 3) << 3)
        for strand in range(2):
            is_candidate[:] = True
            for letter in range(letter_count):
                mask, shifted_bits = masks[strand, letter], bits[letter:]
                for index in range(len(block_matches)):
                    is_candidate[index] &= (shifted_bits[index] & mask) != 0
            for index in range(len(block_matches)):
                block_matches[index] |= is_candidate[index]
    return is_match
