"""Every output of a scan equals its naive reference, for any scorer, chunk size, thread count and region."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pyarrow.parquet as pq
import pyBigWig
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genoscan
from tests.helpers import generate_dna, write_fasta
from tests.toy import (
    Toy,
    chunk_sizes,
    compute_naive_bins,
    compute_naive_display_rows,
    compute_naive_segments,
    compute_naive_windows,
    draw_regions,
    format_regions,
    genomes,
    get_rows,
    toys_of_any_span,
)


def read_bigwig_rows(path):
    with pyBigWig.open(str(path)) as track:
        return [(name, *row) for name in track.chroms() for row in track.intervals(name) or ()]


def read_text_rows(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


def scan_or_expect_refusal(windows, *arguments, **options):
    """Return the summary, or None if the scan is refused, which is right only when there is no window."""
    try:
        return genoscan.scan(*arguments, **options)
    except genoscan.GenoscanError as error:
        if windows or "nothing to score" not in str(error):
            raise
        return None


@settings(max_examples=150)
@given(toys_of_any_span, genomes, chunk_sizes, st.integers(1, 3), st.booleans(), st.booleans(), st.data())
def test_scan_tracks_equal_reference(make_directory, toy, contigs, chunk_size, threads, skip_masked, exact, data):
    directory, regions = make_directory(), data.draw(draw_regions(contigs))
    size, stat = data.draw(st.just((None, None)) | st.tuples(st.integers(1, 50), st.sampled_from(["mean", "max"])))
    windows = compute_naive_windows(toy, contigs, regions, skip_masked)
    summary = scan_or_expect_refusal(
        windows,
        write_fasta(directory / "g.fa", contigs, width=11),
        [directory / "t.parquet", directory / "t.bw", directory / "t.bedgraph", f"{directory}/parts.parquet/"],
        model=toy,
        bin=size,
        stat=stat,
        exact=exact,
        threshold=0.5,
        region=format_regions(regions),
        skip_masked=skip_masked,
        chunk_size=chunk_size,
        threads=threads,
    )
    if summary is None:
        return
    rows = compute_naive_bins(toy, windows, contigs, size, stat) if size else windows
    assert get_rows(pq.read_table(directory / "t.parquet")) == rows
    assert get_rows(pq.read_table(directory / "parts.parquet")) == rows
    scale = 16
    while stat == "mean" and scale < 16 * size / toy.step:
        scale *= 2
    display_rows = rows if size else compute_naive_display_rows(toy, windows)
    expected = [(*interval, score if exact else round(score * scale) / scale) for *interval, score in display_rows]
    assert read_bigwig_rows(directory / "t.bw") == expected
    lines = read_text_rows(directory / "t.bedgraph")
    assert [(name, int(start), int(end), float(np.float32(score))) for name, start, end, score in lines] == expected
    hits = [window[0] for window in windows if compute_naive_segments([window], toy.direction, 0.5, 0, 0)]
    assert summary["windows_scored"] == len(windows)
    assert summary["share_above_threshold"] == (len(hits) / len(windows) if windows else None)
    names = summary["contigs"]["name"]
    assert summary["contigs"]["windows_scored"] == [sum(row[0] == name for row in windows) for name in names]
    assert summary["contigs"]["windows_above_threshold"] == [hits.count(name) for name in names]


@settings(max_examples=100)
@given(
    toys_of_any_span,
    genomes,
    chunk_sizes,
    st.tuples(st.sampled_from([-0.9, -0.5, 0.2, 0.5, 0.9]), st.integers(0, 15), st.sampled_from([0, 0, 1, 5, 60])),
    st.sampled_from([None, "higher", "lower"]),
    st.data(),
)
def test_scan_segments_equal_merged_windows(make_directory, toy, contigs, chunk_size, rule, direction, data):
    directory, regions = make_directory(), data.draw(draw_regions(contigs))
    windows = compute_naive_windows(toy, contigs, regions)
    summary = scan_or_expect_refusal(
        windows,
        write_fasta(directory / "g.fa", contigs),
        directory / "s.bed",
        model=toy,
        bin=data.draw(st.sampled_from([None, 9])),
        direction=direction,
        region=format_regions(regions),
        chunk_size=chunk_size,
        **dict(zip(("threshold", "min_length", "max_gap"), rule, strict=True)),
    )
    if summary is None:
        return
    expected = compute_naive_segments(windows, direction or toy.direction, *rule)
    lines = read_text_rows(directory / "s.bed")
    assert [line[:4] + line[5:] for line in lines] == [[*map(str, row[:3]), "toy", "."] for row in expected]
    if direction is None:
        normalize = abs if toy.direction == "magnitude" else lambda score: max(score, 0)
        assert [int(line[4]) for line in lines] == [round(1000 * normalize(row[3])) for row in expected]
    assert summary["segments"] == len(expected)
    assert summary["segment_bases"] == sum(end - start for _, start, end, _ in expected)
    names = summary["contigs"]["name"]
    assert summary["contigs"]["segments"] == [sum(row[0] == name for row in expected) for name in names]


@given(toys_of_any_span, genomes, chunk_sizes, st.slices(40))
def test_scores_equal_reference(make_directory, toy, contigs, chunk_size, selection):
    array = genoscan.scores(write_fasta(make_directory() / "g.fa", contigs), "c9", toy, chunk_size=chunk_size)
    positions = range(0, len(contigs["c9"]) - (0 if toy.centered else toy.window - 1), toy.step)
    expected = np.full(len(positions), np.nan, np.float32)
    for _, start, end, score in compute_naive_windows(toy, {"c9": contigs["c9"]}):
        (position,) = set(positions) & set(range(start, end)) if toy.centered else (start,)
        expected[position // toy.step] = score
    np.testing.assert_array_equal(array.compute(), expected, strict=True)
    np.testing.assert_array_equal(array[selection].compute(), da.from_array(expected)[selection].compute())
    if len(expected):
        np.testing.assert_array_equal(array[-1].compute(), expected[-1])


@pytest.mark.parametrize("step", [1, 3, 20, 25])
def test_scan_counts_windows_outside_gc_range(tmp_path, step):
    sequence = generate_dna(300) + "N" + generate_dna(300, 1, "ACGGC")

    class ToyWithGcRange(Toy):
        spec = replace(Toy(20, step).spec, gc_range=(0.4, 0.6))

    table = genoscan.scan(write_fasta(tmp_path / "g.fa", {"a": sequence}), model=ToyWithGcRange(20, step))
    gc_counts = np.array([sum(map(sequence[start:end].count, "GC")) for _, start, end, _ in get_rows(table)])
    assert genoscan.summary_of(table)["share_outside_gc_range"] == np.mean((gc_counts < 8) | (gc_counts > 12))
