"""Generated training tables, and recipes that fit them quickly."""

import numpy as np
import pyarrow as pa

import genoscan
from tests.helpers import generate_dna

QUICK = {"features": "steps", "splits": {"folds": 3}, "algorithms": {"lightgbm": {"n_estimators": 15, "num_leaves": 4}}}
QUICK_TOML = 'features = "steps"\n[splits]\nfolds = 3\n[algorithms.lightgbm]\nn_estimators = 15\nnum_leaves = 4\n'


def generate_table(row_count=240, length=40, chromosomes=0):
    """The label and the value follow the count of AA and TT steps, with noise."""
    bases = generate_dna(row_count * length)
    sequences = [bases[start : start + length] for start in range(0, len(bases), length)]
    step_counts = np.array([count_aa_steps(sequence) for sequence in sequences])
    value = step_counts + np.random.default_rng(1).normal(0, 1, row_count)
    columns = {"sequence": sequences, "label": (value > np.quantile(value, 0.65)).astype(int), "value": value}
    if chromosomes:
        columns["chrom"] = [f"chr{row % chromosomes}" for row in range(row_count)]
    return pa.table(columns)


def count_aa_steps(sequence):
    return sum(sequence[start : start + 2] in ("AA", "TT") for start in range(len(sequence)))


def set_column(table, name, values):
    return pa.table(table.to_pydict() | {name: values})


def save_table(path, table, delimiter="\t"):
    lines = [table.column_names, *(row.values() for row in table.to_pylist())]
    path.write_text("".join(delimiter.join(map(str, line)) + "\n" for line in lines))
    return path


def evaluate_means(table, recipe, **options):
    return genoscan.summary_of(genoscan.evaluate(table, recipe=recipe, **options))["metrics"]
