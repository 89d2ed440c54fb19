"""Every variant of a genome file reads like the clean file, or is rejected with the cause."""

import gzip
import io
import os
import shutil
import struct
import subprocess
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import pyfaidx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

import genoscan
from genoscan import GenoscanError
from genoscan.core.alphabet import decode_sequence
from genoscan.core.validation import convert_argument
from genoscan.genome import fasta_stream
from genoscan.genome.reference import GenomePaths, open_genome
from tests.helpers import format_fasta, generate_dna, write_fasta

CONTIGS = {"chr2": generate_dna(500, 1, "ACGTacgtN"), "chr1": generate_dna(120, 2), "un": generate_dna(7, 3, "ACgt")}
CLEAN = format_fasta(CONTIGS).encode()

requires_htslib = pytest.mark.skipif(not (shutil.which("samtools") and shutil.which("bgzip")), reason="needs samtools")


def read_contigs(paths, skip_masked=False):
    with open_genome(paths) as genome:
        codes, offsets = genome.read_intervals(genome.to_intervals(), skip_masked)
        return [
            (name, decode_sequence(codes[offsets[row] : offsets[row + 1]])) for row, name in enumerate(genome.names)
        ]


def normalize_contigs(contigs, skip_masked=False):
    def normalize_base(letter):
        letter = (letter if skip_masked else letter.upper()).replace("U", "T")
        return letter if letter in "ACGT" else "N"

    return [(name, "".join(map(normalize_base, sequence))) for name, sequence in contigs.items() if sequence]


def map_sequence_lines(transform):
    return b"".join(line if line.startswith(b">") else transform(line) for line in CLEAN.splitlines(True))


def format_numbered_fasta(line_format):
    """Format CONTIGS with the `first` and `last` position of each line, and its `bases` or its `groups` of ten."""
    lines = []
    for name, sequence in CONTIGS.items():
        lines.append(f">{name}")
        for start in range(0, len(sequence), 60):
            bases = sequence[start : start + 60]
            groups = " ".join(bases[index : index + 10] for index in range(0, len(bases), 10))
            lines.append(line_format.format(first=start + 1, last=start + len(bases), bases=bases, groups=groups))
    return "\n".join(lines).encode() + b"\n"


def create_archive(kind):
    content = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(content, "w") as archive:
            archive.writestr("g.fa", CLEAN)
    else:
        with tarfile.open(fileobj=content, mode="w:gz", format=kind) as archive:
            member = tarfile.TarInfo("g.fa")
            member.size = len(CLEAN)
            archive.addfile(member, io.BytesIO(CLEAN))
    return content.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace(b"\n", b"\r\n"),
    "CR": CLEAN.replace(b"\n", b"\r"),
    "BOM": b"\xef\xbb\xbf" + CLEAN,
    "no final newline": CLEAN.rstrip(),
    "blank lines before": b"\n\n" + CLEAN,
    "blank lines between": CLEAN.replace(b">", b"\n\n>"),
    "blank lines after": CLEAN + b"\n\n\n",
    "a blank line inside": CLEAN[:128] + b"\n" + CLEAN[128:],
    "ragged": map_sequence_lines(lambda line: line[:9] + b"\n" + line[9:] if line[0] in b"AC" else line),
    "one line": format_fasta(CONTIGS, 10_000).encode(),
    "trailing spaces": CLEAN.replace(b"\n", b"  \n"),
    "a trailing space on some lines": map_sequence_lines(lambda line: line.replace(b"A\n", b"A \n")),
    "descriptions": CLEAN.replace(b">chr1", b">chr1 caf\xe9 a>b").replace(b">un", ">un\t\u00e9".encode()),
    "empty records": b">nothing\n" + CLEAN.replace(b">chr1", b">void\n\n>chr1") + b">last",
    "IUPAC": map_sequence_lines(lambda line: line.replace(b"N", b"R")),
    "U": map_sequence_lines(lambda line: line.replace(b"T", b"U").replace(b"t", b"u")),
    "placeholders": map_sequence_lines(lambda line: line.replace(b"N", b"-", 1).replace(b"N", b"*", 1)),
    "space before the name": CLEAN.replace(b">", b"> ").replace(b" un", b"\t un description"),
    "comment after the header": CLEAN.replace(b">chr1\n", b">chr1\n;made in 2020, a > b\n"),
    "comment as long as a line": CLEAN[:128] + b";" + b"A" * 59 + b"\n" + CLEAN[128:],
    "comments at both ends": b"; first\n# second\n" + CLEAN + b"  # caf\xe9",
    "comment with CR": CLEAN.replace(b">un", b";comment\n>un").replace(b"\n", b"\r"),
    "GenBank numbering": format_numbered_fasta("{first:9} {groups}"),
    "EMBL numbering": format_numbered_fasta("     {groups:65}{last:10}"),
    "numbers and tabs": format_numbered_fasta("{first}\t{bases}\t{last}"),
    "no-break spaces": format_numbered_fasta("{first} {groups} {last}").replace(b" ", "\u00a0".encode()),
    "concatenated with BOMs": CLEAN.replace(b">", b"\xef\xbb\xbf>"),
    "DOS end-of-file mark": CLEAN + b"\x1a",
    "gzip with comment": gzip.compress(CLEAN.replace(b">chr1\n", b">chr1\n;comment\n")),
    "gzip": gzip.compress(CLEAN),
    "gzip in two members": gzip.compress(CLEAN[:200]) + gzip.compress(CLEAN[200:]),
}


@pytest.mark.parametrize("block_bytes", [64, 1 << 20])
@pytest.mark.parametrize("variant", VARIANTS)
def test_open_genome_reads_variants_like_clean_file(tmp_path, monkeypatch, variant, block_bytes):
    monkeypatch.setattr(fasta_stream, "BLOCK_BYTES", block_bytes)
    path = tmp_path / ("génome 1.fa.gz" if "gzip" in variant else "génome 1.fa")
    path.write_bytes(VARIANTS[variant])
    assert read_contigs(path) == normalize_contigs(CONTIGS)
    assert read_contigs(path, skip_masked=True) == normalize_contigs(
        CONTIGS, skip_masked=True
    )  # now with the index, if one was saved


def test_open_genome_combines_files(tmp_path):
    paths = [write_fasta(tmp_path / f"{name}.fa", {name: sequence}) for name, sequence in CONTIGS.items()]
    paths[1].write_bytes(gzip.compress(paths[1].read_bytes()))
    assert read_contigs(paths) == normalize_contigs(CONTIGS)


@requires_htslib
@pytest.mark.parametrize("indexed", [False, True])
def test_open_genome_reads_bgzf_and_rejects_truncation(tmp_path, indexed):
    subprocess.run(["bgzip", write_fasta(tmp_path / "g.fa", CONTIGS)], check=True)
    path = tmp_path / "g.fa.gz"
    if indexed:
        subprocess.run(["samtools", "faidx", path], check=True)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert read_contigs(path) == normalize_contigs(CONTIGS)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    path.write_bytes(before[path][:-28])  # whole blocks, so still valid gzip
    with pytest.raises(GenoscanError, match="truncated"):
        read_contigs(path)


def encode_two_bit(contigs):
    def encode_blocks(flags):
        runs = [
            [position for position, _ in run] for flag, run in groupby(enumerate(flags), lambda item: item[1]) if flag
        ]
        return struct.pack(f"<{1 + 2 * len(runs)}I", len(runs), *(run[0] for run in runs), *map(len, runs))

    index, records = b"", b""
    for name, bases in contigs.items():
        index += bytes([len(name)]) + name.encode()
        index += struct.pack("<I", 16 + sum(len(name) + 5 for name in contigs) + len(records))
        digits = bases.upper().translate(str.maketrans("TCAGN", "01230")) + "0" * (-len(bases) % 4)
        records += struct.pack("<I", len(bases)) + encode_blocks(base == "N" for base in bases)
        records += encode_blocks(map(str.islower, bases)) + bytes(4) + int(digits, 4).to_bytes(len(digits) // 4)
    return struct.pack("<4I", 0x1A412743, 0, len(contigs), 0) + index + records


def test_open_genome_reads_2bit_with_soft_mask(tmp_path):
    path = tmp_path / "g.2bit"
    path.write_bytes(encode_two_bit(CONTIGS))
    assert read_contigs(path) == normalize_contigs(CONTIGS)
    assert read_contigs(path, skip_masked=True) == normalize_contigs(CONTIGS, skip_masked=True)


@pytest.mark.parametrize("variant", ["clean", "CRLF", "one line", "no final newline", "space before the name"])
def test_index_is_readable_by_pyfaidx(tmp_path, variant):
    path = tmp_path / "g.fa"
    path.write_bytes(VARIANTS[variant])
    read_contigs(path)
    with pyfaidx.Fasta(path, build_index=False, rebuild=False) as fasta:
        assert {name: str(fasta[name]) for name in fasta.keys()} == CONTIGS  # noqa: SIM118


@requires_htslib
def test_index_equals_samtools_index(tmp_path):
    read_contigs(path := write_fasta(tmp_path / "g.fa", CONTIGS))
    subprocess.run(["samtools", "faidx", path, "--fai-idx", tmp_path / "samtools.fai"], check=True)
    assert (tmp_path / "g.fa.fai").read_text() == (tmp_path / "samtools.fai").read_text()


@pytest.mark.parametrize(
    "new_contigs",
    [
        {"chrX": CONTIGS["chr2"], "chr1": CONTIGS["chr1"], "un": CONTIGS["un"]},
        {"chr2": CONTIGS["chr2"][:440], "chr1": CONTIGS["chr1"] + "A" * 60, "un": CONTIGS["un"]},
        CONTIGS | {"un": "ACGT" * 9},
        CONTIGS | {"more": "ACGT"},
        dict(reversed(CONTIGS.items())),
    ],
)
def test_index_is_rebuilt_when_stale_regardless_of_mtime(tmp_path, new_contigs):
    read_contigs(path := write_fasta(tmp_path / "g.fa", CONTIGS))
    os.utime(write_fasta(path, new_contigs), (0, 0))
    assert read_contigs(path) == normalize_contigs(new_contigs)
    assert [line.split()[0] for line in (tmp_path / "g.fa.fai").read_text().splitlines()] == list(new_contigs)


def test_index_is_rebuilt_when_truncated(tmp_path):
    read_contigs(path := write_fasta(tmp_path / "g.fa", CONTIGS))
    index = tmp_path / "g.fa.fai"
    complete = index.read_bytes()
    for size in range(len(complete) - 1):
        index.write_bytes(complete[:size])
        assert read_contigs(path) == normalize_contigs(CONTIGS)
        assert index.read_bytes() == complete


def test_index_is_written_atomically_by_concurrent_runs(tmp_path):
    path = write_fasta(tmp_path / "g.fa", CONTIGS)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read_contigs, [path] * 32)) == [normalize_contigs(CONTIGS)] * 32
    assert sorted(file.name for file in tmp_path.iterdir()) == ["g.fa", "g.fa.fai"]


@pytest.mark.parametrize("size", [100, 515, 521, 600, len(CLEAN) - 3])
def test_open_genome_rejects_file_shorter_than_index(tmp_path, size):
    read_contigs(path := write_fasta(tmp_path / "g.fa", CONTIGS))
    path.write_bytes(CLEAN[:size])
    with pytest.raises(GenoscanError, match="truncated"):
        read_contigs(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("g.fa", b"", "empty"),
        ("g.fa", b">a\n>b\n", "empty"),
        ("g.fa", b"chr1\t1\t2\n", "not FASTA"),
        ("g.fa", CLEAN.decode().encode("utf-16"), "UTF-16"),
        ("g.fa", b"@read\nACGT\n+\nIIII\n", "FASTQ"),
        ("g.fa", b">p\nMKVLEEQLRSWPFHIDY\n", "not DNA"),
        ("g.fa", b">a one\nACGT\n>a two\nACGT\n", "duplicate contig name 'a'"),
        ("g.fa", b">a\nACGT\n> \nACGT\n", "empty name"),
        ("g.fa", ">a\nACGT\nAC\N{EN DASH}T\n".encode(), r"line 3: .* \(en dash\) is not a base"),
        ("g.fa", b">a\r\nACGT\r\nAC\x96T\r\n", "line 3: the byte 0x96 is not a base"),
        ("g.fa", b">a\nAC7T\n", "line 2: '7'"),
        ("g.fa", b">a\nAC\x07T\n", "line 2: the byte 0x07"),
        ("g.fa", b">a\nACGT[A/G]ACGT\n", r"line 2: '\['"),
        ("g.fa", b">a\nACGT;ACGT\n", "line 2: ';'"),
        ("g.fa", b"LOCUS       NC_001422\n", "GenBank"),
        ("g.tar.gz", create_archive(tarfile.GNU_FORMAT), "tar archive.*extract"),
        ("g.tgz", create_archive(tarfile.PAX_FORMAT), "tar archive.*extract"),
        ("g.zip", create_archive("zip"), "zip archive.*extract"),
        ("g.fa.gz", gzip.compress(gzip.compress(CLEAN)), "compressed twice"),
        ("g.2bit", struct.pack("<4I", 0x1A412743, 1, 0, 0), "version-1 2bit.*twoBitToFa"),
        ("g.2bit", struct.pack(">4I", 0x1A412743, 1, 0, 0), "version-1 2bit.*twoBitToFa"),
        ("g.2bit.gz", gzip.compress(encode_two_bit(CONTIGS)), "2bit, which cannot be read compressed"),
        ("g.fa.gz", gzip.compress(CLEAN)[:-20], "truncated"),
        ("g.2bit", CLEAN, "2bit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_open_genome_rejects_invalid_file_and_writes_no_index(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(GenoscanError, match=cause) as error:
        read_contigs(tmp_path / name)
    assert name in str(error.value)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([">a\n", ">b x\n", ">c\r\n", ">", "ACGT\n", "acgN\n", "AC", "TTG\r\n", "\n", " "])),
    st.sampled_from([8, 64]),
)
def test_open_genome_matches_naive_parser(make_directory, monkeypatch, fragments, block_bytes):
    monkeypatch.setattr(fasta_stream, "BLOCK_BYTES", block_bytes)
    content, path = ">first\nACGTACGT\n"[: 8 + len(fragments) % 9] + "".join(fragments), make_directory() / "g.fa"
    path.write_bytes(content.encode())
    records = []
    for line in content.splitlines():
        before, header_mark, header = line.partition(">")  # `cat` leaves a header after a file with no final newline
        if records:
            records[-1][1] += "".join(before.split())
        if header_mark:
            records.append([(header.split() or [""])[0], ""])
    if "" in dict(records) or len(dict(records)) < len(records):
        with pytest.raises(GenoscanError, match="name"):
            read_contigs(path)
    else:
        assert read_contigs(path) == read_contigs(path) == normalize_contigs(dict(records))


def test_open_genome_rejects_truncated_2bit(tmp_path):
    complete = encode_two_bit(CONTIGS)
    for size in [*range(0, len(complete), 7), *range(len(complete) - 40, len(complete))]:
        (tmp_path / "g.2bit").write_bytes(complete[:size])
        with pytest.raises(GenoscanError, match="2bit"):
            read_contigs(tmp_path / "g.2bit")


@pytest.mark.parametrize("suffix", [".bz2", ".xz", ".zst"])
def test_open_genome_reads_compressed_file_and_rejects_truncation(tmp_path, suffix):
    path = tmp_path / f"g.fa{suffix}"
    with xopen(path, "wb", threads=0) as stream:
        stream.write(CLEAN)
    assert read_contigs(path) == normalize_contigs(CONTIGS)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(GenoscanError, match="truncated"):
        read_contigs(path)


def test_open_genome_reports_line_number_in_later_block(tmp_path, monkeypatch):
    monkeypatch.setattr(fasta_stream, "BLOCK_BYTES", 500)
    (tmp_path / "g.fa").write_bytes(b">a\n;comment\n" + (b"ACGT" * 15 + b"\n") * 1500 + b"AC,T\n")
    with pytest.raises(GenoscanError, match="line 1,503: ','"):
        read_contigs(tmp_path / "g.fa")


def test_open_genome_writes_no_index_for_files_with_same_contig(tmp_path):
    paths = [write_fasta(tmp_path / name, CONTIGS) for name in ("a.fa", "b.fa")]
    with pytest.raises(GenoscanError, match="duplicate"):
        read_contigs(paths)
    assert sorted(tmp_path.iterdir()) == paths


@requires_htslib
@pytest.mark.parametrize(
    ("content", "expected"), [(b">a\n;comment\nGGGGCCCC\nTT\n", "GGGGCCCCTT"), (b">a\n1 ACGTAC\n7 GG\n", "ACGTACGG")]
)
def test_open_genome_ignores_index_that_counts_non_sequence(tmp_path, content, expected):
    path = tmp_path / "g.fa"
    path.write_bytes(content)
    subprocess.run(["samtools", "faidx", path], check=True)
    assert read_contigs(path) == [("a", expected)]


def test_open_genome_accepts_pyfaidx_fasta(tmp_path):
    path = write_fasta(tmp_path / "g.fa", CONTIGS)
    with pyfaidx.Fasta(path) as fasta:
        assert convert_argument("genome", fasta, GenomePaths) is fasta
        assert read_contigs(fasta) == read_contigs([fasta]) == normalize_contigs(CONTIGS)
        summary = genoscan.scan(fasta, tmp_path / "out.bed")
    assert summary["genome"] == [str(path)]
