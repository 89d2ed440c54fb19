"""The figures of docs/a-b-dna.md that `genoscan evaluate` does not print.

python -m benchmarks.a_form [structures] [genomes] [cross-validation]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn import metrics

import genoscan
from benchmarks import genomes
from genoscan.core.intervals import Intervals, find_overlaps, merge_intervals
from genoscan.core.sequences import gather_sequences
from genoscan.formats.table_reader import read_table
from genoscan.genome.reference import open_genome
from genoscan.training.cross_validation import CrossValidationResult, run_cross_validation
from genoscan.training.dataset import load_dataset
from genoscan.training.learners import create_learners
from genoscan.training.recipe import load_recipe
from genoscan.training.splits import plan_outer_splits

RESAMPLE_COUNT = 2000
REPEAT_COUNT = 10
SAMPLED_WINDOW_COUNT = 200_000


def _read_labeled_table(name: str) -> tuple[pa.Table, NDArray[np.bool_]]:
    table = read_table(genomes.get_data_directory() / "a_b_dna" / name, ["sequence", "label"])
    return table, table["label"].cast(pa.int8()).to_numpy() == 1


def _predict_scores(sequences: list[str], model: str | genoscan.Model) -> NDArray:
    return genoscan.predict(sequences, model=model)["score"].to_numpy()


def _compute_predictors(sequences: list[str]) -> dict[str, NDArray]:
    """Return each predictor's values; higher means A-form."""
    counts = genoscan.count_features([{"gc": True}, {"kmers": ["GG"], "symmetric": True}], sequences)
    step_counts = np.array([len(sequence) - 1 for sequence in sequences])
    return {
        "a-form": _predict_scores(sequences, "a-form"),
        "a-form-energy": -_predict_scores(sequences, "a-form-energy"),
        "G+C": counts[:, 0],
        "share of GG/CC steps": counts[:, 1] / step_counts,
    }


def _compute_auc(labels: NDArray[np.bool_], scores: NDArray) -> float:
    """The Mann-Whitney form, without the input checks that make scikit-learn's call slow in a loop."""
    positive_count, negative_count = labels.sum(), (~labels).sum()
    rank_excess = rankdata(scores)[labels].sum() - positive_count * (positive_count + 1) / 2
    return rank_excess / (positive_count * negative_count)


def _resample_groups(labels: NDArray[np.bool_], groups: NDArray) -> list[NDArray]:
    """Return the rows of bootstrap samples of whole groups. A sample that lacks a class is drawn again."""
    group_rows = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    generator, samples = np.random.default_rng(0), []
    while len(samples) < RESAMPLE_COUNT:
        indexes = generator.integers(len(group_rows), size=len(group_rows))
        rows = np.concatenate([group_rows[index] for index in indexes])
        if labels[rows].any() and not labels[rows].all():
            samples.append(rows)
    return samples


def _print_auc_intervals(title: str, table: pa.Table, labels: NDArray[np.bool_], groups: NDArray) -> None:
    print(f"{title}: {len(labels):,} rows, {labels.sum()} A, {len(np.unique(groups))} groups")
    samples = _resample_groups(labels, groups)
    sample_aucs = {}
    for name, scores in _compute_predictors(table["sequence"].to_pylist()).items():
        sample_aucs[name] = np.array([_compute_auc(labels[rows], scores[rows]) for rows in samples])
        low, high = np.percentile(sample_aucs[name], [2.5, 97.5])
        lead_low, lead_high = np.percentile(sample_aucs["a-form"] - sample_aucs[name], [2.5, 97.5])
        print(
            f"  {name}: AUC {metrics.roc_auc_score(labels, scores):.2f} ({low:.2f} to {high:.2f}); "
            f"a-form's lead {lead_low:.2f} to {lead_high:.2f}"
        )


def print_structure_results() -> None:
    table, labels = _read_labeled_table("pdb2026_oligos.tsv")
    is_new = np.array(table["relation"].to_pylist()) == "new"
    _print_auc_intervals("protein-free duplexes, all", table, labels, np.arange(len(labels)))
    _print_auc_intervals("protein-free duplexes, new", table.filter(is_new), labels[is_new], np.arange(is_new.sum()))
    table, labels = _read_labeled_table("bound_10mers.tsv")
    _print_auc_intervals("protein-bound 10-mers, by family", table, labels, np.array(table["family"].to_pylist()))

    table, labels = _read_labeled_table("left_out_oligos.tsv")
    trimers = read_table(genomes.get_data_directory() / "a_b_dna/t32.tsv", []).rename_columns(["kmer", "value"])
    models = {"a-form": 1, "a-form-energy": -1, genoscan.Model.from_table(trimers, name="trimers"): -1}
    for model, sign in models.items():
        scores = sign * _predict_scores(table["sequence"].to_pylist(), model)
        is_scored = ~np.isnan(scores)
        auc = metrics.roc_auc_score(labels[is_scored], scores[is_scored])
        print(f"left out, {model}: AUC {auc:.2f} on {is_scored.sum()} oligos, {labels[is_scored].sum()} A")


def _read_intervals(path: Path) -> Intervals:
    rows = np.loadtxt(path, str, usecols=(0, 1, 2), ndmin=2)
    contig = np.unique(rows[:, 0], return_inverse=True)[1]
    return Intervals(contig, rows[:, 1].astype(np.int64), rows[:, 2].astype(np.int64))


def _print_segment_overlaps(path: Path, directory: Path) -> None:
    """`path` has one contig, and `directory` its segments. The control is each segment 10 kb further on."""
    genoscan.find(path, directory / "g4hunter.bed", structure="g4hunter")
    segments = _read_intervals(directory / "a-form.bed")
    shifted = segments.replace(start=segments.start + 10_000, end=segments.end + 10_000)
    for name in "g4hunter", "a-form-energy":
        targets = merge_intervals(_read_intervals(directory / f"{name}.bed"))
        share, control_share = (find_overlaps(intervals, targets).mean() for intervals in (segments, shifted))
        print(f"  a-form segments that overlap {name}: {share:.1%} (shifted by 10 kb: {control_share:.1%})")


def _print_gc_correlation(path: Path) -> None:
    with open_genome(path) as genome:
        codes = genome.read_codes(0, 0, genome.lengths[0])
    starts = np.random.default_rng(0).integers(len(codes) - 10, size=SAMPLED_WINDOW_COUNT)
    windows = gather_sequences(codes, starts, np.full(len(starts), 10))
    windows = windows.take(np.flatnonzero(~windows.has_unknown))
    scores, gc = genoscan.load_model("a-form").predict(windows), genoscan.count_features([{"gc": True}], windows)[:, 0]
    print(f"  first contig: r with G+C {np.corrcoef(scores, gc)[0, 1]:.2f}; {(scores >= 0.5).mean():.1%} reach 0.5")


def print_genome_results() -> None:
    with TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        paths = {"chr8": genomes.get_data_directory() / "mouse/mm9_chr8.fa.gz"}
        paths |= {name: genomes.get_genome(name, directory) for name in ("chr20", "chr2R", "yeast")}
        for name, path in paths.items():
            print(name)
            for model in "a-form", "a-form-energy":
                summary = genoscan.scan(path, directory / f"{model}.bed", model=model)
                share = summary["segment_bases"] / summary["windows_scored"]
                print(f"  {model}: {summary['segments']:,} segments cover {share:.2%} of the scored bases")
            if name in ("chr8", "chr20"):
                _print_segment_overlaps(path, directory)
            _print_gc_correlation(path)


def _cross_validate(recipe_name: str) -> CrossValidationResult:
    """Run LightGBM on the repeated folds that the seed gives, which are the same for both recipes."""
    recipe = load_recipe(recipe_name)
    recipe = replace(recipe, splits=replace(recipe.splits, repeats=REPEAT_COUNT))
    dataset = load_dataset(genomes.get_data_directory() / "a_b_dna/oligos.tsv", recipe)
    plan, learners = plan_outer_splits(dataset, recipe), create_learners(dataset, recipe, ["lightgbm"])
    return run_cross_validation(dataset, recipe, plan, learners, threads=2, progress=True)


def _print_fold_metrics(name: str, result: CrossValidationResult) -> None:
    rows = []
    for fold in result.fold_results["lightgbm"]:
        labels, scores = result.dataset.target[fold.split.test], fold.scores
        rows.append(
            {
                "ROC AUC": metrics.roc_auc_score(labels, scores),
                "MCC at 0.5": metrics.matthews_corrcoef(labels, scores >= 0.5),
                "MCC at the recipe's threshold": fold.metrics["mcc"],
                "Brier score": metrics.brier_score_loss(labels, scores),
                "log loss": metrics.log_loss(labels, scores),
                "scores under 0.01 or over 0.99": (abs(scores - 0.5) > 0.49).mean(),
            }
        )
    print(name)
    for title in rows[0]:
        values = [row[title] for row in rows]
        print(f"  {title} {np.mean(values):.3f} (SD {np.std(values):.3f})")


def _print_subset_metrics(result: CrossValidationResult) -> None:
    sequences, (rows, scores) = result.dataset.sequences, result.pool_scores(result.learners[0])
    subsets = {f"{length} bases": sequences.lengths == length for length in np.unique(sequences.lengths)}
    is_mismatch = sequences.codes != sequences.reverse_complement().codes
    subsets["not palindromes"] = np.logical_or.reduceat(is_mismatch, sequences.offsets[:-1])
    for title, is_member in subsets.items():
        labels, subset_scores = result.dataset.target[rows][is_member[rows]], scores[is_member[rows]]
        auc = f"{metrics.roc_auc_score(labels, subset_scores):.3f}" if np.ptp(labels) else "none"
        a_form_count, accuracy = result.dataset.target[is_member].sum(), ((subset_scores >= 0.5) == labels).mean()
        print(f"{title}: {is_member.sum()} oligos, {a_form_count:.0f} A, AUC {auc}, accuracy {accuracy:.3f}")


def print_cross_validation_results() -> None:
    _print_fold_metrics("gupta2021", _cross_validate("gupta2021"))
    result = _cross_validate("a-form")
    _print_fold_metrics("a-form", result)
    _print_subset_metrics(result)


SECTIONS = {
    "structures": print_structure_results,
    "genomes": print_genome_results,
    "cross-validation": print_cross_validation_results,
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
