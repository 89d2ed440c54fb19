"""What a model's columns count: blocks of k-mers, strand-symmetric or not, each in a zone of the window."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Annotated, Any, TypeAlias

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from genoscan.core.arrays import Integers
from genoscan.core.errors import OptionError
from genoscan.core.limits import MAX_WINDOW
from genoscan.core.schema import convert_entry
from genoscan.features.kmers import LETTERS, canonicalize_kmers, format_kmer, parse_kmer, reverse_complement_kmers

MAX_K = 8  # a k-mer fits 16 bits
MAX_FEATURES = 100_000
MAX_BLOCKS = 2_000

STEPS = ("AA", "GG", "AC", "CA", "AT", "TA", "AG", "GA", "CG", "GC")  # in the order of Gupta et al. 2021

BUILT_IN_FEATURES: dict[str, list[dict[str, Any]]] = {
    "steps": [{"k": 2, "symmetric": True}],
    "kmers81": [{"k": 2}, {"k": 3}, {"gc": True}],
}

FeatureDescription: TypeAlias = "str | Sequence[Mapping[str, Any]] | FeatureSet"

_Kmer = Annotated[str, Meta(pattern=rf"^[{LETTERS}]{{1,{MAX_K}}}\Z")]
_Position = Annotated[int, Meta(ge=0, le=MAX_WINDOW)]
_PositiveInteger = Annotated[int, Meta(ge=1)]


@dataclass(frozen=True)
class FeatureBlock:
    """Counts of the k-mers that lie wholly inside `zone` (None: the whole window), or with `gc` its G+C fraction."""

    k: int
    symmetric: bool = False
    zone: tuple[int, int] | None = None
    gc: bool = False
    selected_kmers: tuple[int, ...] | None = None  # None: every k-mer

    def to_dict(self) -> dict[str, Any]:
        entries: dict[str, Any]
        if self.gc:
            entries = {"gc": True}
        elif self.selected_kmers:
            entries = {"kmers": [format_kmer(kmer, self.k) for kmer in self.kmers], "symmetric": self.symmetric}
        else:
            entries = {"k": self.k, "symmetric": self.symmetric}
        return entries | ({"zone": list(self.zone)} if self.zone else {})

    def get_zone(self, window: int) -> tuple[int, int]:
        return self.zone or (0, window)

    def get_width(self, window: int) -> int:
        start, end = self.get_zone(window)
        return end - start

    @cached_property
    def kmers(self) -> Integers:
        """The k-mer that each column counts; in a symmetric block, with its reverse complement."""
        if self.selected_kmers:
            return np.array(self.selected_kmers)
        if self.gc:
            return np.array([parse_kmer("C")])
        if self.symmetric and self.k == 2:
            return np.array([parse_kmer(step) for step in STEPS])
        kmers = np.arange(4**self.k)
        return kmers[kmers == canonicalize_kmers(kmers, self.k)] if self.symmetric else kmers

    @property
    def names(self) -> list[str]:
        suffix = f"@{self.zone[0]}-{self.zone[1]}" if self.zone else ""
        if self.gc:
            return [f"G+C{suffix}"]
        strands = [self.kmers, reverse_complement_kmers(self.kmers, self.k)] if self.symmetric else [self.kmers]
        return ["/".join(format_kmer(kmer, self.k) for kmer in pair) + suffix for pair in zip(*strands, strict=True)]


class _BlockRecord(Struct, forbid_unknown_fields=True):
    """A block as recipes and model files write it. msgspec reports a ValueError with the block's index."""

    k: Annotated[int, Meta(ge=1, le=MAX_K)] | None = None
    kmers: Annotated[list[_Kmer], Meta(min_length=1)] | None = None
    gc: bool = False
    symmetric: bool = False
    zone: tuple[_Position, _Position] | None = None
    times: _PositiveInteger | None = None
    every: _PositiveInteger | None = None

    def __post_init__(self) -> None:
        if [bool(self.k), bool(self.kmers), self.gc].count(True) != 1:
            raise ValueError("expected exactly one of k, kmers and gc = true")
        if self.kmers:
            if len(set(map(len, self.kmers))) > 1:
                raise ValueError("the kmers must all have one length")
            kmers = np.array([parse_kmer(kmer) for kmer in self.kmers])
            if len(np.unique(canonicalize_kmers(kmers, self.kmer_length) if self.symmetric else kmers)) < len(kmers):
                raise ValueError("list each k-mer once, and in a symmetric block not its reverse complement too")
        if self.zone and self.zone[1] - self.zone[0] < self.kmer_length:
            raise ValueError(f"zone must be [start, end] and hold at least {self.kmer_length} bases")
        if (self.times or self.every) and not (self.times and self.every and self.zone):
            raise ValueError("a repeated block requires zone, times and every")

    @property
    def kmer_length(self) -> int:
        return len(self.kmers[0]) if self.kmers else self.k or 1

    def expand_blocks(self) -> Iterator[FeatureBlock]:
        """Yield `times` blocks, each zone `every` bases after the previous one."""
        selected_kmers = tuple(map(parse_kmer, self.kmers)) if self.kmers else None
        for index in range(self.times or 1):
            shift = index * (self.every or 0)
            zone = (self.zone[0] + shift, self.zone[1] + shift) if self.zone else None
            yield FeatureBlock(self.kmer_length, self.symmetric or self.gc, zone, self.gc, selected_kmers)


@dataclass(frozen=True)
class FeatureSet:
    blocks: tuple[FeatureBlock, ...]

    @classmethod
    def parse(cls, description: FeatureDescription) -> "FeatureSet":
        """Return the features of a built-in name or a list of blocks."""
        if isinstance(description, FeatureSet):
            return description
        entries = BUILT_IN_FEATURES.get(description) if isinstance(description, str) else description
        if not isinstance(entries, list | tuple) or not entries:
            raise OptionError(
                f"`features` must be {', '.join(BUILT_IN_FEATURES)} or a list of blocks, not {description!r:.100}"
            )
        records = convert_entry("features", entries, list[_BlockRecord])
        blocks = tuple(islice(chain.from_iterable(record.expand_blocks() for record in records), MAX_BLOCKS + 1))
        _check_blocks(blocks)
        return cls(blocks)

    def describe(self) -> str | list[dict[str, Any]]:
        """Return the description that `parse` reads back."""
        names = (name for name in BUILT_IN_FEATURES if self == FeatureSet.parse(name))
        return next(names, None) or [block.to_dict() for block in self.blocks]

    def __len__(self) -> int:
        return sum(len(block.kmers) for block in self.blocks)

    @property
    def names(self) -> list[str]:
        return [name for block in self.blocks for name in block.names]

    @property
    def min_window(self) -> int:
        """The shortest window that holds every zone and a k-mer of every block."""
        return max(block.zone[1] if block.zone else block.k for block in self.blocks)

    @property
    def is_gc_column(self) -> NDArray[np.bool_]:
        return self.expand_to_columns([block.gc for block in self.blocks])

    def expand_to_columns(self, block_values: Sequence[Any]) -> NDArray:
        """Repeat each block's value for each of its columns."""
        return np.repeat(np.array(block_values), [len(block.kmers) for block in self.blocks], axis=0)


def _check_blocks(blocks: Sequence[FeatureBlock]) -> None:
    if len(blocks) > MAX_BLOCKS:
        raise OptionError(f"`features` has over {MAX_BLOCKS:,} blocks; use fewer zones")
    previous_blocks, column_count = set(), 0
    for block in blocks:
        if block in previous_blocks:
            raise OptionError(f"`features` has the block {block.to_dict()!r:.100} twice; remove one")
        if block.zone and block.zone[1] > MAX_WINDOW:
            raise OptionError(f"`features` has the zone {list(block.zone)}, which ends past {MAX_WINDOW:,}")
        previous_blocks.add(block)
        column_count += len(block.kmers)
        if column_count > MAX_FEATURES:
            raise OptionError(f"`features` has over {MAX_FEATURES:,} columns; use a smaller k or fewer zones")
