"""Z-Hunt's prefilter and solver."""

import numpy as np
import pytest

from genoscan.core.alphabet import encode_sequence
from genoscan.structures.zhunt.prefilter import find_candidate_starts
from genoscan.structures.zhunt.solver import solve_windows
from genoscan.structures.zhunt.thermodynamics import build_score_table, compute_linking_difference, find_threshold_index
from tests.helpers import generate_dna
from tests.structures.sequences import generate_repeat_rich_dna


@pytest.mark.parametrize(
    ("min_dinucleotides", "max_dinucleotides"), [(6, 12), (1, 1), (1, 5), (6, 6), (12, 12), (3, 17), (24, 24)]
)
def test_prefilter_keeps_every_hit_at_any_threshold(min_dinucleotides, max_dinucleotides):
    codes = encode_sequence("CG" * 30 + generate_repeat_rich_dna(20_000, seed=8) + generate_dna(5_000) + "GC" * 30)
    indexes, _ = solve_windows(codes, np.arange(len(codes)), min_dinucleotides, max_dinucleotides)
    min_index, max_index = find_threshold_index(1e10), find_threshold_index(0.001)
    # An index that occurs puts some hit exactly on the threshold.
    occurring = np.unique(indexes[(indexes >= min_index) & (indexes <= max_index)])
    for last_index in [min_index, *occurring[:: len(occurring) // 25 + 1].tolist(), max_index]:
        hits = np.flatnonzero((indexes > 0) & (indexes <= last_index))
        assert np.isin(hits, find_candidate_starts(codes, last_index, min_dinucleotides, max_dinucleotides)).all()


def test_prefilter_passes_few_false_positives():
    codes, last_index = encode_sequence(generate_dna(200_000)), find_threshold_index(700)
    indexes, _ = solve_windows(codes, np.arange(len(codes) - 12), 6, 12)
    assert len(find_candidate_starts(codes, last_index, 6, 12)) < 1.5 * np.count_nonzero(indexes <= last_index)


@pytest.mark.parametrize(
    ("window", "linking", "score"),
    [
        ("CG" * 12, 13.737, 4.108495e8),
        ("CG" * 6, 16.758, 9.413342e5),
        ("CA" * 12, 19.443, 1.149527e4),
        ("TG" * 6, 21.694, 583.4285),
        ("TA" * 12, 27.815, 4.007825),
        ("A" * 24, 40.103, 6.108092e-5),
    ],
)
def test_solver_reproduces_known_windows(window, linking, score):
    indexes, _ = solve_windows(encode_sequence(window), np.arange(1), 6, 12)
    assert compute_linking_difference(indexes)[0] == pytest.approx(linking, abs=0.0005)
    assert build_score_table()[indexes[0]] == pytest.approx(score, rel=1e-6)
