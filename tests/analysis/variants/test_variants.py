"""`variants` against a reference that edits whole contigs and runs `scan` and `find` on both haplotypes."""

import gzip
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genoscan
from genoscan.cli.main import run_command
from tests.helpers import COMMAND, generate_dna, write_fasta

HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
MODELS = {"a-form": (0.98, lambda score: score), "a-form-energy": (0.85, lambda score: -score)}
MODELS |= {"g4hunter": (1.2, abs), "z-hunt": (700, lambda score: score)}
G4_CONTIG = "ATATATATATATGGGAGGGAGGGAGGGTATATATATATAT"


def write_vcf(path, records, header=HEADER):
    path.write_text(header + "".join(f"{chrom}\t{pos}\t.\t{ref}\t{alt}\t.\t.\t.\n" for chrom, pos, ref, alt in records))
    return path


def count_common_prefix(first, second):
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(first), len(second)))


def locate_change(reference, haplotype):
    """Return the start of the leftmost minimal edit, and its end on each sequence."""
    suffix = count_common_prefix(reference[::-1], haplotype[::-1])
    ref_end, alt_end = len(reference) - suffix, len(haplotype) - suffix
    return count_common_prefix(reference[:ref_end], haplotype[:alt_end]), ref_end, alt_end


def group_rows(table):
    groups = {}
    for row in table.to_pylist():
        groups.setdefault(row["chrom"], []).append((row["start"], row["end"], row["score"]))
    return groups


def select_best(scores, orient):
    return max(scores, key=lambda score: (orient(score), score), default=None)


def classify_effect(ref_score, alt_score, ref_passes, alt_passes):
    if ref_passes != alt_passes:
        return "gained" if alt_passes else "lost"
    return "none" if ref_score == alt_score else "changed"


def compute_expected_rows(directory, contigs, records, feature, is_model):
    haplotypes = {
        f"h{index}": contigs[chrom][: pos - 1] + alt + contigs[chrom][pos - 1 + len(ref) :]
        for index, (chrom, pos, ref, alt) in enumerate(records)
    }
    genome = write_fasta(directory / "haplotypes.fa", contigs | haplotypes)
    rows = group_rows(genoscan.scan(genome, model=feature) if is_model else genoscan.find(genome, structure=feature))
    threshold, orient = MODELS[feature] if is_model else (None, abs)
    expected = []
    for (chrom, pos, ref, alt), (name, haplotype) in zip(records, haplotypes.items(), strict=True):
        if haplotype == contigs[chrom]:
            continue
        start, *ends = locate_change(contigs[chrom], haplotype)
        candidates = rows.get(chrom, []), rows.get(name, [])
        overlapping = [
            [row for row in own if row[0] < end and row[1] > start] for own, end in zip(candidates, ends, strict=True)
        ]
        scores = [select_best([row[2] for row in own], orient) for own in overlapping]
        if is_model:
            passes = [score is not None and orient(score) >= orient(float(np.float32(threshold))) for score in scores]
        else:
            for own, other in (0, 1), (1, 0):
                is_partial = any(row[0] < start or row[1] > ends[other] for row in overlapping[other])
                if scores[own] is None and ends[own] == start and is_partial:
                    scores[own] = select_best([row[2] for row in candidates[own] if start in row[:2]], orient)
            passes = [score is not None for score in scores]
        if is_model or any(passes):
            expected.append((chrom, pos, ref, alt, *scores, classify_effect(*scores, *passes)))
    return expected


repeats = st.builds(
    lambda unit, count: unit * count,
    st.sampled_from(["G", "A", "CG", "CA", "GAA", "GGGT", "CCCTAA", "GGGGCC"]),
    st.sampled_from([1, 3, 4, 7, 30, 400]),
)
sequences = st.lists(repeats | st.text("ACGT", min_size=1, max_size=30), min_size=1, max_size=5).map("".join)


@st.composite
def draw_records(draw, contigs):
    records = []
    for chrom in draw(st.lists(st.sampled_from(list(contigs)), min_size=1, max_size=8)):
        sequence = contigs[chrom]
        start = draw(st.integers(0, len(sequence) - 1) | st.sampled_from([0, len(sequence) - 1]))
        ref = sequence[start : start + draw(st.sampled_from([1, 1, 2, 3, 5, 70]))]
        alt = draw(
            st.sampled_from([ref[0], ref + ref[1:], ref + ref]) | st.text("ACGT", min_size=1, max_size=4) | repeats
        )
        records.append((chrom, start + 1, ref, alt))
    return records


FEATURES = [*((name, True) for name in MODELS), *((name, False) for name in ("g4", "g4hunter", "z-dna", "h-dna"))]


@pytest.mark.parametrize(("feature", "is_model"), FEATURES)
@settings(max_examples=25)
@given(st.fixed_dictionaries({"a": sequences, "b": sequences}), st.sampled_from([None, 300]), st.data())
def test_rows_equal_the_reference(make_directory, feature, is_model, contigs, chunk_size, data):
    contigs["long"], directory = generate_dna(60), make_directory()
    records = [*data.draw(draw_records(contigs)), ("long", 30, contigs["long"][29], "ACGTTGCA")]
    genome, vcf = write_fasta(directory / "g.fa", contigs), write_vcf(directory / "v.vcf", records)
    table = genoscan.variants(genome, vcf=vcf, chunk_size=chunk_size, **{"model" if is_model else "structure": feature})
    names = "chrom", "pos", "ref", "alt", "ref_score", "alt_score", "effect"
    actual = [tuple(row.values()) for row in table.select(names).to_pylist()]
    assert actual == compute_expected_rows(directory, contigs, records, feature, is_model)
    for row in table.to_pylist():
        has_both = None not in (row["ref_score"], row["alt_score"])
        assert row["delta"] == (pytest.approx(row["alt_score"] - row["ref_score"], rel=1e-6) if has_both else None)


def test_center_scored_model_compares_the_centered_window(tmp_path):
    sequence, model = generate_dna(3000), genoscan.load_model("nucleosome-occupancy-yeast")
    alt = "ACGT".replace(sequence[1500], "")[0]
    vcf = write_vcf(tmp_path / "v.vcf", [("c", 1501, sequence[1500], alt), ("c", 5, sequence[4], sequence[4] + "ACG")])
    inner, near_end = genoscan.variants(
        write_fasta(tmp_path / "g.fa", {"c": sequence}), vcf=vcf, model=model
    ).to_pylist()
    haplotypes = write_fasta(tmp_path / "h.fa", {"ref": sequence, "alt": sequence[:1500] + alt + sequence[1501:]})
    expected = genoscan.scan(haplotypes, model=model, step=1, region=["ref:1501-1501", "alt:1501-1501"])["score"]
    assert [inner["ref_score"], inner["alt_score"]] == pytest.approx(expected.to_pylist(), abs=1e-5)
    assert (near_end["ref_score"], near_end["delta"], near_end["effect"]) == (None, None, "none")


@pytest.fixture
def g4_genome(tmp_path):
    return write_fasta(tmp_path / "g.fa", {"chr1": G4_CONTIG, "chr2": "ACGTACGTACGTACGTACGTNACGTACGTACGTACGT"})


def test_g4_is_lost_gained_or_kept(tmp_path, g4_genome):
    vcf = write_vcf(
        tmp_path / "v.vcf", [("1", 18, "G", "A"), ("1", 16, "A", "T,C"), ("1", 12, "T", "TG"), ("1", 2, "T", "C")]
    )
    table = genoscan.variants(g4_genome, vcf=vcf, structure="g4")
    assert list(zip(*table.select(["chrom", "pos", "alt", "effect"]).to_pydict().values(), strict=True)) == [
        ("1", 18, "A", "lost"),
        ("1", 16, "T", "none"),
        ("1", 16, "C", "none"),
        ("1", 12, "TG", "none"),  # the junction lies at the site's edge
    ]
    filtered = genoscan.variants(g4_genome, vcf=vcf, structure="g4", model="a-form", threshold=1, min_delta=2)
    assert filtered.select(["feature", "effect"]).to_pylist() == [{"feature": "g4", "effect": "lost"}]
    assert genoscan.summary_of(filtered)["effects"]["g4"] == {
        "gained": 0,
        "lost": 1,
        "changed": 0,
        "none": 3,
        "beside_n": 0,
    }


def test_alleles_that_cannot_be_scored_are_counted(tmp_path, g4_genome):
    records = [
        ("chr1", 1, "A", "c,<DEL>,*,A]chr2:5],A,."),
        ("chr1", 2, "G", "A"),
        ("chr1", 99, "A", "C"),
        ("chrZ", 1, "A", "C"),
    ]
    records += [("chr1", 1, "A", "N"), ("chr2", 20, "T", "A"), ("chr2", 21, "N", "A"), ("chr2", 17, "A", "C")]
    table = genoscan.variants(g4_genome, vcf=write_vcf(tmp_path / "v.vcf", records), model="a-form")
    summary = genoscan.summary_of(table)
    assert (table["alt"].to_pylist(), summary["alleles"], summary["effects"]["a-form"]["beside_n"]) == (["c"], 13, 1)
    assert summary["left_out"] == {
        "contig_length": 0,
        "unknown_contig": 1,
        "past_contig_end": 1,
        "symbolic": 3,
        "no_change": 2,
        "beside_n": 3,
        "ref_mismatch": 1,
    }


def test_contig_of_another_length_is_left_out(tmp_path, g4_genome):
    header = "##contig=<ID=chr1,length=40>\n##contig=<ID=chr2,assembly=x,length=39>\n" + HEADER
    vcf = write_vcf(tmp_path / "v.vcf", [("chr1", 1, "A", "C"), ("chr2", 1, "A", "C")], header)
    table = genoscan.variants(g4_genome, vcf=vcf, model="a-form")
    assert (table["chrom"].to_pylist(), genoscan.summary_of(table)["left_out"]["contig_length"]) == (["chr1"], 1)


@pytest.mark.parametrize(
    "transform",
    [
        gzip.compress,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n",
        lambda text: text.replace(b"\t.\n", b"\t.\tGT" + b"\t0|1" * 3000 + b"\n").rstrip(),
        lambda text: text.removeprefix(HEADER.encode()),
    ],
    ids=["gzip", "windows", "samples", "no header"],
)
def test_vcf_forms_give_the_same_table(tmp_path, g4_genome, monkeypatch, transform):
    monkeypatch.setattr("genoscan.formats.vcf.BLOCK_BYTES", 10)
    vcf = write_vcf(
        tmp_path / "v.vcf", [("chr1", position, G4_CONTIG[position - 1], "C") for position in (18, 3, 9, 5)]
    )
    expected = genoscan.variants(g4_genome, vcf=vcf, model="a-form")
    vcf.write_bytes(transform(vcf.read_bytes()))
    assert genoscan.variants(g4_genome, vcf=vcf, model="a-form").equals(expected)
    assert expected["pos"].to_pylist() == [18, 3, 9, 5]


def test_command_reads_standard_input(tmp_path, g4_genome):
    vcf = write_vcf(tmp_path / "v.vcf", [("chr1", 18, "G", "A")]).read_bytes()
    arguments = "variants", g4_genome, "--vcf", "-", "--structure", "g4", "-o", "-"
    process = subprocess.run([*COMMAND, *arguments], input=gzip.compress(vcf), capture_output=True)
    assert process.stdout.splitlines()[1] == b"chr1\t18\t.\tG\tA\tg4\t4\t\t\tlost"
    assert b"g4: 0 gained, 1 lost" in process.stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "chr1\t1\t.\tA\tC\t.\t.\t.\n" + "chr1\t1\t.\tG\tC\t.\t.\t.\n" * 10, "probably for another assembly"),
        (HEADER + "chr1\t1\t.\tA\tC\t.\t.\t.\nchr1\t2\t.\tT", "line 4: it has 4 columns"),
        (HEADER + "chr1\t1\t.\tA\tC\t.\t.\t.\nchr1\tx\t.\tT\tC\t.\t.\t.\n", "line 4: POS must be an integer"),
        (HEADER + "chr1\t1\t.\tA\t<DEL>\t.\t.\t.\n", "no allele that can be scored (symbolic: 1)"),
        (HEADER, "no VCF record"),
        ("chr1\t1\t5\tname\t0\t+\n", "expected a VCF record"),
        ("BCF\2\2", "bcftools view"),
    ],
)
def test_invalid_vcf_is_refused(tmp_path, g4_genome, capfd, content, message):
    (tmp_path / "v.vcf").write_text(content)
    arguments = g4_genome, "--vcf", tmp_path / "v.vcf", "--model", "a-form", "-o", tmp_path / "t.tsv"
    assert run_command(["variants", *map(str, arguments)]) == 1
    assert message in capfd.readouterr().err
    assert not (tmp_path / "t.tsv").exists()
