from typing import Any

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.messages import format_input_notes, format_training_results, print_summary


@click.command("train")
@click.argument("table")
@options.recipe
@click.option("-o", "--output", required=True, metavar="MODEL.json", help="The model file to write.")
@click.option(
    "--algorithm", metavar="NAME", help="lightgbm, xgboost or random_forest.  [default: the first in the recipe]"
)
@click.option("--genome", metavar="FASTA", help="Read the sequences of the table's positions or intervals from it.")
@options.aliases
@options.threads
@options.quiet
def command(quiet: bool, **arguments: Any) -> None:
    """Fit a model to a table of sequences or coordinates, for scan and predict."""
    model = genoscan.train(progress=not quiet, **arguments)
    metrics_by_algorithm = {model.training["algorithm"]: model.metrics}
    results = format_training_results(model.training, model.metrics["splits"], metrics_by_algorithm)
    print_summary([*format_input_notes(model.training), *results], quiet)
