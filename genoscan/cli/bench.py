from typing import Any

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.messages import format_throughput, print_summary


@click.command("bench")
@click.argument("genome", nargs=-1)
@click.option("-o", "--output", default="-", metavar="TABLE", help="The timings.  [default: standard output]")
@click.option(
    "--format",
    type=click.Choice(["bw", "parquet", "bedgraph", "bed"]),
    default="bw",
    show_default=True,
    help="What the scan writes, to a scratch file under TMPDIR.",
)
@options.model
@options.region
@options.threads
@options.quiet
def command(quiet: bool, **arguments: Any) -> None:
    """Time a scan by stage and thread count, on GENOME or on 100 Mb of random bases."""
    summary = genoscan.summary_of(genoscan.bench(progress=not quiet, **arguments))
    scanned = f"Scanned {format_throughput(summary)} on {summary['threads']} threads"
    print_summary([f"{scanned}, and wrote {summary['output_bytes'] / 1e6:,.1f} MB."], quiet)
