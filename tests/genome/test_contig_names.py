import json
from types import SimpleNamespace

import numpy as np
import pytest

import genoscan
from genoscan.cli.main import run_command
from genoscan.genome.contig_names import UNKNOWN_CONTIG, ContigResolver
from tests.helpers import generate_dna, write_fasta

ALIAS_FILES = {
    "chromAlias": "# ucsc\tensembl\trefseq\nchr1\tone\tNC_01.1\nchrUn_7\t\tNW_07.1\n",
    "database table": "one\tchr1\tensembl\nNC_01.1\tchr1\trefseq\nNW_07.1\tchrUn_7\tgenbank,refseq\n",
    "assembly report": "# Assembly name: x\r\n"
    "one\tassembled-molecule\t1\tChromosome\tCM01.1\t=\tNC_01.1\tPrimary Assembly\t300\tchr1\r\n"
    "s7\tunlocalized-scaffold\t1\tChromosome\tna\t<>\tNW_07.1\tPrimary Assembly\t300\tchrUn_7\r\n",
    "spreadsheet": "\ufeffchr1,one,NC_01.1\r\nchrUn_7,NW_07.1,\r\n",
}


def create_resolver(lengths):
    indexes = {name: index for index, name in enumerate(lengths)}
    genome = SimpleNamespace(names=list(lengths), lengths=np.array(list(lengths.values())), contig_indexes=indexes)
    return ContigResolver(genome)


@pytest.mark.parametrize(
    ("genome_names", "name", "expected"),
    [
        (["chr2", "chr20"], "20", 1),
        (["2", "20"], "Chr20", 1),
        (["chr1", "chrM"], "MT", 1),
        (["1", "MT"], "chrM", 1),
        (["chr1", "1"], "1", 1),
        (["chrx", "X"], "chrX", UNKNOWN_CONTIG),
        (["chr1"], "chr10", UNKNOWN_CONTIG),
    ],
)
def test_find_index_matches_naming_conventions(genome_names, name, expected):
    assert create_resolver(dict.fromkeys(genome_names, 10)).find_index(name) == expected


@pytest.mark.parametrize("kind", ALIAS_FILES)
def test_aliases_resolve_regions(tmp_path, kind):
    genome = write_fasta(tmp_path / "g.fa", {"NC_01.1": generate_dna(300), "NW_07.1": generate_dna(300, 1)})
    (tmp_path / "aliases.txt").write_text(ALIAS_FILES[kind])
    (tmp_path / "r.bed").write_text("one\t0\t10\nchrUn_7\t20\t30\n")
    table = genoscan.scan(genome, regions=tmp_path / "r.bed", region="chr1:51-60", aliases=tmp_path / "aliases.txt")
    assert table["chrom"].to_pylist() == ["NC_01.1", "NC_01.1", "NW_07.1"]
    assert table["start"].to_pylist() == [0, 50, 20]


def test_unmatched_rows_are_counted_and_printed(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    write_fasta(tmp_path / "g.fa", {"chr1": generate_dna(100)})
    (tmp_path / "r.bed").write_text("1\t0\t20\nchr9\t0\t20\nchr1\t100\t120\nchr1\t80\t120\n")
    assert run_command(["scan", "g.fa", "--regions", "r.bed", "-o", "t.bg", "--summary", "s.json"]) == 0
    assert json.loads((tmp_path / "s.json").read_text())["inputs"]["r.bed"] == {
        "rows": 4,
        "unknown_contig_rows": 1,
        "past_end_rows": 1,
        "overhanging_rows": 1,
        "renamed_contigs": {"1": "chr1"},
        "unknown_contigs": ["chr9"],
        "length_mismatches": {},
    }
    assert "left out 1 of 4 rows, on contigs that the genome lacks (chr9)" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("rows", "message"),
    [("chr1\t100\t120\n", "past its contig's end"), ("x\t0\t9\n", "shares no contig name"), ("", "selects no base")],
)
def test_regions_that_select_nothing_are_refused(tmp_path, rows, message):
    (tmp_path / "r.bed").write_text(rows)
    with pytest.raises(genoscan.GenoscanError, match=message):
        genoscan.scan(write_fasta(tmp_path / "g.fa", {"chr1": generate_dna(100)}), regions=tmp_path / "r.bed")


def test_match_lengths_sets_aside_a_minority_and_refuses_a_majority():
    resolver = create_resolver({"chr1": 5000, "chrM": 100})
    assert resolver.match_lengths({"1": 5000, "MT": 102}, "a.bw") == {0: "1"}
    assert resolver.reports["a.bw"].length_mismatches == {"MT": (102, 100)}
    with pytest.raises(genoscan.GenoscanError, match="another assembly: its 'chr1' has 5,001 bases"):
        resolver.match_lengths({"chr1": 5001, "chrM": 100}, "b.bw")
