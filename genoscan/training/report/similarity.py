"""Alignment-free similarity of the sequences of a class, from their k-mer frequencies."""

import numpy as np
from scipy.spatial.distance import pdist

from genoscan.core.arrays import Integers
from genoscan.features.counting import count_features
from genoscan.training.dataset import Dataset

MAX_SEQUENCES = 300  # all pairs are compared, so a larger class is sampled


def compute_mean_similarity(dataset: Dataset, rows: Integers, k: int, seed: int) -> float:
    """Return 1 minus the mean Euclidean distance of k-mer frequencies, in units of the largest distance."""
    rows = rows[dataset.sequences.lengths[rows] >= k]
    if len(rows) < 2:
        return float("nan")
    sample = np.sort(np.random.default_rng(seed).permutation(rows)[:MAX_SEQUENCES])
    counts = count_features([{"k": k}], dataset.sequences.take(sample))
    distances = pdist(counts / counts.sum(axis=1, keepdims=True))
    return float(1 - distances.mean() / distances.max()) if distances.any() else 1.0
