"""`find`: its formats, support by intervals, summary and options."""

import json
import subprocess
import sys
from collections import Counter
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

import genoscan
from genoscan.cli.main import run_command
from genoscan.structures.registry import FINDERS
from tests.helpers import EXAMPLE_GENOME, write_fasta
from tests.toy import get_rows

FIND = ["find", str(EXAMPLE_GENOME)]
QUADRUPLEX = "TC" + "GGGA" * 4 + "CT"


def split_lines(text):
    return [line.split("\t") for line in text.splitlines()]


def test_find_writes_same_sites_in_every_format(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    outputs = ["-o", "s.tsv", "-o", "s.parquet", "-o", "s.gff3", "-o", "-"]
    assert run_command([*FIND, "--structure", "all", "--model", "a-form", *outputs, "--chunk-size", "20000"]) == 0
    stdout, stderr = capfd.readouterr()
    table = genoscan.find(EXAMPLE_GENOME, structure="all", model="a-form")
    assert table.column_names[:9] == "chrom start end strand score mean_score area gc sequence".split()  # noqa: SIM905
    assert pq.read_table("s.parquet").equals(table)
    columns = "chrom", "start", "end", "structure", "strand"
    expected = get_rows(table, columns)
    assert expected == sorted(expected, key=lambda row: row[1:3])
    assert {row[3] for row in expected} == {*FINDERS, "a-form"}
    assert get_rows(csv.read_csv("s.tsv", parse_options=csv.ParseOptions(delimiter="\t")), columns) == expected
    assert f"g4: {sum(row[3] == 'g4' for row in expected)} found" in stderr

    bed_rows = split_lines(stdout)
    assert [(chrom, int(start), int(end), name, strand) for chrom, start, end, name, _, strand in bed_rows] == expected
    assert all(0 <= int(row[4]) <= 1000 for row in bed_rows)

    header, *gff_rows = split_lines((tmp_path / "s.gff3").read_text())
    assert header == ["##gff-version 3"]
    for (chrom, _, _, start, end, score, strand, _, text), site in zip(gff_rows, table.to_pylist(), strict=True):
        attributes = dict(attribute.split("=") for attribute in text.split(";"))
        actual = {"chrom": chrom, "start": int(start) - 1, "end": int(end), "strand": strand, "score": float(score)}
        actual["structure"] = attributes.pop("Name")
        actual |= {
            key: value if key in ("unit", "sequence") else json.loads(value) for key, value in attributes.items()
        }
        assert actual == pytest.approx({key: value for key, value in site.items() if value is not None})


def test_gff3_escapes_names_and_bedtools_reads_it(tmp_path):
    contig_name, model_name = "#a;b=c%20,é", "x;y=z,%"
    genome = write_fasta(tmp_path / "genome.fa", {contig_name: QUADRUPLEX, "plain": QUADRUPLEX})
    model = tmp_path / f"{model_name}.tsv"
    model.write_text("kmer\tvalue\nA\t0\nC\t0\nG\t1\nT\t0\n")
    output = tmp_path / "sites.gff3"
    genoscan.find(genome, output, structure="g4", model=model, threshold=0.7, window=4)
    rows = split_lines(output.read_text())[1:]
    assert {row[0] for row in rows} == {"%23a%3Bb%3Dc%2520%2C%C3%A9", "plain"}
    names = {dict(attribute.split("=") for attribute in row[8].split(";"))["Name"] for row in rows}
    assert {unquote(name) for name in names} == {"g4", model_name}
    (tmp_path / "plain.fa").write_text(f">plain\n{QUADRUPLEX}\n")
    genoscan.find(tmp_path / "plain.fa", output, structure="g4")
    command = ["bedtools", "getfasta", "-tab", "-fi", tmp_path / "plain.fa", "-bed", output]
    assert subprocess.check_output(command, text=True).split()[1] == "GGGAGGGAGGGAGGG"


@pytest.mark.parametrize("selection", [{"structure": "g4hunter"}, {"model": "a-form"}])
def test_supported_by_equals_bedtools(tmp_path, selection):
    all_path, supported_path, peaks_path = (tmp_path / f"{name}.bed" for name in ("all", "supported", "peaks"))
    genoscan.find(EXAMPLE_GENOME, all_path, **selection)
    sites = split_lines(all_path.read_text())
    # Alternate peaks only touch a site, or share its last base.
    peaks = [(chrom, int(end) - index % 2) for index, (chrom, _, end, *_) in enumerate(sites[::-3])]
    peaks_path.write_text("".join(f"{chrom}\t{start}\t{start + 9}\n" for chrom, start in peaks))
    summary = genoscan.find(EXAMPLE_GENOME, supported_path, supported_by=peaks_path, chunk_size=9000, **selection)
    expected = subprocess.check_output(["bedtools", "intersect", "-u", "-a", all_path, "-b", peaks_path], text=True)
    assert supported_path.read_text() == expected != ""
    count = expected.count("\n")
    assert list(summary["sites"].values()) == [{"found": len(sites), "supported": count, "share": count / len(sites)}]
    peak_table = pa.Table.from_pylist([{"chrom": chrom, "start": start, "end": start + 9} for chrom, start in peaks])
    assert len(genoscan.find(EXAMPLE_GENOME, supported_by=peak_table, **selection)) == count


@pytest.mark.parametrize("option", ["--supported-by", "--regions"])
def test_find_reports_rows_on_unknown_contigs(tmp_path, capfd, option):
    genome = write_fasta(tmp_path / "genome.fa", {"one": QUADRUPLEX, "two": QUADRUPLEX})
    peaks = tmp_path / "peaks.bed"
    peaks.write_text("one\t0\t10\nthree\t0\t10\n")
    assert run_command(["find", str(genome), "--structure", "g4", option, str(peaks), "-o", "-"]) == 0
    stdout, stderr = capfd.readouterr()
    assert stdout == "one\t2\t17\tg4\t200\t+\n"
    assert "1 of 2 rows" in stderr
    assert "three" in stderr


def test_summary_counts_sites_on_each_contig(tmp_path):
    contigs = {"many": (QUADRUPLEX + "T" * 12) * 5, "skipped": QUADRUPLEX, "none": "ACGT", "one": QUADRUPLEX}
    genome, names = write_fasta(tmp_path / "genome.fa", contigs), ["many", "none", "one"]
    table = genoscan.find(genome, structure="g4,tandem-repeat", region=names, chunk_size=50)
    counts = Counter(get_rows(table, ("structure", "chrom")))
    assert genoscan.summary_of(table)["contigs"] == {
        "name": names,
        "bases": [160, 4, 20],
        "sites": {"g4": [5, 0, 1], "tandem-repeat": [counts["tandem-repeat", name] for name in names]},
    }


def test_find_assigns_command_line_parameters(tmp_path):
    options = "--structure h-dna,g4 --structure z-dna --structure inverted-repeat --model a-form --max-loop 5 "
    options += "--min-arm h-dna=12 --min-arm inverted-repeat=8 --threshold z-dna=500 --threshold a-form=0.01 "
    options += "--direction lower --region mm10_chr17_part:1-1000"
    summary_path = tmp_path / "summary.json"
    assert run_command([*FIND, *options.split(), "-o", str(tmp_path / "s.bed"), "--summary", str(summary_path)]) == 0
    recorded = json.loads(summary_path.read_text())["options"]
    assert (recorded["h-dna"]["min_arm"], recorded["inverted-repeat"]["min_arm"]) == (12, 8)
    assert (recorded["g4"]["max_loop"], recorded["z-dna"]["threshold"]) == (5, 500)
    assert (recorded["a-form"]["threshold"], recorded["a-form"]["direction"]) == (0.01, "lower")


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("", 2, "--structure or --model is required"),
        ("--structure g5", 2, "not 'g5'"),
        ("--structure all --threshold 500", 2, "--threshold could be for z-dna or g4hunter"),
        ("--structure all --threshold g4=5", 2, "names 'g4'"),
        ("--structure all --threshold 5 --threshold z-dna=5", 2, "give one value"),
        ("--structure all --threshold g4hunter=9", 2, "g4hunter: --threshold must be a number between 0.1 and 4"),
        ("--structure g4 --min-arm 12", 2, "--min-arm is not a parameter of g4"),
        ("--structure h-dna --min-arm 50 --max-arm 20", 2, "--min-arm (50) must not exceed --max-arm (20)"),
        ("--structure z-dna --max-dinucleotides 25", 2, "between 1 and 24"),
        ("--structure g4 --supported-by peaks.bed", 1, "'17'"),
    ],
)
def test_find_rejects_invalid_options(tmp_path, monkeypatch, capfd, options, status, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "peaks.bed").write_text("17\t0\t100\n")
    assert run_command([*FIND, "-o", "s.bed", *options.split()]) == status
    assert cause in capfd.readouterr().err
    assert not (tmp_path / "s.bed").exists()


def test_find_help_does_not_import_numba():
    command = [sys.executable, "-X", "importtime", "-m", "genoscan", "find", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--max-mismatch" in result.stdout
    assert "genoscan.structures.finders" in result.stderr
    assert "numba" not in result.stderr
