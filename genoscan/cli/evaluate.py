from typing import Any

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.messages import format_input_notes, format_training_results, print_summary


@click.command("evaluate")
@click.argument("table")
@options.recipe
@click.option("--folds-column", metavar="NAME", help="Take the outer folds from this column.")
@click.option("-o", "--output", required=True, metavar="DIR", help="The directory for metrics.tsv and report.html.")
@click.option("--genome", metavar="FASTA", help="Read the sequences of the table's positions or intervals from it.")
@options.aliases
@options.threads
@options.quiet
def command(quiet: bool, **arguments: Any) -> None:
    """Cross-validate a recipe on a table and write a report."""
    summary = genoscan.summary_of(genoscan.evaluate(progress=not quiet, **arguments))
    results = format_training_results(summary, summary["splits"], summary["metrics"])
    print_summary([*format_input_notes(summary), *results], quiet)
