import pytest
from Bio import SeqIO

from genoscan.formats import twobit
from genoscan.genome.reference import open_genome
from tests.helpers import generate_dna, write_fasta

CONTIGS = {f"c{size}": generate_dna(size, size, "ACGTacgtNR") for size in (203, 1, 2, 16, 17)} | {"gap": "N" * 40}
HEADER_BYTES = 16


def write_two_bit(directory):
    with open_genome(write_fasta(directory / "g.fa", CONTIGS)) as genome, (directory / "g.2bit").open("wb") as stream:
        twobit.write_two_bit(genome, stream)
    return (directory / "g.2bit").read_bytes()


def convert_to_version_0(data):
    """Biopython reads only version 0, so narrow the offsets."""
    position, index = HEADER_BYTES, b""
    for name in CONTIGS:
        entry = data[position : position + 1 + len(name) + 8]
        position += len(entry)
        index += entry[:-4]
    return (data[:4] + bytes(4) + data[8:HEADER_BYTES] + index).ljust(position, b"\0") + data[position:]


@pytest.mark.parametrize(("excess_bytes", "version"), [(0, 0), (1, 1), (10**6, 1)])
def test_two_bit_is_version_0_until_an_offset_overflows(tmp_path, monkeypatch, excess_bytes, version):
    monkeypatch.setattr(twobit, "_CHUNK_BASES", 16)
    data = write_two_bit(tmp_path)
    last_offset = int.from_bytes(data[data.index(b"gap") + 3 :][:4], "little")
    monkeypatch.setattr(twobit, "_MAX_VERSION_0_OFFSET", last_offset - excess_bytes)
    data = write_two_bit(tmp_path)
    assert data[4] == version
    (tmp_path / "g.2bit").write_bytes(convert_to_version_0(data) if version else data)
    sequences = {record.id: str(record.seq) for record in SeqIO.parse(tmp_path / "g.2bit", "twobit")}
    assert sequences == {name: sequence.replace("R", "N") for name, sequence in CONTIGS.items()}
