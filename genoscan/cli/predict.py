from collections.abc import Iterator
from typing import Any

import click
from click.core import ParameterSource

import genoscan
from genoscan.cli import options
from genoscan.cli.feature_options import add_feature_options
from genoscan.cli.messages import format_input_notes, format_model_notes, print_summary

_COUNT_DESCRIPTIONS = {
    "scored_by_windows": "scored as the mean of several windows",
    "unscored_for_length": "with no score: the model is not valid for their length, or they are not on the genome",
    "unscored_for_letters": "with no score: they hold another letter than A, C, G, T or U, or a k-mer with no value",
}


@click.command("predict")
@click.argument("sequences", nargs=-1, metavar="[SEQUENCE]...")
@click.option("--input", metavar="FILE", help="FASTA, a table with a column `sequence`, or one sequence a line.")
@click.option("--genome", multiple=True, metavar="GENOME", help="The genome that --sites lie on. Repeatable.")
@click.option("--sites", metavar="FILE", help="Score these intervals.")
@options.model
@click.option("--explain", is_flag=True, help="Add each feature's SHAP value, the base value and the margin.")
@click.option(
    "-o", "--output", default="-", metavar="OUT", help="A .tsv, .csv or .parquet.  [default: standard output]"
)
@add_feature_options("model", "max_gap", "direction", "step")
@options.engine
def command(sequences: tuple[str, ...], quiet: bool, **arguments: Any) -> None:
    """Score sequences or sites, or search each for a structure."""
    if click.get_current_context().get_parameter_source("model") is ParameterSource.DEFAULT:
        del arguments["model"]  # the default applies only without --structure
    summary = genoscan.predict(sequences or None, progress=not quiet, **arguments)
    print_summary(_format_summary(summary), quiet)


def _format_summary(summary: Any) -> Iterator[str]:
    for name, count in summary.get("sequences_with_site", {}).items():
        yield f"{name}: a site in {count:,} of {summary['sequences']:,}."
    if "model" not in summary and (count := summary["unscored_for_length"]):
        yield f"{count:,} not searched by g4hunter: they are shorter than its window; lower --window."
    if "model" in summary:
        scored_count = summary["scored_whole"] + summary["scored_by_windows"]
        yield f"Scored {scored_count:,} of {summary['sequences']:,} with {summary['model']['name']}."
        yield from (f"{summary[key]:,} {text}." for key, text in _COUNT_DESCRIPTIONS.items() if summary[key])
        yield from format_model_notes(summary["model"])
    yield from format_input_notes(summary)
