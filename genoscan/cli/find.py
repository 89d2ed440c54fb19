from collections.abc import Iterator
from typing import Any

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.feature_options import add_feature_options
from genoscan.cli.messages import format_input_notes, format_model_notes, format_throughput, print_summary


@click.command("find")
@options.genome
@click.option(
    "-o",
    "--output",
    multiple=True,
    required=True,
    metavar="OUT",
    help="Sites as .bed, .gff3, .tsv, .csv, .parquet, .parquet/ for a dataset, or - for BED on standard output. "
    "Text may end in .gz. Repeatable.",
)
@add_feature_options()
@click.option("--supported-by", metavar="BED", help="Keep the sites that overlap these intervals.")
@options.run
def command(quiet: bool, **arguments: Any) -> None:
    """Find non-B structures, repeats and the segments of models."""
    summary = genoscan.find(progress=not quiet, **arguments)
    print_summary(_format_summary(summary), quiet)


def _format_summary(summary: Any) -> Iterator[str]:
    yield f"Searched {format_throughput(summary)}."
    yield from format_input_notes(summary)
    for name, counts in summary["sites"].items():
        supported = f", {counts['supported']:,} supported ({counts['share'] or 0:.1%})" if "share" in counts else ""
        yield f"{name}: {counts['found']:,} found{supported}."
        if name in summary.get("models", {}):
            yield from format_model_notes(summary["models"][name])
