from collections.abc import Iterator
from typing import Any

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.enrich import format_test, format_untested
from genoscan.cli.messages import format_input_notes, format_model_notes, print_summary


@click.command("promoters")
@options.genome
@click.option("--genes", required=True, metavar="GTF|GFF3|BED", help="The annotation, plain or compressed.")
@click.option(
    "-o",
    "--output",
    multiple=True,
    required=True,
    metavar="OUT",
    help="The elements as .tsv, .csv, .parquet, .bed, or - for TSV on standard output. Repeatable.",
)
@click.option("--upstream", type=int, default=500, show_default=True, help="Bases before a transcription start.")
@click.option("--downstream", type=int, default=0, show_default=True, help="Bases from a transcription start on.")
@click.option("--motif", metavar="IUPAC", help="Keep the segments near this motif, on either strand.")
@click.option("--motif-gap", type=int, default=20, show_default=True, help="Maximum bases between segment and motif.")
@options.model
@options.segments
@options.direction
@click.option(
    "--background",
    type=bool,
    default=True,
    metavar="on|off",
    help="Compare with the rest of the genome; off, or 0, reads only the promoters.  [default: on]",
)
@click.option("--plot", metavar="FILE", help="Draw the scores around the starts (.png, .svg or .pdf).")
@options.run
def command(quiet: bool, **arguments: Any) -> None:
    """List segments in promoters; test their enrichment."""
    table = genoscan.promoters(progress=not quiet, **arguments)
    print_summary(_format_summary(genoscan.summary_of(table)), quiet)


def _format_summary(summary: Any) -> Iterator[str]:
    yield f"Searched {summary['promoters']:,} promoters with {summary['model']['name']} in {summary['seconds']:.2f} s."
    yield from format_model_notes(summary["model"])
    yield from format_input_notes(summary)
    if count := summary["transcripts_left_out"]["without_strand"]:
        yield f"Left out {count:,} of {summary['transcripts']:,} transcripts: they have no strand."
    yield f"Elements: {summary['elements']:,}. Genes with one: {summary['genes_with_element']:,}."
    if not (test := summary["enrichment"]):
        return
    element_fraction = (
        "" if test["compared_element_fraction"] is None else f" ({test['compared_element_fraction']:.1%})"
    )
    yield (
        f"Tested {test['compared_promoters']:,} of {test['eligible_promoters']:,} promoters "
        f"({test['compared_promoter_fraction']:.1%}), as {test['tested_count']:,} disjoint regions, which hold "
        f"{test['compared_elements']:,} of {summary['elements']:,} elements{element_fraction}."
    )
    yield from format_untested(test["untested"])
    if test["tested_count"]:
        low, high = test["interval"]
        result = format_test(test["found"], test["expected"], test["fold"], low, high, test["p"])
        yield f"Regions with an element: {result}."
