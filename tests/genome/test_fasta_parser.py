"""FASTA records in batches."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan import GenoscanError
from genoscan.genome import fasta_stream
from genoscan.genome.fasta_parser import read_fasta_batches


def read_records(text, max_length=1000, head_size=0):
    stream = io.BytesIO(text.encode())
    return [
        (name, batch.letters[batch.offsets[row] : batch.offsets[row + 1]].tobytes().decode())
        for batch in read_fasta_batches(stream, "in.fa", max_length, stream.read(head_size))
        for row, name in enumerate(batch.names)
    ]


@given(
    records=st.lists(st.tuples(st.text("abé", max_size=4), st.text("ACgtN-", max_size=300)), max_size=8),
    block_bytes=st.sampled_from([5, 64, 1 << 20]),
    separator=st.sampled_from(["\n", "\r\n", "\n;a > b\n", " 60\n"]),
    head_size=st.sampled_from([0, 3]),
)
def test_read_fasta_batches_returns_every_record(monkeypatch, records, block_bytes, separator, head_size):
    monkeypatch.setattr(fasta_stream, "BLOCK_BYTES", block_bytes)
    text = "".join(f">{name}\n{bases[:60]}{separator}{bases[60:]}\n" for name, bases in records)
    assert read_records(text, head_size=head_size) == records


def test_read_fasta_batches_yields_before_end_of_stream(monkeypatch):
    monkeypatch.setattr(fasta_stream, "BLOCK_BYTES", 80)
    stream = io.BytesIO(b">a\nACGT\n" * 1000)
    assert next(read_fasta_batches(stream, "in.fa", 4)).names == ["a"] * 9
    assert stream.tell() == 80


@pytest.mark.parametrize(
    ("text", "cause"),
    [(">a\nACGTA\n", "over 4 bases"), (">a\nACGTA\n>b\nA\n", "over 4 bases"), ("AC\n>a\nA\n", "not FASTA")],
)
def test_read_fasta_batches_rejects_invalid_input(text, cause):
    with pytest.raises(GenoscanError, match=cause):
        read_records(text, max_length=4)
