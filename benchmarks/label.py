"""`label` on yeast, and on a larger genome with a track of genoscan's own standing in for coverage."""

import numpy as np
import pyBigWig
from scipy.stats import ttest_ind_from_stats

import genoscan
from benchmarks.harness import Bench

NAIVE_REGION_COUNT = 5000
UNIT = "k regions/s"


def run(bench: Bench) -> None:
    yeast, coverage, table = bench.get_genome("yeast"), bench.data / "yeast" / "mnase_1.bw", bench.scratch / "t.parquet"
    timing = bench.time_command("label", yeast, "--coverage", coverage, "--tile", 100, "-o", table, repeats=2)
    bench.record_row("`label --tile 100`", "yeast", timing.wall, "s", peak_mb=timing.peak_mb)
    regions = len(genoscan.label(yeast, coverage=coverage, tile=100))
    ours = regions / 1000 / bench.time_call(lambda: genoscan.label(yeast, coverage=coverage, tile=100)).wall
    plain = NAIVE_REGION_COUNT / 1000 / bench.time_call(lambda: _classify_naively(str(coverage)), 1).wall
    bench.record_row("`genoscan.label(tile=100)`", "yeast", ours, UNIT, "a loop over pyBigWig and SciPy", plain)
    surrogate = bench.scratch / "coverage.bw"
    genoscan.scan(bench.get_genome("tenth"), surrogate, bin=10)
    timing = bench.time_command("label", bench.get_genome("tenth"), "--coverage", surrogate, "--tile", 500, "-o", table)
    bench.record_row("`label --tile 500`", "tenth", timing.wall, "s", peak_mb=timing.peak_mb)


def _classify_naively(coverage: str) -> list[int]:
    """What a user would write, with the background given and without the sequences."""
    patterns = []
    with pyBigWig.open(coverage) as track:
        for start in range(10_000, 10_000 + 100 * NAIVE_REGION_COUNT, 100):
            values = np.nan_to_num(track.values("chrIV", start - 10, start + 510, numpy=True))
            region = values[10:-10]
            test = ttest_ind_from_stats(region.mean(), region.std(ddof=1), 500, 75, 30, 200_000, False, "greater")
            flanks = np.array([values[:250].max(), values[270:].max()]) > 1.25 * values[250:270].max()
            patterns.append(1 + flanks.sum() if test.pvalue < 0.05 else 0)
    return patterns
