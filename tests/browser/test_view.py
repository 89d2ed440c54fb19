"""The server, and what it makes of each kind of track."""

import gzip
import json
import signal
import socket
import subprocess
from os import environ
from urllib.parse import urlencode, urlsplit

import pytest

import genoscan
from genoscan.cli.main import run_command
from tests.browser.helpers import format_gtf, request_data, request_session, send_request, write_bigwig, write_text
from tests.helpers import COMMAND, format_fasta, generate_dna, write_fasta


def load_session(genome, *tracks, **options):
    with genoscan.view(genome, tracks, open_browser=False, **options) as viewer:
        session = request_session(viewer.url)
    return session | {"locus": format_locus(session["locus"])}


def format_locus(locus):
    return f"{locus['chr']}:{locus['start'] + 1}-{locus['end']}"


@pytest.fixture(scope="module")
def url(scan_directory):
    with genoscan.view(scan_directory / "mouse.fa", scan_directory / "a-form.bw", open_browser=False) as viewer:
        yield viewer.url


def test_server_serves_byte_ranges(url, scan_directory):
    data = (scan_directory / "a-form.bw").read_bytes()
    assert urlsplit(url).hostname == "127.0.0.1"
    assert request_data(url, "/tracks/0") == (200, data)
    assert request_data(url, "/tracks/0", Range="bytes=10-19") == (206, data[10:20])
    assert request_data(url, "/tracks/0", Range=f"bytes=10-{len(data) + 99}") == (206, data[10:])
    assert request_data(url, "/tracks/0", Range=f"bytes={len(data)}-")[0] == 416
    assert request_data(url, "/genome.fa", Range="bytes=999999-")[0] == 416


@pytest.mark.parametrize("path", ["/segments.bed", "/a-form.bw", "/tracks/1", "/tracks/", "/tracks/../segments.bed"])
def test_server_serves_only_named_files(url, path):
    assert request_data(url, path)[0] == 404
    assert send_request(url, path)[0] in (404, 409)


def test_server_checks_host_and_method(url):
    assert send_request(url, "/", Host="localhost:9")[0] == 200
    for host in ("example.org", "localhost.example.org", ""):
        assert request_data(url, "/tracks/0", Host=host)[0] == 403
    assert send_request(url, "/", "POST")[0] == 405


def test_server_serves_compressed_genome_by_index(tmp_path):
    contigs = {"b": generate_dna(100) + "NNacgt", "a": generate_dna(77, 1)}
    (tmp_path / "g.fa.gz").write_bytes(gzip.compress(format_fasta(contigs).replace("\n", "\r\n").encode()))
    (tmp_path / "a.bed").write_text("a 1 5")
    with genoscan.view(tmp_path / "g.fa.gz", tmp_path / "a.bed", open_browser=False) as viewer:
        served = {}
        for line in request_data(viewer.url, "/genome.fa.fai")[1].decode().splitlines():
            name, length, offset, *_ = line.split("\t")
            served[name] = request_data(
                viewer.url, "/genome.fa", Range=f"bytes={offset}-{int(offset) + int(length) - 1}"
            )[1]
        assert request_data(viewer.url, "/genome.fa")[1] == b"".join(served.values())
    assert served == {name: sequence.upper().encode() for name, sequence in contigs.items()}


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([0.25, 0.5], {"min": 0, "max": 1}),
        ([-1, 0, 3], {"min": -3, "max": 3}),
        ([2, 3, 4], {"min": 2, "max": 4}),
        ([5] * 999 + [9000], {"autoscale": True}),
    ],
)
def test_scale_fits_values(tmp_path, genome, values, scale):
    session = load_session(genome, write_bigwig(tmp_path / "a.bigWig", values))
    assert {key: value for key, value in session["tracks"][0].items() if key in ("min", "max", "autoscale")} == scale
    assert session["locus"] == "c:5001-6500"


def test_view_opens_at_best_interval_or_given_locus(tmp_path, genome):
    (tmp_path / "a.bed").write_text("c\t10\t20\tx\t5\nc\t8500\t8520\tname with spaces\t900\n")
    (tmp_path / "b.tsv").write_text("chrom\tstart\tend\tgene\nc\t3000\t3010\tfirst\nc\t10\t20\tsecond\n")
    tracks = write_bigwig(tmp_path / "a.bw", [1]), tmp_path / "a.bed", tmp_path / "b.tsv"
    session = load_session(genome, *tracks)
    assert session["locus"] == "c:7751-9000"
    assert len({track["color"] for track in session["tracks"]}) == 3
    assert load_session(genome, tracks[2])["locus"] == "c:2251-3760"
    assert load_session(genome, *tracks, locus="c:1,001-2,000")["locus"] == "c:1001-2000"


@pytest.mark.parametrize(
    ("track", "status", "message"),
    [
        ("missing.bw", 1, "No such file"),
        ("a.bam", 2, "give tracks that end in"),
        ("text.bw", 1, "is not a bigWig"),
        ("truncated.bw", 1, "truncated or damaged"),
        ("names.bw", 1, "shares no contig name"),
        ("lengths.bw", 1, "another assembly"),
        ("names.bed", 1, "shares no contig name"),
        ("beyond.bed", 1, "past its contig's end"),
    ],
)
def test_view_names_invalid_track(tmp_path, genome, capfd, track, status, message):
    (tmp_path / "text.bw").write_text("c 1 5 0.5")
    (tmp_path / "truncated.bw").write_bytes(write_bigwig(tmp_path / "a.bw", [1]).read_bytes()[:-9])
    write_bigwig(tmp_path / "names.bw", [1], [("other", 9000)])
    write_bigwig(tmp_path / "lengths.bw", [1], [("c", 9001)])
    (tmp_path / "names.bed").write_text("other 1 5")
    (tmp_path / "beyond.bed").write_text("c 9000 9005")
    assert run_command(["view", str(genome), str(tmp_path / track), "--no-open"]) == status
    error = capfd.readouterr().err
    assert message in error
    assert track in error


def test_view_refuses_port_in_use_and_releases_its_own(scan_directory):
    files = scan_directory / "mouse.fa", scan_directory / "a-form.bw"
    with genoscan.view(*files, open_browser=False) as viewer:
        port = urlsplit(viewer.url).port
        with pytest.raises(genoscan.GenoscanError, match=f"cannot listen on port {port}"):
            genoscan.view(*files, port=port, open_browser=False)
    with socket.create_server(("127.0.0.1", port)):
        pass


def test_command_opens_browser_and_cleans_up_on_interrupt(scan_directory, tmp_path):
    command = [*COMMAND, "view", scan_directory / "mouse.fa", scan_directory / "segments.bed"]
    environment = environ | {"TMPDIR": str(tmp_path), "BROWSER": "echo"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment
    ) as process:
        try:
            url = process.stdout.readline().strip()
            assert url in process.stderr.readline()
            assert send_request(url, "/")[0] == 200
            assert list(tmp_path.iterdir())
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, "")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def search_url(tmp_path_factory):
    directory = tmp_path_factory.mktemp("search")
    genome = write_fasta(directory / "g.fa", dict.fromkeys(["chr1", "chrY", "HLA:01"], "ACGT" * 5000))
    genes = [("chr1", "Abc1", "T1", [(3000, 3100)]), ("chr1", "Abc1", "T2", [(3050, 3200), (4000, 5000)])]
    genes += [("chr1", "y", "T3", [(9000, 9100)]), ("chr1", "mt:Co1", "T4", [(100, 200)])]
    genes += [("chr1", "U6", "T5", [(15_000, 15_100)]), ("chrY", "U6", "T6", [(10, 20)])]
    gtf = write_text(directory / "a.gtf", "".join(format_gtf(*gene) for gene in genes))
    sites = write_text(directory / "a.bed", "chr1\t2000\t2010\tAbc1\nchrY\t2000\t2010\tpeak 7\n")
    with genoscan.view(genome, [sites, gtf], open_browser=False) as viewer:
        yield viewer.url


@pytest.mark.parametrize(
    ("text", "expected_loci", "message"),
    [
        (" aBC1 ", ["chr1:2251-5750"], ""),
        ("t1.2", ["chr1:2251-3850"], ""),
        ("t1", ["chr1:2251-3850"], ""),
        ("ABC1-t2", ["chr1:2301-5750"], ""),
        ("Y", ["chr1:8251-9850"], ""),
        ("MT:co1", ["chr1:1-950"], ""),
        ("Peak 7", ["chrY:1251-2760"], ""),
        ("u6", ["chr1:14251-15850"], "u6 has 2 loci. This is the first; next are chrY:11-20."),
        ("1 : 1,001 - 2,000", ["chr1:1001-2000"], ""),
        ("HLA:01", ["HLA:01:1-20000"], ""),
        ("HLA:01:19001-99999", ["HLA:01:19001-20000"], ""),
        ("chr1:1-100 chrY:5-500", ["chr1:1-100", "chrY:5-500"], ""),
        ("chr1:200-100", [], "cannot read locus"),
        ("chr1:0-100", [], "counting from 1"),
        ("chr1:30000-30100", [], "past the end"),
        ("chr9:1-100", [], "unknown contig 'chr9'"),
        ("Abc2", [], "no contig, gene or transcript is named 'Abc2'"),
        ("", [], "no contig, gene or transcript"),
    ],
)
def test_search_finds_names_and_ranges(search_url, text, expected_loci, message):
    result = json.loads(request_data(search_url, "/search?" + urlencode({"text": text}))[1])
    assert list(map(format_locus, result["loci"])) == expected_loci
    assert message in result["message"] if message else not result["message"]


def test_view_refuses_invalid_arguments(genome, tmp_path):
    bed = write_text(tmp_path / "a.bed", "c 1 5")
    for options in {"port": 70_000}, {"locus": "c:9-1"}, {"prot": 1}:
        with pytest.raises(genoscan.OptionError, match=f"`{next(iter(options))}`"):
            genoscan.view(genome, bed, open_browser=False, **options)


def test_server_recovers_from_missing_file_and_reopens_changed_genome(genome, tmp_path):
    bed = write_text(tmp_path / "a.bed", "c 1 5")
    with genoscan.view(genome, bed, open_browser=False) as viewer:
        old_url = request_session(viewer.url)["tracks"][0]["url"]
        bed.unlink()
        status, message = send_request(viewer.url, "/session.json")
        assert (status, b"cannot read" in message) == (500, True)
        write_text(bed, "c 1 5")
        write_fasta(tmp_path / "new.fa", {"c": "GATTACA"}).replace(genome)
        assert request_data(viewer.url, "/genome.fa") == (200, b"GATTACA")
        assert send_request(viewer.url, old_url)[0] == 409
