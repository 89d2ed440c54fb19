"""Matches the contig names of every input to the genome's, and counts the rows that match none."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from genoscan.core.arrays import Integers
from genoscan.core.errors import GenoscanError
from genoscan.core.intervals import Intervals
from genoscan.genome.reference import Genome

if TYPE_CHECKING:
    import pyarrow as pa

UNKNOWN_CONTIG = -1

_MAX_LISTED_NAMES = 10


class InputReport(msgspec.Struct):
    """How one input matched the genome. It is the entry of that input under the summary's `inputs`."""

    rows: int = 0
    unknown_contig_rows: int = 0  # left out
    past_end_rows: int = 0  # left out: they start at or past their contig's end
    overhanging_rows: int = 0  # kept: they start inside their contig and end past it
    renamed_contigs: dict[str, str] = {}
    unknown_contigs: list[str] = []  # the first few
    length_mismatches: dict[str, tuple[int, int]] = {}  # contigs set aside: the input's length and the genome's


def normalize_contig_name(name: str) -> str:
    """Drop the differences that naming conventions make: letter case, a `chr` prefix, and `M` for `MT`."""
    normalized = re.sub("^chr", "", name.lower())
    return "mt" if normalized == "m" else normalized


def format_names(names: Sequence[str]) -> str:
    return ", ".join(f"{name!r:.60}" for name in names[:3]) + (", ..." if len(names) > 3 else "")


class ContigResolver:
    """A name matches exactly; else through an alias; else by its normalized form, if exactly one contig fits."""

    def __init__(self, genome: Genome, alias_groups: Iterable[Sequence[str]] = ()) -> None:
        self.genome = genome
        self.reports: dict[str, InputReport] = defaultdict(InputReport)
        self._aliases: dict[str, set[str]] = defaultdict(set)
        for group in alias_groups:
            for name in group:
                self._aliases[name].update(group)

    @cached_property
    def _normalized_indexes(self) -> dict[str, list[int]]:
        indexes = defaultdict(list)
        for index, name in enumerate(self.genome.names):
            indexes[normalize_contig_name(name)].append(index)
        return dict(indexes)

    def find_index(self, name: str) -> int:
        """Return the index of the contig that `name` stands for, or UNKNOWN_CONTIG."""
        indexes = self.genome.contig_indexes
        if name in indexes:
            return indexes[name]
        aliases = self._aliases.get(name, {name})
        candidates = {indexes[alias] for alias in aliases if alias in indexes}
        if not candidates:
            normalized_names = map(normalize_contig_name, aliases)
            candidates = {index for key in normalized_names for index in self._normalized_indexes.get(key, ())}
        return candidates.pop() if len(candidates) == 1 else UNKNOWN_CONTIG

    def get_index(self, name: str, source: str) -> int:
        """Return the index of a contig that the user typed, which must exist."""
        index = int(self.resolve_names([name], source)[0])
        if index == UNKNOWN_CONTIG:
            raise GenoscanError(
                f"unknown contig {name!r}; use one of the genome's names: {format_names(self.genome.names)}"
            )
        return index

    def resolve_names(self, names: Sequence[str], source: str) -> Integers:
        """Return each name's contig index or UNKNOWN_CONTIG, and report the renamed and the unknown ones."""
        indexes = [self.find_index(name) for name in names]
        for name, index in zip(names, indexes, strict=True):
            if index == UNKNOWN_CONTIG:
                listed = self.reports[source].unknown_contigs
                if len(listed) < _MAX_LISTED_NAMES and name not in listed:
                    listed.append(name)
            elif name != self.genome.names[index]:
                self.reports[source].renamed_contigs[name] = self.genome.names[index]
        return np.array(indexes, np.int64)

    def resolve_batch(self, table: "pa.Table", source: str) -> Intervals:
        """Return every row of a `chrom, start, end` table, unclipped, with its strand and other columns.

        A row on an unknown contig or wholly past its contig's end gets UNKNOWN_CONTIG. After the last batch of a
        source, call `check_resolved`.
        """
        chroms = table["chrom"].combine_chunks().dictionary_encode()
        name_indexes = np.from_dlpack(chroms.indices).astype(np.intp)
        contig = self.resolve_names(chroms.dictionary.to_pylist(), source)[name_indexes]
        # Arrow's `to_numpy` would import pandas.
        start, end = (np.from_dlpack(table[name].combine_chunks()).astype(np.int64) for name in ("start", "end"))
        is_known = contig != UNKNOWN_CONTIG
        contig_lengths = self.genome.lengths[contig]
        is_past_end = is_known & (start >= contig_lengths)
        contig[is_past_end] = UNKNOWN_CONTIG

        report = self.reports[source]
        report.rows += len(table)
        report.unknown_contig_rows += int(np.count_nonzero(~is_known))
        report.past_end_rows += int(np.count_nonzero(is_past_end))
        report.overhanging_rows += int(np.count_nonzero((contig != UNKNOWN_CONTIG) & (end > contig_lengths)))

        other_names = [name for name in table.column_names if name not in ("start", "end", "strand")]
        strand = _parse_strands(table["strand"]) if "strand" in table.column_names else np.zeros(len(table), np.int8)
        return Intervals(contig, start, end, strand, {name: table[name] for name in other_names})

    def resolve_table(self, table: "pa.Table", source: str) -> Intervals:
        """Return the rows of a whole table that lie on the genome, as `resolve_batch` does."""
        intervals = self.resolve_batch(table, source)
        self.check_resolved(source)
        return intervals.take(intervals.contig != UNKNOWN_CONTIG)

    def check_resolved(self, source: str) -> None:
        """Raise an error if `source` has rows, but none on the genome."""
        report = self.reports[source]
        if not report.rows or report.rows > report.unknown_contig_rows + report.past_end_rows:
            return
        if report.past_end_rows:
            raise GenoscanError(
                f"{source}: every row on the genome's contigs lies past its contig's end; "
                "use the assembly that it was made for"
            )
        raise self._create_unshared_error(source)

    def match_lengths(self, lengths: Mapping[str, int], source: str) -> dict[int, str]:
        """For a file that states contig lengths, return its name for each contig index that it has.

        A contig whose length differs is set aside and reported, if those that agree hold most of the shared bases.
        """
        indexes = self.resolve_names(list(lengths), source).tolist()
        shared: dict[int, str] = {}
        for name, index in zip(lengths, indexes, strict=True):
            if index != UNKNOWN_CONTIG and (index not in shared or name == self.genome.names[index]):
                shared[index] = name
        if not shared:
            raise self._create_unshared_error(source)
        agreeing = {index: name for index, name in shared.items() if lengths[name] == self.genome.lengths[index]}
        mismatches = {
            name: (lengths[name], int(self.genome.lengths[index]))
            for index, name in shared.items()
            if index not in agreeing
        }
        if 2 * self.genome.lengths[list(agreeing)].sum() <= self.genome.lengths[list(shared)].sum():
            name, (length, genome_length) = next(iter(mismatches.items()))
            raise GenoscanError(
                f"{source} is for another assembly: its {name!r} has {length:,} bases and the genome's has "
                f"{genome_length:,}; use the genome that it was made from"
            )
        if mismatches:
            self.reports[source].length_mismatches |= mismatches
        return agreeing

    def _create_unshared_error(self, source: str) -> GenoscanError:
        return GenoscanError(
            f"{source} shares no contig name with the genome: it has "
            f"{format_names(self.reports[source].unknown_contigs)}, the genome has "
            f"{format_names(self.genome.names)}; map the names with `aliases`"
        )


def _parse_strands(strands: "pa.ChunkedArray") -> np.ndarray:
    encoded = strands.combine_chunks().dictionary_encode(null_encoding="encode")
    signs = np.array([{"+": 1, "-": -1}.get(symbol, 0) for symbol in encoded.dictionary.to_pylist()], np.int8)
    return signs[encoded.indices.to_numpy()]
