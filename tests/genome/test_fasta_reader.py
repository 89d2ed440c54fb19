"""Intervals read from a genome equal slices of its sequences, and a file that changes during a run is an error."""

import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan import GenoscanError
from genoscan.core.alphabet import OUTSIDE, decode_sequence, encode_sequence
from genoscan.core.intervals import Intervals
from genoscan.genome import fasta_reader
from genoscan.genome.reference import open_genome
from tests.helpers import format_fasta, generate_dna, write_fasta

CONTIGS = {"a": generate_dna(4000, 1, "ACGTacgtN"), "b": generate_dna(900, 2)}
LETTERS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-.*?"


@given(
    rows=st.lists(st.tuples(st.integers(0, 1), st.integers(-50, 4050), st.integers(0, 2000)), min_size=1),
    line_bases=st.sampled_from([1, 7, 60, 126, 127, 128, 129, 5000]),
    line_ending=st.sampled_from(["\n", "\r\n"]),
    buffer_bytes=st.sampled_from([1, 61, 300, 1 << 18]),
)
def test_read_equals_slices(make_directory, monkeypatch, rows, line_bases, line_ending, buffer_bytes):
    monkeypatch.setattr(fasta_reader, "BUFFER_BYTES", buffer_bytes)
    path = make_directory() / "g.fa"
    path.write_bytes(format_fasta(CONTIGS, line_bases).replace("\n", line_ending).encode())
    contig, start, length = np.array(rows).T
    with open_genome(path) as genome:
        codes, _ = genome.read_intervals(Intervals(contig, start, start + length))

    padded = [np.pad(encode_sequence(bases), (50, 6000), constant_values=OUTSIDE) for bases in CONTIGS.values()]
    expected = np.concatenate([padded[index][50 + first :][:size] for index, first, size in rows])
    np.testing.assert_array_equal(codes, expected)


def test_read_and_parser_accept_same_letters(tmp_path):
    path = tmp_path / "g.fa"
    for byte in range(256):
        path.write_bytes(b">a\n" + b"A" * 300 + bytes([byte]) + b"C" * 300 + b"\n")
        reader = fasta_reader.FastaReader({0: str(path)}, {0: None}, np.array([0]), np.array([[601, 3, 601, 602]]))
        arguments = np.array([0]), np.array([601]), np.array([0, 601]), False
        if byte in LETTERS:
            with open_genome(path) as genome:
                assert genome.lengths.tolist() == [601]
            assert reader.read_codes(*arguments)[300] == encode_sequence(bytes([byte]))[0]
        else:
            with pytest.raises(GenoscanError, match="does not match its index"):
                reader.read_codes(*arguments)


@pytest.mark.parametrize("content", [b"A" * 60 + b"\n" + b"A" * 9000, (b"A" * 60 + b"\n") * 3], ids=["long", "short"])
def test_read_rejects_text_that_contradicts_layout(tmp_path, content):
    path = tmp_path / "g.fa"
    path.write_bytes(content)
    reader = fasta_reader.FastaReader({0: str(path)}, {0: None}, np.array([0]), np.array([[600, 0, 60, 61]]))
    with pytest.raises(GenoscanError, match="does not match its index"):
        reader.read_codes(np.array([0]), np.array([600]), np.array([0, 600]), False)


@pytest.mark.parametrize("method", ["rename", "rename with same mtime", "overwrite", "retarget link"])
def test_read_rejects_replaced_genome(tmp_path, method):
    path = write_fasta(tmp_path / "g.fa", {"a": "A" * 600})
    os.utime(path, (1000, 1000))
    link = tmp_path / "link.fa"
    link.symlink_to(path)
    with open_genome(link) as genome:
        other_path = write_fasta(tmp_path / "other.fa", {"a": "C" * 600})
        if method == "overwrite":
            path.write_bytes(other_path.read_bytes())
        elif method == "retarget link":
            link.unlink()
            link.symlink_to(other_path)
        else:
            while method == "rename with same mtime":  # until the clock has advanced past the original's ctime
                os.utime(other_path, (1000, 1000))
                if other_path.stat().st_ctime_ns != path.stat().st_ctime_ns:
                    break
            other_path.replace(path)
        worker_reader = pickle.loads(pickle.dumps(genome.reader.take(slice(0, 1))))
        with pytest.raises(GenoscanError, match=r"link\.fa was modified or replaced during the run"):
            worker_reader.read_codes(np.array([0]), np.array([9]), np.array([0, 9]), False)


@pytest.mark.parametrize("field", ["inode", "ctime_ns"])
def test_read_accepts_other_mount_and_changed_mode(tmp_path, field):
    with open_genome(write_fasta(tmp_path / "g.fa", {"a": "ACGT"})) as genome:
        signatures = genome.reader.signatures
        signatures[0] = signatures[0]._replace(**{field: 1})
        assert decode_sequence(genome.read_codes(0, 0, 4)) == "ACGT"
