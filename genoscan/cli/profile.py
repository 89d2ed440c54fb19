from collections.abc import Iterator
from typing import Any

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.feature_options import add_feature_options
from genoscan.cli.messages import format_input_notes, format_model_notes, print_summary


@click.command("profile")
@options.genome
@click.option("--sites", required=True, metavar="FILE", help="The sites: BED, narrowPeak, GTF or GFF3.")
@click.option(
    "-o",
    "--output",
    multiple=True,
    required=True,
    metavar="OUT",
    help="The means as .tsv, .csv, or - for TSV on standard output; each region's bins as .parquet; the figure as "
    ".png, .svg or .pdf. Repeatable.",
)
@click.option(
    "--anchor",
    type=click.Choice(["center", "start", "end"]),
    default="center",
    show_default=True,
    help="Offset 0: a site's center (a narrowPeak's summit), its 5' end or its 3' end.",
)
@click.option("--flank", type=int, default=1000, show_default=True, help="Bases on each side of the anchor.")
@click.option("--bin", type=int, default=10, show_default=True, help="Bases in a bin.")
@click.option("--track", multiple=True, metavar="BIGWIG", help="A bigWig to profile. Repeatable.")
@add_feature_options("max_gap", "direction")
@options.engine
def command(quiet: bool, **arguments: Any) -> None:
    """Draw the mean and a heat map of features around sites."""
    table = genoscan.profile(progress=not quiet, **arguments)
    print_summary(_format_summary(genoscan.summary_of(table)), quiet)


def _format_summary(summary: Any) -> Iterator[str]:
    yield (
        f"Profiled {', '.join(summary['features'])} in {summary['bin_count']:,} bins around "
        f"{summary['region_count']:,} sites in {summary['seconds']:.2f} s."
    )
    yield from format_input_notes(summary)
    for model in summary["models"].values():
        yield from format_model_notes(model)
