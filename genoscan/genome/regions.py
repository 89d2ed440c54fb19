"""Regions as users type them, and clipping to the contigs."""

import re

import numpy as np

from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.intervals import Intervals
from genoscan.genome.contig_names import UNKNOWN_CONTIG, ContigResolver
from genoscan.genome.reference import Genome

_POSITION = r"\s*([0-9][0-9,]{0,24})\s*"
_RANGE = re.compile(rf"{_POSITION}[-\N{{EN DASH}}]{_POSITION}")


def parse_region(text: str, resolver: ContigResolver, parameter: str = "region") -> tuple[int, int, int]:
    """Return the contig index, start and end of `chr1` or `chr1:1,001-2,000` (1-based, inclusive), clipped."""
    text, lengths = text.strip(), resolver.genome.lengths
    name, colon, span = text.rpartition(":")
    if not colon or resolver.find_index(text) != UNKNOWN_CONTIG:  # a contig's name may contain a colon
        contig = resolver.get_index(text, parameter)
        return contig, 0, int(lengths[contig])
    bounds = _RANGE.fullmatch(span)
    first, last = (int(bound.replace(",", "")) for bound in bounds.groups()) if bounds else (0, 0)
    if not 1 <= first <= last:
        raise OptionError(f"cannot read `{parameter}` {text!r}; write it like chr1:1,001-2,000, counting from 1")
    contig = resolver.get_index(name.strip(), parameter)
    length = int(lengths[contig])
    if first > length:
        raise GenoscanError(f"the region {text!r} starts past the end of its contig, which has {length:,} bases")
    return contig, first - 1, min(last, length)


def clip_intervals(intervals: Intervals, genome: Genome) -> Intervals:
    lengths = genome.lengths[intervals.contig]
    return intervals.replace(start=np.clip(intervals.start, 0, lengths), end=np.clip(intervals.end, 0, lengths))
