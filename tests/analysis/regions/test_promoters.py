"""`promoters`, against a naive reference and bedtools."""

import gzip
import json
import re
import subprocess

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genoscan
from genoscan.cli.main import run_command
from tests.analysis.regions.test_enrich import generate_isochores
from tests.helpers import EXAMPLE_GENOME, generate_dna, reverse_complement, write_fasta
from tests.toy import (
    chunk_sizes,
    compute_naive_segments,
    compute_naive_windows,
    draw_regions,
    format_regions,
    genomes,
    get_rows,
    toys,
)

COLUMNS = ["chrom", "start", "end", "score", "gene", "strand", "tss_distance", "motif_start", "sequence"]  # and area
EXAMPLE_GENES = EXAMPLE_GENOME.with_suffix(".gtf")
# Each motif as a regular expression for both strands.
MOTIFS = {None: None, "AC": "AC|GT", "ryg": "[AG][CT]G|C[AG][CT]", "CNNT": "C[ACGT]{2}T|A[ACGT]{2}G", "AU": "AT"}


def write_genes(path, genes):
    path.write_text(
        "".join(f"{chrom}\t{start}\t{end}\t{name}\t0\t{strand}\n" for chrom, start, end, name, strand in genes)
    )
    return path


def find_naive_motif(sequence, motif, start, end, gap):
    starts = [match.start() for match in re.finditer(f"(?={MOTIFS[motif]})", sequence)]
    gaps = [(max(start - position - len(motif), position - end, -1), position) for position in starts]
    nearest_gap, position = min(gaps, default=(gap + 1, None))
    return position if nearest_gap <= gap else None


def build_naive_rows(contigs, segments, genes, flanks, motif, gap, regions, skip_masked):
    def is_selected(chrom, bases):
        return regions is None or any(name == chrom and bases & set(range(*span)) for name, *span in regions)

    rows = []
    for chrom, tss, name, strand in {(c, s if d == "+" else e - 1, n, d) for c, s, e, n, d in genes}:
        sign = 1 if strand == "+" else -1
        promoter = {tss + sign * distance for distance in range(-flanks[0], flanks[1])}
        sequence = contigs[chrom] if skip_masked else contigs[chrom].upper()
        for _, start, end, score in (segment for segment in segments if segment[0] == chrom):
            bases = set(range(start, end))
            motif_start = motif and find_naive_motif(sequence, motif, start, end, gap)
            if (
                bases & promoter
                and is_selected(chrom, bases)
                and is_selected(chrom, promoter)
                and (not motif or motif_start is not None)
            ):
                distance = min(((base - tss) * sign for base in bases), key=abs)
                letters = re.sub("[^ACGT]", "N", contigs[chrom][start:end].upper())
                rows.append((chrom, start, end, score, name, strand, distance, motif_start, letters))
    return rows


@settings(max_examples=30)
@given(toys, genomes, chunk_sizes, st.sampled_from(list(MOTIFS)), st.booleans(), st.data())
def test_promoters_equals_naive_reference(make_directory, toy, contigs, chunk_size, motif, skip_masked, data):
    genes = []
    for chrom in data.draw(st.lists(st.sampled_from(list(contigs)), min_size=3, max_size=8)):
        start = data.draw(st.integers(0, len(contigs[chrom]) - 1))
        end = data.draw(st.integers(start + 1, len(contigs[chrom])))
        genes.append((chrom, start, end, data.draw(st.sampled_from("abc")), data.draw(st.sampled_from("+-"))))
    flanks = data.draw(st.integers(5, 40)), data.draw(st.sampled_from([0, 1, 9]))
    gap, regions = data.draw(st.integers(0, 3)), data.draw(draw_regions(contigs))
    rule = {"threshold": 0.5, "min_length": data.draw(st.integers(0, 6)), "max_gap": data.draw(st.integers(0, 2))}
    directory = make_directory()
    segments = compute_naive_segments(compute_naive_windows(toy, contigs, None, skip_masked), toy.direction, **rule)
    expected = build_naive_rows(contigs, segments, genes, flanks, motif, gap, regions, skip_masked)
    try:
        table = genoscan.promoters(
            write_fasta(directory / "g.fa", contigs, 7),
            write_genes(directory / "g.bed", genes),
            model=toy,
            upstream=flanks[0],
            downstream=flanks[1],
            motif=motif,
            motif_gap=gap,
            background=data.draw(st.integers(0, 1)),
            region=format_regions(regions),
            skip_masked=skip_masked,
            chunk_size=max(chunk_size, 16),
            **rule,
        )
    except genoscan.GenoscanError as error:
        if expected or "no promoter in the selected regions" not in str(error):
            raise
        return
    assert table.column_names == [*COLUMNS, "area"]
    assert sorted(get_rows(table, COLUMNS)) == sorted(expected)
    assert table["area"].to_pylist() == sorted(table["area"].to_pylist(), reverse=True)


@pytest.mark.parametrize("motif", [None, "CCAAT"])
def test_promoters_equals_bedtools_on_yeast(tmp_path, reference_data, motif):
    def run_bedtools(output, *arguments):
        process = subprocess.run(["bedtools", *arguments], cwd=tmp_path, check=True, capture_output=True, text=True)
        (tmp_path / output).write_text(process.stdout)
        return [line.split("\t") for line in process.stdout.splitlines()]

    genome = tmp_path / "yeast.fa"
    genome.write_bytes(gzip.decompress((reference_data / "yeast" / "sacCer3.fa.gz").read_bytes()))
    records = (record.partition("\n") for record in genome.read_text().split(">")[1:])
    contigs = {header.split()[0]: lines.replace("\n", "").upper() for header, _, lines in records}
    genes = (reference_data / "yeast" / "transcripts.bed").read_text()
    for chrom, sequence in contigs.items():  # promoters that the contig's ends cut
        genes += f"{chrom}\t300\t900\tleft\t0\t+\n{chrom}\t{len(sequence) - 900}\t{len(sequence) - 300}\tright\t0\t-\n"
    (tmp_path / "genes.bed").write_text(genes)
    rule = {"threshold": 0.7, "min_length": 12}

    genoscan.scan(genome, tmp_path / "segments.bed", **rule)
    if motif:
        pattern = f"(?={motif}|{reverse_complement(motif)})"
        sites = [
            (c, match.start(), match.start() + 5, ".", ".")
            for c in contigs
            for match in re.finditer(pattern, contigs[c])
        ]
        write_genes(tmp_path / "motifs.bed", sites)
        # A window of 1 reaches a neighbor with no base between.
        run_bedtools("segments.bed", "window", "-u", "-w", "21", "-a", "segments.bed", "-b", "motifs.bed")
    run_bedtools("promoters.bed", "flank", "-s", "-l", "500", "-r", "0", "-i", "genes.bed", "-g", "yeast.fa.fai")
    pairs = run_bedtools("pairs.bed", "intersect", "-wa", "-wb", "-a", "segments.bed", "-b", "promoters.bed")
    sequences = dict(run_bedtools("sequences.tsv", "getfasta", "-tab", "-fi", "yeast.fa", "-bed", "segments.bed"))
    expected = {
        (chrom, int(start), int(end), gene, strand, sequences[f"{chrom}:{start}-{end}"].upper())
        for chrom, start, end, *_, gene, _, strand in pairs
    }

    table = genoscan.promoters(genome, tmp_path / "genes.bed", motif=motif, background=0, **rule)
    assert sorted(get_rows(table, ["chrom", "start", "end", "gene", "strand", "sequence"])) == sorted(expected)
    assert len(expected) > 300
    assert motif or {"left", "right"} <= set(table["gene"].to_pylist())


def run_promoters(*arguments, genes=EXAMPLE_GENES):
    return run_command(["promoters", str(EXAMPLE_GENOME), "--genes", str(genes), *map(str, arguments)])


def test_promoters_command_writes_returned_table(tmp_path, capfd):
    assert run_promoters("--threshold", 0.7, "--min-length", 12, "-o", "-", "-o", tmp_path / "a.parquet") == 0
    table = genoscan.promoters(EXAMPLE_GENOME, EXAMPLE_GENES, threshold=0.7, min_length=12)
    output, messages = capfd.readouterr()
    header, *rows = (line.split("\t") for line in output.splitlines())
    assert header == [*COLUMNS, "area"]
    assert [row[8] for row in rows] == table["sequence"].to_pylist() != []
    assert pq.read_table(tmp_path / "a.parquet").equals(table)
    assert "Searched 11 promoters" in messages


def test_promoters_without_element_writes_header_and_summary(capfd, tmp_path):
    assert run_promoters("--motif", "ACGT" * 10, "-o", "-", "-o", tmp_path / "a.bed", "--plot", tmp_path / "a.svg") == 0
    output, messages = capfd.readouterr()
    assert output == "\t".join(COLUMNS) + "\tarea\n"
    assert "Elements: 0" in messages
    assert (tmp_path / "a.bed").read_text() == ""
    assert "<svg" in (tmp_path / "a.svg").read_text()


def test_promoters_counts_excluded_transcripts(tmp_path, capfd):
    chrom = "mm10_chr17_part"
    genes = [
        (chrom, 900, 999, "a", "+"),
        (chrom, 9, 99, "b", "."),
        ("chrM", 9, 99, "c", "+"),
        (chrom, 9, 10**6, "d", "-"),
    ]
    assert run_promoters("-o", "-", "--summary", tmp_path / "s.json", genes=write_genes(tmp_path / "g.bed", genes)) == 0
    messages = capfd.readouterr().err
    assert "Searched 1 promoters" in messages
    assert messages.lower().count("left out 1 of 4") == 3
    excluded = json.loads((tmp_path / "s.json").read_text())["transcripts_left_out"]
    assert excluded == {"without_strand": 1, "on_unknown_contigs": 1, "past_contig_end": 1}


@pytest.mark.parametrize(
    ("genes", "arguments", "status", "message"),
    [
        ("17\t5\t9\ta\t0\t+\n", [], 1, "'17', the genome has 'mm10_chr17_part'"),
        ("mm10_chr17_part\t5\t9\n", [], 1, "no gene with a strand"),
        ("mm10_chr17_part\t500000\t900000\ta\t0\t+\n", [], 1, "past its contig's end"),
        ("", [], 1, "no gene"),
        ("", ["--motif", "CCAXT"], 2, "cannot read --motif"),
        ("", ["--motif", "A" * 101], 2, "--motif must have at most 100"),
        ("", ["--motif", "CCAAT", "--motif-gap", -1], 2, "--motif-gap"),
        ("", ["--upstream", 0], 2, "--upstream"),
        ("", ["--background", 5], 2, "--background"),
        ("", ["--plot", "a.txt"], 2, "cannot tell the format of a.txt"),
    ],
)
def test_promoters_invalid_input_leaves_no_output(tmp_path, capfd, genes, arguments, status, message):
    (tmp_path / "g.bed").write_text(genes)
    assert run_promoters("-o", tmp_path / "a.tsv", *arguments, genes=tmp_path / "g.bed") == status
    assert message in capfd.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["g.bed"]


A_PHILIC = "TCCCCGGGGCCCCGGGGCCCCA"


def write_elements(path, starts, length=3000):
    sequence = "A" * length
    for start in starts:
        sequence = sequence[:start] + A_PHILIC + sequence[start + len(A_PHILIC) :]
    return write_fasta(path, {"c": sequence})


@pytest.mark.parametrize("is_circular", [True, False])
def test_promoters_wraps_only_on_circular_contigs(tmp_path, is_circular):
    genome = write_elements(tmp_path / "g.fa", [100, 700, 2800])
    rows = [("region", 1, 3000, "+", f"ID=c;Is_circular={str(is_circular).lower()}")]
    rows += [
        ("gene", 51, 90, "+", "ID=left"),
        ("gene", 2700, 2950, "-", "ID=right"),
        ("gene", 2990, 3600, "-", "ID=across"),
    ]
    lines = (f"c\t.\t{kind}\t{start}\t{end}\t.\t{strand}\t.\t{text}\n" for kind, start, end, strand, text in rows)
    (tmp_path / "g.gff3").write_text("".join(lines))
    table = genoscan.promoters(genome, tmp_path / "g.gff3")
    segments = genoscan.find(genome, model="a-form").to_pylist()
    expected = [
        ("right", segments[0]["start"], 2949 - 3000 - segments[0]["start"]),
        ("across", segments[1]["start"], 599 - segments[1]["start"]),
        ("left", segments[2]["start"], segments[2]["end"] - 1 - 3050),
    ]
    rows = sorted(zip(*table.select(["gene", "start", "tss_distance"]).to_pydict().values(), strict=True))
    assert rows == (sorted(expected) if is_circular else [])
    assert genoscan.summary_of(table)["transcripts_left_out"]["past_contig_end"] == (not is_circular)


def test_promoters_bed_has_genes_strands_and_scores_of_find(tmp_path):
    genome = write_elements(tmp_path / "g.fa", [100, 700])
    genes = pd.DataFrame(
        {"chrom": "c", "start": [400, 0], "end": [900, 690], "name": ["a b", ""], "strand": ["+", "-"]}
    )
    genoscan.promoters(genome, genes, tmp_path / "a.bed", background=False)
    genoscan.find(genome, tmp_path / "segments.bed", model="a-form")
    first, second = (line.split("\t") for line in (tmp_path / "segments.bed").read_text().splitlines())
    rows = [line.split("\t") for line in (tmp_path / "a.bed").read_text().splitlines()]
    assert rows == [[*first[:3], "a_b", first[4], "+"], [*second[:3], ".", second[4], "-"]]


def test_promoters_direction_selects_low_scores():
    table = genoscan.promoters(EXAMPLE_GENOME, EXAMPLE_GENES, direction="lower", threshold=0.05, min_length=15)
    assert 0 < max(table["score"].to_pylist()) <= 0.05


def test_promoters_test_equals_enrich_of_promoter_regions(tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {"c": generate_isochores(200, 0).tobytes().decode()})
    starts = np.random.default_rng(0).integers(1000, 490_000, 100)
    genes = pd.DataFrame({"chrom": "c", "start": starts, "end": starts + 1, "strand": "+"})
    summary = genoscan.summary_of(genoscan.promoters(genome, genes, upstream=400, downstream=100))["enrichment"]
    (row,) = genoscan.enrich(genome, genes.assign(start=starts - 400, end=starts + 100), model="a-form").to_pylist()
    assert [summary[key] for key in ("found", "expected", "p")] == [
        row[key] for key in ("observed", "expected", "p_value")
    ]
    assert summary["interval"] == [row["fold_low"], row["fold_high"]]
    assert summary["tested_count"] == row["tested_count"] < summary["compared_promoters"] <= 100


@pytest.mark.parametrize("is_planted", [False, True], ids=["motif alone", "motif with segment"])
def test_promoters_conditions_on_motif(tmp_path, is_planted):
    blocks = np.frombuffer(generate_dna(1_500_000, 0, "ACGT").encode(), np.uint8).reshape(-1, 500).copy()
    promoter_rows = np.arange(0, len(blocks), 6)
    blocks[np.union1d(promoter_rows, np.arange(0, len(blocks), 5)), 200:208] = list(b"TGACTCAT")
    if is_planted:
        blocks[promoter_rows[::2], 215:237] = list(A_PHILIC.encode())
    genome = write_fasta(tmp_path / "g.fa", {"c": blocks.tobytes().decode()})
    genes = pd.DataFrame({"chrom": "c", "start": 500 * promoter_rows + 500, "end": 10**6 * 2, "strand": "+"})
    options = {"motif": "TGACTCAT", "motif_gap": 100, "threshold": 0.97, "min_length": 14}
    test = genoscan.summary_of(genoscan.promoters(genome, genes, **options))["enrichment"]
    assert test["found"] > 50
    assert test["compared_promoter_fraction"] > 0.95
    # A background that ignored the motif would give about fivefold for the motif alone.
    low, high = test["interval"]
    assert low > 1.5 if is_planted else low < 1 < high < 1.6
    assert genoscan.summary_of(genoscan.promoters(genome, genes, **options, chunk_size=50_001))["enrichment"] == test


@pytest.mark.parametrize("motif", [None, "CCAAT"])
def test_promoters_tests_nearly_all_of_mouse_chr8(reference_data, tmp_path_factory, motif):
    genome = tmp_path_factory.getbasetemp() / "chr8.fa"
    if not genome.exists():
        genome.write_bytes(gzip.decompress((reference_data / "mouse" / "mm9_chr8.fa.gz").read_bytes()))
    table = genoscan.promoters(genome, reference_data / "mouse" / "mm9_chr8_genes.bed", motif=motif)
    test = genoscan.summary_of(table)["enrichment"]
    assert test["compared_promoter_fraction"] > 0.99
    assert test["compared_element_fraction"] > 0.95


def test_promoters_omits_sequence_of_chained_segment(tmp_path):
    genome = write_elements(tmp_path / "g.fa", [*range(100, 30_000, 5000), 50_000], 60_000)
    genes = pd.DataFrame({"chrom": "c", "start": [3000, 50_100], "end": 59_000, "strand": "+"})
    chained, single = genoscan.promoters(genome, genes, max_gap=10_000).to_pylist()
    assert (chained["start"] < 110, chained["end"] > 25_100, chained["sequence"]) == (True, True, None)
    assert A_PHILIC[1:-1] in single["sequence"]
