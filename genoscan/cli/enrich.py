from collections.abc import Iterator
from typing import Any

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.feature_options import add_feature_options
from genoscan.cli.messages import format_input_notes, format_model_notes, print_summary

_UNTESTED_CAUSES = {
    "too_long": "are longer than 1 Mb",
    "without_known_base": "have no known base",
    "without_background": "have no window of their composition elsewhere in the genome",
}


@click.command("enrich")
@options.genome
@click.option("--sites", required=True, metavar="FILE", help="The regions to test: BED, narrowPeak, GTF or GFF3.")
@click.option(
    "-o",
    "--output",
    multiple=True,
    required=True,
    metavar="TABLE",
    help="A row for each feature, as .tsv, .csv, .parquet, or - for TSV on standard output. Repeatable.",
)
@add_feature_options()
@options.engine
def command(quiet: bool, **arguments: Any) -> None:
    """Test regions for more sites than composition explains."""
    table = genoscan.enrich(progress=not quiet, **arguments)
    print_summary(_format_summary(genoscan.summary_of(table)), quiet)


def format_untested(untested: dict[str, int]) -> Iterator[str]:
    for cause, count in untested.items():
        if count:
            yield f"Regions not tested because they {_UNTESTED_CAUSES[cause]}: {count:,}."


def format_test(observed: int, expected: float, fold: float | None, low: float, high: float, p_value: float) -> str:
    estimate = "no fold" if fold is None else f"{fold:.2f}-fold (95% interval {low:.2f} to {high:.2f})"
    return f"{observed:,} observed, {expected:,.1f} expected; {estimate}, p = {p_value:.2g}"


def _format_summary(summary: Any) -> Iterator[str]:
    yield (
        f"Tested {summary['tested_count']:,} of {summary['region_count']:,} regions "
        f"({summary['site_count']:,} before merging overlaps) in {summary['seconds']:.2f} s."
    )
    yield from format_input_notes(summary)
    if summary["empty_site_count"]:
        yield f"Rows left out because their length is 0: {summary['empty_site_count']:,}."
    yield from format_untested(summary["untested"])
    for row in summary["features"]:
        values = (row[key] for key in ("observed", "expected", "fold", "fold_low", "fold_high", "p_value"))
        yield f"Regions with {row['feature']}: {format_test(*values)}."
        if row["feature"] in summary["models"]:
            yield from format_model_notes(summary["models"][row["feature"]])
