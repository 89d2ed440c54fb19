from collections.abc import Iterator
from typing import Any

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.messages import format_input_notes, format_model_notes, format_throughput, print_summary


@click.command("scan")
@options.genome
@click.option(
    "-o",
    "--output",
    multiple=True,
    required=True,
    metavar="OUT",
    help="A track (.bw, .parquet, .parquet/ for a dataset, .bedgraph, or - for bedGraph on standard output) "
    "or segments (.bed). Text may end in .gz. Repeatable.",
)
@options.model
@click.option("--window", type=int, help="Bases in a window.  [default: the model's]")
@click.option("--step", type=int, help="Bases from one window to the next.  [default: the model's]")
@click.option("--bin", type=int, help="Write one value for each bin of this many bases.")
@click.option("--stat", type=click.Choice(["mean", "max"]), help="A bin's value.  [default: mean]")
@click.option("--exact", is_flag=True, help="Do not round bigWig and bedGraph values to the model's grid.")
@options.segments
@options.direction
@options.run
def command(quiet: bool, **arguments: Any) -> None:
    """Score every window of a genome; write tracks and segments."""
    from genoscan.core.jit import COMPILE_TIMER  # Numba is slow to import

    COMPILE_TIMER.on_first_compile = lambda: print_summary(["Compiling kernels; later runs reuse them."], quiet)
    try:
        summary = genoscan.scan(progress=not quiet, **arguments)
    finally:
        COMPILE_TIMER.on_first_compile = None
    print_summary(_format_summary(summary), quiet)


def _format_summary(summary: Any) -> Iterator[str]:
    model = summary["model"]
    yield f"Scanned {format_throughput(summary)} with {model['name']}."
    yield from format_input_notes(summary)
    yield f"Windows: {summary['windows_scored']:,} scored, {summary['windows_skipped']:,} skipped."
    if (share := summary.get("share_above_threshold")) is not None:
        comparison = "are at or below" if summary["options"]["direction"] == "lower" else "reach"
        yield f"{share:.2%} of them {comparison} the threshold, {summary['options']['threshold']:g}."
    if (share := summary.get("share_outside_gc_range")) is not None:
        yield f"{share:.2%} of them lie outside the GC range of the training data."
    yield from format_model_notes(model)
    if "segments" in summary:
        yield f"Segments: {summary['segments']:,}, covering {summary['segment_bases']:,} bases."
