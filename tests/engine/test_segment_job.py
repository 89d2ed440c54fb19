"""A scan for segments alone uses a threshold filter, which changes no result."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

import genoscan
from genoscan.engine.segment_job import create_segment_job
from genoscan.model.catalog import create_scorer
from genoscan.model.lookup_table import add_lookup_table
from genoscan.tracks.segments import SegmentRule
from tests.helpers import generate_dna, write_fasta
from tests.toy import Toy, chunk_sizes, draw_regions, format_regions, genomes

SUMMARY_KEYS = "windows_scored", "windows_skipped", "share_above_threshold", "segments", "segment_bases", "contigs"


class TabulatedToy(Toy):
    def scorer(self, window=None, step=None):
        return add_lookup_table(self.spec, lambda spec: replace(self, step=spec.step))


@settings(max_examples=40)
@given(
    st.builds(TabulatedToy, st.integers(1, 5), centered=st.booleans()),
    genomes,
    chunk_sizes,
    st.sampled_from([-0.7, 0.3, 0.8, 2]),
    st.sampled_from(["higher", "lower"]),
    st.integers(0, 20),
    st.booleans(),
    st.data(),
)
def test_segment_job_equals_window_job(
    make_directory, toy, contigs, chunk_size, threshold, direction, max_gap, skip_masked, data
):
    directory, regions = make_directory(), data.draw(draw_regions(contigs))
    contigs["long"] = generate_dna(600)
    assert create_segment_job(toy.scorer(), SegmentRule.from_options(toy.spec, threshold), 600, skip_masked)
    genome = write_fasta(directory / "g.fa", contigs)
    options = {"model": toy, "threshold": threshold, "direction": direction, "max_gap": max_gap, "min_length": 3}
    options |= {"region": regions and [*format_regions(regions), "long"], "chunk_size": chunk_size + 20}
    actual = genoscan.scan(genome, directory / "actual.bed", skip_masked=skip_masked, **options)
    outputs = [directory / "expected.bed", directory / "t.bedgraph"]
    expected = genoscan.scan(genome, outputs, skip_masked=skip_masked, **options)
    assert (directory / "actual.bed").read_text() == (directory / "expected.bed").read_text()
    assert [actual[key] for key in SUMMARY_KEYS] == [expected[key] for key in SUMMARY_KEYS]


def test_segment_job_is_used_for_a_form_on_large_genomes_only():
    rule = SegmentRule.from_options(create_scorer("a-form", None, None).spec)
    assert create_segment_job(create_scorer("a-form", None, None), rule, 1000, False) is None
    assert create_segment_job(create_scorer("a-form", None, None), rule, 1_000_000, False)
