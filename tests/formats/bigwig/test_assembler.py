"""UCSC's reader (pybbi) and pyBigWig are the reference readers. Zoom records are also read directly."""

import struct
import zlib
from itertools import groupby

import bbi
import numpy as np
import pyBigWig
import pytest

import genoscan
from genoscan.formats.bigwig import assembler
from tests.helpers import generate_dna, write_fasta

ZOOM_RECORD = np.dtype("<u4,<u4,<u4,<u4,<f4,<f4,<f4,<f4")


def scan_to_bigwig(tmp_path, contigs, **options):
    """Return the bigWig's path, and its expected values by base."""
    genome, path = write_fasta(tmp_path / "g.fa", contigs), str(tmp_path / "t.bw")
    genoscan.scan(genome, [path, tmp_path / "t.bedgraph"], **options)
    by_base = {name: np.full(len(sequence), np.nan, np.float32) for name, sequence in contigs.items()}
    items = []
    for line in (tmp_path / "t.bedgraph").read_text().splitlines():
        name, start, end, value = line.split("\t")
        by_base[name][int(start) : int(end)] = value = np.float32(value)
        items.append((name, int(start), int(end), float(value)))
    return path, by_base, items


def read_zoom_levels(path):
    """Yield each level's width and records, found by walking its R-tree."""
    with open(path, "rb") as stream:  # noqa: PTH123
        file = stream.read()

    def read_records(node):
        is_leaf, count = struct.unpack_from("<?xH", file, node)
        for item in range(count):
            if is_leaf:
                *bounds, offset, size = struct.unpack_from("<4I2Q", file, node + 4 + 32 * item)
                records = np.frombuffer(zlib.decompress(file[offset : offset + size]), ZOOM_RECORD).tolist()
                assert bounds == [*records[0][:2], records[-1][0], records[-1][2]]
                yield from records
            else:
                yield from read_records(struct.unpack_from("<16xQ", file, node + 4 + 24 * item)[0])

    for level in range(struct.unpack_from("<H", file, 6)[0]):
        width, data, index = struct.unpack_from("<I4x2Q", file, 64 + 24 * level)
        records = list(read_records(index + 48))
        assert struct.unpack_from("<I", file, data)[0] == len(records)
        yield width, records


def compute_naive_zoom(items, names, width):
    for (name, _), bin_items in groupby(items, lambda item: (item[0], item[1] // width)):
        _, start, end, value = map(np.array, zip(*bin_items, strict=True))
        span = end - start
        yield names.index(name), start[0], end[-1], span.sum(), value.min(), value.max(), value @ span, value**2 @ span


CONTIGS_WITH_GAPS = {
    "chr2": generate_dna(30_000, 1) + "N" * 3000 + generate_dna(40_000, 2, "ACGT" * 200 + "N"),
    "short": "ACGTA",
    "chr10": "N" * 700 + generate_dna(9000, 3),
    "unknown": "N" * 500,
    "Chr1": generate_dna(300, 4),
}


@pytest.mark.parametrize(
    "options",
    [{}, {"chunk_size": 333}, {"step": 7, "chunk_size": 5000}, {"step": 30, "exact": True}, {"bin": 50}],
    ids=str,
)
def test_bigwig_writer_matches_naive_values_zooms_and_totals(tmp_path, options, monkeypatch):
    monkeypatch.setattr("genoscan.formats.bigwig.zoom_writer._MAX_PENDING_RECORDS", 5)
    monkeypatch.setattr("genoscan.engine.pipeline.MIN_DETACHED_SIZE", 1)
    monkeypatch.setattr("genoscan.engine.pipeline.MIN_DISTRIBUTED_COPY_SIZE", 1)
    monkeypatch.setattr("genoscan.core.payloads.COPY_SIZE", 1000)
    path, by_base, items = scan_to_bigwig(tmp_path, CONTIGS_WITH_GAPS, **options)
    values = np.concatenate(list(by_base.values())).astype(np.float64)
    values = values[~np.isnan(values)]
    with bbi.open(path) as ucsc, pyBigWig.open(path) as py_bigwig:
        assert (
            dict(ucsc.chromsizes)
            == py_bigwig.chroms()
            == {name: len(sequence) for name, sequence in CONTIGS_WITH_GAPS.items()}
        )
        for name, expected in by_base.items():
            np.testing.assert_array_equal(ucsc.fetch(name, 0, len(expected), missing=np.nan), expected)
            np.testing.assert_array_equal(py_bigwig.values(name, 0, len(expected)), expected)
        totals = ucsc.info["summary"]
        assert totals["basesCovered"] == py_bigwig.header()["nBasesCovered"] == len(values)
        assert (totals["min"], totals["max"]) == (values.min(), values.max())
        assert (totals["mean"], totals["std"]) == pytest.approx((values.mean(), values.std(ddof=1)))
        contig_values = by_base["chr2"]
        assert ucsc.fetch("chr2", 0, len(contig_values), bins=1)[0] == pytest.approx(
            np.nanmean(contig_values), rel=1e-4
        )
        assert py_bigwig.stats("chr2") == [pytest.approx(np.nanmean(contig_values), rel=1e-4)]
    levels = list(read_zoom_levels(path))
    assert len(levels) > 1
    for width, records in levels:
        np.testing.assert_allclose(records, list(compute_naive_zoom(items, list(CONTIGS_WITH_GAPS), width)), rtol=1e-6)


def test_bigwig_writer_rounds_scores_to_the_grid(tmp_path):
    _, by_base, _ = scan_to_bigwig(tmp_path, CONTIGS_WITH_GAPS)
    rows = list(zip(*genoscan.scan(tmp_path / "g.fa").to_pydict().values(), strict=True))
    assert [by_base[name][start + 4] for name, start, _, _ in rows] == [round(row[3] * 1024) / 1024 for row in rows]


def test_bigwig_writer_indexes_100_000_unsorted_contigs(tmp_path):
    generator, pool = np.random.default_rng(0), generate_dna(100_020)
    contigs = {f"s{index}": pool[index : index + 8 + index % 9] for index in generator.permutation(100_000)}
    path, by_base, items = scan_to_bigwig(tmp_path, contigs)
    with bbi.open(path) as ucsc, pyBigWig.open(path) as py_bigwig:
        assert list(py_bigwig.chroms()) == list(contigs)
        assert dict(ucsc.chromsizes) == {name: len(sequence) for name, sequence in contigs.items()}
        for name in [*list(contigs)[::1000], *sorted(contigs)[255::16_384], min(contigs), max(contigs)]:
            expected = by_base[name]
            np.testing.assert_array_equal(ucsc.fetch(name, 0, len(expected), missing=np.nan), expected)
            np.testing.assert_array_equal(py_bigwig.values(name, 0, len(expected)), expected)
    assert sum(record[3] for record in next(read_zoom_levels(path))[1]) == len(items)


def test_bigwig_writer_accepts_a_genome_without_scores(tmp_path):
    path, _, items = scan_to_bigwig(tmp_path, {"a": "N" * 5000, "b": "NN"})
    assert items == []
    with bbi.open(path) as ucsc, pyBigWig.open(path) as py_bigwig:
        assert dict(ucsc.chromsizes) == py_bigwig.chroms() == {"a": 5000, "b": 2}
        assert np.isnan(ucsc.fetch("a", 0, 5000, missing=np.nan)).all()
        assert np.isnan(ucsc.fetch("a", 0, 5000, bins=2, missing=np.nan)).all()
        assert np.isnan(py_bigwig.values("a", 0, 5000)).all()
        assert py_bigwig.header()["nBasesCovered"] == 0


def test_bigwig_writer_refuses_long_contigs_and_names(tmp_path):
    """A sparse file holds a contig of 3 Gb, of which the last bases are scanned."""
    length, genome = 3_000_000_000, tmp_path / "g.fa"
    with genome.open("wb") as stream:
        stream.write(b">long\n" + b"A" * (3 << 20))
        stream.seek(6 + length - 20)
        stream.write(b"ACGT" * 5 + b"\n")
    (tmp_path / "g.fa.fai").write_text(f"long\t{length}\t6\t{length}\t{length + 1}\n")
    region = f"long:{length - 19}-{length}"
    with pytest.raises(genoscan.GenoscanError, match=r"too long for bigWig.*\.parquet"):
        genoscan.scan(genome, tmp_path / "t.bw", region=region)
    assert genoscan.scan(genome, region=region)["end"].to_pylist() == list(range(length - 10, length + 1))
    with pytest.raises(genoscan.GenoscanError, match=r"name .* too long for bigWig"):
        scan_to_bigwig(tmp_path, {"a" * 200: "ACGT" * 5, "é" * (assembler.MAX_NAME_LENGTH // 2 + 1): "ACGT"})
    assert not (tmp_path / "t.bw").exists()
