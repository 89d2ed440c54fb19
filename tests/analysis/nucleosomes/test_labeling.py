from collections import Counter

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.metrics import cohen_kappa_score

import genoscan
from genoscan.analysis.nucleosomes.patterns import PATTERNS
from tests.analysis.nucleosomes import naive
from tests.analysis.nucleosomes.factories import write_bed, write_bigwig
from tests.helpers import generate_dna, write_fasta


def assert_equals_reference(table, study, centers, **options):
    summary = genoscan.summary_of(table)
    rows, left_out = naive.label_regions(study.contigs, study.summed, centers, summary["background"], **options)
    actual = [tuple(row.values())[:7] for row in table.to_pylist()]
    assert [row[:-1] for row in actual] == [row[:-1] for row in rows]
    assert [row[-1] for row in actual] == pytest.approx([row[-1] for row in rows], abs=1e-6)
    assert Counter(summary["left_out"]) == left_out
    assert Counter(summary["patterns"]) == Counter(row[4] for row in rows)
    return summary


@pytest.mark.parametrize(
    ("tile", "chunk_size", "options"),
    [(37, None, {}), (100, 333, {"fold": 1.6}), (701, 4096, {"context": 1001}), (50, 1000, {"context": 600})],
)
def test_tiles_equal_the_reference(study, tile, chunk_size, options):
    table = genoscan.label(study.genome, coverage=study.files, tile=tile, chunk_size=chunk_size, **options)
    assert table.column_names == ["chrom", "start", "end", "sequence", "pattern", "label", "occupancy"]
    assert_equals_reference(table, study, naive.list_tile_centers(study.contigs, tile), **options)


@pytest.mark.parametrize(("chunk_size", "context"), [(None, 500), (257, 500), (5000, 777)])
def test_sites_equal_the_reference(study, tmp_path, chunk_size, context):
    rng = np.random.default_rng(0)
    starts, widths = rng.integers(20_100, size=400).tolist(), rng.choice([0, 1, 12, 25, 900], 400).tolist()
    sites = [("long", start, start + width) for start, width in zip(starts, widths, strict=True)]
    sites += [("a", 0, 6001), ("a", 3000, 3010), ("a", 3000, 3010), ("a", 6001, 6001), ("a", 10**17, 10**17 + 1)]
    sites += [("exact", 249, 251), ("exact", 249, 250), ("unlisted", 700, 720), ("elsewhere", 1000, 1020)]
    excluded = [("long", 15_000, 15_001), ("long", 17_000, 17_400)]
    table = genoscan.label(
        study.genome,
        coverage=study.files,
        sites=write_bed(tmp_path / "sites.bed", sites),
        exclude=write_bed(tmp_path / "excluded.bed", excluded),
        chunk_size=chunk_size,
        context=context,
    )
    order = [*study.contigs, "elsewhere"].index
    sites.sort(key=lambda site: (order(site[0]), (site[1] + site[2]) // 2, max(site[2], site[1] + 1)))
    summary = assert_equals_reference(table, study, sites, context=context, excluded=excluded)
    assert all(summary["left_out"].values()) and all(summary["patterns"].values())


def test_background_is_that_of_all_valid_regions_on_contigs_with_coverage(study, tmp_path):
    excluded = write_bed(tmp_path / "spike.bed", [("long", 11_990, 12_013)])
    means = []
    for name, values in study.summed.items():
        if len(values) >= 500:
            is_invalid = np.array([letter not in "ACGTacgt" for letter in study.contigs[name]])
            is_invalid[11_990:12_013] = True
            means.extend(sliding_window_view(values, 500).mean(1)[~sliding_window_view(is_invalid, 500).any(1)])
    means = [mean for mean in means if mean > 0]

    def background(**options):
        table = genoscan.label(study.genome, coverage=study.files, tile=5000, exclude=excluded, **options)
        return genoscan.summary_of(table)["background"]

    actual = background()
    assert actual["mean"] == pytest.approx(np.mean(means), rel=0.003)
    assert actual["variance"] == pytest.approx(np.var(means), rel=0.02)
    every = len(naive.list_tile_centers(study.contigs, 1))
    assert actual["regions"] == pytest.approx(200_000 * len(means) / every, rel=0.005)
    assert actual == background(chunk_size=999, threads=1) != background(seed=1)


def test_each_shape_gets_its_pattern(tmp_path):
    values = np.full(40_000, 10, np.float32)
    shapes = {  # left flank, center, right flank
        2000: (5, 0, 9, "background"),
        4000: (40, 40, 40, "flat"),
        6000: (50, 40, 50, "flat"),  # exactly 1.25-fold is not higher
        8000: (51, 40, 50, "one_sided"),
        10_000: (20, 40, 60, "one_sided"),
        12_000: (51, 40, 51, "two_sided"),
        14_000: (30, 0, 30, "two_sided"),
    }
    for start, shape in shapes.items():
        values[start - 250 : start + 270] = np.repeat(shape[:3], [250, 20, 250])
    table = genoscan.label(
        write_fasta(tmp_path / "g.fa", {"c": generate_dna(len(values))}),
        coverage=write_bigwig(tmp_path / "c.bw", {"c": values}),
        sites=write_bed(tmp_path / "s.bed", [("c", start, start + 20) for start in shapes]),
    )
    assert table["pattern"].to_pylist() == [shape[3] for shape in shapes.values()]
    assert table["label"].to_pylist() == [0, 0, 0, 1, 1, 1, 1]
    assert table["occupancy"][0].as_py() == pytest.approx(np.log2(1 / 11))
    assert genoscan.summary_of(table)["agreement"] == []


def test_even_coverage_is_all_background_and_has_no_kappa(tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {"c": generate_dna(2000)})
    files = [write_bigwig(tmp_path / f"{depth}.bw", {"c": np.full(2000, depth)}) for depth in (0.3, 7)]
    table = genoscan.label(genome, coverage=files, tile=100)
    assert set(table["pattern"].to_pylist()) == {"background"}
    assert table["occupancy"].to_pylist() == pytest.approx([0] * 16, abs=1e-6)
    assert [(pair["same"], pair["kappa"]) for pair in genoscan.summary_of(table)["agreement"]] == [(1, None)]


def test_agreement_is_that_of_each_file_labelled_alone(study):
    both = genoscan.label(study.genome, coverage=study.files, tile=40, chunk_size=3000)
    alone = []
    for path, values in zip(study.files, study.replicates, strict=True):
        background = genoscan.summary_of(genoscan.label(study.genome, coverage=path, tile=5000))["background"]
        centers = [(values[row["chrom"]], row["start"] + 240, row["start"] + 260) for row in both.to_pylist()]
        alone.append(["sided" in naive.classify_region(*center, background, 1.25) for center in centers])
    (pair,) = genoscan.summary_of(both)["agreement"]
    assert pair["kappa"] == pytest.approx(cohen_kappa_score(*alone))
    assert pair["same"] == pytest.approx(np.equal(*alone).mean())
    assert 0 < pair["kappa"] < 1


def test_the_figure_shows_each_patterns_mean_profile(study, tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr("genoscan.analysis.plotting.FigureWriter.write", lambda _, figure: figures.append(figure))
    table = genoscan.label(study.genome, coverage=study.files, tile=60, chunk_size=4000, plot=tmp_path / "p.png")
    profiles = {name: [] for name in PATTERNS}
    for row in table.to_pylist():
        values, start = study.summed[row["chrom"]], row["start"]
        left, right = values[max(start - 10, 0) : start + 240].max(), values[start + 260 : start + 510].max()
        is_reversed = row["pattern"] == "one_sided" and left > right
        profiles[row["pattern"]].append(values[start : start + 500][:: -1 if is_reversed else 1])
    mean = genoscan.summary_of(table)["background"]["mean"]
    for panel, name in zip(figures[0].axes, PATTERNS, strict=True):
        assert panel.get_title().startswith(name)
        assert panel.lines[-1].get_ydata() == pytest.approx(np.mean(profiles[name], axis=0) / mean, rel=1e-5)


def build_dip_coverage(length=4000):
    values = np.full(length, 10, np.float32)
    values[1750:2270] = np.repeat([60, 20, 60], [250, 20, 250])
    return values


def test_regions_that_are_left_out_do_not_enter_the_background(tmp_path):
    values = np.full(20_000, 10, np.float32)
    values[5000:5010], values[10_000:16_000] = 100_000, 0
    genome = write_fasta(tmp_path / "g.fa", {"c": generate_dna(len(values))})
    table = genoscan.label(genome, coverage=write_bigwig(tmp_path / "c.bw", {"c": values}), tile=500)
    covered_means = [mean for mean in sliding_window_view(values, 500).mean(1) if 0 < mean <= 10]
    assert genoscan.summary_of(table)["background"]["mean"] == pytest.approx(np.mean(covered_means), rel=0.003)


@pytest.mark.parametrize("second_contig", [{}, {"chr2": np.zeros(4000)}], ids=["unlisted", "listed without values"])
def test_contig_that_one_file_lacks_is_missing_data(tmp_path, second_contig):
    genome = write_fasta(tmp_path / "g.fa", {"chr1": generate_dna(4000), "chr2": generate_dna(4000, 1)})
    both = write_bigwig(tmp_path / "a.bw", {"chr1": build_dip_coverage(), "chr2": build_dip_coverage()})
    one = write_bigwig(tmp_path / "b.bw", {"chr1": build_dip_coverage()} | second_contig)
    sites = write_bed(tmp_path / "s.bed", [("chr1", 2000, 2020), ("chr2", 2000, 2020)])
    table = genoscan.label(genome, coverage=[both, one], sites=sites)
    summary = genoscan.summary_of(table)
    assert (table["chrom"].to_pylist(), summary["left_out"]["missing_coverage"]) == (["chr1"], 1)
    expected = genoscan.label(genome, coverage=both, sites=sites)["occupancy"][0].as_py()
    assert table["occupancy"][0].as_py() == pytest.approx(expected, abs=0.01)
    assert summary["agreement"][0]["same"] == 1


def test_contig_of_another_length_is_set_aside(tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {"chr1": generate_dna(4000), "chrM": generate_dna(1000)})
    coverage = write_bigwig(tmp_path / "a.bw", {"1": build_dip_coverage(), "MT": np.ones(1002)})
    table = genoscan.label(genome, coverage=coverage, sites=write_bed(tmp_path / "s.bed", [("chr1", 2000, 2020)]))
    assert table["pattern"].to_pylist() == ["two_sided"]
    assert genoscan.summary_of(table)["inputs"][str(coverage)]["length_mismatches"] == {"MT": [1002, 1000]}


def test_peak_is_centered_on_its_summit_and_keeps_name_and_strand(tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {"c": generate_dna(4000)})
    peaks = write_bed(tmp_path / "p.narrowPeak", [("c", 1900, 3000, "p1", 0, "-", 1, 1, 1, 110)])
    table = genoscan.label(genome, coverage=write_bigwig(tmp_path / "a.bw", {"c": build_dip_coverage()}), sites=peaks)
    row = table.select(["start", "end", "pattern", "name", "strand"]).to_pylist()
    assert row == [{"start": 1760, "end": 2260, "pattern": "two_sided", "name": "p1", "strand": "-"}]
    assert genoscan.summary_of(table)["contigs"] == {"c": {"background": 0, "flat": 0, "one_sided": 0, "two_sided": 1}}
