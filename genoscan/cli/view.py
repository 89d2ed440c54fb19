from threading import Event
from typing import Any

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.messages import format_input_notes


@click.command("view")
@click.argument("genome")
@click.argument("tracks", metavar="TRACK...", nargs=-1, required=True)
@click.option("--locus", metavar="REGION|NAME", help="Open at chr1:1,001-2,000 or a gene.  [default: at some data]")
@click.option("--port", type=int, default=0, help="Port on 127.0.0.1.  [default: any free one]")
@click.option("--open/--no-open", "open_browser", default=True, show_default=True, help="Open the web browser.")
@options.aliases
def command(**arguments: Any) -> None:
    """Show tracks in a genome browser, offline.

    A TRACK is a bigWig, BED, narrowPeak, GTF or GFF3 file, or a .tsv, .csv or .parquet table of intervals.
    """
    with genoscan.view(**arguments) as viewer:
        for note in format_input_notes({"inputs": viewer.inputs}):
            click.echo(note, err=True)
        click.echo(f"Serving on {viewer.url} (Ctrl-C stops it)", err=True)
        Event().wait()
