"""The accuracy tables of docs/nucleosomes.md: `python -m benchmarks.nucleosomes`."""

import gzip
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pandas as pd
import pyfaidx
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

import genoscan
from benchmarks import genomes
from genoscan.features.counting import count_features
from genoscan.training.metrics import compute_pearson

HELD_OUT = ["chrII", "chrVII", "chrXI", "chrXVI"]
CONTEXT_LENGTH = 1000  # the longest window; every scorer is measured on the rows that have it
NUCLEOSOME_LENGTH = 147
FIBERSEQ_STEP = 10
# The pattern models score dips, so their sign is reversed against occupancy.
OCCUPANCY_SIGNS = {
    "nucleosome-occupancy": 1,
    "nucleosome-pattern": -1,
    "nucleosome-occupancy-yeast": 1,
    "nucleosome-pattern-yeast": -1,
    "G+C": 1,
}


class TestSet(NamedTuple):
    title: str
    contigs: dict[str, str]
    rows: pd.DataFrame  # chrom, center (0-based), and a target that increases with occupancy
    compute_metric: Callable[[NDArray, NDArray], float]


def read_contigs(path: Path) -> dict[str, str]:
    with pyfaidx.Fasta(str(path), sequence_always_upper=True) as fasta:
        return {record.name.removeprefix("chr"): str(record) for record in fasta}


def select_rows(table: pd.DataFrame, center: pd.Series, target: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"chrom": table["chrom"].str.removeprefix("chr"), "center": center, "target": target})


def load_yeast_sets(data: Path, genome: Path) -> Iterator[TestSet]:
    contigs = read_contigs(genome)
    table = pd.read_table(data / "yeast" / "in_vitro_occupancy.tsv.gz")
    table = table[table["chrom"].isin(HELD_OUT)]
    rows = select_rows(table, table["pos"], np.log2(table["occupancy_over_mean"]))
    yield TestSet("yeast in vitro, r", contigs, rows, compute_pearson)

    coverage = [data / "yeast" / f"mnase_{replicate}.bw" for replicate in (1, 2)]
    tiles = genoscan.label(genome, coverage=coverage, tile=30).drop_columns("sequence").to_pandas()
    tiles = tiles[tiles["chrom"].isin(HELD_OUT)].astype({"chrom": str})
    centers = (tiles["start"] + tiles["end"]) // 2
    yield TestSet("yeast in vivo, r", contigs, select_rows(tiles, centers, tiles["occupancy"]), compute_pearson)
    yield TestSet("yeast in vivo dips, AUC", contigs, select_rows(tiles, centers, 1 - tiles["label"]), roc_auc_score)


def load_transfer_sets(data: Path, work: Path) -> Iterator[TestSet]:
    directory = data / "nucleosome_transfer"
    for species, table_name, genome in (
        ("human", "guo2014_human_hg19_chr20", genomes.get_genome("chr20", work)),
        ("fly", "guo2014_fly_dm3_chr2R", genomes.get_genome("chr2R", work)),
        ("mouse", "mouse_h3_vs_shifted_mm9_chr8", genomes.get_genome("chr8", work)),
    ):
        table = pd.read_table(directory / f"{table_name}.tsv.gz")
        rows = select_rows(table, table["centre"], table["label"])
        yield TestSet(f"{species}, AUC", read_contigs(genome), rows, roc_auc_score)

    loci = work / "fiberseq_loci.fa"
    loci.write_bytes(gzip.decompress((directory / "fiberseq_loci_hg38.fa.gz").read_bytes()))
    contigs, arrays, parts = read_contigs(loci), np.load(directory / "fiberseq_loci_hg38.npz"), []
    for name, sequence in contigs.items():
        centers = np.arange(0, len(sequence), FIBERSEQ_STEP)
        occupancy = arrays[f"chr{name}.occupancy"][centers].astype(float)
        parts.append(pd.DataFrame({"chrom": name, "center": centers, "target": occupancy}))
    yield TestSet("human Fiber-seq, r", contigs, pd.concat(parts).dropna(), compute_pearson)


def score_centers(name: str, contexts: list[str]) -> NDArray[np.floating]:
    model = None if name == "G+C" else genoscan.load_model(name)
    window = model.window if model else NUCLEOSOME_LENGTH
    start = CONTEXT_LENGTH // 2 - window // 2
    windows = [context[start : start + window] for context in contexts]
    return model.predict(windows) if model else count_features([{"gc": True}], windows)[:, 0]


def measure_scorers(test_set: TestSet) -> dict[str, str]:
    flank = CONTEXT_LENGTH // 2
    contexts, target = [], []
    for chrom, center, value in test_set.rows.itertuples(index=False):
        context = test_set.contigs[chrom][max(center - flank, 0) : center + flank]
        if len(context) == CONTEXT_LENGTH and "N" not in context:
            contexts.append(context)
            target.append(value)
    cells = {}
    for name, sign in OCCUPANCY_SIGNS.items():
        cells[name] = f"{test_set.compute_metric(np.array(target), sign * score_centers(name, contexts)):.3f}"
    return cells | {"rows": f"{len(target):,} of {len(test_set.rows):,}"}


@click.command()
@click.option("--work", type=Path, default=Path(__file__).parent / "work", help="The directory that keeps the genomes.")
def main(work: Path) -> None:
    """Print each nucleosome model's accuracy, and that of G+C, on every data set."""
    work.mkdir(parents=True, exist_ok=True)
    data = genomes.get_data_directory()
    header = ["data set", *OCCUPANCY_SIGNS, "rows"]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for test_sets in load_yeast_sets(data, genomes.get_genome("yeast", work)), load_transfer_sets(data, work):
        for test_set in test_sets:
            print(f"| {' | '.join([test_set.title, *measure_scorers(test_set).values()])} |", flush=True)


if __name__ == "__main__":
    main()
