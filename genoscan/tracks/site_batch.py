"""One chunk's sites."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Floats
from genoscan.core.finder import Finder
from genoscan.core.intervals import Intervals, concatenate_intervals
from genoscan.tracks.track import ChunkMetadata


class SiteBatch(NamedTuple):
    """The sites of all finders, sorted by position, then by finder, with the plus strand first."""

    metadata: ChunkMetadata
    sites: Intervals  # with a strand and the column `score`
    finder_index: NDArray[np.int32]
    normalized_score: Floats
    finder_sites: Sequence[Intervals] = ()  # each finder's sites, unsorted, with all their columns
    order: NDArray[np.intp] | None = None  # sorts the concatenation of `finder_sites`

    @classmethod
    def from_finder_sites(
        cls, metadata: ChunkMetadata, finders: Sequence[Finder], finder_sites: Sequence[Intervals]
    ) -> "SiteBatch":
        scores = [sites.columns["score"] for sites in finder_sites]
        sites = concatenate_intervals([sites.replace(columns={}) for sites in finder_sites])
        sites = sites.replace(columns={"score": np.concatenate(scores)})
        assert sites.strand is not None
        finder_index = np.repeat(np.arange(len(finders), dtype=np.int32), [len(score) for score in scores])
        normalized = [finder.normalize_score(score) for finder, score in zip(finders, scores, strict=True)]
        # Two keys sort several times faster than four.
        secondary_key = (sites.lengths * len(finders) + finder_index) * 3 - sites.strand
        order = np.lexsort((secondary_key, sites.to_global_coordinates()[0]))
        return cls(
            metadata, sites.take(order), finder_index[order], np.concatenate(normalized)[order], finder_sites, order
        )

    def gather_column(self, name: str, column_type: type) -> tuple[NDArray, NDArray[np.bool_]]:
        """Return a column in sorted order, and a mask of the rows whose finder lacks it."""
        values, is_missing = [], []
        fill_value = np.array("", object) if column_type is str else np.zeros((), column_type)
        for sites in self.finder_sites:
            values.append(sites.columns[name] if name in sites.columns else np.full(len(sites), fill_value))
            is_missing.append(np.full(len(sites), name not in sites.columns))
        return np.concatenate(values)[self.order], np.concatenate(is_missing)[self.order]
