"""Options that several commands share. Their names are those of the Python functions' parameters."""

import logging
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]


def _combine_options(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _enable_logging(_context: click.Context, _option: click.Parameter, is_verbose: bool) -> None:
    if is_verbose:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("genoscan").setLevel(logging.INFO)


def _select_single_model(context: click.Context, option: click.Parameter, models: tuple[str, ...]) -> str:
    """Other commands take several models, so a repeated option must not silently drop one."""
    if len(set(models)) > 1:
        raise click.BadParameter(f"{context.info_name} takes one model; run it once for each")
    return models[0]


verbose = click.option(
    "-v", "--verbose", is_flag=True, expose_value=False, callback=_enable_logging, help="Log each step with its time."
)
genome = click.argument("genome", nargs=-1, required=True)
quiet = click.option("-q", "--quiet", is_flag=True, help="Show no progress and no closing summary.")
threads = click.option("--threads", type=int, help="Threads to use.  [default: the CPUs available]")
chunk_size = click.option(
    "--chunk-size", type=int, metavar="BASES", help="Bases for each task. It never changes a result."
)
summary = click.option("--summary", metavar="FILE.json", help="Write the closing summary as JSON too.")
region = click.option("--region", multiple=True, help="Only this contig or chr1:1,001-2,000 (1-based). Repeatable.")
model = click.option(
    "--model",
    metavar="NAME|FILE",
    default=["a-form"],
    multiple=True,
    callback=_select_single_model,
    help="A shipped model (see `genoscan models`), a model file, or a `kmer, value` table.  [default: a-form]",
)
segments = _combine_options(
    click.option("--threshold", type=float, help="Score that a segment's windows reach.  [default: the model's]"),
    click.option("--min-length", type=int, help="Shortest segment to keep.  [default: the model's]"),
    click.option("--max-gap", type=int, default=0, show_default=True, help="Join windows at most this far apart."),
)
aliases = click.option(
    "--aliases", metavar="FILE", help="Other names of the contigs: UCSC's chromAlias or NCBI's assembly report."
)
engine = _combine_options(
    aliases,
    click.option("--skip-masked", is_flag=True, help="Treat lower-case bases like N."),
    threads,
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    chunk_size,
    summary,
    quiet,
)
run = _combine_options(region, click.option("--regions", metavar="BED", help="Only these intervals."), engine)
direction = click.option(
    "--direction",
    type=click.Choice(["higher", "lower"]),
    help="Whether a segment's windows lie above or below the threshold.  [default: the model's]",
)
recipe = click.option(
    "--recipe", required=True, metavar="NAME|FILE", help="A built-in recipe, such as gupta2021, or a TOML file."
)
