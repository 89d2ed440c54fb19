import re
import subprocess
import sys
from xml.etree import ElementTree

import bbi
import pandas as pd
import polars as pl
import pyBigWig
import pyfaidx
import pytest
from Bio import SeqIO

import genoscan
from genoscan.cli.main import run_command
from genoscan.structures.registry import FINDERS
from tests.browser.helpers import format_gtf, write_bigwig, write_text
from tests.helpers import generate_dna, write_fasta


def read_stanzas(path):
    return [dict(line.split(" ", 1) for line in text.splitlines()) for text in path.read_text().strip().split("\n\n")]


def read_hub(hub_file):
    """Return the stanzas of the genome and the tracks, and apply the checks of UCSC's hubCheck."""
    directory = hub_file.parent
    (hub,) = read_stanzas(hub_file)
    assert {"hub", "shortLabel", "longLabel", "email"} <= set(hub)
    assert (directory / hub["descriptionUrl"]).read_text()
    (genome,) = read_stanzas(directory / hub["genomesFile"])
    if "twoBitPath" in genome:
        assert (directory / genome["htmlPath"]).read_text()
    track_db = directory / genome["trackDb"]
    tracks = [track | {"file": track_db.parent / track["bigDataUrl"]} for track in read_stanzas(track_db)]
    for track in tracks:
        assert re.fullmatch(r"[A-Za-z]\w*", track["track"], re.ASCII)
        assert re.fullmatch(r"bigWig|bigBed \d+( \+)?", track["type"])
        assert len(track["shortLabel"]) <= 17
        assert (track_db.parent / track["html"]).read_text()
    assert len({track["shortLabel"] for track in tracks}) == len(tracks)
    return genome, tracks


def write_hub(genome, tracks, **options):
    return read_hub(genoscan.hub(genome, tracks, genome.parent / "hub", **options)["hub"])[1]


def read_rows(track, contig="c", start=0, end=200_000):
    """Return the rows in a range as dictionaries, by the field names that the file declares."""
    with bbi.open(str(track["file"])) as reader:
        rows = reader.fetch_intervals(contig, start, end, iterator=True)
        return [dict(zip(reader.schema["columns"], row, strict=True)) for row in rows]


def list_files(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("assembly", [None, "mm10"])
def test_hub_can_be_moved(scan_directory, tmp_path, assembly):
    files = [str(scan_directory / name) for name in ("mouse.fa", "a-form.bw", "segments.bed")]
    options = ["--assembly", assembly] if assembly else []
    assert run_command(["hub", *files, "-o", str(tmp_path / "new" / "hub"), *options]) == 0
    directory = (tmp_path / "new" / "hub").rename(tmp_path / "moved")
    genome, (signal, segments) = read_hub(directory / "hub.txt")
    assert (signal["shortLabel"], signal["viewLimits"], segments["shortLabel"]) == ("a-form", "0:1", "a-form sites")
    assert signal["file"].read_bytes() == (scan_directory / "a-form.bw").read_bytes()
    expected = [line.split("\t")[:5] for line in (scan_directory / "segments.bed").read_text().splitlines()]
    rows = read_rows(segments, "mm10_chr17_part")
    assert [[str(row[name]) for name in ("chrom", "start", "end", "name", "shade")] for row in rows] == expected
    assert "score" not in rows[0]

    session = ElementTree.parse(directory / "igv_session.xml").getroot()
    assert [directory / item.get("path") for item in session.iter("Resource")] == [signal["file"], segments["file"]]
    assert [session.find(".//DataRange").get(key) for key in ("minimum", "baseline", "maximum")] == ["0", "0", "1"]
    if assembly:
        assert genome["genome"] == session.get("genome") == "mm10"
        assert not list(directory.rglob("*.2bit"))
    else:
        assert genome["defaultPos"] == session.get("locus")
        assert genome["twoBitPath"] == session.get("genome")
        with (directory / genome["twoBitPath"]).open("rb") as stream:
            assert SeqIO.read(stream, "twobit").seq == SeqIO.read(files[0], "fasta").seq


def test_hub_sorts_and_clips_rows_on_many_contigs(tmp_path):
    names = [f"s{index}" for index in range(600)]
    genome = write_fasta(tmp_path / "g.fa", dict.fromkeys(names, "ACGT" * 10))
    text = "".join(f"{name}\t30\t99\tb\t900\t-\n{name}\t1\t5\t.\t0\t.\n" for name in reversed(names))
    (track,) = write_hub(genome, write_text(tmp_path / "a.bed", text), assembly="x")
    assert (track["type"], track["scoreLabel"]) == ("bigBed 6", "BED score (0-1000)")
    with bbi.open(str(track["file"])) as reader:
        for name in names:
            rows = list(reader.fetch_intervals(name, 0, 40, iterator=True))
            assert rows == [(name, 1, 5, ".", "0", "."), (name, 30, 40, "b", "900", "-")]


def test_hub_keeps_nested_row_and_invents_no_score(genome, tmp_path):
    (track,) = write_hub(genome, write_text(tmp_path / "a.bed", "c 100 9000\nc 200 300\n"))
    assert read_rows(track, "c", 5000, 5001) == [{"chrom": "c", "start": 100, "end": 9000, "name": "."}]


@pytest.mark.parametrize("container", ["tsv", "parquet", "pandas", "polars"])
def test_hub_carries_real_scores_and_columns(genome, tmp_path, container):
    columns = {"chrom": ["c"] * 2, "start": [50, 10], "end": [70, 30], "strand": ["+", "-"], "score": [1231.55, -2.5]}
    columns |= {"longest gap": [3, 4], "color": ["x", "y"]}
    frame = pd.DataFrame(columns)
    frame.to_csv(tmp_path / "a.tsv", sep="\t", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    source = {"pandas": frame, "polars": pl.DataFrame(columns)}.get(container, tmp_path / f"a.{container}")
    (track,) = write_hub(genome, source)
    assert track["type"] == "bigBed 4 +"
    rows = [[row[name] for name in ("start", "strand", "score", "longest_gap", "color_")] for row in read_rows(track)]
    assert rows == [[10, "-", "-2.5", "4", "y"], [50, "+", "1231.55", "3", "x"]]


def test_hub_gives_each_structure_its_own_track_and_color(genome, tmp_path):
    features = [*FINDERS, "a-form", "my-model"]
    rows = "".join(f"c\t{index}\t50\t{name}\n" for index, name in enumerate(features))
    tracks = write_hub(genome, write_text(tmp_path / "a.tsv", "chrom\tstart\tend\tstructure\n" + rows))
    assert sorted(row["name"] for track in tracks for row in read_rows(track)) == sorted(features)
    assert len({track["color"] for track in tracks}) == len(features)
    (alone,) = write_hub(genome, write_text(tmp_path / "b.bed", "c 1 5 g4"))
    assert alone["color"] == next(track["color"] for track in tracks if track["shortLabel"] == "g4 sites")


def test_hub_writes_exons(genome, tmp_path):
    text = format_gtf("c", "g4", "t1", [(100, 200), (700, 750), (8990, 9100)])
    (track,) = write_hub(genome, write_text(tmp_path / "genes.gtf", text))
    assert (track["type"], track["noScoreFilter"], track["shortLabel"]) == ("bigBed 12 +", "on", "genes")
    (row,) = read_rows(track)
    names = "name", "strand", "end", "blockSizes", "chromStarts", "transcript_id"
    assert [row[name] for name in names] == ["g4", "-", 9000, "100,50,10", "0,600,8890", "t1.2"]


def test_hub_reads_narrowpeak(genome, tmp_path):
    (track,) = write_hub(
        genome, write_text(tmp_path / "a.narrowPeak", "c\t800\t1000\tp1\t1500\t.\t5.1\t7.2\t-1\t110\n")
    )
    (row,) = read_rows(track)
    assert [row[name] for name in ("start", "end", "name", "score", "signal_value")] == [800, 1000, "p1", "1500", "5.1"]


@pytest.mark.parametrize("contig", ["HLA-A*01:01:01:01", "chr1:100-6099"])
def test_hub_takes_contig_names_with_colons(tmp_path, contig):
    genome = write_fasta(tmp_path / "g.fa", {contig: generate_dna(6000)})
    summary = genoscan.hub(genome, write_text(tmp_path / "a.bed", f"{contig}\t900\t920"), tmp_path / "hub")
    assert read_hub(summary["hub"])[0]["defaultPos"] == f"{contig}:151-1670"


def test_hub_resolves_contig_names_and_counts_other_rows(genome, tmp_path, capfd):
    bigwig = write_bigwig(tmp_path / "a.bw", [3, 4], [("empty", 101), ("NC_1.1", 9000)])
    bed = write_text(tmp_path / "a.bed", "chrC 1 5\nother 1 5\nc 9000 9005\n")
    aliases = write_text(tmp_path / "aliases.txt", "c\tNC_1.1\n")
    assert run_command(list(map(str, ["hub", genome, bigwig, bed, "--aliases", aliases, "-o", tmp_path / "hub"]))) == 0
    printed = capfd.readouterr().err
    for note in "NC_1.1 is read as c", "set aside empty", "1 of 3 rows, on contigs", "1 of 3 rows, which lie past":
        assert note in printed
    signal, intervals = read_hub(tmp_path / "hub" / "hub.txt")[1]
    assert [row["end"] for row in read_rows(intervals)] == [5]
    assert bbi.fetch(str(signal["file"]), "c", 5000, 5002).tolist() == [3, 4]
    with pyBigWig.open(str(signal["file"])) as reader:
        assert reader.chroms() == {"empty_unmatched": 101, "c": 9000}


def test_hub_takes_pyfaidx_genome(genome, tmp_path):
    with pyfaidx.Fasta(str(genome)) as fasta:
        summary = genoscan.hub(fasta, write_text(tmp_path / "a.bed", "c 1 5"), tmp_path / "hub")
    assert read_hub(summary["hub"])[0]["twoBitPath"] == "g/g.2bit"


def test_hub_sanitizes_labels_and_omits_empty_tracks(tmp_path):
    genome = write_fasta(tmp_path / "1 é.fa", {"c": "ACGT"})
    long_names = [f"a very long name, replicate {number}, of a track.bed" for number in (1, 2)]
    names = '<b>\ntrack "x".bed', "a b.bed", "a_b.bed", *long_names
    paths = [write_text(tmp_path / name, "c 0 2") for name in names] + [write_text(tmp_path / "empty.bed", "")]
    summary = genoscan.hub(genome, paths, tmp_path / "hub")
    _, tracks = read_hub(summary["hub"])
    assert summary["left_out"] == ["empty.bed"]
    assert len({track["track"] for track in tracks}) == len(names)
    assert tracks[0]["longLabel"] == "_b_ track _x_.bed"
    assert "&lt;b&gt; track" in tracks[0]["file"].with_suffix(".html").read_text()


@pytest.mark.parametrize(
    ("rows", "options"), [("chr1 0 2", {}), ("", {}), ("c 0 2", {"assembly": "../x"}), ("c 0 2", {"email": "a\nb"})]
)
def test_refused_hub_leaves_no_directory(genome, tmp_path, rows, options):
    with pytest.raises(genoscan.GenoscanError):
        genoscan.hub(genome, write_text(tmp_path / "a.bed", rows), tmp_path / "new" / "hub", **options)
    assert not (tmp_path / "new").exists()


def test_hub_replaces_its_own_hub_whole(genome, tmp_path):
    paths = [write_text(tmp_path / name, "c 1 5") for name in ("a.bed", "b.bed")]
    genoscan.hub(genome, paths, tmp_path / "hub")
    before = list_files(tmp_path / "hub")
    with pytest.raises(genoscan.GenoscanError, match="line 1"):
        genoscan.hub(genome, write_text(tmp_path / "bad.bed", "c 5 1"), tmp_path / "hub")
    assert list_files(tmp_path / "hub") == before
    for name in "hub", "fresh":
        genoscan.hub(genome, paths[1], tmp_path / name, assembly="mm9")
    assert list_files(tmp_path / "hub") == list_files(tmp_path / "fresh")


def test_hub_replaces_hub_of_version_0_1(genome, tmp_path):
    (tmp_path / "hub" / "g").mkdir(parents=True)
    files = {
        "hub.txt": "hub hub\nshortLabel genoscan g\nlongLabel genoscan tracks on g\ngenomesFile genomes.txt\n",
        "genomes.txt": "genome g\ntrackDb g/trackDb.txt\ntwoBitPath g/g.2bit\n",
        "igv_session.xml": '<Session genome="g/g.2bit"><Resource path="g/old_bed_1.bb" name="old.bed" /></Session>',
        "g/trackDb.txt": "track old_bed_1\nbigDataUrl old_bed_1.bb\n",
        "g/old_bed_1.bb": "",
        "g/g.2bit": "",
    }
    for name, text in files.items():
        write_text(tmp_path / "hub" / name, text)
    assert len(write_hub(genome, write_text(tmp_path / "a.bed", "c 1 5"))) == 1
    assert not (tmp_path / "hub" / "g" / "old_bed_1.bb").exists()


@pytest.mark.parametrize("name", ["hub.txt", "notes.txt", "g/mine_1.bw", "g/a_bed_1.html"])
def test_hub_refuses_directory_with_users_file(genome, tmp_path, name):
    bed = write_text(tmp_path / "a.bed", "c 1 5")
    genoscan.hub(genome, bed, tmp_path / "hub")
    write_text(tmp_path / "hub" / name, "hub mine\n")
    with (tmp_path / "hub" / "g" / "trackDb.txt").open("a") as track_db:
        track_db.write("\ntrack mine\nbigDataUrl mine_1.bw\n")
    before = list_files(tmp_path / "hub")
    with pytest.raises(genoscan.GenoscanError, match="no part of a hub that genoscan wrote"):
        genoscan.hub(genome, bed, tmp_path / "hub")
    assert list_files(tmp_path / "hub") == before


def test_hub_refuses_input_inside_output(genome, tmp_path):
    (track,) = write_hub(genome, write_bigwig(tmp_path / "a.bw", [1]))
    with pytest.raises(genoscan.OptionError, match="is an input inside `output`"):
        write_hub(genome, track["file"])


def test_hub_and_view_need_no_bigwig_library(scan_directory, tmp_path):
    code = f"""
import sys
sys.modules["pyBigWig"] = sys.modules["pybigtools"] = sys.modules["bbi"] = None
import genoscan
genoscan.hub("mouse.fa", ["a-form.bw", "segments.bed"], {str(tmp_path / "hub")!r})
genoscan.view("mouse.fa", ["a-form.bw", "segments.bed"], open_browser=False).close()
"""
    subprocess.run([sys.executable, "-c", code], cwd=scan_directory, check=True)
    assert len(read_hub(tmp_path / "hub" / "hub.txt")[1]) == 2
