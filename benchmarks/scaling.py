"""Start-up, unfavorable inputs, threads, and each stage of a scan beside its limit."""

import os
import shutil
from functools import partial
from pathlib import Path

import numpy as np
from isal import isal_zlib
from xopen import xopen

import genoscan
from benchmarks.harness import Bench, Timing

GENOME = "one-contig"
_IO_SIZE = 1 << 21


def run(bench: Bench) -> None:
    _measure_start_up(bench)
    _measure_inputs(bench)
    _measure_stages(bench, _measure_threads(bench))


def _measure_start_up(bench: Bench) -> None:
    arguments = "scan", bench.get_genome("example"), "-o", bench.scratch / "small.bw"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(bench.scratch / "cache")}
    cold, warm = (
        bench.time_command(*arguments, env=environment),
        bench.time_command(*arguments, repeats=5, env=environment),
    )
    bench.record_row("`scan -o t.bw` with an empty kernel cache", "example", cold.cpu, "CPU s")
    bench.record_row("`scan -o t.bw` with cached kernels", "example", warm.wall, "s")
    bench.record_row("`genoscan --help`", "", bench.time_command("--help", repeats=5).wall, "s")


def _measure_inputs(bench: Bench) -> None:
    def time_scan(genome: Path, repeats: int = 2) -> Timing:
        return bench.time_command("scan", genome, "-o", bench.scratch / "t.bw", repeats=repeats)

    indexed, scaffolds = time_scan(bench.get_genome(GENOME)), time_scan(bench.get_genome("scaffolds"))
    rates = (
        bench.get_megabases("scaffolds") / scaffolds.wall,
        "Mb/s",
        "one contig",
        bench.get_megabases(GENOME) / indexed.wall,
    )
    bench.record_row("`scan -o t.bw`", "500,000 scaffolds of 2 kb", *rates, peak_mb=scaffolds.peak_mb)
    unindexed, compressed = bench.scratch / "unindexed.fa", bench.scratch / "compressed.fa.gz"
    unindexed.hardlink_to(bench.get_genome(GENOME))
    baseline = "indexed FASTA", indexed.wall
    bench.record_row("`scan -o t.bw` on FASTA without an index", GENOME, time_scan(unindexed, 1).wall, "s", *baseline)
    with unindexed.open("rb") as source, xopen(compressed, "wb", compresslevel=4) as target:
        shutil.copyfileobj(source, target, _IO_SIZE)
    bench.record_row("`scan -o t.bw` on gzipped FASTA", GENOME, time_scan(compressed).wall, "s", *baseline)


def _measure_threads(bench: Bench) -> dict[str, float]:
    """Return each stage's lowest CPU time."""
    output, megabases, stage_seconds = bench.scratch / "t.bw", bench.get_megabases(GENOME), []

    def run_scan(threads: int) -> None:
        stage_seconds.append(genoscan.scan(bench.get_genome(GENOME), output, threads=threads)["cpu_seconds"])

    # The thread counts alternate, because the machine's speed drifts.
    rounds = [[bench.time_call(partial(run_scan, threads), 1, [output]) for threads in (2, 1)] for _ in range(5)]
    parallel, serial = map(min, zip(*rounds, strict=True))
    job = "`genoscan.scan` to bigWig, 2 threads"
    bench.record_row(job, GENOME, megabases / parallel.wall, "Mb/s", "1 thread", megabases / serial.wall)
    bench.record_row(f"{job}: CPU utilization", GENOME, parallel.cpu / parallel.wall, "cores")
    bench.record_row(f"{job}: CPU time", GENOME, parallel.cpu, "s", "1 thread", serial.cpu)
    return {stage: min(seconds[stage] for seconds in stage_seconds) for stage in stage_seconds[0]}


def _measure_stages(bench: Bench, stage_seconds: dict[str, float]) -> None:
    megabases, output_size = bench.get_megabases(GENOME), (bench.scratch / "t.bw").stat().st_size
    values = (np.rint(genoscan.scores(bench.get_genome("chr2R"), "chr2R")[: 1 << 24] * 1024) / 1024).compute()
    blocks, value_millions = values.reshape(-1, 8192), len(values) / 1e6
    copy_timing = bench.time_call(partial(np.copyto, np.empty_like(values), values))
    deflate_timing = bench.time_call(lambda: [isal_zlib.compress(block.data, 1) for block in blocks])
    limits = {
        "read": (
            "reading the FASTA's bytes",
            megabases / bench.time_call(partial(_read_file, bench.get_genome(GENOME))).cpu,
        ),
        "score": ("copying float32 scores in memory", value_millions / copy_timing.cpu),
        "encode": ("ISA-L level 1 on rounded scores", value_millions / deflate_timing.cpu),
        "write": ("writing a file of the bigWig's size", megabases / _time_write(bench, output_size)),
    }
    for stage, limit in limits.items():
        bench.record_row(f"bigWig scan, stage `{stage}`", GENOME, megabases / stage_seconds[stage], "Mb/CPU s", *limit)


def _read_file(path: Path) -> None:
    buffer = bytearray(_IO_SIZE)
    with path.open("rb", buffering=0) as stream:
        while stream.readinto(buffer):
            pass


def _time_write(bench: Bench, size: int) -> float:
    path, block = bench.scratch / "bytes", os.urandom(_IO_SIZE)

    def write_file() -> None:
        with path.open("wb") as stream:
            stream.writelines([block] * (size // len(block)))

    return bench.time_call(write_file, 3, [path]).cpu
