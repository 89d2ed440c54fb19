from typing import Any

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.messages import format_input_notes, print_summary


@click.command("hub")
@click.argument("genome")
@click.argument("tracks", metavar="TRACK...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="DIR", help="The directory to write or replace.")
@click.option("--assembly", metavar="NAME", help="UCSC's name for the genome.  [default: carry it in the hub, as 2bit]")
@click.option("--email", default="unknown", help="The contact that the hub names.")
@options.aliases
@options.quiet
def command(quiet: bool, **arguments: Any) -> None:
    """Write a UCSC track hub and an IGV session.

    Tracks are those that `view` takes.
    """
    summary = genoscan.hub(**arguments)
    lines = list(format_input_notes(summary))
    lines += [f"Left out {label}: it has no row." for label in summary["left_out"]]
    lines.append(f"UCSC: put the directory on a web server and give the browser the address of {summary['hub']}.")
    print_summary([*lines, f"IGV: open {summary['session']}."], quiet)
