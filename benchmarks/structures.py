"""The finders beside the peers that can be installed. Rates are per CPU second, and exclude start-up."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import hseeker
import pytrf
import zhuntrs

import genoscan
from benchmarks.harness import Bench
from genoscan.core.alphabet import encode_sequence
from genoscan.structures.finders import G4
from genoscan.structures.registry import FINDERS

RATE_UNIT = "Mb/CPU s"
SAMPLE_START = 10_000_000  # of the sequence that the slow peers search; both chromosomes begin with N
CHUNK_SIZE = 1 << 21
SATELLITE_LENGTH = 1_000_000
SATELLITE_CHUNK_SIZE = 250_000  # so that the sites of both lengths span chunks
SATELLITE_UNITS = "A", "G", "CA", "TA", "GAA", "GGAAT", "AAAAAAAAAAGAAAAAAAAAA"
G4_PATTERNS = [f"{base}{{3,}}(?:[ACGT]{{1,7}}{base}{{3,}}){{3,}}" for base in "GC"]
PYTRF_MIN_COPIES = 10, 5, 3, 3, 3, 3  # for periods 1 to 6, its limit; the nearest to `tandem-repeat`'s rule
MISMATCH_LABEL = "`h-dna` with 10% mismatches"
SEARCHES: dict[str, dict[str, Any]] = {f"`{name}`": {"structure": name} for name in FINDERS} | {
    MISMATCH_LABEL: {"structure": "h-dna", "max_mismatch": 0.1, "max_spacer": 10}
}


def run(bench: Bench) -> None:
    for genome_name in "chr20", "chr8":
        compare_finders(bench, genome_name)
    for genome_name in "mm9-sized", "scaffolds", "example":
        timing = bench.time_command(
            "find", bench.get_genome(genome_name), "--structure=all", "-o", bench.scratch / "sites.bed"
        )
        bench.record_row("`find --structure all`, to BED", genome_name, timing.wall, "s", peak_mb=timing.peak_mb)
    measure_satellites(bench)
    compare_segments(bench, "chr8")
    compare_g4(bench, "chr20")
    compare_zhunt_track(bench, "chr20")


def measure_find(bench: Bench, genome: Path, repeats: int = 2, **options: Any) -> float:
    """Return the CPU seconds of a search from FASTA to BED."""
    output = bench.scratch / "sites.bed"
    return bench.time_call(partial(genoscan.find, genome, output, threads=1, **options), repeats, [output]).cpu


def read_sequence(bench: Bench, genome_name: str) -> str:
    return bench.get_genome(genome_name).read_text().partition("\n")[2].replace("\n", "").upper()


def measure_peer(
    bench: Bench, name: str, search: Callable[[str], Any], sequence: str, length: int
) -> tuple[str, float]:
    """Return the label and the rate of a peer that searches `length` bases in memory."""
    sample = sequence[SAMPLE_START : SAMPLE_START + length]
    return f"{name}, in memory, on {length / 1e6:g} Mb", length / 1e6 / bench.time_call(partial(search, sample), 1).cpu


def measure_program(bench: Bench, path: Path, *command: Any, repeats: int = 1) -> float:
    """Return the CPU seconds of `command` on the file `path`, less those on a tiny file."""
    tiny_path = bench.scratch / "tiny.fa"
    tiny_path.write_text(">a\nGGGAGGGAGGGAGGG\n")  # ripgrep fails if it finds nothing
    total, start_up = (bench.time_process(*command, source, repeats=repeats).cpu for source in (path, tiny_path))
    return total - start_up


def run_zhuntrs(sequence: str) -> Any:
    return zhuntrs.Engine(6, 12).predict(sequence.encode())


def run_pytrf(sequence: str) -> Any:
    return pytrf.STRFinder("sample", sequence, *PYTRF_MIN_COPIES).as_list()


def compare_finders(bench: Bench, genome_name: str) -> None:
    genome, megabases = bench.get_genome(genome_name), bench.get_megabases(genome_name)
    rates = {label: megabases / measure_find(bench, genome, **options) for label, options in SEARCHES.items()}
    sequence = read_sequence(bench, genome_name)
    run_hseeker = partial(hseeker.scan_sequence, maxrep=100, score=False, purity_rmq=True, remove_overlaps=False)
    peers = [
        ("`z-dna`", "zhuntrs", run_zhuntrs, 50_000),
        ("`h-dna`", "hseeker", partial(run_hseeker, mismatch=0, maxspacer=8), 5_000_000),
        (MISMATCH_LABEL, "hseeker", partial(run_hseeker, mismatch=0.1, maxspacer=10), 5_000_000),
        ("`tandem-repeat`", "pytrf", run_pytrf, 40_000_000),
    ]
    for label, name, search, length in peers:
        peer = measure_peer(bench, name, search, sequence, length)
        bench.record_row(f"{label} sites", genome_name, rates[label], RATE_UNIT, *peer)
    pytrf_command = Path(sys.executable).with_name("pytrf"), "findstr", "-r", *PYTRF_MIN_COPIES, "-f", "bed"
    peer = "pytrf, from FASTA to BED", megabases / measure_program(bench, genome, *pytrf_command)
    bench.record_row("`tandem-repeat` sites", genome_name, rates["`tandem-repeat`"], RATE_UNIT, *peer)
    for label in "`g4`", "`g4hunter`":
        bench.record_row(f"{label} sites", genome_name, rates[label], RATE_UNIT)
    for label in (label for label in rates if label.endswith("-repeat`")):
        hdna = "`h-dna` sites", 1000 / rates["`h-dna`"]
        bench.record_row(f"{label} sites", genome_name, 1000 / rates[label], "CPU ns/base", *hdna)


def measure_satellites(bench: Bench) -> None:
    """Record how each finder's time grows with the length of the satellite on which it is slowest."""

    def write_satellite(unit: str, length: int) -> Path:
        path = bench.scratch / f"{unit}-{length}.fa"
        if not path.exists():
            path.write_text(f">satellite\n{unit * (length // len(unit))}\n")
        return path

    for label, search_options in SEARCHES.items():
        options = search_options | {"chunk_size": SATELLITE_CHUNK_SIZE}
        short_seconds, unit = max(
            (measure_find(bench, write_satellite(unit, SATELLITE_LENGTH), 1, **options), unit)
            for unit in SATELLITE_UNITS
        )
        long_seconds = measure_find(bench, write_satellite(unit, 4 * SATELLITE_LENGTH), 1, **options)
        long_input, short_input = (f"{factor * SATELLITE_LENGTH // 10**6} Mb of ({unit})n" for factor in (4, 1))
        bench.record_row(f"{label}, slowest satellite", long_input, long_seconds, "CPU s", short_input, short_seconds)


def compare_segments(bench: Bench, genome_name: str) -> None:
    genome, megabases, output = (
        bench.get_genome(genome_name),
        bench.get_megabases(genome_name),
        bench.scratch / "scan.bed",
    )
    scan_rate = megabases / bench.time_call(partial(genoscan.scan, genome, output, threads=1), 3, [output]).cpu
    find_rate = megabases / measure_find(bench, genome, 3, model="a-form")
    bench.record_row("`find --model a-form`, to BED", genome_name, find_rate, RATE_UNIT, "`scan`, to BED", scan_rate)


def compare_g4(bench: Bench, genome_name: str) -> None:
    genome, megabases = bench.get_genome(genome_name), bench.get_megabases(genome_name)
    sequence = read_sequence(bench, genome_name)
    text_path = bench.scratch / "line.txt"
    text_path.write_text(sequence + "\n")
    seqkit_rate = megabases / measure_program(
        bench, genome, "seqkit", "locate", "-j", 1, "-i", "-r", "-G", "-p", f'"{G4_PATTERNS[0]}"'
    )
    find_rate = megabases / measure_find(bench, genome, 5, structure="g4")
    bench.record_row("`g4` sites", genome_name, find_rate, RATE_UNIT, "seqkit locate", seqkit_rate)

    patterns = [f"--regexp={pattern}" for pattern in G4_PATTERNS]
    ripgrep_rate = megabases / measure_program(bench, text_path, "rg", "-j", 1, "-o", "-b", *patterns, repeats=5)
    codes = encode_sequence(sequence)
    chunks = [codes[start : start + CHUNK_SIZE] for start in range(0, len(codes), CHUNK_SIZE)]
    kernel_rate = megabases / bench.time_call(lambda: list(map(G4().find_sites, chunks)), 5).cpu
    bench.record_row(
        "`g4` kernel, without input or output", genome_name, kernel_rate, RATE_UNIT, "ripgrep", ripgrep_rate
    )


def compare_zhunt_track(bench: Bench, genome_name: str) -> None:
    (contig,), length, output = bench.get_lengths(genome_name), 10_000_000, bench.scratch / "z-hunt.bw"
    region = f"{contig}:{SAMPLE_START + 1}-{SAMPLE_START + length}"
    timing = bench.time_call(
        partial(genoscan.scan, bench.get_genome(genome_name), output, model="z-hunt", region=region), 2
    )
    peer = measure_peer(bench, "zhuntrs", run_zhuntrs, read_sequence(bench, genome_name), 50_000)
    bench.record_row(
        "`scan --model z-hunt`, to bigWig", f"10 Mb of {genome_name}", length / 1e6 / timing.cpu, RATE_UNIT, *peer
    )
