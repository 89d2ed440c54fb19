"""Estimators fitted to naively counted features, whose own predictions are the reference."""

import numpy as np

import genoscan
from tests.features.naive import count_naive_features
from tests.helpers import generate_dna, reverse_complement, write_fasta

LIGHTGBM_OPTIONS = {"verbosity": -1, "n_jobs": 1, "min_child_samples": 2}
ZONED_FEATURES = [
    {"k": 2, "symmetric": True, "zone": [0, 20]},
    {"k": 2, "symmetric": True, "zone": [20, 40]},
    {"k": 2, "symmetric": True, "zone": [33, 53]},
    {"k": 1, "zone": [25, 45]},
    {"k": 3, "zone": [25, 45]},
    {"kmers": ["AAAAAAAA", "ACGTACGT"], "zone": [5, 60]},
    {"gc": True, "zone": [1, 31]},
    {"gc": True},
]


def generate_mixed_dna(part_count, seed=0):
    """Parts of 300 bases that differ in composition, so that counts range widely."""
    alphabets = ["ACGT", "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAACGT", "ACGTGGCC", "ACGTAT", "A"]
    return "".join(generate_dna(300, seed + part, alphabets[part % len(alphabets)]) for part in range(part_count))


def count_naive_matrix(features, sequences):
    return np.array([count_naive_features(features, sequence) for sequence in sequences], np.float64)


def split_windows(sequence, window, step):
    return [sequence[start : start + window] for start in range(0, len(sequence) - window + 1, step)]


def generate_training_data(features, window, row_count=400):
    """The target depends on every column, with enough noise for trees to grow deep."""
    dna, generator = generate_mixed_dna(30, seed=100), np.random.default_rng(0)
    starts = generator.integers(len(dna) - window, size=row_count)
    matrix = count_naive_matrix(features, [dna[start : start + window] for start in starts])
    signal = (matrix / (matrix.std(axis=0) + 1e-9)) @ generator.normal(size=matrix.shape[1])
    return matrix, (signal - np.median(signal)) / signal.std() + generator.normal(size=row_count)


def fit_estimator(estimator, features, window, row_count=400):
    matrix, target = generate_training_data(features, window, row_count)
    return estimator.fit(matrix, target > 0 if hasattr(estimator, "predict_proba") else target)


def predict_expected(estimator, features, sequences, both_strands=False):
    def predict_strand(strand):
        matrix = count_naive_matrix(features, strand)
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(matrix)[:, 1]
        return estimator.predict(matrix)

    if both_strands:
        return (predict_strand(sequences) + predict_strand(list(map(reverse_complement, sequences)))) / 2
    return predict_strand(sequences)


def scan_sequence(directory, model, sequence, **options):
    genome = write_fasta(directory / "g.fa", {"a": sequence})
    return genoscan.scan(genome, model=model, **options)["score"].to_numpy()
