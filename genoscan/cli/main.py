"""The `genoscan` command, and the only mapping from errors to exit statuses."""

import gc
import os
import sys
import threading
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import NoReturn

import click

import genoscan
from genoscan.cli import options
from genoscan.cli.signals import run_until_signaled
from genoscan.core.errors import QUOTED_PARAMETER

_GC_THRESHOLD = 20_000  # allocations between collections; Python's 700 slows the imports


class LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(genoscan.COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load_command(cmd_name) if cmd_name in genoscan.COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except genoscan.GenoscanError as error:
            error.args = (_render_flags(str(error), _load_command(str(ctx.invoked_subcommand))),)
            raise


@cache
def _load_command(name: str) -> click.Command:
    return options.verbose(import_module(f"genoscan.cli.{name}").command)


def _render_flags(message: str, command: click.Command) -> str:
    """Replace each quoted parameter with the command's flag or argument of that name."""
    flags = {
        parameter.name: max(parameter.opts, key=len)
        if isinstance(parameter, click.Option)
        else parameter.human_readable_name
        for parameter in command.params
    }
    return QUOTED_PARAMETER.sub(lambda match: flags.get(match[1], match[0]), message)


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(genoscan.__version__, prog_name="genoscan")
def cli() -> None:
    """Scan genomes for A-DNA propensity, non-B structures and nucleosome patterns."""


def run_command(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    try:
        cli.main(arguments, "genoscan")
    except SystemExit as system_exit:
        return int(system_exit.code or 0)
    except (genoscan.GenoscanError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        return 2 if isinstance(error, genoscan.OptionError) else 1


class _ImportBlocker:
    """Hides a package that the command does not use, but that another library would import if it is installed."""

    def __init__(self, package: str) -> None:
        self._package = package

    def find_spec(self, name: str, *_: object) -> None:
        if name == self._package:
            raise ModuleNotFoundError(f"this command does not use {name}", name=name)


def main() -> NoReturn:
    # No command does large linear algebra, and OpenBLAS's idle threads spin for a while after import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_GC_THRESHOLD)
    command_name = sys.argv[1] if len(sys.argv) > 1 else None
    if command_name not in {"train", "evaluate"}:
        sys.meta_path.insert(0, _ImportBlocker("pandas"))  # pyarrow imports it, which doubles the start-up time
    if command_name in {"scan", "find", "predict", "variants"}:
        sys.meta_path.insert(0, _ImportBlocker("scipy"))  # Numba's compiler imports it to look for BLAS
    status = run_until_signaled(run_command)
    if status and any(thread.name.startswith("genoscan") for thread in threading.enumerate()):
        os._exit(status)  # all is cleaned up, but Python would wait for a task that is blocked on a pipe
    gc.freeze()  # the last collection would take a tenth of a small run
    sys.exit(status)
