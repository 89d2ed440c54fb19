"""Regions from BED files and as typed."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genoscan import GenoscanError, OptionError
from genoscan.engine.run import Run
from tests.helpers import write_fasta

LENGTHS = {"chr1": 3000, "chr2": 100, "HLA:01": 50}
CONTIG_LENGTHS = list(LENGTHS.values())


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    contigs = {name: "A" * length for name, length in LENGTHS.items()}
    return write_fasta(tmp_path_factory.mktemp("genome") / "g.fa", contigs)


def select_regions(genome, **options):
    with Run(genome, **options) as run:
        return list(zip(*(column.tolist() for column in run.regions.coordinates), strict=True))


def select_bed_regions(genome, directory, content):
    (directory / "r.bed").write_text(content)
    return select_regions(genome, regions=directory / "r.bed")


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 120), st.integers(0, 30))))
def test_regions_are_the_union_of_their_bases(genome, make_directory, rows):
    rows = [*rows, (0, 500, 1)]
    content = "".join(f"chr{contig + 1}\t{start}\t{start + size}\n" for contig, start, size in rows)
    merged = select_bed_regions(genome, make_directory(), content)
    covered = {(contig, base) for contig, start, size in rows for base in range(start, start + size)}
    covered = {(contig, base) for contig, base in covered if base < CONTIG_LENGTHS[contig]}
    assert [(contig, base) for contig, start, end in merged for base in range(start, end)] == sorted(covered)
    assert not any((contig, end) in covered for contig, _, end in merged)


@settings(max_examples=200)
@given(st.lists(st.sampled_from(["chr1", "chr2", "\t", "\n", " ", ":", "-", ",", "1", "25", "9" * 20, "é", "."])))
def test_any_text_gives_regions_on_the_genome_or_an_error(genome, make_directory, fragments):
    text = "".join(fragments)
    for attempt in (
        lambda: select_regions(genome, region="chr1:" + text),
        lambda: select_bed_regions(genome, make_directory(), "chr1 1" + text),
    ):
        with suppress(GenoscanError):
            assert all(0 <= start < end <= CONTIG_LENGTHS[contig] for contig, start, end in attempt())


@pytest.mark.parametrize(
    ("region_strings", "expected"),
    [
        (["chr1:1,001-2,000"], [(0, 1000, 2000)]),
        ([" chr1: 1 \N{EN DASH} 1 "], [(0, 0, 1)]),
        (["2:90-500", "chr1"], [(0, 0, 3000), (1, 89, 100)]),
        (["chr1:11-20", "chr1:1-10"], [(0, 0, 20)]),
        (["HLA:01"], [(2, 0, 50)]),
        (["HLA:01:2-3"], [(2, 1, 3)]),
    ],
)
def test_parse_region_counts_from_one(genome, region_strings, expected):
    assert select_regions(genome, region=region_strings) == expected


@pytest.mark.parametrize("text", ["chr1:0-5", "chr1:9-5", "chr1:5", "chr1:a-b"])
def test_parse_region_refuses_malformed_ranges(genome, text):
    with pytest.raises(OptionError, match="chr1:1,001-2,000"):
        select_regions(genome, region=text)
