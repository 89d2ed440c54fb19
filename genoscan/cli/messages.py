"""The closing summary on standard error."""

from collections.abc import Iterable, Iterator
from typing import Any

import click

_METRIC_TITLES = {
    "roc_auc": "ROC AUC",
    "accuracy": "accuracy",
    "mcc": "MCC",
    "pearson": "Pearson",
    "spearman": "Spearman",
}


def print_summary(lines: Iterable[str], quiet: bool) -> None:
    if not quiet:
        click.echo("\n".join(lines), err=True)


def format_model_notes(model: Any) -> Iterator[str]:
    if model["organism"]:
        yield f"The model was trained on {model['organism']}."
    if model.get("caveat"):
        yield model["caveat"]


def format_throughput(summary: Any) -> str:
    """The rate leaves out the time that was spent compiling."""
    bases, compile_seconds = summary["bases"], summary.get("compile_seconds", 0)
    seconds = summary["seconds"] - compile_seconds
    note = f", after {compile_seconds:.1f} s of compiling" if compile_seconds else ""
    return f"{bases:,} bases in {seconds:.2f} s ({bases / 1e6 / max(seconds, 0.001):,.1f} Mb/s{note})"


def format_input_notes(summary: Any) -> Iterator[str]:
    """Describe what did not match the genome exactly, for each input."""
    for source, report in summary.get("inputs", {}).items():
        if renamed := report["renamed_contigs"]:
            name, genome_name = next(iter(renamed.items()))
            others = f", and likewise {len(renamed) - 1:,} more" if len(renamed) > 1 else ""
            yield f"{source}: contig {name} is read as {genome_name}{others}."
        of_rows = f"of {report['rows']:,} rows"
        if count := report["unknown_contig_rows"]:
            names = ", ".join(report["unknown_contigs"])
            yield f"{source}: left out {count:,} {of_rows}, on contigs that the genome lacks ({names})."
        elif names := ", ".join(report["unknown_contigs"]):
            yield f"{source}: left out contigs that the genome lacks ({names})."
        if count := report["past_end_rows"]:
            yield f"{source}: left out {count:,} {of_rows}, which lie past their contig's end."
        if count := report["overhanging_rows"]:
            yield f"{source}: {count:,} {of_rows} extend past their contig's end."
        for name, (length, genome_length) in report["length_mismatches"].items():
            yield f"{source}: set aside {name}, which has {length:,} bases here and {genome_length:,} in the genome."


def format_training_results(dataset_summary: Any, splits: str, metrics_by_algorithm: dict[str, Any]) -> Iterator[str]:
    dropped = "; ".join(f"{count:,} {reason}" for reason, count in dataset_summary["dropped"].items() if count)
    yield f"Used {dataset_summary['rows']:,} rows; dropped {dropped or 'none'}."
    yield f"Test results ({splits}):"
    for name, metrics in metrics_by_algorithm.items():
        results = ", ".join(f"{title} {metrics[key]:.3f}" for key, title in _METRIC_TITLES.items() if key in metrics)
        yield f"  {name}: {results}"
