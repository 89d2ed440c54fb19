"""Per-base tracks beside the previous release, and beside the fastest writers, which are given their values ready.

figwig, pyarrow and the previous release's Parquet run on a tenth of the genome.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import mkdtemp
from time import perf_counter

import figwig
import lightgbm
import numpy as np
import pyarrow as pa
import pyBigWig
from numpy.lib.stride_tricks import sliding_window_view
from pyarrow import parquet

import genoscan
from benchmarks import released
from benchmarks.harness import Bench, Timing
from genoscan.features.counting import count_features
from genoscan.features.feature_set import STEPS
from genoscan.formats.table_reader import read_table

LARGE_GENOME, SMALL_GENOME = "mm9-sized", "tenth"
REPEATS = 3
BATCH_SIZE = 1 << 23
PLAIN_BASE_COUNT = 1_000_000


def run(bench: Bench) -> None:
    # These runs fill Numba's caches.
    outputs = [part for suffix in ("bw", "parquet", "bed") for part in ("-o", bench.scratch / f"warm.{suffix}")]
    bench.time_command("scan", bench.get_genome("chr2R"), *outputs)
    released.time_command(bench, "scan", bench.get_genome("chr2R"), *outputs)
    _measure_bigwig(bench)
    _measure_parquet(bench)
    _measure_forest(bench)
    _measure_first_scan(bench)
    _measure_python_call(bench)


def _measure_first_scan(bench: Bench) -> None:
    def time_first_scan(time_command: Callable[..., Timing], genome: str) -> float:
        environment = os.environ | {"NUMBA_CACHE_DIR": mkdtemp(dir=bench.scratch)}
        return time_command(
            bench, "scan", bench.get_genome(genome), "-o", bench.scratch / "first.bw", env=environment
        ).cpu

    commands = Bench.time_command, released.time_command
    for genome in ("example", "chr2R"):
        rounds = [[time_first_scan(command, genome) for command in commands] for _ in range(REPEATS)]
        current, previous = map(min, zip(*rounds, strict=True))
        bench.record_row("first `scan` to bigWig, with compilation", genome, current, "CPU s", released.NAME, previous)


def _measure_format(bench: Bench, title: str, path: Path, released_genome: str) -> tuple[float, float]:
    """Record one format beside the previous release. Return its rate, and its bytes per base on the small genome."""

    def time_scan(time_command: Callable[..., Timing], genome: str) -> tuple[Timing, float]:
        bench.reset_output(path)
        timing = time_command(bench, "scan", bench.get_genome(genome), "-o", path, "--threads", 2)
        return timing, path.stat().st_size / 1e6

    # The runs alternate, so that a slow minute affects both versions.
    jobs = (
        (Bench.time_command, SMALL_GENOME),
        (Bench.time_command, LARGE_GENOME),
        (released.time_command, released_genome),
    )
    rounds = [[time_scan(*job) for job in jobs] for _ in range(REPEATS)]
    (small, small_size), (large, large_size), (previous, previous_size) = map(min, zip(*rounds, strict=True))
    timings, sizes = {LARGE_GENOME: large, SMALL_GENOME: small}, {LARGE_GENOME: large_size, SMALL_GENOME: small_size}
    path.unlink()

    scan_title = f"`scan` to {title}, 2 threads"
    rates = {genome: bench.get_megabases(genome) / timing.wall for genome, timing in timings.items()}
    previous_rate = bench.get_megabases(released_genome) / previous.wall
    bench.record_row(scan_title, released_genome, rates[released_genome], "Mb/s", released.NAME, previous_rate)
    bench.record_row(
        f"size of the {title}", released_genome, sizes[released_genome], "MB", released.NAME, previous_size
    )
    for genome, timing in timings.items():
        bench.record_row(f"time of {scan_title}", genome, timing.wall, "s")
        bench.record_row(f"peak memory of {scan_title}", genome, timing.peak_mb, "MB")
    return rates[LARGE_GENOME], sizes[SMALL_GENOME] / bench.get_megabases(SMALL_GENOME)


def _measure_bigwig(bench: Bench) -> None:
    title, path, megabases = "per-base bigWig", bench.scratch / "a.bw", bench.get_megabases(SMALL_GENOME)
    rate, bytes_per_base = _measure_format(bench, title, path, released_genome=LARGE_GENOME)
    peer_rate = megabases / _time_figwig(bench, SMALL_GENOME, path)
    peer = "figwig, writing alone, on a tenth of the genome"
    bench.record_row(f"`scan` to {title}, 2 threads", LARGE_GENOME, rate, "Mb/s", peer, peer_rate)
    peer_size = path.stat().st_size / 1e6 / megabases
    bench.record_row(f"size of the {title}", SMALL_GENOME, bytes_per_base, "bytes/base", "figwig", peer_size)
    bench.record_row(
        f"bigWig values that differ from those of {released.NAME}", "chr20", _count_differences(bench), "values"
    )

    arguments = "scan", bench.get_genome(LARGE_GENOME), "-o", bench.scratch / "s.bed", "--threads", 2
    segment_rate = bench.get_megabases(LARGE_GENOME) / bench.time_command(*arguments, repeats=2).wall
    bench.record_row(
        "`scan` to segments alone, 2 threads", LARGE_GENOME, segment_rate, "Mb/s", f"`scan` to {title}", rate
    )


def _count_differences(bench: Bench) -> int:
    paths = bench.scratch / "current.bw", bench.scratch / "released.bw"
    bench.time_command("scan", bench.get_genome("chr20"), "-o", paths[0])
    released.time_command(bench, "scan", bench.get_genome("chr20"), "-o", paths[1])
    count = 0
    with pyBigWig.open(str(paths[0])) as current, pyBigWig.open(str(paths[1])) as previous:
        for contig, length in bench.get_lengths("chr20").items():
            for start in range(0, length, BATCH_SIZE):
                interval = contig, start, min(start + BATCH_SIZE, length)
                actual, expected = current.values(*interval, numpy=True), previous.values(*interval, numpy=True)
                count += int(np.sum((actual != expected) & ~(np.isnan(actual) & np.isnan(expected))))
    return count


def _time_figwig(bench: Bench, name: str, path: Path) -> float:
    """Scoring is not timed. figwig's threads may continue during it, which is to its advantage."""
    path.unlink(missing_ok=True)
    lengths, seconds = bench.get_lengths(name), 0.0
    writer = figwig.BigWigWriter(path, lengths, engine="isal", level=1, n_jobs=2)
    for contig in lengths:
        values = (np.rint(genoscan.scores(bench.get_genome(name), contig) * 1024) / 1024).compute()
        start_time = perf_counter()
        for start in range(0, len(values), BATCH_SIZE):
            writer.write(contig, [start + 4], values[None, start : start + BATCH_SIZE], missing=np.nan)
        seconds += perf_counter() - start_time
    return seconds + bench.time_call(writer.close, 1).wall


def _measure_parquet(bench: Bench) -> None:
    title, path, megabases = "per-base Parquet", bench.scratch / "a.parquet", bench.get_megabases(SMALL_GENOME)
    rate, bytes_per_base = _measure_format(bench, title, path, released_genome=SMALL_GENOME)
    writer, seconds = None, 0.0
    for table in _generate_tables(bench):
        writer = writer or parquet.ParquetWriter(
            path,
            table.schema,
            compression="zstd",
            use_dictionary=["chrom", "score"],
            column_encoding=dict.fromkeys(["start", "end"], "DELTA_BINARY_PACKED"),
            write_statistics=False,
            write_batch_size=1 << 14,
            max_rows_per_page=1 << 18,
        )
        start_time = perf_counter()
        writer.write_table(table)
        seconds += perf_counter() - start_time
    seconds += bench.time_call(writer.close, 1).wall
    peer = "pyarrow, writing a ready table, on a tenth of the genome"
    bench.record_row(f"`scan` to {title}, 2 threads", LARGE_GENOME, rate, "Mb/s", peer, megabases / seconds)
    peer_size = path.stat().st_size / 1e6 / megabases
    bench.record_row(f"size of the {title}", SMALL_GENOME, bytes_per_base, "bytes/base", "pyarrow with zstd", peer_size)
    path.unlink()


def _generate_tables(bench: Bench) -> Iterator[pa.Table]:
    for contig in bench.get_lengths(SMALL_GENOME):
        if len(table := genoscan.scan(bench.get_genome(SMALL_GENOME), region=contig)):
            names = pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int32), [contig])
            yield table.set_column(0, table.field(0).with_type(names.type), names).combine_chunks()


def _measure_forest(bench: Bench) -> None:
    """Both versions scan with the previous release's model file. The first of the runs compiles."""
    model = released.get_checkout(bench) / "models" / "nucleosome-occupancy.json"
    arguments = "scan", bench.get_genome("chr2R"), "--model", model, "-o", bench.scratch / "f.bw", "--threads", 2
    timings = bench.time_command(*arguments, repeats=2), released.time_command(bench, *arguments, repeats=2)
    rate, previous_rate = (bench.get_megabases("chr2R") / timing.wall for timing in timings)
    bench.record_row("`scan` to bigWig with a forest, 2 threads", "chr2R", rate, "Mb/s", released.NAME, previous_rate)


def _measure_python_call(bench: Bench) -> None:
    title = "`genoscan.scan` to per-base bigWig, in Python"
    genome, path, megabases = bench.get_genome("chr2R"), bench.scratch / "b.bw", bench.get_megabases("chr2R")
    rate = megabases / bench.time_call(lambda: genoscan.scan(genome, path), outputs=[path]).wall
    figwig_rate = megabases / min(_time_figwig(bench, "chr2R", path) for _ in range(3))
    bench.record_row(title, "chr2R", rate, "Mb/s", "figwig, writing alone", figwig_rate)
    booster = _fit_booster(bench)
    plain_rate = PLAIN_BASE_COUNT / 1e6 / bench.time_call(lambda: _run_plain_pipeline(genome, booster, path), 1).wall
    bench.record_row(title, "chr2R", rate, "Mb/s", "NumPy, `Booster.predict` and pyBigWig, on 1 Mb", plain_rate)


def _fit_booster(bench: Bench) -> lightgbm.Booster:
    """Fit a forest with the parameters of `a-form`."""
    table = read_table(bench.data / "a_b_dna" / "oligos.tsv", ["sequence", "label"])
    estimator = lightgbm.LGBMClassifier(verbosity=-1, **genoscan.load_model("a-form").training["parameters"])
    return estimator.fit(count_features("steps", table["sequence"]), table["label"].cast(pa.int8())).booster_


def _run_plain_pipeline(genome: Path, booster: lightgbm.Booster, track: Path) -> None:
    """Score and write a track with general-purpose libraries alone."""
    with genome.open("rb") as stream:
        name, *lines = stream.read(2 * PLAIN_BASE_COUNT).upper().split(b"\n")
    letters = b"".join(lines)[:PLAIN_BASE_COUNT].translate(bytes.maketrans(b"ACGTN", b"\0\1\2\3\0"))
    codes = np.frombuffer(letters, np.uint8)
    column = np.zeros((4, 4), np.uint8)
    for index, (first, second) in enumerate(map("ACGT".index, step) for step in STEPS):
        column[first, second] = column[3 - second, 3 - first] = index
    is_step = column[codes[:-1], codes[1:], None] == np.arange(10)
    scores = booster.predict(sliding_window_view(is_step, 9, axis=0).sum(axis=2, dtype=np.float32))
    with pyBigWig.open(os.fspath(track), "w") as writer:
        writer.addHeader([(name[1:].decode(), PLAIN_BASE_COUNT)])
        writer.addEntries(name[1:].decode(), 4, values=scores, span=1, step=1)
