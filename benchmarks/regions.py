"""`profile` beside deepTools, `enrich` beside `find`, and the calibration of the enrichment test.

deepTools 4 needs its own environment: name its `computeMatrix` in $COMPUTE_MATRIX, or put it on the path.
"""

import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.calibration import FIXED_LENGTHS, MIXED_LENGTHS, measure_calibration
from benchmarks.harness import Bench
from genoscan.analysis.regions.motif import Motif

LARGE = "mm9-sized"
REGION_COUNT, REGION_LENGTH = 100_000, 2000
CALIBRATION_DRAWS, CALIBRATION_REGIONS = 100, 1000

_CHR20_GAP_EDGES = (60_000, 26_319_569, 29_419_569)


def write_regions(path: Path, contig_lengths: dict[str, int], count: int) -> Path:
    """Write sorted, uniformly placed regions on alternating strands."""
    random = np.random.default_rng(0)
    start_counts = np.maximum(np.array(list(contig_lengths.values())) - REGION_LENGTH, 0)
    lines = []
    for name, start_count, size in zip(
        contig_lengths, start_counts, random.multinomial(count, start_counts / start_counts.sum()), strict=True
    ):
        for start in np.sort(random.integers(max(start_count, 1), size=size)):
            lines.append(f"{name}\t{start}\t{start + REGION_LENGTH}\tr{len(lines)}\t0\t{'+-'[len(lines) % 2]}\n")
    path.write_text("".join(lines))
    return path


def run(bench: Bench) -> None:
    compute_matrix = os.environ.get("COMPUTE_MATRIX") or shutil.which("computeMatrix")
    if not compute_matrix:
        raise SystemExit("set COMPUTE_MATRIX to deepTools' computeMatrix")
    check_agreement(bench, compute_matrix)
    regions = write_regions(bench.scratch / "regions.bed", bench.get_lengths(LARGE), REGION_COUNT)
    time_profile(bench, regions, compute_matrix)
    time_enrich(bench, regions)
    record_calibration(bench)


def _list_peer_arguments(track: Path, regions: Path, matrix: Path, reference_point: str) -> list:
    inputs = ["reference-point", "-S", track, "-R", regions, "-o", matrix, "--referencePoint", reference_point]
    return [*inputs, "-a", 1000, "-b", 1000, "--binSize", 10, "-p", len(os.sched_getaffinity(0))]


def check_agreement(bench: Bench, compute_matrix: str) -> None:
    """Compare every bin, on both strands, at random positions, across the edges of N gaps and at contig ends."""
    genome, track, regions = bench.scratch / "two.fa", bench.scratch / "two.bw", bench.scratch / "edges.bed"
    chr20 = b"".join(bench.get_genome("chr20").read_bytes().splitlines()[1:])
    contigs = {"a": chr20[:3_000_000], "b": chr20[26_000_000:30_000_001]}  # `b` has no N at either end
    genome.write_bytes(b"".join(b">%s\n%s\n" % (name.encode(), sequence) for name, sequence in contigs.items()))
    write_regions(regions, {name: len(sequence) for name, sequence in contigs.items()}, 2000)
    edges = [("a", _CHR20_GAP_EDGES[0]), *(("b", edge - 26_000_000) for edge in _CHR20_GAP_EDGES[1:])]
    starts = [(name, edge + shift) for name, edge in edges for shift in (-403, 0, 217)]
    starts += [("b", start) for start in (0, 333, len(contigs["b"]) - 101, len(contigs["b"]) - 777)]
    with regions.open("a") as stream:
        for index, (name, start) in enumerate(starts):
            stream.writelines(f"{name}\t{start}\t{start + 101}\te{index}{sign}\t0\t{sign}\n" for sign in "+-")
    bench.time_command("scan", genome, "--exact", "-o", track)

    own_path, peer_path = bench.scratch / "matrix.parquet", bench.scratch / "matrix.gz"
    differences = []
    for anchor, reference_point in ("center", "center"), ("start", "TSS"), ("end", "TES"):
        bench.time_command(
            "profile", genome, "--sites", regions, "--model", "a-form", "--anchor", anchor, "-o", own_path
        )
        bench.time_process(compute_matrix, *_list_peer_arguments(track, regions, peer_path, reference_point))
        with gzip.open(peer_path, "rt") as stream:
            peer_rows = {fields[3]: fields[6:] for fields in map(str.split, stream) if fields[0][0] != "@"}
        table = pq.read_table(own_path)
        own = np.array(table["values"].to_pylist(), float)
        peer = np.array([peer_rows[name] for name in table["name"].to_pylist()], float)
        np.testing.assert_allclose(own, peer, rtol=0, atol=2e-6)  # deepTools prints six decimals
        differences.append(np.nanmax(np.abs(own - peer)))
    described = f"7 Mb of chr20, {len(own):,} regions, 3 anchors"
    bench.record_row("`profile`, largest difference from deepTools' matrix", described, max(differences), "score units")


def time_profile(bench: Bench, regions: Path, compute_matrix: str) -> None:
    genome, track, matrix = bench.get_genome(LARGE), bench.scratch / "exact.bw", bench.scratch / "matrix.gz"
    outputs = ["-o", bench.scratch / "profile.tsv", "-o", bench.scratch / "matrix.parquet"]
    timing = bench.time_command("profile", genome, "--sites", regions, "--model", "a-form", *outputs, repeats=2)
    bench.time_command("scan", genome, "--exact", "-o", track)
    peer_timing = bench.time_process(compute_matrix, *_list_peer_arguments(track, regions, matrix, "center"))
    track.unlink()
    peer = "deepTools 4 `computeMatrix`, on a ready bigWig", REGION_COUNT / peer_timing.wall
    job, described = "`profile` of `a-form` from FASTA, table and matrix", f"{LARGE}, {REGION_COUNT:,} regions of 2 kb"
    bench.record_row(job, described, REGION_COUNT / timing.wall, "regions/s", *peer, peak_mb=timing.peak_mb)


def time_enrich(bench: Bench, regions: Path) -> None:
    genome, megabases = bench.get_genome(LARGE), bench.get_megabases(LARGE)
    for feature in ("--structure", "g4"), ("--model", "a-form"):
        tested = bench.time_command(
            "enrich", genome, "--sites", regions, *feature, "-o", bench.scratch / "a.tsv", repeats=2
        )
        found = bench.time_command("find", genome, *feature, "-o", bench.scratch / "a.bed", repeats=2)
        job, described = f"`enrich {' '.join(feature)}`", f"{LARGE}, {REGION_COUNT:,} regions of 2 kb"
        peer = f"`find {' '.join(feature)}` to BED", megabases / found.wall
        bench.record_row(job, described, megabases / tested.wall, "Mb/s", *peer, peak_mb=tested.peak_mb)


def record_calibration(bench: Bench) -> None:
    for lengths, length_label in (FIXED_LENGTHS, "500 bases"), (MIXED_LENGTHS, "150 to 2,000 bases"):
        for motif in None, Motif("CCAAT", 20):
            result = measure_calibration(
                bench.get_genome("chr20"), lengths, motif, CALIBRATION_DRAWS, CALIBRATION_REGIONS
            )
            feature = "`a-form` segments" + (f" near {motif.letters}" if motif else "")
            described = (
                f"chr20, {CALIBRATION_DRAWS} sets of {CALIBRATION_REGIONS:,} G+C-biased random regions of "
                f"{length_label}, raw fold {result.raw_fold:.1f}"
            )
            bench.record_row(f"Enrichment of {feature}, mean fold", described, result.mean_fold, "fold")
            bench.record_row(
                f"Enrichment of {feature}, p under 0.05", described, 100 * result.significant_fraction, "%"
            )
