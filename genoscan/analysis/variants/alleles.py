"""Alleles as edits of the reference: validated, trimmed, left-aligned, and applied."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import OUTSIDE, UNKNOWN, Codes
from genoscan.core.arrays import Bytes, Index, Integers, compute_offsets
from genoscan.core.jit import kernel

# An allele's status: VALID, or 1 + the index of the reason for leaving it out.
LEFT_OUT_REASONS = ("symbolic", "no_change", "beside_n", "ref_mismatch")
VALID, SYMBOLIC, NO_CHANGE, BESIDE_N, REF_MISMATCH = range(5)

_NOT_A_BASE = 6
_ALLELE_CODES = np.full(256, _NOT_A_BASE, np.uint8)
_ALLELE_CODES[list(b"ACGTacgt")] = [0, 1, 2, 3] * 2
_ALLELE_CODES[list(b"NRYSWKMBDHVnryswkmbdhv")] = UNKNOWN
_MISSING_ALLELE = ord(".")

# The offsets and the bytes of an Arrow string column.
Strings = tuple[NDArray[np.int32], Bytes]


class Edits(NamedTuple):
    """Edit i replaces `codes[start[i] : end[i]]` with `inserted[inserted_start[i] : inserted_end[i]]`."""

    codes: Codes
    lower_bound: Integers  # of the codes that were read around each edit
    upper_bound: Integers
    start: Integers
    end: Integers
    inserted: Codes
    inserted_start: Integers
    inserted_end: Integers

    def take(self, rows: NDArray) -> "Edits":
        bounds = (bound[rows] for bound in (self.lower_bound, self.upper_bound, self.start, self.end))
        return Edits(self.codes, *bounds, self.inserted, self.inserted_start[rows], self.inserted_end[rows])  # type: ignore[call-arg]

    def get_reference_edits(self) -> "Edits":
        """Return the edits that put the reference's own bases back."""
        return self._replace(inserted=self.codes, inserted_start=self.start, inserted_end=self.end)


class Haplotypes(NamedTuple):
    """Edited sequences in one array, with OUTSIDE between them. An empty change is a junction."""

    codes: Codes
    offsets: Integers  # (haplotypes + 1,)
    change_start: Integers
    change_end: Integers


def normalize_alleles(codes: Codes, offsets: Integers, flank: int, refs: Strings, alts: Strings) -> tuple[Bytes, Edits]:
    """Return each allele's status and its minimal, leftmost edit.

    `codes[offsets[i] : offsets[i + 1]]` is the reference under REF i, with `flank` bases on each side.
    """
    inserted = np.take(_ALLELE_CODES, alts[1])
    status, bounds = np.empty(len(offsets) - 1, np.uint8), np.empty((4, len(offsets) - 1), np.int64)
    _classify_alleles(codes, offsets, flank, refs[0], np.take(_ALLELE_CODES, refs[1]), *alts, inserted, status)
    _align_alleles(codes, offsets, flank, alts[0], inserted, status, bounds)
    start, end, inserted_start, inserted_end = bounds
    return status, Edits(codes, offsets[:-1], offsets[1:], start, end, inserted, inserted_start, inserted_end)


@kernel
def _classify_alleles(
    codes: Codes,
    offsets: Integers,
    flank: int,
    ref_offsets: NDArray[np.int32],
    ref_codes: Codes,
    alt_offsets: NDArray[np.int32],
    alt_letters: Bytes,
    alt_codes: Codes,
    status: Bytes,
) -> None:
    for row in range(len(status)):
        max_alt_code = 0 if alt_offsets[row + 1] > alt_offsets[row] else _NOT_A_BASE
        for index in range(alt_offsets[row], alt_offsets[row + 1]):
            max_alt_code = max(max_alt_code, alt_codes[Index(index)])
        has_unknown, differs = max_alt_code == UNKNOWN, ref_offsets[row + 1] == ref_offsets[row]
        shift = offsets[row] + flank - ref_offsets[row]
        for index in range(ref_offsets[row], ref_offsets[row + 1]):
            stated, actual = ref_codes[Index(index)], codes[Index(index + shift)]
            is_unknown = stated == UNKNOWN or actual == UNKNOWN
            has_unknown |= is_unknown
            differs |= stated != actual and not is_unknown
        if max_alt_code == _NOT_A_BASE:
            is_missing = (
                alt_offsets[row + 1] - alt_offsets[row] == 1 and alt_letters[alt_offsets[row]] == _MISSING_ALLELE
            )
            status[row] = NO_CHANGE if is_missing else SYMBOLIC
        else:
            status[row] = REF_MISMATCH if differs else BESIDE_N if has_unknown else VALID


@kernel
def _align_alleles(
    codes: Codes,
    offsets: Integers,
    flank: int,
    alt_offsets: NDArray[np.int32],
    inserted: Codes,
    status: Bytes,
    bounds: Integers,
) -> None:
    """Fill `bounds`, (4, alleles), with the edits' fields. An insertion that moves left is rotated in `inserted`."""
    for row in range(len(status)):
        start, end = offsets[row] + flank, offsets[row + 1] - flank
        alt_start, alt_end = np.int64(alt_offsets[row]), np.int64(alt_offsets[row + 1])
        if status[row] == VALID:
            while start < end and alt_start < alt_end and codes[end - 1] == inserted[alt_end - 1]:
                end, alt_end = end - 1, alt_end - 1
            while start < end and alt_start < alt_end and codes[start] == inserted[alt_start]:
                start, alt_start = start + 1, alt_start + 1
            length = alt_end - alt_start
            if start == end and length == 0:
                status[row] = NO_CHANGE
            elif length == 0:
                while start > offsets[row] + 1 and codes[start - 1] == codes[end - 1]:
                    start, end = start - 1, end - 1
            elif start == end:
                shift = 0
                while (
                    start - shift > offsets[row] + 1
                    and codes[start - shift - 1] == inserted[alt_end - 1 - shift % length]
                ):
                    shift += 1
                start = end = start - shift
                if shift % length:
                    unrotated = inserted[alt_start:alt_end].copy()
                    for index in range(length):
                        inserted[alt_start + (index + shift) % length] = unrotated[index]
        bounds[0, row], bounds[1, row], bounds[2, row], bounds[3, row] = start, end, alt_start, alt_end


def find_unknown_neighbors(edits: Edits, distance: int) -> NDArray[np.bool_]:
    """Return whether an unknown base lies within `distance` bases of each edit."""
    unknown = np.flatnonzero(edits.codes == UNKNOWN)
    if not len(unknown):
        return np.zeros(len(edits.start), np.bool_)
    start, end = np.maximum(edits.start - distance, edits.lower_bound), edits.end + distance
    return np.searchsorted(unknown, end) > np.searchsorted(unknown, start)


def build_haplotypes(edits: Edits, flank: int) -> Haplotypes:
    """Apply each edit, with `flank` reference bases on each side, which must have been read."""
    change_lengths = edits.inserted_end - edits.inserted_start
    offsets = compute_offsets(change_lengths + (2 * flank + 1))
    codes = np.empty(offsets[-1], np.uint8)
    _apply_edits(edits.codes, edits.start, edits.end, edits.inserted, edits.inserted_start, flank, offsets, codes)
    change_start = offsets[:-1] + flank
    return Haplotypes(codes, offsets, change_start, change_start + change_lengths)


@kernel
def _apply_edits(
    reference: Codes,
    start: Integers,
    end: Integers,
    inserted: Codes,
    inserted_start: Integers,
    flank: int,
    offsets: Integers,
    codes: Codes,
) -> None:
    for row in range(len(start)):
        left_source, right_source = Index(start[row] - flank), Index(end[row])
        left_target, right_target = Index(offsets[row]), Index(offsets[row + 1] - 1 - flank)
        for index in range(Index(flank)):
            codes[left_target + index] = reference[left_source + index]
        for index in range(Index(flank)):
            codes[right_target + index] = reference[right_source + index]
        change_target = left_target + Index(flank)
        for index in range(right_target - change_target):
            codes[change_target + index] = inserted[Index(inserted_start[row]) + index]
        codes[offsets[row + 1] - 1] = OUTSIDE
