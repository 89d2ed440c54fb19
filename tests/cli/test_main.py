"""The command line: formats by name, standard streams, and one message and no output for bad input."""

import gzip
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pyarrow.parquet as pq
import pytest

import genoscan
from genoscan.cli.main import run_command
from tests.helpers import COMMAND, EXAMPLE_GENOME, generate_dna, write_fasta


@pytest.fixture
def directory(tmp_path, monkeypatch):
    write_fasta(tmp_path / "g.fa", {"chr1": generate_dna(3000), "chr2": "NNNN" + generate_dna(50)})
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_scan_selects_formats_by_suffix(directory, capfd):
    names = ["t.BigWig", "t.bedGraph", "t.bg.gz", "t.parquet", "s.bed", "s.bed.gz", "-"]
    outputs = [part for name in names for part in ("-o", name)]
    assert (
        run_command(["scan", "g.fa", "--threshold", "0.5", "--min-length", "0", "--chunk-size", "500", *outputs]) == 0
    )
    out, err = capfd.readouterr()
    assert (
        out == (directory / "t.bedGraph").read_text() == gzip.decompress((directory / "t.bg.gz").read_bytes()).decode()
    )
    assert out.startswith("chr1\t4\t5\t")
    assert (directory / "s.bed").read_bytes() == gzip.decompress((directory / "s.bed.gz").read_bytes()) != b""
    assert (directory / "t.BigWig").read_bytes()[:4] == bytes.fromhex("26fc8f88")
    assert len(pq.read_table(directory / "t.parquet")) == out.count("\n") == 3032
    assert "3,054 bases" in err and "3,032 scored, 4 skipped" in err


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("missing.fa -o t.bw", 1, "cannot read missing.fa"),
        ("empty.fa -o t.bw", 1, "empty.fa is empty"),
        ("r.bed -o t.bw", 1, "r.bed is not FASTA"),
        ("g.fa g.fa -o t.bw", 1, "duplicate contig name"),
        ("g.fa -o t.bw --region chr9", 1, "unknown contig 'chr9'"),
        ("g.fa -o t.bw --region chr2:100-200", 1, "past the end"),
        ("g.fa -o t.bw -o no/t.bw", 1, "cannot write no/t.bw"),
        ("g.fa -o t.bw --summary no/s.json", 1, "cannot write no/s.json"),
        ("g.fa -o t.bw --window 100", 2, "6 to 12"),
        ("g.fa -o t.bw --step 0", 2, "step"),
        ("g.fa -o t.bw --bin 0", 2, "--bin"),
        ("g.fa -o t.bw --stat max", 2, "requires --bin"),
        ("g.fa -o t.bw --threads 0", 2, "--threads"),
        ("g.fa -o t.bw --chunk-size 0", 2, "--chunk-size"),
        ("g.fa -o t.bw --min-length 5", 2, ".bed"),
        ("g.fa -o s.bed --threshold nan", 2, "finite"),
        ("g.fa -o t.wig", 2, "cannot tell the format"),
        ("g.fa -o t.bw.gz", 2, "compressed already"),
        ("g.fa -o t.bw -o ./t.bw", 2, "named twice"),
        ("g.fa -o r.bed --regions r.bed", 2, "both an input and an output"),
        ("g.fa -o t.bw --summary g.fa", 2, "both an input and an output"),
        ("g.fa -o notes.parquet/", 1, "files that genoscan did not write"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(directory, capfd, arguments, status, cause):
    def read_contents():
        return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and path.suffix != ".fai"}

    (directory / "notes.parquet").mkdir()
    for name, text in {"empty.fa": "", "r.bed": "chr1\t0\t99\n", "t.bw": "older", "notes.parquet/mine": "x"}.items():
        (directory / name).write_text(text)
    before = read_contents()
    assert run_command(["scan", *arguments.split()]) == status
    out, err = capfd.readouterr()
    assert (out, err.count("\n")) == ("", 1) and cause in err
    assert read_contents() == before


def test_scan_replaces_existing_dataset(directory):
    genoscan.scan("g.fa", "t.parquet/", chunk_size=500)
    genoscan.scan("g.fa", "t.parquet/", region="chr2")
    assert pq.read_table("t.parquet").equals(genoscan.scan("g.fa", region="chr2"))
    assert sorted(path.name for path in directory.iterdir()) == ["g.fa", "g.fa.fai", "t.parquet"]


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_scan_reads_standard_input(directory, compress):
    piped = subprocess.run(
        [*COMMAND, "scan", "-", "-o", "-", "-q"], input=compress((directory / "g.fa").read_bytes()), capture_output=True
    )
    genoscan.scan("g.fa", "t.bedgraph")
    assert (piped.returncode, piped.stderr, piped.stdout) == (0, b"", (directory / "t.bedgraph").read_bytes())


def list_imports(*arguments):
    traced = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True)
    assert traced.returncode == 0
    return set(re.findall(r"\| +(\w+)$", traced.stderr.decode(), re.MULTILINE))


def test_commands_import_only_required_modules(directory):
    # The finders' declarations, from which the options are generated, import NumPy.
    assert list_imports("--help") & {"click", "numba", "dask", "numpy", "pyarrow"} == {"click", "numpy"}
    heavy = {"numba", "pyarrow", "pandas", "lightgbm", "treelite", "sklearn", "distributed"}
    assert list_imports("scan", "g.fa", "-o", "t.bw") & heavy == {"numba"}


def test_scan_shows_progress_bar_on_terminal(tmp_path):
    primary, secondary = pty.openpty()
    arguments = ["scan", EXAMPLE_GENOME, "-o", tmp_path / "t.bw", "--chunk-size", "500"]
    shown = b""
    with subprocess.Popen([*COMMAND, *arguments], stderr=secondary, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(secondary)
        with suppress(OSError):  # Linux raises EIO when the other end is closed
            while text := os.read(primary, 1 << 16):
                shown += text
    assert process.returncode == 0
    assert re.search(rb"Scanning .*100%.*\d:\d\d.* Mb/s", shown)


def test_missing_extra_error_names_install_command(directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(genoscan.GenoscanError, match=r"pip install '\.\[cluster\]'"):
        genoscan.scan("g.fa", scheduler="nowhere")


def test_first_scan_reports_compilation_apart_from_its_rate(directory):
    command = [*COMMAND, "scan", "g.fa", "-o", "t.bw", "--summary", "s.json"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache")}
    first = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    summary = json.loads((directory / "s.json").read_text())
    assert first.stderr.startswith("Compiling kernels")
    assert 0 < summary["compile_seconds"] < summary["seconds"]
    assert f"in {summary['seconds'] - summary['compile_seconds']:.2f} s" in first.stderr
    second = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "ompiling" not in second.stderr
