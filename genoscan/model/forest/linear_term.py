"""A linear function of the feature values that is added to a forest's margin."""

import math
from collections import defaultdict
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from genoscan.core.arrays import Floats, Index, Integers
from genoscan.core.errors import OptionError
from genoscan.core.jit import kernel
from genoscan.core.schema import convert_entry
from genoscan.features.feature_set import FeatureSet
from genoscan.features.kmers import build_kmer_slots, reverse_complement_kmers
from genoscan.model.predictor import Value

_WEIGHT_BITS = 46  # with 16 more for a zone's k-mers, a sum fits 63

# For each k, the weight of every k-mer: (4^k,).
_KmerWeights = dict[int, Floats]


class LinearTermRecord(msgspec.Struct, forbid_unknown_fields=True):
    weights: list[Value]
    intercept: Value
    means: list[Value]


class LinearTerm:
    """`intercept + matrix @ weights`. `means` are the columns' training means, which are the SHAP baseline."""

    def __init__(self, weights: ArrayLike, intercept: float, means: ArrayLike) -> None:
        entries = {"weights": weights, "intercept": intercept, "means": means}
        entries = {key: np.asarray(value, object).tolist() for key, value in entries.items()}
        record = convert_entry("linear_term", msgspec.to_builtins(entries, enc_hook=float), LinearTermRecord)
        if len(record.weights) != len(record.means):
            raise OptionError(f"`linear_term` has {len(record.weights):,} weights but {len(record.means):,} means")
        self.weights, self.intercept, self.means = np.array(record.weights), record.intercept, np.array(record.means)

    @classmethod
    def from_record(cls, record: LinearTermRecord) -> Self:
        return cls(record.weights, record.intercept, record.means)

    def to_dict(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist(), "intercept": self.intercept, "means": self.means.tolist()}

    def compute_margins(self, matrix: NDArray[np.floating]) -> Floats:
        """einsum, unlike BLAS, gives a row the same result whatever rows are beside it."""
        return self.intercept + np.einsum("ij,j->i", matrix.astype(np.float64, copy=False), self.weights)

    def compute_shap_values(self, matrix: NDArray[np.floating]) -> Floats:
        """Return (rows, features + 1), with the base value last."""
        base_values = np.full(len(matrix), self.intercept + self.means @ self.weights)
        return np.column_stack([(matrix - self.means) * self.weights, base_values])


class _ZoneTables(NamedTuple):
    """A zone's blocks as two tables over its longest k-mers, in multiples of `unit`."""

    k: int
    start: int
    kmer_count: int
    prefix_weights: Integers  # (4^k,): the weights of the k-mer and of its prefixes
    tail_weights: Integers  # (4^k,): those of the shorter k-mers after its first base, which the zone's last one adds
    unit: float


class SlidingLinearTerm:
    """The term for the windows at 0, step, 2 * step, ..., with one table lookup for each base and zone.

    Integer sums are exact, so a margin does not depend on where the chunk begins.
    """

    def __init__(self, term: LinearTerm, features: FeatureSet, window: int, step: int, both_strands: bool) -> None:
        self._intercept, self._step = term.intercept, step
        zone_weights = _group_weights_by_zone(term, features, window, both_strands)
        self._zones = [_build_zone_tables(zone, weights) for zone, weights in zone_weights.items()]
        self.max_k = max((zone.k for zone in self._zones), default=1)

    def add_margins(self, kmers: NDArray[np.uint16], k: int, margins: Floats) -> None:
        """Add the term to `margins`. kmers[i] is the `k`-mer at base i, where `k` is at least `max_k`."""
        margins += self._intercept
        for zone in self._zones:
            tables = zone.prefix_weights, zone.tail_weights
            _add_zone_sums(
                kmers[zone.start :], 2 * (k - zone.k), zone.kmer_count, self._step, *tables, zone.unit, margins
            )


def _group_weights_by_zone(
    term: LinearTerm, features: FeatureSet, window: int, both_strands: bool
) -> dict[tuple[int, int], _KmerWeights]:
    zone_weights: dict[tuple[int, int], _KmerWeights] = defaultdict(dict)
    column_ends = np.cumsum([len(block.kmers) for block in features.blocks])
    for block, weights in zip(features.blocks, np.split(term.weights, column_ends[:-1]), strict=True):
        if not weights.any():
            continue
        start, end = block.get_zone(window)
        kmer_weights = np.append(weights, 0)[build_kmer_slots(block.kmers, block.k, block.symmetric)]
        kmer_weights /= end - start if block.gc else 1
        strands = [((start, end), kmer_weights)]
        if both_strands:
            complements = reverse_complement_kmers(np.arange(4**block.k), block.k)
            strands.append(((window - end, window - start), kmer_weights[complements]))
        for zone, strand_weights in strands:
            zone_weights[zone][block.k] = zone_weights[zone].get(block.k, 0) + strand_weights / len(strands)
    return zone_weights


def _build_zone_tables(zone: tuple[int, int], kmer_weights: _KmerWeights) -> _ZoneTables:
    max_k = max(kmer_weights)
    weight_bound = sum(np.abs(weights).max() for weights in kmer_weights.values())
    unit = max(math.ldexp(1, math.frexp(weight_bound)[1] - _WEIGHT_BITS), 1e-300)
    kmers = np.arange(4**max_k)
    prefix_weights, tail_weights = np.zeros_like(kmers), np.zeros_like(kmers)
    for k, weights in kmer_weights.items():
        integer_weights = np.rint(weights / unit).astype(np.int64)
        prefix_weights += integer_weights[kmers >> 2 * (max_k - k)]
        for shift in range(0, 2 * (max_k - k), 2):
            tail_weights += integer_weights[kmers >> shift & 4**k - 1]
    return _ZoneTables(max_k, zone[0], zone[1] - zone[0] - max_k + 1, prefix_weights, tail_weights, unit)


@kernel
def _add_zone_sums(
    kmers: NDArray[np.uint16],
    unused_bits: int,
    kmer_count: int,
    step: int,
    prefix_weights: Integers,
    tail_weights: Integers,
    unit: float,
    margins: Floats,
) -> None:
    """Add to margins[i] the weights of the zone whose k-mers are `kmers[i * step :][:kmer_count] >> unused_bits`."""
    shift, size, stride = Index(unused_bits), Index(kmer_count), Index(step)
    replaced_count, distance = (stride, size) if stride < size else (size, stride)
    total = 0
    for position in range(size):
        total += prefix_weights[kmers[position] >> shift]
    for index in range(Index(len(margins))):
        start = index * stride
        if index:
            for position in range(start - stride, start - stride + replaced_count):
                total += prefix_weights[kmers[position + distance] >> shift] - prefix_weights[kmers[position] >> shift]
        margins[index] += unit * (total + tail_weights[kmers[start + size - Index(1)] >> shift])
