import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyBigWig
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan.core.errors import GenoscanError
from genoscan.core.intervals import Intervals
from genoscan.formats.bigwig import header, reader
from genoscan.genome.contig_names import ContigResolver
from genoscan.genome.reference import open_genome
from tests.helpers import write_fasta

LENGTHS = {"chr1": 30_000, "chr2": 500, "chrM": 100, "chr3": 2000}
MARGIN = 4000


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    contigs = {name: "A" * length for name, length in LENGTHS.items()}
    with open_genome(write_fasta(tmp_path_factory.mktemp("genome") / "g.fa", contigs)) as opened:
        yield opened


@pytest.fixture(scope="module")
def track(tmp_path_factory):
    """A bigWig that lacks chr2, has another length for chrM and no `chr` prefixes; and its values by contig index."""
    path = tmp_path_factory.mktemp("track") / "coverage.data"
    expected = np.full((len(LENGTHS), 30_000 + 2 * MARGIN), np.nan, np.float32)
    random = np.random.default_rng(0)
    with pyBigWig.open(str(path), "w") as bigwig:
        bigwig.addHeader([("MT", 102), ("3", 2000), ("1", 30_000)])
        bigwig.addEntries("MT", [0], values=[1.0], span=100)
        for name, contig, length in ("3", 3, 2000), ("1", 0, 30_000):
            positions = np.flatnonzero(random.random(length) < 0.8)
            expected[contig, MARGIN + positions] = values = random.normal(size=len(positions)).astype(np.float32)
            bigwig.addEntries(name, positions.tolist(), values=values.tolist(), span=1)
    return path, expected


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-50, 3000) | st.integers(0, 30_050), st.integers(0, 3000))))
def test_read_equals_written_values(genome, track, monkeypatch, rows):
    monkeypatch.setattr(reader, "_MAX_QUERY_BASES", 1000)
    path, expected = track
    contig, start, length = np.array(rows, np.int64).reshape(-1, 3).T
    with reader.BigWigReader(path, ContigResolver(genome)) as bigwig:
        values, offsets = bigwig.read(Intervals(contig, start, start + length))
    assert (values.dtype, np.diff(offsets).tolist()) == (np.float32, length.tolist())
    for offset, (contig, start, length) in zip(offsets[:-1], rows, strict=True):
        np.testing.assert_array_equal(values[offset:][:length], expected[contig, MARGIN + start :][:length])


def test_reader_reports_matched_contigs(genome, track):
    resolver = ContigResolver(genome)
    assert reader.BigWigReader(track[0], resolver).has_contig.tolist() == [True, False, False, True]
    assert resolver.reports[str(track[0])].length_mismatches == {"MT": (102, 100)}


def test_reader_survives_pickling_and_threads(genome, track):
    with reader.BigWigReader(track[0], ContigResolver(genome)) as bigwig, ThreadPoolExecutor(4) as pool:
        expected, _ = bigwig.read(genome.to_intervals())
        with pickle.loads(pickle.dumps(bigwig)) as copy:
            for values, _ in pool.map(copy.read, [genome.to_intervals()] * 16):
                np.testing.assert_array_equal(values, expected)


def test_reader_gives_nan_for_file_without_values(genome, tmp_path):
    with pyBigWig.open(str(tmp_path / "a.bw"), "w") as bigwig:
        bigwig.addHeader([("chr2", 500)])
    assert np.isnan(reader.BigWigReader(tmp_path / "a.bw", ContigResolver(genome)).read(genome.to_intervals())[0]).all()


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda data: data[:-9], "truncated or damaged"),
        (lambda data: data[:20], "truncated or damaged"),
        (lambda data: data[:20_000] + bytes(2000) + data[22_000:], "truncated or damaged"),
        (lambda data: header.BIGBED_SIGNATURE + data[4:], "is a bigBed"),
        (lambda _: b"chr1\t1\t5\t0.5\n", "is not a bigWig"),
        (lambda _: b"", "is not a bigWig"),
    ],
)
def test_reader_names_cause_of_unreadable_file(genome, track, tmp_path, corrupt, message):
    (tmp_path / "a.bw").write_bytes(corrupt(track[0].read_bytes()))
    with pytest.raises(GenoscanError, match=message):
        reader.BigWigReader(tmp_path / "a.bw", ContigResolver(genome)).read(genome.to_intervals())


def test_reader_refuses_url(genome):
    with pytest.raises(GenoscanError, match="is not a local file"):
        reader.BigWigReader("file://missing/a.bw", ContigResolver(genome))


def test_header_equals_pybigwig(track):
    path, expected = track
    with header.open_bigwig(path) as stream, pyBigWig.open(str(path)) as bigwig:
        parsed = header.read_header(stream, path)
        assert list(parsed.contig_lengths.items()) == list(bigwig.chroms().items())
        assert parsed.summary.bases == bigwig.header()["nBasesCovered"]
        section = header.find_first_section(stream, parsed, {"1"}, path)
    assert section[:2] == ("1", np.argmax(~np.isnan(expected[0])) - MARGIN)
