from collections.abc import Iterator
from typing import Any

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.feature_options import add_feature_options
from genoscan.cli.messages import format_input_notes, format_model_notes, print_summary

_REASON_DESCRIPTIONS = {
    "unknown_contig": "on contigs that the genome lacks",
    "past_contig_end": "past a contig's end",
    "contig_length": "on contigs of another length",
    "ref_mismatch": "whose REF differs from the genome",
    "symbolic": "symbolic or *",
    "no_change": "missing or equal to REF",
    "beside_n": "with or beside N",
}


@click.command("variants")
@options.genome
@click.option("--vcf", required=True, metavar="FILE", help="The variants, plain or compressed; - is standard input.")
@click.option(
    "-o", "--output", required=True, metavar="TABLE", help="A .tsv, .csv or .parquet file, or - for standard output."
)
@click.option("--min-delta", type=float, help="Keep the rows that change by this much, or are gained or lost.")
@add_feature_options("max_gap", "step")
@options.engine
def command(quiet: bool, **arguments: Any) -> None:
    """Find the variants that change a score, or make or break a structure."""
    print_summary(_format_summary(genoscan.variants(progress=not quiet, **arguments)), quiet)


def _format_summary(summary: Any) -> Iterator[str]:
    yield f"Compared {summary['scored']:,} of {summary['alleles']:,} alleles in {summary['seconds']:.2f} s."
    yield from format_input_notes(summary)
    if left_out := [f"{count:,} {_REASON_DESCRIPTIONS[key]}" for key, count in summary["left_out"].items() if count]:
        yield f"Left out: {', '.join(left_out)}."
    for name, counts in summary["effects"].items():
        unscored = f"; {counts['beside_n']:,} more have N in a window" if counts["beside_n"] else ""
        changes = f"{counts['gained']:,} gained, {counts['lost']:,} lost, {counts['changed']:,} changed"
        yield f"{name}: {changes}, {counts['none']:,} unchanged{unscored}."
    for model in summary["models"]:
        yield from format_model_notes(model)
