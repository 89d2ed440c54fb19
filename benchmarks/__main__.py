"""Runs the benchmarks, and can rewrite the figures of docs/benchmarks.md and README.md from their rows."""

import json
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.harness import Bench, Row
from benchmarks.report import write_report

TOPICS = {
    "tracks": "Tracks",
    "formats": "Models and formats",
    "scaling": "Scaling, inputs and start-up",
    "cluster": "Cluster",
    "forest": "Forests",
    "structures": "Structures",
    "regions": "Enrichment and profiles",
    "promoters": "Promoters",
    "variants": "Variants",
    "predict": "Sequences",
    "label": "Labels",
    "training": "Training",
    "browser": "Browsers",
}


@click.command()
@click.argument("topics", nargs=-1, type=click.Choice(list(TOPICS)))
@click.option("--work", type=Path, default=Path(__file__).parent / "work", help="For genomes and results: 25 GB.")
@click.option("--report", is_flag=True, help="Then rewrite the documented figures from the rows of all topics.")
def main(topics: tuple[str, ...], work: Path, report: bool) -> None:
    """Run the TOPICS (all by default). Each one's rows are saved in the work directory."""
    work.mkdir(parents=True, exist_ok=True)
    for topic in topics or TOPICS:
        with TemporaryDirectory(dir=work) as scratch:
            bench = Bench(work.resolve(), Path(scratch).resolve(), TOPICS[topic])
            import_module(f"benchmarks.{topic}").run(bench)
        (work / f"{topic}.json").write_text(json.dumps(bench.rows, indent=1))
    if report:
        write_report([Row(*row) for topic in TOPICS for row in json.loads((work / f"{topic}.json").read_text())])


main()
