"""A value for each k-mer. A sequence scores the mean of its k-mers' values."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes, T, encode_sequence
from genoscan.core.arrays import Floats, Integers
from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.jit import kernel
from genoscan.core.schema import convert_entry
from genoscan.core.scorer import Scorer, ScorerSpec
from genoscan.core.sequences import PackedSequences
from genoscan.features.kmers import format_kmer, reverse_complement_kmers
from genoscan.model.predictor import MAX_VALUE

MAX_TABLE_K = 10


class _KmerTableRecord(Struct, forbid_unknown_fields=True):
    kmer_values: dict[str, Any]  # checked in `from_entries`: msgspec's errors do not name a dictionary's key


@dataclass(frozen=True, eq=False)
class KmerTable:
    kind: ClassVar[str] = "kmer_table"

    k: int
    values: Floats  # (4^k,), NaN for a k-mer without a value

    @classmethod
    def from_entries(cls, entries: Iterable[tuple[str, Any]], infer_strands: bool = False) -> Self:
        """Read pairs of a k-mer and its value, which is None if missing. `AA/TT` gives both k-mers the value.

        With `infer_strands`, each k-mer serves both strands if none is listed beside its reverse complement.
        """
        pairs = [(kmer.strip(), value) for kmers, value in entries for kmer in kmers.split("/")]
        valued_pairs = [(kmer, value) for kmer, value in pairs if value is not None]
        k = _check_pairs(valued_pairs)
        kmers = _encode_kmers([kmer for kmer, _ in valued_pairs], k)
        if (kmers < 0).any():
            raise GenoscanError(
                f"the k-mer {valued_pairs[kmers.argmin()][0]!r} has a letter other than A, C, G, T or U"
            )
        listed_values = np.array([value for _, value in valued_pairs], np.float64)
        values = np.full(4**k, np.nan)
        values[kmers] = listed_values
        if (is_overwritten := values[kmers] != listed_values).any():
            raise GenoscanError(f"the k-mer {valued_pairs[is_overwritten.argmax()][0]!r} has two different values")
        if infer_strands and not _has_complementary_pair([kmer for kmer, _ in pairs if len(kmer) == k], k):
            values[reverse_complement_kmers(kmers, k)] = listed_values
        return cls(k, values)

    @classmethod
    def from_dict(cls, entries: dict[str, Any]) -> Self:
        return cls.from_entries(convert_entry("", entries, _KmerTableRecord).kmer_values.items())

    def to_dict(self) -> dict[str, Any]:
        kmers = np.flatnonzero(~np.isnan(self.values))
        return {"kmer_values": {format_kmer(kmer, self.k): float(self.values[kmer]) for kmer in kmers}}

    def describe(self) -> dict[str, Any]:
        return {"k": self.k, "kmers": int(np.isfinite(self.values).sum())}

    @property
    def features(self) -> None:
        return None

    @property
    def is_probability(self) -> bool:
        return False

    @property
    def caveat(self) -> str | None:
        if not (missing_count := int(np.isnan(self.values).sum())):
            return None
        return f"The table lacks {missing_count:,} of {len(self.values):,} k-mers; a window with one has no score."

    def check_settings(self, window_range: tuple[int, int], both_strands: bool) -> None:
        if window_range[0] < self.k:
            raise OptionError(f"`window_range` starts at {window_range[0]}, but a k-mer has {self.k} bases")
        if both_strands:
            raise OptionError("`both_strands` applies to trees; give each k-mer and its reverse complement one value")

    def predict_margins(self, sequences: PackedSequences, both_strands: bool) -> Floats:
        means = np.empty(sequences.row_count)
        _compute_means(sequences.codes, sequences.offsets, self.k, self.values, means)
        means[sequences.has_unknown] = np.nan
        return means

    def apply_link(self, margins: Floats) -> NDArray[np.float32]:
        return margins.astype(np.float32)

    def explain_margins(self, sequences: PackedSequences, both_strands: bool) -> Floats:
        raise OptionError("a k-mer table has no features to explain")

    def create_scorer(self, spec: ScorerSpec, both_strands: bool) -> Scorer:
        from genoscan.model.scorers import create_mean_scorer

        return create_mean_scorer(spec, self)


def _check_pairs(pairs: list[tuple[str, Any]]) -> int:
    """Return k."""
    if not pairs:
        raise GenoscanError("there is no k-mer with a value")
    first_kmer = pairs[0][0]
    if not 1 <= len(first_kmer) <= MAX_TABLE_K:
        raise GenoscanError(f"a k-mer must have 1 to {MAX_TABLE_K} bases, unlike {first_kmer!r:.40}")
    for kmer, value in pairs:
        if len(kmer) != len(first_kmer):
            raise GenoscanError(f"the k-mers {first_kmer!r} and {kmer!r:.40} differ in length")
        if type(value) not in (int, float) or not abs(value) <= MAX_VALUE:
            raise GenoscanError(f"the value of {kmer!r} is {value!r:.40}, not a number within ±{MAX_VALUE}")
    return len(first_kmer)


def _encode_kmers(kmers: list[str], k: int) -> Integers:
    """Return each k-mer as an integer, or -1 if it has an unknown letter."""
    codes = encode_sequence("".join(kmers)).reshape(-1, k)
    return np.where((codes > T).any(axis=1), -1, codes @ 4 ** np.arange(k)[::-1])


def _has_complementary_pair(kmer_strings: list[str], k: int) -> bool:
    kmers = _encode_kmers(kmer_strings, k)
    kmers = kmers[kmers >= 0]
    complements = reverse_complement_kmers(kmers, k)
    return bool(np.isin(complements[complements != kmers], kmers).any())


@kernel
def _compute_means(codes: Codes, offsets: Integers, k: int, values: Floats, means: Floats) -> None:
    for row in range(len(means)):
        bases, kmer, total = codes[offsets[row] : offsets[row + 1]], 0, 0.0
        for position in range(len(bases)):
            kmer = (kmer << 2 | bases[position] & 3) & (len(values) - 1)
            total += values[kmer] if position >= k - 1 else 0.0
        means[row] = total / (len(bases) - k + 1)
