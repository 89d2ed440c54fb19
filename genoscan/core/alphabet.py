"""Base codes: one byte for each base. A code's complement is `3 - code`; any code above T is not a base."""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Bytes

Codes = NDArray[np.uint8]

A, C, G, T = range(4)
UNKNOWN = 4  # N, any other letter, or a masked base
OUTSIDE = 5  # beyond a contig's end; it separates the contigs that share an array

_CODE_OF_LETTER = np.full(256, UNKNOWN, np.uint8)
_CODE_OF_LETTER[list(b"ACGTUacgtu")] = [A, C, G, T, T] * 2
_LETTER_OF_CODE = np.frombuffer(b"ACGTNN", np.uint8)
_COMPLEMENT_OF_CODE = np.array([T, G, C, A, UNKNOWN, OUTSIDE], np.uint8)


def encode_sequence(sequence: str | bytes | Bytes) -> Codes:
    letters = sequence.encode("ascii", "replace") if isinstance(sequence, str) else sequence
    return _CODE_OF_LETTER[np.frombuffer(letters, np.uint8)]


def decode_letters(codes: Codes) -> Bytes:
    return _LETTER_OF_CODE[codes]


def decode_sequence(codes: Codes) -> str:
    return decode_letters(codes).tobytes().decode()


def reverse_complement(codes: Codes) -> Codes:
    """Return the reverse complement along the last axis."""
    return _COMPLEMENT_OF_CODE[codes[..., ::-1]]
