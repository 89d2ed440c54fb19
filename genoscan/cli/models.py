import json
from collections.abc import Iterator
from typing import Any

import click

import genoscan

_MAX_LISTED_BLOCKS = 3


@click.command("models")
@click.argument("name", required=False, metavar="[NAME|FILE]")
def command(name: str | None) -> None:
    """List the shipped models, or show all that one model states."""
    result = genoscan.models(name)
    lines = _format_entries(result) if isinstance(result, dict) else _format_table(result.to_pylist())
    click.echo("\n".join(lines))


def _format_table(rows: list[dict[str, Any]]) -> Iterator[str]:
    name_width = max(len(row["name"]) for row in rows)
    header = {key: key for key in rows[0]}
    for row in [header, *rows]:
        yield f"{row['name']:<{name_width}}  {row['window']:>6}  {row['step']:>4}  {row['description']}"


def _format_entries(entries: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in entries.items():
        if isinstance(value, dict):
            yield f"{indent}{_format_value(key)}:"
            yield from _format_entries(value, indent + "  ")
        elif key == "features" and isinstance(value, list) and len(value) > _MAX_LISTED_BLOCKS:
            yield f"{indent}features: {len(value)} blocks"
        else:
            yield f"{indent}{_format_value(key)}: {_format_value(value)}"


def _format_value(value: Any) -> str:
    """JSON's escapes keep a file's control characters from the terminal."""
    return value if isinstance(value, str) and value.isprintable() else json.dumps(value)
