"""A k-mer as an integer: two bits for each base, the first base highest, so that integers sort like the strings."""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Integers

LETTERS = "ACGT"


def parse_kmer(text: str) -> int:
    return int(text.translate(str.maketrans(LETTERS, "0123")), 4)


def format_kmer(kmer: int | np.integer, k: int) -> str:
    return "".join(LETTERS[int(kmer) >> shift & 3] for shift in range(2 * k - 2, -1, -2))


def reverse_complement_kmers(kmers: Integers, k: int) -> Integers:
    reversed_kmers = np.zeros_like(kmers)
    for shift in range(0, 2 * k, 2):
        complement = 3 - (kmers >> shift & 3)
        reversed_kmers = reversed_kmers << 2 | complement
    return reversed_kmers


def canonicalize_kmers(kmers: Integers, k: int) -> Integers:
    """Return the smaller of each k-mer and its reverse complement."""
    return np.minimum(kmers, reverse_complement_kmers(kmers, k))


def build_kmer_slots(kmers: Integers, k: int, symmetric: bool) -> NDArray[np.uint32]:
    """Return (4^k,): each k-mer's index in `kmers`, or `len(kmers)` if it is not counted."""
    slots = np.full(4**k, len(kmers), np.uint32)
    slots[kmers] = np.arange(len(kmers))
    if symmetric:
        slots[reverse_complement_kmers(kmers, k)] = np.arange(len(kmers))
    return slots
