"""A run that fails exits with the right status, and leaves the previous output and no other file."""

import gzip
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import genoscan
from tests.helpers import COMMAND, ROOT, format_fasta, generate_dna, run_cli
from tests.toy import Toy

OUTPUTS = ["-o", "t.bw", "-o", "t.parquet", "-o", "parts.parquet/", "--summary", "s.json", "--chunk-size", "20000"]
INITIAL_FILES = ["g.fa.gz", "t.bw"]


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """The working directory and TMPDIR. The genome is gzipped, so that a run creates a scratch file."""
    (tmp_path / "g.fa.gz").write_bytes(gzip.compress(format_fasta({"chr1": generate_dna(400_000)}).encode(), 1))
    (tmp_path / "t.bw").write_text("previous")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path


def list_remaining_files(directory):
    assert (directory / "t.bw").read_text() == "previous"
    return sorted(path.name for path in directory.iterdir())


def start_blocked_scan():
    """Start a scan that cannot finish, because nobody reads the rest of its standard output."""
    arguments = ["scan", "g.fa.gz", *OUTPUTS, "-o", "-", "-q"]
    process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert process.stdout.readline().startswith(b"chr1\t")
    return process


@pytest.mark.parametrize(
    ("signal_number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_scan_cleans_up_after_a_signal(directory, signal_number, status, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1" if signal_number == signal.SIGTERM else "")
    with start_blocked_scan() as process:
        process.send_signal(signal_number)
        assert (process.wait(60), process.stderr.read()) == (status, b"")
    assert list_remaining_files(directory) == INITIAL_FILES


@pytest.mark.parametrize("reaction", ["pass", "raise RuntimeError"])
def test_signal_handler_exits_if_a_library_catches_its_exception(reaction):
    script = f"""
import signal, sys, time
from genoscan.cli.signals import run_until_signaled
def run_command():
    try:
        signal.raise_signal(signal.SIGTERM)
    except BaseException:
        {reaction}
    time.sleep(60)
    return 0
sys.exit(run_until_signaled(run_command))"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=ROOT)
    assert (process.returncode, process.stderr) == (143, b"")


def test_scan_leaves_only_hidden_files_after_sigkill(directory):
    with start_blocked_scan() as process:
        process.kill()
    assert [name for name in list_remaining_files(directory) if not name.startswith(".genoscan-")] == INITIAL_FILES


def test_scan_exits_silently_on_a_closed_pipe(directory):
    with start_blocked_scan() as process:
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (1, b"")
    assert list_remaining_files(directory) == INITIAL_FILES


def test_scan_exits_1_if_an_unbuffered_pipe_closes_during_the_last_write(directory):
    command, environment = [*COMMAND, "scan", "g.fa.gz", "-o", "-", "-q"], os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment) as process:
        assert process.stdout.readline().startswith(b"chr1\t")
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (1, b"")


def test_scan_appends_to_redirected_standard_output(directory):
    (directory / "job.log").write_text("previous\n")
    arguments = ["scan", "g.fa.gz", "--region", "chr1:1-11", "-o", "/dev/stdout", "--summary", "/dev/stdout", "-q"]
    with (directory / "job.log").open("ab") as log:
        subprocess.run([*COMMAND, *arguments], stdout=log, check=True)
    previous_line, *track_lines, summary = (directory / "job.log").read_text().split("\n", 3)
    assert previous_line == "previous"
    assert [line.split("\t")[:2] for line in track_lines] == [["chr1", "4"], ["chr1", "5"]]
    assert json.loads(summary)["windows_scored"] == 2


@pytest.mark.parametrize("outputs", [["d.parquet/", "d.parquet/s.bed"], ["d.parquet/s.bed", "d.parquet"]])
def test_scan_refuses_an_output_inside_a_dataset(directory, outputs):
    genoscan.scan("g.fa.gz", "d.parquet/", region="chr1:1-99")
    expected = {path: path.read_bytes() for path in Path("d.parquet").iterdir()}
    with pytest.raises(genoscan.OptionError, match=r"s\.bed is inside the output"):
        genoscan.scan("g.fa.gz", outputs)
    assert {path: path.read_bytes() for path in Path("d.parquet").iterdir()} == expected
    assert list_remaining_files(directory) == ["d.parquet", *INITIAL_FILES]


@pytest.mark.parametrize(
    ("size_limit", "output"),
    [(100_000, "t.bw"), (450_000, "t.bw"), (450_000, "t.parquet"), (450_000, "parts.parquet/")],
)
def test_scan_reports_a_full_disk(directory, size_limit, output):
    """A limit on file size fails a write as a full disk does. The first is too small for the decompressed genome."""
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    genoscan.scan("g.fa.gz", "warm.bw", region="chr1:1-99")  # so that the limit does not affect Numba's cache
    (directory / "warm.bw").unlink()
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, original_limits[1]))
    try:
        with pytest.raises(genoscan.GenoscanError, match=r"cannot write .*File too large"):
            genoscan.scan("g.fa.gz", output, exact=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
    assert list_remaining_files(directory) == INITIAL_FILES


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="requires Linux")
def test_scan_reports_a_full_disk_behind_standard_output(directory):
    with Path("/dev/full").open("wb") as full_device:
        arguments = ["scan", "g.fa.gz", "-o", "t.bw", "-o", "-", "-q"]
        process = subprocess.run([*COMMAND, *arguments], stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1) and "No space left" in process.stderr
    assert list_remaining_files(directory) == INITIAL_FILES


def test_scan_stops_after_an_error_in_one_task(directory):
    calls = []

    @dataclass(frozen=True)
    class FailingScorer(Toy):
        def score(self, codes):
            calls.append(len(calls))
            if len(calls) == 5:
                raise ZeroDivisionError
            return super().score(codes)

    with pytest.raises(ZeroDivisionError):
        genoscan.scan(
            "g.fa.gz", ["t.bw", "t.parquet", "parts.parquet/"], model=FailingScorer(), chunk_size=400, threads=2
        )
    assert len(calls) < 20
    assert list_remaining_files(directory) == INITIAL_FILES


def test_scan_runs_with_a_read_only_install_genome_and_home(tmp_path):
    """Permissions do not apply to root, so a file blocks each cache directory, and a directory blocks the index."""
    install = tmp_path / "install"
    for part in ("genoscan", "models"):
        shutil.copytree(ROOT / part, install / part, ignore=shutil.ignore_patterns("__pycache__", "vendor"))
    for package in install.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    (tmp_path / "g.fa").write_text(">a\nGGGGGTTAGGGTTAGGGTTAGGGGGA\n")
    (tmp_path / "g.fa.fai").mkdir()
    environment = {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull, "NUMBA_CACHE_DIR": ""}
    process = run_cli("scan", tmp_path / "g.fa", "-o", "-", "-q", cwd=install, env=os.environ | environment)
    assert (process.returncode, process.stderr, process.stdout.count("\n")) == (0, "", 17)
    assert not list(tmp_path.rglob("*.nbi"))
