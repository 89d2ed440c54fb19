"""`variants` on millions of generated alleles beside `bcftools norm`, and its agreement with outside results."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

import genoscan
from benchmarks.harness import Bench
from genoscan.core.alphabet import T
from genoscan.core.intervals import Intervals
from genoscan.formats.arrow import format_tab_lines, to_string_array
from genoscan.genome.reference import open_genome

LARGE = "mm9-sized"
VARIANT_COUNT = 5_000_000
STRUCTURES = "z-dna,h-dna,g4,g4hunter"
UNIT = "M variants/s"

_BASES = to_string_array("ACGT")
_BATCH_SIZE = 500_000


def write_variants(genome_path: Path, path: Path, count: int) -> None:
    """Sorted variants at random positions: 80% substitutions, 10% insertions and 10% deletions of one base."""
    generator = np.random.default_rng(0)
    with open_genome(genome_path) as genome, path.open("wb") as stream:
        lengths = dict(zip(genome.names, genome.lengths.tolist(), strict=True))
        header = ["##fileformat=VCFv4.2", *(f"##contig=<ID={name},length={size}>" for name, size in lengths.items())]
        stream.write("\n".join([*header, "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"]).encode())
        for contig, (name, length) in enumerate(lengths.items()):
            # Some are drawn in N and dropped.
            starts = np.sort(generator.integers(length - 1, size=round(1.05 * count * length / genome.lengths.sum())))
            for start in np.array_split(starts, len(starts) // _BATCH_SIZE + 1):
                codes = genome.read_intervals(Intervals(np.full_like(start, contig), start, start + 2))[0].reshape(
                    -1, 2
                )
                is_known = codes.max(axis=1) <= T
                stream.write(_format_records(name, start[is_known], codes[is_known], generator))


def _format_records(chrom: str, start: np.ndarray, codes: np.ndarray, generator: np.random.Generator) -> bytes:
    base, following = _BASES.take(codes[:, 0]), _BASES.take(codes[:, 1])
    other = _BASES.take((codes[:, 0] + generator.integers(1, 4, len(start))) % 4)
    kind = generator.random(len(start))
    ref = pc.if_else(kind < 0.1, pc.binary_join_element_wise(base, following, ""), base)
    alt = pc.if_else(kind < 0.1, base, pc.if_else(kind < 0.2, pc.binary_join_element_wise(base, other, ""), other))
    name, missing = pa.repeat(chrom, len(start)), pa.repeat(".", len(start))
    return format_tab_lines([name, pa.array(start + 1), missing, ref, alt, missing, missing, missing])


def run(bench: Bench) -> None:
    genome, vcf, output = bench.get_genome(LARGE), bench.scratch / "v.vcf", bench.scratch / "effects.tsv"
    write_variants(genome, vcf, VARIANT_COUNT)
    source, millions = f"{LARGE}, 5 million variants", VARIANT_COUNT / 1e6
    command = "variants", genome, "--vcf", vcf, "-o", output, "--model", "a-form"
    timing = bench.time_command(*command, repeats=3)
    peer = bench.time_process("bcftools", "norm", "-f", genome, "-o", bench.scratch / "normalized.vcf", vcf, repeats=3)
    rates = millions / timing.wall, UNIT, "`bcftools norm -f`", millions / peer.wall
    bench.record_row("`variants --model a-form`", source, *rates, peak_mb=timing.peak_mb)
    timing = bench.time_command(*command, "--structure", STRUCTURES)
    bench.record_row(
        f"`variants --model a-form --structure {STRUCTURES}`", source, timing.wall, "s", peak_mb=timing.peak_mb
    )
    write_variants(genome, vcf, 10 * VARIANT_COUNT)
    timing = bench.time_command(*command)
    bench.record_row(
        "`variants --model a-form`", f"{LARGE}, 50 million variants", timing.wall, "s", peak_mb=timing.peak_mb
    )

    small = bench.get_genome("chr20"), bench.data / "variants" / "1000g_chr20_1-4Mb.sites.vcf.gz"
    timing = bench.time_call(lambda: genoscan.variants(small[0], vcf=small[1], model="a-form", structure=STRUCTURES))
    bench.record_row("`genoscan.variants`, `a-form` and four structures", "chr20, 24,990 variants", timing.wall, "s")


def print_comparisons(genome: Path, directory: Path) -> None:
    """Print the figures of docs/variants.md."""
    features = {"model": ["a-form", "nucleosome-occupancy"], "structure": "all"}
    raw, normalized = (
        genoscan.variants(genome, vcf=directory / f"vt_{name}.vcf.gz", **features).select(range(5, 10)).to_pylist()
        for name in ("unnormalised", "normalised")
    )
    print(f"vt: {len(raw)} and {len(normalized)} rows, equal: {sorted(map(str, raw)) == sorted(map(str, normalized))}")

    vcf = directory / "1000g_chr20_1-4Mb.sites.vcf.gz"
    tables = [
        genoscan.variants(genome, vcf=vcf, threshold=1.5, **{kind: "g4hunter"}) for kind in ("structure", "model")
    ]
    sites, windows = ({(row["pos"], row["ref"], row["alt"]): row for row in table.to_pylist()} for table in tables)
    peer_table = csv.read_csv(directory / "g4snvhunter_chr20_1-2Mb.tsv", parse_options=csv.ParseOptions(delimiter="\t"))
    peer_rows = {
        (row["variant.info.ranges.start"], row["variant.info.ref"], row["variant.info.alt"]): row
        for row in peer_table.to_pylist()
    }
    sites = {key: row for key, row in sites.items() if key[0] <= 2_000_000}
    shared = [(row, sites[key], windows[key]) for key, row in peer_rows.items() if key in sites]
    print(
        f"G4SNVHunter: {len(peer_table)} rows, {len(peer_rows)} variants; genoscan: {len(sites)}; shared: {len(shared)}"
    )
    print(
        "equal site score:",
        sum(abs((site["ref_score"] or 0) - peer["G4.info.score"]) < 0.011 for peer, site, _ in shared),
    )
    lost = np.array([(abs(peer["mutated.max_score"]) < 1.5, site["effect"] == "lost") for peer, site, _ in shared])
    print("lost in G4SNVHunter, in genoscan, in both:", *lost.sum(axis=0), lost.all(axis=1).sum())
    deltas = [(peer["score.diff"], abs(window["alt_score"]) - abs(window["ref_score"])) for peer, _, window in shared]
    print("equal change of the best window:", sum(abs(theirs - ours) < 0.011 for theirs, ours in deltas))
    print(
        "only genoscan:",
        [
            (row["effect"], len(key[1]) != len(key[2]))
            for key, row in sites.items()
            if key not in peer_rows and row["effect"] != "gained"
        ],
    )
    print("gained:", sum(row["effect"] == "gained" for key, row in sites.items() if key not in peer_rows))
    print("only G4SNVHunter:", [key for key in peer_rows if key not in sites])


if __name__ == "__main__":
    from benchmarks.genomes import get_data_directory, get_genome

    print_comparisons(get_genome("chr20", Path(__file__).parent / "work"), get_data_directory() / "variants")
