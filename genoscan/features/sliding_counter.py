"""Plans and runs the `rolling` kernels for chosen k-mer counts in the windows at 0, step, 2 * step, ...

Zones of one k and width that are a multiple of the step apart form a group. Its counts are computed once: a later
zone reads those of a later window. A source is one k-mer of one group.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Bytes, Integers
from genoscan.features.kmers import build_kmer_slots
from genoscan.features.rolling import (
    COMPARISON_LANES,
    MAX_COMPARISON_SLOTS,
    MAX_COMPARISON_STEP,
    VECTOR_LANES,
    count_by_comparison,
    count_by_scatter,
    fill_slot_planes,
)

_MAX_SHIFT = 512  # in steps, between the zones of a group


class ZoneGroup(NamedTuple):
    k: int
    symmetric: bool
    start: int  # of the first zone, in the window
    kmer_count: int  # in a zone
    max_shift: int  # steps from the first zone to the last


class CountSources(NamedTuple):
    groups: list[ZoneGroup]
    group: Integers  # (sources,), ascending
    kmer: Integers  # (sources,), ascending within a group
    column_source: Integers  # (columns,)
    column_shift: Integers  # (columns,): window i has the count of its source at i + shift


def _find_unique_rows(matrix: Integers) -> tuple[Integers, Integers]:
    rows, inverse = np.unique(matrix, axis=0, return_inverse=True)
    return rows, inverse.ravel()  # NumPy 2.0.0 returns a column


def find_count_sources(columns: Integers, step: int) -> CountSources:
    """`columns` is (columns, 5): k, whether symmetric, the zone's start and end, and the k-mer."""
    k, symmetric, start, end, kmer = columns.T
    group_keys = np.column_stack([k, symmetric, end - start, start % step, start // step // _MAX_SHIFT])
    group_keys, column_group = _find_unique_rows(group_keys)
    sources, column_source = _find_unique_rows(np.column_stack([column_group, kmer]))
    groups, shift = [], np.zeros_like(start)
    for index, (group_k, is_symmetric, width, _, _) in enumerate(group_keys.tolist()):
        is_member = column_group == index
        first_start = int(start[is_member].min())
        shift[is_member] = (start[is_member] - first_start) // step
        max_shift = int(shift[is_member].max())
        groups.append(ZoneGroup(group_k, bool(is_symmetric), first_start, width - group_k + 1, max_shift))
    return CountSources(groups, sources[:, 0], sources[:, 1], column_source, shift)


class CountBuffers(NamedTuple):
    planes: Bytes  # (step, columns), for `count_by_comparison`
    comparison_deltas: NDArray[np.uint16]
    scatter_deltas: NDArray[np.uint16]  # (slots + 1, columns)


class _GroupPlan(NamedTuple):
    zones: ZoneGroup
    bands: slice
    band_slots: Integers
    offsets: NDArray  # `offsets` of `count_by_comparison`, or `row_offsets` of `count_by_scatter`


class _ComparisonPlan(NamedTuple):
    """The groups of one k and symmetry, which share their planes."""

    k: int
    kmer_slots: Bytes  # (4^k,)
    groups: list[_GroupPlan]


class SlidingCounter:
    """Band b counts band_source[b], which ascends, above floors[b]. A band's row has `stride` bytes."""

    def __init__(
        self, sources: CountSources, band_source: Integers, floors: Integers, window: int, step: int, stride: int
    ) -> None:
        self.max_k = max((group.k for group in sources.groups), default=1)
        self._floors, self._step = floors, step
        self._plane_columns = stride + window // step + 2 * COMPARISON_LANES
        self._scatter_columns = stride + VECTOR_LANES
        self._scatter_rows = int(np.bincount(sources.group).max(initial=0)) + 1
        self._comparison_plans: list[_ComparisonPlan] = []
        self._scatter_plans: list[_GroupPlan] = []

        band_group, band_kmer = sources.group[band_source], sources.kmer[band_source]
        group_bands = np.searchsorted(band_group, np.arange(len(sources.groups) + 1))
        similar_groups: dict[tuple[int, bool], list[tuple[ZoneGroup, slice]]] = {}
        for index, group in enumerate(sources.groups):
            similar_groups.setdefault((group.k, group.symmetric), []).append((group, slice(*group_bands[index:][:2])))
        for (k, symmetric), groups in similar_groups.items():
            kmers = np.unique(np.concatenate([band_kmer[bands] for _, bands in groups]))
            if step > MAX_COMPARISON_STEP or len(kmers) > MAX_COMPARISON_SLOTS:
                self._scatter_plans += [self._plan_scatter(group, bands, band_kmer[bands]) for group, bands in groups]
                continue
            plans = [
                _GroupPlan(group, bands, np.searchsorted(kmers, band_kmer[bands]), self._compute_plane_offsets(group))
                for group, bands in groups
            ]
            kmer_slots = build_kmer_slots(kmers, k, symmetric).astype(np.uint8)
            self._comparison_plans.append(_ComparisonPlan(k, kmer_slots, plans))

    def _compute_plane_offsets(self, group: ZoneGroup) -> Integers:
        leaving = group.start + np.arange(min(self._step, group.kmer_count))
        entering = leaving + max(self._step, group.kmer_count)
        column, phase = np.divmod(np.column_stack([leaving, entering]).ravel(), self._step)
        return phase * self._plane_columns + column

    def _plan_scatter(self, group: ZoneGroup, bands: slice, band_kmers: Integers) -> _GroupPlan:
        kmers, band_slots = np.unique(band_kmers, return_inverse=True)
        slots = build_kmer_slots(kmers, group.k, group.symmetric)
        rows = np.where(slots < len(kmers), slots, self._scatter_rows - 1).astype(np.uint32)
        return _GroupPlan(group, bands, band_slots, rows * self._scatter_columns)

    def create_buffers(self) -> CountBuffers:
        """Return the buffers for one thread's calls of `fill_bands`."""
        return CountBuffers(
            np.zeros((self._step if self._comparison_plans else 0, self._plane_columns), np.uint8),
            np.zeros(self._plane_columns, np.uint16),
            np.zeros((self._scatter_rows if self._scatter_plans else 0, self._scatter_columns), np.uint16),
        )

    def fill_bands(
        self, kmers: NDArray[np.uint16], k: int, window_count: int, buffers: CountBuffers, bands: NDArray[np.int8]
    ) -> None:
        """kmers[i] is the `k`-mer at base i of the windows, where `k` is at least `max_k`."""
        for plan in self._comparison_plans:
            unused_bits = 2 * (k - plan.k)
            fill_slot_planes(kmers, unused_bits, plan.kmer_slots, buffers.planes)
            for zones, rows, band_slots, offsets in plan.groups:
                first_slots = plan.kmer_slots[kmers[zones.start :][: zones.kmer_count] >> unused_bits]
                count_by_comparison(
                    buffers.planes,
                    offsets,
                    np.bincount(first_slots, minlength=MAX_COMPARISON_SLOTS),
                    window_count + zones.max_shift,
                    buffers.comparison_deltas,
                    band_slots,
                    self._floors[rows],
                    bands[rows],
                )
        for zones, rows, band_slots, offsets in self._scatter_plans:
            count_by_scatter(
                kmers[zones.start :],
                2 * (k - zones.k),
                offsets,
                zones.kmer_count,
                self._step,
                window_count + zones.max_shift,
                buffers.scatter_deltas,
                band_slots,
                self._floors[rows],
                bands[rows],
            )
