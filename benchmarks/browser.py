"""`hub`, the start of `view`, and reading bigWig values."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyBigWig

import genoscan
from benchmarks.harness import Bench
from genoscan.core.intervals import Intervals
from genoscan.formats.bigwig.reader import BigWigReader
from genoscan.genome.contig_names import ContigResolver
from genoscan.genome.reference import open_genome

GENOME = "chr20"
SITE_COUNTS = 1_000_000, 10_000_000
REGION_COUNT, REGION_LENGTH = 20_000, 2000


def run(bench: Bench) -> None:
    genome, track, segments = bench.get_genome(GENOME), bench.scratch / "a-form.bw", bench.scratch / "segments.bed"
    genoscan.scan(genome, [track, segments])
    timing = bench.time_call(lambda: genoscan.view(genome, [track, segments], open_browser=False).close())
    bench.record_row("`genoscan.view` of an `a-form` bigWig and BED, until it serves", GENOME, timing.wall, "s")
    timing = bench.time_command("hub", genome, track, segments, "-o", bench.scratch / "hub", repeats=2)
    bench.record_row("`hub` of an `a-form` bigWig and BED, with 2bit", GENOME, timing.wall, "s", peak_mb=timing.peak_mb)
    for site_count in SITE_COUNTS:
        sites = _write_random_sites(bench, site_count)
        timing = bench.time_command("hub", genome, sites, "--assembly", "hg19", "-o", bench.scratch / "hub")
        job = f"`hub` of {site_count:,} unsorted sites with scores, from Parquet"
        bench.record_row(job, GENOME, timing.wall, "s", peak_mb=timing.peak_mb)
    _measure_reader(bench, track)


def _write_random_sites(bench: Bench, site_count: int) -> Path:
    ((contig, length),) = bench.get_lengths(GENOME).items()
    random, path = np.random.default_rng(0), bench.scratch / "sites.parquet"
    start = random.integers(0, length - 100, site_count)
    columns = {"chrom": pa.repeat(contig, site_count), "start": start}
    columns |= {"end": start + random.integers(10, 100, site_count), "score": random.random(site_count).round(3)}
    pq.write_table(pa.table(columns), path)
    return path


def _measure_reader(bench: Bench, track: Path) -> None:
    ((contig, length),) = bench.get_lengths(GENOME).items()
    start = np.random.default_rng(0).integers(0, length - REGION_LENGTH, REGION_COUNT)
    regions = Intervals(np.zeros_like(start), start, start + REGION_LENGTH)
    with open_genome(bench.get_genome(GENOME)) as genome, BigWigReader(track, ContigResolver(genome)) as reader:
        timing = bench.time_call(lambda: reader.read(regions), 2)
    with pyBigWig.open(str(track)) as peer:
        bounds = list(zip(regions.start.tolist(), regions.end.tolist(), strict=True))
        peer_timing = bench.time_call(lambda: [peer.values(contig, *bound, numpy=True) for bound in bounds], 2)
    job = f"Reading {REGION_COUNT:,} random regions of {REGION_LENGTH:,} bases from a bigWig"
    bench.record_row(job, GENOME, timing.wall, "s", "pyBigWig, one query a region", peer_timing.wall)
