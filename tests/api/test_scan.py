"""`scan`: its arguments, summary and defaults."""

import json

import numpy as np
import pyarrow.parquet as pq
import pyBigWig
import pytest

import genoscan
from tests.helpers import generate_dna, write_fasta
from tests.toy import Toy, get_rows


@pytest.fixture
def genome(tmp_path):
    return write_fasta(tmp_path / "g.fa", {f"c{seed}": generate_dna(20_000, seed) for seed in range(16)})


def read_columns(path):
    return list(zip(*(line.split("\t") for line in path.read_text().splitlines()), strict=True))


def test_scan_stores_provenance_in_table_parquet_and_json(tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {"a": "ACGTACGTNACGTAC", "b": "ACG"})
    table = genoscan.scan(genome, model=Toy(), summary=tmp_path / "s.json")
    summary = json.loads((tmp_path / "s.json").read_text())
    assert genoscan.summary_of(table) == summary
    assert (summary["bases"], summary["windows_scored"], summary["windows_skipped"]) == (18, 6, 5)
    expected_contigs = {"name": ["a", "b"], "bases": [15, 3], "windows_scored": [6, 0], "windows_skipped": [5, 0]}
    assert summary["contigs"] == expected_contigs
    assert (summary["version"], summary["model"]["checksum"]) == (genoscan.__version__, "0")
    genoscan.scan(genome, tmp_path / "t.parquet", model=Toy())
    stored = pq.read_table(tmp_path / "t.parquet")
    assert stored.equals(table)
    assert genoscan.summary_of(stored).items() <= summary.items()
    assert genoscan.summary_of(stored)["options"]["window"] == 5


@pytest.mark.parametrize(
    "options", [{"step": 2.5}, {"bin": 0}, {"stat": "max"}, {"threshold": np.nan}, {"direction": "up"}, {"steps": 1}]
)
def test_scan_names_the_invalid_parameter(genome, options):
    with pytest.raises(genoscan.OptionError) as error:
        genoscan.scan(genome, **options)
    assert [error.value.parameter] == list(options)


def test_scan_accepts_an_integral_float(genome):
    assert get_rows(genoscan.scan(genome, bin=1e3))[0][:3] == ("c0", 0, 1000)


def test_scan_refuses_regions_without_a_window(genome, tmp_path):
    with pytest.raises(genoscan.GenoscanError, match=r"no window of 10 bases.*the longest has 9 bases"):
        genoscan.scan(genome, tmp_path / "t.bw", region="c0:1-9")
    assert not (tmp_path / "t.bw").exists()


def test_share_above_threshold_does_not_depend_on_outputs(genome, tmp_path):
    scores = genoscan.scan(genome)["score"].to_numpy()
    for names in ["t.bw"], ["t.bed"], ["t.bw", "t.bed"]:
        summary = genoscan.scan(genome, [tmp_path / name for name in names])
        assert summary["options"]["threshold"] == 0.98
        assert summary["share_above_threshold"] == np.mean(scores >= np.float32(0.98))


def test_binned_means_keep_their_differences(genome, tmp_path):
    genoscan.scan(genome, tmp_path / "t.bedgraph", bin=20_000_000)
    expected = genoscan.scan(genome, bin=20_000_000)["score"].to_numpy()
    np.testing.assert_array_equal(np.array(read_columns(tmp_path / "t.bedgraph")[3], np.float32), expected)
    assert len(set(expected)) == 16


def test_segment_bed_scores_spread_by_a_fixed_mapping(genome, tmp_path):
    genoscan.scan(genome, tmp_path / "all.bed")
    scores = np.array(read_columns(tmp_path / "all.bed")[4], int)
    assert scores.min() >= 100 and np.ptp(np.percentile(scores, [10, 90])) > 200
    genoscan.scan(genome, tmp_path / "part.bed", region="c3")
    assert set((tmp_path / "part.bed").read_text().splitlines()) < set((tmp_path / "all.bed").read_text().splitlines())


def test_direction_selects_one_strand_of_g4hunter(tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {"plus": "GGGGA" * 6, "minus": "CCCCA" * 6})
    for direction, expected in (None, ("plus", "minus")), ("higher", ("plus",)), ("lower", ("minus",)):
        genoscan.scan(genome, tmp_path / "s.bed", model="g4hunter", direction=direction)
        assert read_columns(tmp_path / "s.bed")[0] == expected


def test_direction_without_a_default_requires_a_threshold(genome, tmp_path):
    with pytest.raises(genoscan.OptionError, match="`threshold` is required"):
        genoscan.scan(genome, tmp_path / "s.bed", model="z-hunt", direction="lower")


@pytest.mark.parametrize(("model", "exact"), [("a-form", False), ("a-form", True), ("g4hunter", True)])
def test_bigwig_of_value_indexes_holds_scores_and_statistics(tmp_path, model, exact):
    """The genome is large enough for the lookup table and for value codes."""
    genome = write_fasta(tmp_path / "g.fa", {"c": generate_dna(400_000) + "N" + generate_dna(200_001, 1)})
    genoscan.scan(genome, tmp_path / "t.bw", model=model, exact=exact)
    scores = genoscan.scores(genome, "c", model, chunk_size=100_000)[:200_000].compute()  # too few for the table
    with pyBigWig.open(str(tmp_path / "t.bw")) as track:
        values = track.values("c", 0, 600_002, numpy=True)
        zoomed = [track.stats("c", 0, 1 << 19, type=name, nBins=64) for name in ("mean", "min", "max")]
    np.testing.assert_array_equal(
        values[~np.isnan(values)][:200_000], scores if exact else np.rint(scores * 1024) / 1024
    )
    bins = values[: 1 << 19].reshape(64, -1).astype(np.float64)
    np.testing.assert_allclose(zoomed, [np.nanmean(bins, 1), np.nanmin(bins, 1), np.nanmax(bins, 1)], atol=1e-6)
