"""`train` and `evaluate`: the 192 oligos, and the yeast genome in tiles."""

import tomllib
from collections import Counter
from itertools import product

import lightgbm
import numpy as np
from pyarrow import parquet

import genoscan
from benchmarks.harness import Bench

SINGLE_FIT_RECIPE = """
features = "kmers81"
splits.held_out = ["chrII"]
algorithms.lightgbm = { n_estimators = 200, num_leaves = 31 }
"""
SITE_COUNT = 3_000  # about as many as yeast has G4Hunter sites
KMERS = ["".join(letters) for k in (2, 3) for letters in product("ACGT", repeat=k)]


def run(bench: Bench) -> None:
    oligos, output_directory = bench.data / "a_b_dna" / "curated_data.csv", bench.scratch / "out"
    for recipe in "gupta2021-published", "gupta2021":
        timing = bench.time_command("evaluate", oligos, "--recipe", recipe, "-o", output_directory)
        bench.record_row(f"`evaluate --recipe {recipe}`", "192 oligos", timing.wall, "s")
    timing = bench.time_call(lambda: genoscan.evaluate(oligos, recipe="gupta2021-published"), 2)
    bench.record_row('`genoscan.evaluate(recipe="gupta2021-published")`, no report', "192 oligos", timing.wall, "s")
    timing = bench.time_command("train", oligos, "--recipe", "a-form", "-o", output_directory / "m.json")
    bench.record_row("`train --recipe a-form` (5,151 fits)", "192 oligos", timing.wall, "s")

    positions = bench.data / "yeast" / "in_vitro_occupancy.tsv.gz"
    arguments = "--genome", bench.get_genome("yeast"), "--recipe", "nucleosome-occupancy"
    timing = bench.time_command("train", positions, *arguments, "-o", output_directory / "m.json")
    job = "`train --genome --recipe nucleosome-occupancy`"
    bench.record_row(job, "107,354 yeast positions", timing.wall, "s", peak_mb=timing.peak_mb)

    tiles, recipe_file = bench.scratch / "tiles.parquet", bench.scratch / "one-fit.toml"
    genoscan.label(bench.get_genome("yeast"), coverage=bench.data / "yeast" / "mnase_1.bw", tile=100, output=tiles)
    recipe_file.write_text(SINGLE_FIT_RECIPE)
    table = parquet.read_table(tiles)
    size = f"{len(table):,} yeast tiles"
    timing = bench.time_command("train", tiles, "--recipe", recipe_file, "-o", output_directory / "m.json")
    bench.record_row("`train`, 200 trees on `kmers81`", size, timing.wall, "s", peak_mb=timing.peak_mb)
    genoscan_timing = bench.time_call(lambda: genoscan.train(table, recipe=tomllib.loads(SINGLE_FIT_RECIPE)), 2)
    baseline_timing = bench.time_call(lambda: _train_with_counter(table), 1)
    rates = len(table) / genoscan_timing.wall, len(table) / baseline_timing.wall
    bench.record_row(
        "`genoscan.train`, 200 trees on `kmers81`", size, rates[0], "rows/s", "`Counter` and LightGBM", rates[1]
    )

    sites = bench.scratch / "sites.parquet"
    parquet.write_table(table.take(np.linspace(0, len(table) - 1, SITE_COUNT).astype(int)), sites)
    timing = bench.time_command("evaluate", sites, "--recipe", "tevanyan2019", "-o", output_directory)
    bench.record_row("`evaluate --recipe tevanyan2019`", f"{SITE_COUNT:,} yeast tiles", timing.wall, "s")


def _train_with_counter(table) -> None:
    """The baseline: a plain script, without curation or a model file."""
    rows = []
    for sequence in table["sequence"].to_pylist():
        counts = Counter(sequence[start : start + k] for k in (2, 3) for start in range(len(sequence) - k + 1))
        rows.append([*(counts[kmer] for kmer in KMERS), (sequence.count("G") + sequence.count("C")) / len(sequence)])
    matrix, labels, is_test = np.array(rows), table["label"].to_numpy(), table["chrom"].to_numpy() == "chrII"
    booster = lightgbm.LGBMClassifier(n_estimators=200, num_leaves=31, verbosity=-1)
    booster.fit(matrix[~is_test], labels[~is_test]).predict_proba(matrix[is_test])
