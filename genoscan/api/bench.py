"""`bench`: where a scan's time goes on this machine, beside the machine's limits."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, thread_time
from typing import Any

import numpy as np
import pyarrow as pa

from genoscan.api.scan import scan
from genoscan.core.alphabet import decode_letters
from genoscan.core.output_files import OutputFiles
from genoscan.core.paths import PathLike, wrap_write_errors
from genoscan.core.summary import Summary, attach_summary
from genoscan.core.validation import validate_arguments
from genoscan.formats.writer import open_writer, write_table
from genoscan.genome.reference import GenomePaths, list_genome_paths

_GENERATED_LINE_COUNT, _WARM_UP_LINE_COUNT, _LINE_LENGTH = 2_000_000, 100_000, 50
_MAIN_RUN_OPTIONS = ("region", "regions", "summary", "progress")
_COPY_SIZE = 1 << 26  # larger than most CPU caches
_WRITE_SIZE, _WRITE_COUNT = 1 << 22, 32
_BYTES_PER_SCORE = 2  # a value index

_SCHEMA = pa.schema(
    {
        "stage": pa.string(),
        "clock": pa.string(),
        "seconds": pa.float64(),
        "mb_per_second": pa.float64(),
        "threads": pa.int64(),
        "limit": pa.string(),
        "limit_mb_per_second": pa.float64(),
    }
)


@validate_arguments
def bench(
    genome: GenomePaths = (),
    output: PathLike | None = None,
    *,
    format: str = "bw",
    **scan_options: Any,
) -> pa.Table:
    """Time each stage of a scan beside its limit on this machine, and the whole scan on 1, 2, 4... threads.

    Parameters
    ----------
    genome
        The genome to scan. By default, 100 Mb of random bases.
    output
        A TSV, CSV or Parquet file for the table.
    format
        The suffix of the scratch file that the scan writes, under TMPDIR.
    **scan_options
        The options of `scan`. `threads` is the largest thread count that is timed.

    Returns
    -------
    pyarrow.Table
        `stage, clock, seconds, mb_per_second, threads, limit, limit_mb_per_second`. The stages `read`, `score`,
        `encode` and `write` have CPU time; `scan`, and `scaling` for each smaller thread count, have wall time.
        Compilation is excluded.
    """
    genome_paths = list_genome_paths(genome)
    with OutputFiles(genome_paths) as outputs, TemporaryDirectory(prefix="genoscan-") as directory:
        writer = None if output is None else open_writer(outputs, output)
        scratch_directory = Path(directory)
        track_path = scratch_directory / f"track.{format}"
        warm_up_genome = _generate_genome(scratch_directory / "warm-up.fa", _WARM_UP_LINE_COUNT)
        _time_scan([warm_up_genome], track_path, _omit_options(scan_options, *_MAIN_RUN_OPTIONS))
        genome_paths = genome_paths or [_generate_genome(scratch_directory / "random.fa", _GENERATED_LINE_COUNT)]

        summary = _time_scan(genome_paths, track_path, scan_options)
        rows = _describe_stages(summary, scratch_directory)
        # A pipe cannot be read twice, and a cluster's thread count is fixed.
        if scan_options.get("scheduler") is None and all(Path(path).is_file() for path in genome_paths):
            for exponent in range((summary["threads"] - 1).bit_length()):
                options = _omit_options(scan_options, "summary") | {"threads": 2**exponent}
                scaling_summary = _time_scan(genome_paths, track_path, options)
                rows.append(_build_row(scaling_summary, "scaling", "wall", scaling_summary["seconds"]))
        table = attach_summary(pa.Table.from_pylist(rows, _SCHEMA), summary)
        if writer:
            write_table(writer, table)
    return table


def _omit_options(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}


def _time_scan(genome_paths: list[Any], track_path: Path, options: dict[str, Any]) -> Summary:
    """Return the scan's summary. The track is removed, because replacing a file takes time that is not the scan's."""
    summary = scan(genome_paths, track_path, **options)
    assert isinstance(summary, dict)
    summary["output_bytes"] = track_path.stat().st_size
    track_path.unlink()
    return summary


def _describe_stages(summary: Summary, directory: Path) -> list[dict[str, Any]]:
    """A stage's limit is the time that this machine takes merely to copy or write the bytes that the stage produces."""
    copy_time, (write_time, disk_time) = _measure_copy_time(), _measure_write_times(directory / "probe")
    limits = {
        "read": ("memory copy", summary["bases"] * copy_time),
        "score": ("memory copy", summary["windows_scored"] * _BYTES_PER_SCORE * copy_time),
        "encode": ("memory copy", summary["output_bytes"] * copy_time),
        "write": ("write to the page cache", summary["output_bytes"] * write_time),
    }
    rows = [_build_row(summary, stage, "cpu", summary["cpu_seconds"][stage], *limits[stage]) for stage in limits]
    disk_limit = "write to disk, with fsync", summary["output_bytes"] * disk_time
    return [*rows, _build_row(summary, "scan", "wall", summary["seconds"], *disk_limit)]


def _build_row(
    summary: Summary, stage: str, clock: str, seconds: float, limit: str | None = None, limit_seconds: float = 0
) -> dict[str, Any]:
    rate, limit_rate = (round(summary["bases"] / 1e6 / time, 1) if time else None for time in (seconds, limit_seconds))
    return dict(zip(_SCHEMA.names, (stage, clock, seconds, rate, summary["threads"], limit, limit_rate), strict=True))


def _measure_copy_time() -> float:
    """Return the CPU seconds per byte of a memory copy."""
    source, destination = np.ones((2, _COPY_SIZE), np.uint8)
    times = []
    for _ in range(3):
        start_time = thread_time()
        np.copyto(destination, source)
        times.append(thread_time() - start_time)
    return min(times) / _COPY_SIZE


def _measure_write_times(path: Path) -> tuple[float, float]:
    """Return the CPU seconds per byte of writing a file, and the wall seconds per byte until it is on the disk."""
    block = np.random.default_rng(0).bytes(_WRITE_SIZE)
    with wrap_write_errors(path), path.open("xb") as stream:
        wall_start, cpu_start = perf_counter(), thread_time()
        stream.writelines([block] * _WRITE_COUNT)
        stream.flush()
        cpu_seconds = thread_time() - cpu_start
        os.fsync(stream.fileno())
        wall_seconds = perf_counter() - wall_start
    path.unlink()
    return cpu_seconds / (_WRITE_SIZE * _WRITE_COUNT), wall_seconds / (_WRITE_SIZE * _WRITE_COUNT)


def _generate_genome(path: Path, line_count: int) -> Path:
    lines = decode_letters(np.random.default_rng(0).integers(4, size=(line_count, _LINE_LENGTH + 1), dtype=np.uint8))
    lines[:, -1] = ord("\n")
    with wrap_write_errors(path), path.open("wb") as stream:
        stream.writelines([b">random\n", lines.data])
    return path
