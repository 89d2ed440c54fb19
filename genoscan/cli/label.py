from collections.abc import Iterator
from typing import Any

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.messages import format_input_notes, format_throughput, print_summary

_REASON_DESCRIPTIONS = {
    "unknown_contig": "on contigs that the genome lacks",
    "contig_end": "past a contig's end",
    "missing_coverage": "on contigs that a coverage file lacks",
    "excluded": "in --exclude",
    "with_n": "with N",
    "no_coverage": "with no coverage",
    "high_peak": "with a peak above 10 times the mean",
}


@click.command("label")
@options.genome
@click.option("--coverage", multiple=True, required=True, metavar="BIGWIG", help="MNase coverage. Several are summed.")
@click.option("--sites", metavar="BED", help="Label the 500 bases centered on each site.")
@click.option("--tile", type=int, metavar="N", help="Label 500 bases every N bases.")
@click.option(
    "-o", "--output", required=True, metavar="TABLE", help="A .tsv, .csv or .parquet file, or - for standard output."
)
@click.option("--exclude", metavar="BED", help="Leave out the regions that overlap these intervals.")
@click.option("--fold", default=1.25, show_default=True, help="A higher flank peaks above this multiple of the center.")
@click.option("--context", default=500, show_default=True, help="Bases of sequence to store. No label depends on it.")
@click.option("--seed", default=0, show_default=True, help="Seed of the background's random regions.")
@click.option("--plot", metavar="FILE", help="Draw each pattern's mean profile as .png, .svg or .pdf.")
@options.engine
def command(quiet: bool, **arguments: Any) -> None:
    """Label regions with their nucleosome pattern."""
    print_summary(_format_summary(genoscan.label(progress=not quiet, **arguments)), quiet)


def _format_summary(summary: Any) -> Iterator[str]:
    regions, background = summary["regions"], summary["background"]
    yield f"Labeled {regions:,} regions of {format_throughput(summary)}."
    yield from format_input_notes(summary)
    yield f"Background: mean coverage {background['mean']:.4g} in {background['regions']:,} random regions."
    counts = summary["patterns"].items()
    yield "Patterns: " + ", ".join(f"{name} {count:,} ({count / max(regions, 1):.1%})" for name, count in counts) + "."
    if left_out := [
        f"{count:,} {_REASON_DESCRIPTIONS[reason]}" for reason, count in summary["left_out"].items() if count
    ]:
        yield f"Left out: {', '.join(left_out)}."
    for pair in summary["agreement"]:
        if pair["same"] is not None:
            kappa = "undefined" if pair["kappa"] is None else f"{pair['kappa']:.2f}"
            yield f"Each alone, {' and '.join(pair['files'])} agree on {pair['same']:.1%} of labels (kappa {kappa})."
