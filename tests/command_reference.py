"""Writes docs/commands.md from the commands' own help."""

import click

from genoscan.cli.main import cli
from tests.helpers import ROOT

PAGE = ROOT / "docs" / "commands.md"


def build_reference():
    parent = click.Context(cli, info_name="genoscan", terminal_width=110, **cli.context_settings)
    sections = ["# Commands\n\nGenerated from `genoscan COMMAND --help`.\n"]
    for name in cli.list_commands(parent):
        text = click.Context(cli.get_command(parent, name), parent, name).get_help()
        sections.append(f"## {name}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(build_reference())
