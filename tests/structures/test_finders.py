"""Each finder and rule scorer against its naive reference, through the engine."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genoscan
from genoscan.structures.registry import FINDERS
from tests.helpers import generate_dna, reverse_complement, write_fasta
from tests.structures import naive
from tests.structures.naive_repeats import merge_hits
from tests.structures.sequences import generate_repeat_rich_dna


def build_parameter_strategy(ordered_pair=None, **strategies):
    """`ordered_pair` is two parameters' names and the strategy of their values."""
    if ordered_pair is None:
        return st.fixed_dictionaries(strategies)
    *names, values = ordered_pair
    pairs = st.tuples(values, values).map(lambda pair: dict(zip(names, sorted(pair), strict=True)))
    return st.builds(dict.__or__, pairs, st.fixed_dictionaries(strategies))


ARMS = "min_arm", "max_arm", st.integers(4, 24)
PARAMETERS = {
    "z-dna": build_parameter_strategy(
        ("min_dinucleotides", "max_dinucleotides", st.integers(1, 11)),
        threshold=st.sampled_from([0.001, 0.3, 2, 30, 250, 700, 1e4, 1e6]),
    ),
    "h-dna": build_parameter_strategy(
        ARMS,
        max_spacer=st.integers(0, 20),
        purity=st.sampled_from([0.5, 0.55, 0.8, 0.9, 1]),
        max_mismatch=st.sampled_from([0, 0, 0.1, 0.15, 0.3]),
    ),
    "g4": build_parameter_strategy(min_run=st.integers(2, 5), max_loop=st.integers(1, 14), min_runs=st.integers(2, 6)),
    "g4hunter": build_parameter_strategy(
        threshold=st.sampled_from([0.1, 0.7, 1, 1.2, 1.5, 2.25, 4]), window=st.integers(4, 70)
    ),
    "inverted-repeat": build_parameter_strategy(
        ("min_arm", "max_arm", st.integers(4, 14)),
        max_spacer=st.integers(0, 40),
        long_arm=st.integers(4, 14),
        short_spacer=st.integers(0, 10),
    ),
    "mirror-repeat": build_parameter_strategy(ARMS, max_spacer=st.integers(0, 40)),
    "direct-repeat": build_parameter_strategy(ARMS, max_spacer=st.integers(0, 40)),
    "tandem-repeat": build_parameter_strategy(
        max_period=st.integers(1, 14), min_length=st.integers(4, 45), min_copies=st.integers(2, 6)
    ),
    "a-phased-repeat": build_parameter_strategy(
        ("min_tract_length", "max_tract_length", st.integers(2, 12)), min_tracts=st.integers(2, 4)
    ),
}
SEEDS = st.integers(0, 10**6)
SEQUENCES = st.builds(generate_repeat_rich_dna, st.sampled_from([1, 11, 12, 25, 64, 130, 300]), SEEDS)
GENOMES = st.fixed_dictionaries(
    {"chrB": st.builds(generate_repeat_rich_dna, st.just(400), SEEDS), "chrA": SEQUENCES, "chrC": SEQUENCES}
)
CHUNK_SIZES = st.integers(15, 300) | st.none()
REGIONS = st.lists(st.tuples(st.integers(0, 339), st.integers(1, 60)), max_size=4).map(
    lambda regions: [(start, start + length) for start, length in regions]
)
# With these, sites are longer than the context, and the naive references are quick.
SHORT_CONTEXTS = {
    "z-dna": {"max_dinucleotides": 7, "threshold": 100},
    "h-dna": {"max_arm": 14},
    "inverted-repeat": {"max_arm": 14, "max_spacer": 12},
    "mirror-repeat": {"max_arm": 14, "max_spacer": 12},
    "direct-repeat": {"max_arm": 24},
}
SHORT_CONTEXT_CASES = [
    *(pytest.param(structure, SHORT_CONTEXTS.get(structure, {}), id=structure) for structure in FINDERS),
    pytest.param("h-dna", {"max_arm": 14, "max_spacer": 3, "max_mismatch": 0.1}, id="h-dna-mismatches"),
]


def format_regions(regions):
    return [f"chrB:{start + 1}-{end}" for start, end in regions]


def list_rows(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def find_naive_sites(contigs, structure, **parameters):
    return [
        (chrom, *site)
        for chrom, sequence in contigs.items()
        for site in sorted(naive.FINDERS[structure](sequence.upper(), **parameters))
    ]


def assert_equal_sites(actual, expected):
    assert [site[:4] + site[5:] for site in actual] == [site[:4] + site[5:] for site in expected]
    # Z-Hunt's highest scores are the inverse of a difference that keeps only a few digits.
    np.testing.assert_allclose([site[4] for site in actual], [site[4] for site in expected], rtol=1e-6)


@pytest.mark.parametrize("structure", FINDERS)
@settings(max_examples=30)
@given(data=st.data(), contigs=GENOMES, chunk_size=CHUNK_SIZES, regions=REGIONS)
def test_finder_equals_naive_reference(make_directory, structure, data, contigs, chunk_size, regions):
    parameters = data.draw(PARAMETERS[structure] | st.just({}))
    genome = write_fasta(make_directory() / "genome.fa", contigs)
    expected = find_naive_sites(contigs, structure, **parameters)
    options = {"structure": structure, "chunk_size": chunk_size, "threads": 1, **parameters}
    assert_equal_sites(list_rows(genoscan.find(genome, **options)), expected)
    if regions:
        expected = [site for site in expected if site[0] == "chrB"]
        expected = [site for site in expected if any(site[1] < end and start < site[2] for start, end in regions)]
        assert_equal_sites(list_rows(genoscan.find(genome, region=format_regions(regions), **options)), expected)


@pytest.mark.parametrize("structure", FINDERS)
def test_finder_accepts_chunks_of_one_base(tmp_path, structure):
    contigs = {"one": "CG" * 9 + "AGGG" * 6 + "AN" + "CCT" * 9 + "CA" * 12, "two": "G" * 26, "three": "AAAACGCGTC" * 3}
    genome = write_fasta(tmp_path / "genome.fa", contigs)
    expected = find_naive_sites(contigs, structure)
    assert expected
    assert_equal_sites(list_rows(genoscan.find(genome, structure=structure, chunk_size=1, threads=1)), expected)


@pytest.mark.parametrize(("structure", "parameters"), SHORT_CONTEXT_CASES)
def test_finder_crosses_kernel_blocks(tmp_path, structure, parameters):
    contigs = {"chr1": generate_repeat_rich_dna(36_000, seed=1)}
    actual = genoscan.find(write_fasta(tmp_path / "genome.fa", contigs), structure=structure, **parameters)
    assert len(actual) > 30
    assert_equal_sites(list_rows(actual), find_naive_sites(contigs, structure, **parameters))


LONG_ARM, LONG_SPACER, PURINE_ARM = generate_dna(1000, 3), generate_dna(100, 4), generate_dna(150, 5, "AG")
MISMATCHED_ARM = PURINE_ARM[:-12] + PURINE_ARM[-12:].translate(str.maketrans("AG", "GA"))


@pytest.mark.parametrize(
    ("structure", "parameters", "planted"),
    [
        ("z-dna", {"min_dinucleotides": 13, "max_dinucleotides": 14, "threshold": 1e5}, "CG" * 20),
        ("h-dna", {"min_arm": 150, "max_arm": 1000, "max_spacer": 100}, "AG" * 80 + "C" * 100 + "GA" * 80),
        ("h-dna", {"min_arm": 130, "max_arm": 1000, "max_mismatch": 0.08}, PURINE_ARM + "CC" + MISMATCHED_ARM[::-1]),
        ("g4", {"min_run": 20, "max_loop": 100, "min_runs": 20}, ("G" * 40 + "A" * 100) * 20),
        ("g4hunter", {"window": 1000, "threshold": 3.9}, "C" * 1100),
        ("inverted-repeat", {}, LONG_ARM + LONG_SPACER + reverse_complement(LONG_ARM)),
        ("mirror-repeat", {"min_arm": 1000}, LONG_ARM + LONG_SPACER + LONG_ARM[::-1]),
        ("direct-repeat", {"min_arm": 900, "max_arm": 1000, "max_spacer": 100}, LONG_ARM + LONG_SPACER + LONG_ARM),
        ("tandem-repeat", {"max_period": 100, "min_length": 1000, "min_copies": 10}, LONG_SPACER * 10),
        ("a-phased-repeat", {"max_tract_length": 12, "min_tracts": 100}, "AAAACGCGTC" * 100),
    ],
    ids=lambda value: value if value in list(FINDERS) else "",
)
def test_finder_accepts_largest_parameters(tmp_path, structure, parameters, planted):
    contigs = {"chr1": generate_dna(62, 1) + "C" + planted + generate_dna(80, 2)}
    genome = write_fasta(tmp_path / "genome.fa", contigs)
    expected = find_naive_sites(contigs, structure, **parameters)
    assert any(end - start >= len(planted) - 100 for _, start, end, *_ in expected)
    assert_equal_sites(list_rows(genoscan.find(genome, structure=structure, chunk_size=100, **parameters)), expected)


@pytest.mark.parametrize("unit", ["A", "G", "TA", "GAA", "CGG", "AAAACGCGTC", "CGCGCGCGCGCGAATTAATTA", "N"])
@pytest.mark.parametrize(("structure", "parameters"), SHORT_CONTEXT_CASES)
def test_finder_reports_long_satellite_once(tmp_path, structure, parameters, unit):
    repeat = (unit * 801)[:801]
    flanks = generate_repeat_rich_dna(99, 2), generate_repeat_rich_dna(99, 3)
    contigs = {"flanked": flanks[0] + repeat + "T" + repeat[:600] + flanks[1], "bare": repeat[:300]}
    genome = write_fasta(tmp_path / "genome.fa", contigs)
    expected = find_naive_sites(contigs, structure, **parameters)
    options = {"structure": structure, "threads": 1, **parameters}
    for chunk_size in (None, 250):
        assert_equal_sites(list_rows(genoscan.find(genome, chunk_size=chunk_size, **options)), expected)
    expected = [site for site in expected if site[0] == "flanked" and site[1] <= 500 < site[2]]
    assert_equal_sites(list_rows(genoscan.find(genome, region="flanked:501-501", **options)), expected)


@settings(max_examples=5)
@given(contigs=GENOMES, chunk_size=CHUNK_SIZES)
def test_find_combines_all_structures(make_directory, contigs, chunk_size):
    genome = write_fasta(make_directory() / "genome.fa", contigs)
    table = genoscan.find(genome, structure="all", chunk_size=chunk_size, threads=2, threshold={"z-dna": 250})
    positions = [(list(contigs).index(chrom), start, end) for chrom, start, end, *_ in list_rows(table)]
    assert positions == sorted(positions)
    for structure, finder in FINDERS.items():
        rows = [row for row in table.to_pylist() if row["structure"] == structure]
        columns = ["chrom", "start", "end", "strand", "score", *finder.columns]
        expected = find_naive_sites(contigs, structure, **({"threshold": 250} if structure == "z-dna" else {}))
        assert_equal_sites([tuple(row[name] for name in columns) for row in rows], expected)
        assert all(row[name] is None for row in rows for name in row.keys() - {*columns, "structure"})


@pytest.mark.parametrize(("structure", "parameters"), SHORT_CONTEXT_CASES)
def test_finder_ignores_or_skips_lower_case(tmp_path, structure, parameters):
    sequence = generate_repeat_rich_dna(2500, seed=4)
    genome = write_fasta(
        tmp_path / "genome.fa", {"chr1": sequence[:400] + sequence[400:1900].lower() + sequence[1900:]}
    )
    unmasked = find_naive_sites({"chr1": sequence}, structure, **parameters)
    masked = find_naive_sites({"chr1": sequence[:400] + "N" * 1500 + sequence[1900:]}, structure, **parameters)
    assert unmasked != masked
    assert_equal_sites(list_rows(genoscan.find(genome, structure=structure, **parameters)), unmasked)
    assert_equal_sites(list_rows(genoscan.find(genome, structure=structure, skip_masked=True, **parameters)), masked)


@pytest.mark.parametrize(
    ("structure", "parameters"),
    [*((name, {}) for name in FINDERS if name not in ("z-dna", "a-phased-repeat")), ("h-dna", {"max_mismatch": 0.1})],
)
def test_finder_mirrors_sites_on_reverse_complement(tmp_path, structure, parameters):
    sequence = generate_repeat_rich_dna(20_000, seed=5)
    genome = write_fasta(tmp_path / "genome.fa", {"forward": sequence, "reverse": reverse_complement(sequence)})
    forward, mirrored = [], []
    for chrom, start, end, strand, score, *_ in list_rows(genoscan.find(genome, structure=structure, **parameters)):
        if chrom == "forward":
            forward.append((start, end, strand, abs(score)))
        else:
            mirrored.append((20_000 - end, 20_000 - start, strand.translate(str.maketrans("+-", "-+")), abs(score)))
    assert forward
    assert sorted(forward) == sorted(mirrored)


@pytest.mark.parametrize("model", ["z-hunt", "g4hunter"])
@settings(max_examples=20)
@given(contigs=GENOMES, chunk_size=CHUNK_SIZES, step=st.sampled_from([1, 1, 2, 7, 40]), regions=REGIONS, data=st.data())
def test_rule_scorer_equals_naive_reference(make_directory, model, contigs, chunk_size, step, regions, data):
    window = {"window": data.draw(st.integers(4, 60))} if model == "g4hunter" else {}
    score_windows = naive.score_zhunt_windows if model == "z-hunt" else naive.score_g4hunter_windows
    expected = [
        (chrom, start, end, score)
        for chrom, sequence in contigs.items()
        for start, end, score, *_ in score_windows(sequence, **window)
        if start % step == 0
    ]
    if regions:
        regions = [*regions, (0, 100)]  # a scan refuses regions in which no window fits
        merged = merge_hits((start, end, 0) for start, end in regions)
        expected = [row for row in expected if row[0] == "chrB"]
        expected = [row for row in expected if any(start <= row[1] and row[2] <= end for start, end, _ in merged)]
    genome = write_fasta(make_directory() / "genome.fa", contigs)
    options = {"model": model, "step": step, "chunk_size": chunk_size, "region": format_regions(regions), **window}
    actual = list_rows(genoscan.scan(genome, **options))
    assert [row[:3] for row in actual] == [row[:3] for row in expected]
    np.testing.assert_allclose([row[3] for row in actual], [row[3] for row in expected], rtol=1e-6)
