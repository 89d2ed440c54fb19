"""Each shipped model and each output format: the command on a large genome, and Python on a small one."""

from functools import partial

import genoscan
from benchmarks.harness import Bench

# Model, output, options and the large genome.
JOBS = [
    ("a-form", "t.bw", {"bin": 50}, "mm9-sized"),
    ("a-form", "t.parquet", {"bin": 50}, "mm9-sized"),
    ("a-form", "t.bw", {"exact": True}, "tenth"),
    ("a-form", "t.bw", {"skip_masked": True}, "tenth"),
    ("a-form", "parts.parquet/", {}, "tenth"),
    ("a-form", "t.bedgraph", {}, "chr20"),
    ("a-form", "t.bedgraph.gz", {}, "chr20"),
    ("a-form-energy", "t.bw", {}, "mm9-sized"),
    ("g4hunter", "t.bw", {}, "mm9-sized"),
    ("z-hunt", "t.bw", {}, "chr20"),
    ("nucleosome-occupancy", "t.bw", {}, "mm9-sized"),
    ("nucleosome-pattern", "t.bw", {}, "mm9-sized"),
    ("nucleosome-pattern-yeast", "t.bw", {}, "tenth"),
    ("nucleosome-occupancy-yeast", "t.bw", {}, "tenth"),
]


def run(bench: Bench) -> None:
    for model, name, options, genome in JOBS:
        output = f"{bench.scratch}/{name}"
        flags = [_format_flag(key, value) for key, value in options.items()]
        keywords = "".join(f", {key}={value}" for key, value in options.items())
        scan_yeast = partial(genoscan.scan, bench.get_genome("yeast"), output, model=model, **options)
        call_timing = bench.time_call(scan_yeast, 2, [output])
        timing = bench.time_command("scan", bench.get_genome(genome), "--model", model, *flags, "-o", output)
        command = " ".join(["scan --model", model, *flags, "-o", name])
        bench.record_row(
            f"`{command}`", genome, bench.get_megabases(genome) / timing.wall, "Mb/s", peak_mb=timing.peak_mb
        )
        call = f'genoscan.scan(genome, "{name}", model="{model}"{keywords})'
        bench.record_row(f"`{call}`", "yeast", bench.get_megabases("yeast") / call_timing.wall, "Mb/s")
        bench.remove_outputs([output])
    timing = bench.time_call(lambda: genoscan.scan(bench.get_genome("chr2R")))
    bench.record_row("`genoscan.scan` to an Arrow table", "chr2R", bench.get_megabases("chr2R") / timing.wall, "Mb/s")
    timing = bench.time_call(lambda: genoscan.scores(bench.get_genome("chr20"), "20").compute())
    bench.record_row("`genoscan.scores(...).compute()`", "chr20", bench.get_megabases("chr20") / timing.wall, "Mb/s")


def _format_flag(key: str, value: object) -> str:
    return f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}")
