"""The enrichment test on real sequence, for random regions that are biased toward high G+C and hold no other signal."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from genoscan.analysis.regions.enrichment import measure_enrichment, merge_overlapping
from genoscan.analysis.regions.motif import NO_MOTIF, Motif
from genoscan.core.alphabet import C, G, T
from genoscan.core.arrays import compute_offsets
from genoscan.core.intervals import Intervals, find_overlaps
from genoscan.engine.features import select_features
from genoscan.engine.run import Run
from genoscan.engine.site_job import collect_sites

RAW_FOLD = 3
FIXED_LENGTHS, MIXED_LENGTHS = (500, 500), (150, 2000)

_CANDIDATE_COUNT = 1_000_000


class Calibration(NamedTuple):
    raw_fold: float
    mean_fold: float
    significant_fraction: float  # of p values under 0.05


def measure_calibration(
    genome: Path, length_range: tuple[int, int], motif: Motif | None, draws: int, region_count: int
) -> Calibration:
    """Test `draws` sets of regions on the genome's first contig for `a-form` segments."""
    random = np.random.default_rng(0)
    finder = select_features("a-form", None, {})[0].finder
    with Run(genome) as run:
        candidates, gc_fractions = _draw_candidates(run, length_range, random)
        sites = run.resolver.resolve_table(collect_sites(run, [finder], run.genome.to_intervals()), "segments")
        if motif is not None:
            sites = sites.take(motif.find_nearest(sites, run.genome.reader.take(sites.contig), False) != NO_MOTIF)
        is_hit = find_overlaps(candidates, sites)
        # The weights depend on G+C alone, so a test that accounts for composition must find nothing.
        for slope in range(1, 40):
            weights = np.exp(slope * np.minimum(gc_fractions, 0.7))
            raw_fold = np.average(is_hit, weights=weights) / is_hit.mean()
            if raw_fold >= RAW_FOLD:
                break
        results = []
        for rows in random.choice(len(candidates), (draws, region_count), p=weights / weights.sum()):
            regions = merge_overlapping(candidates.take(rows))
            results += measure_enrichment(run, [finder], regions, motif=motif).features
    folds, p_values = np.array([(result.fold, result.p_value) for result in results]).T
    return Calibration(float(raw_fold), float(folds.mean()), float(np.mean(p_values < 0.05)))


def _draw_candidates(
    run: Run, length_range: tuple[int, int], random: np.random.Generator
) -> tuple[Intervals, np.ndarray]:
    """Return uniformly placed regions without N, with log-uniform lengths, and their G+C fractions."""
    codes = run.genome.read_codes(0, 0, int(run.genome.lengths[0]))
    lengths = np.rint(np.exp(random.uniform(*np.log(length_range), _CANDIDATE_COUNT))).astype(np.int64)
    start = random.integers(len(codes) - lengths)
    gc_counts, unknown_counts = (
        np.diff(compute_offsets(mask)[np.stack((start, start + lengths))], axis=0)[0]
        for mask in ((codes == C) | (codes == G), codes > T)
    )
    is_known = unknown_counts == 0
    return Intervals(np.zeros_like(start), start, start + lengths).take(is_known), (gc_counts / lengths)[is_known]
