"""Genes as each source writes them. The rows are made up, in the sources' own layouts."""

import csv
import gzip
import io
import shutil
import subprocess

import numpy as np
import pytest

from genoscan import GenoscanError
from genoscan.formats import text_lines
from genoscan.formats.interval_reader import read_interval_batches, read_intervals

EXPECTED = [("c1", 100, 900, "abc1", "+"), ("c1", 150, 900, "abc1", "+"), ("c2", 2000, 3000, "xyz", "-")]


def format_rows(*lines):
    """Each line is `chrom type start end strand attributes`, or a comment."""
    text = ""
    for line in lines:
        if not line.startswith("#"):
            chrom, feature_type, start, end, strand, attributes = line.split(" ", 5)
            line = "\t".join([chrom, "test", feature_type, start, end, ".", strand, ".", attributes])
        text += line + "\n"
    return text


DIALECTS = {
    "ensembl.gtf": format_rows(
        "#!genome-build test",
        'c1 gene 101 900 + gene_id "G1"; gene_version "5"; gene_name "abc1";',
        'c1 transcript 101 900 + gene_id "G1"; transcript_id "T1"; gene_name "abc1"; transcript_name "abc1-201";',
        'c1 exon 101 200 + gene_id "G1"; transcript_id "T1"; exon_number 1; gene_name "abc1";',
        'c1 start_codon 180 182 + gene_id "G1"; transcript_id "T1"; gene_name "abc1";',
        'c1 Selenocysteine 186 188 + gene_id "G1"; transcript_id "T1"; gene_name "abc1";',
        'c1 transcript 151 900 + gene_id "G1"; transcript_id "T2"; gene_name "abc1";',
        'c2 gene 2001 3000 - gene_id "xyz"; havana_gene "other";',
        'c2 transcript 2001 3000 - gene_id "xyz"; transcript_id "T3";',
    ),
    "ensembl.gff3": format_rows(
        "##gff-version 3",
        "c1 chromosome 1 5000 . ID=chromosome:c1",
        "###",
        "c1 biological_region 5 50 + logic_name=eponine",
        "c1 gene 101 900 + ID=gene:G1;Name=abc1;description=a thing [Source:X%3BAcc:1];gene_id=G1",
        "c1 mRNA 101 900 + ID=transcript:T1;Parent=gene:G1;Name=abc1-201;transcript_id=T1",
        "c1 exon 101 200 + Parent=transcript:T1;Name=E1",
        "c1 NMD_transcript_variant 151 900 + ID=transcript:T2;Parent=gene:G1;Name=abc1-202",
        "c1 exon 151 900 + Parent=transcript:T2;Name=E2",
        "c2 ncRNA_gene 2001 3000 - ID=gene:xyz;gene_id=xyz",
        "c2 lnc_RNA 2001 3000 - ID=transcript:T3;Parent=gene:xyz",
    ),
    "ncbi.gtf": format_rows(
        "#gtf-version 2.2",
        'c1 gene 101 900 + gene_id "abc1_1"; transcript_id ""; description "one; two"; gene "abc1"; ',
        'c1 transcript 101 900 + gene_id "abc1_1"; transcript_id "NM_1.1"; gene "abc1"; ',
        'c1 exon 151 200 + gene_id "abc1_1"; transcript_id "NM_2.1"; gene "abc1"; ',
        'c1 exon 801 900 + gene_id "abc1_1"; transcript_id "NM_2.1"; gene "abc1"; ',
        'c2 gene 2001 3000 - gene_id "xyz"; transcript_id ""; gene "xyz"; pseudo "true"; ',
        "###",
    ),
    "ncbi.gff": format_rows(
        "c1 region 1 5000 + ID=c1:1..5000;Name=1",
        "c1 gene 101 900 + ID=gene-abc1;Name=abc1;gene=abc1",
        "c1 mRNA 101 900 + ID=rna-NM_1.1;Parent=gene-abc1;Name=NM_1.1;gene=abc1",
        "c1 primary_transcript 151 900 + ID=rna-NR_2.1;Parent=gene-abc1;gene=abc1",
        "c1 miRNA 301 322 + ID=rna-MIR;Parent=rna-NR_2.1;gene=abc1",
        "c1 exon 301 322 + ID=exon-MIR-1;Parent=rna-MIR;gene=abc1",
        "c1 cDNA_match 5 70 ? ID=aln0;Target=NM_1.1 1 66 +",
        "c2 pseudogene 2001 3000 - ID=gene-xyz;Name=xyz",
        "c2 exon 2001 3000 - ID=id-xyz;Parent=gene-xyz",
    ),
    "ucsc.gtf": format_rows(
        'c1 transcript 101 900 + gene_id "abc1"; transcript_id "NM_1";  gene_name "abc1";',
        'c1 5UTR 101 120 + gene_id "abc1"; transcript_id "NM_1"; exon_number "1"; gene_name "abc1";',
        'c1 transcript 151 900 + gene_id "abc1"; transcript_id "abc1";  gene_name "abc1";',
        'c2 exon 2001 2100 - gene_id "xyz"; transcript_id "NM_1"; ',
        'c2 exon 2901 3000 - gene_id "xyz"; transcript_id "NM_1"; ',
    ),
    "xenbase.gff3": format_rows(
        "c1 gene 101 900 + ID=XBXT10g000001;Name=abc1;Dbxref=Xenbase:XB-GENE-1,GeneID:1",
        "c1 mRNA 101 900 + ID=mRNA000001;Name=XM_1.1;Parent=XBXT10g000001",
        "c1 mRNA 151 900 + ID=mRNA000002;Name=XM_2.1;Parent=XBXT10g000001",
        "c1 exon 801 900 + ID=e1;Parent=mRNA000001,mRNA000002",
        "c2 gene 2001 3000 - ID=XBXT10g000002;Name=xyz",
        "##FASTA",
    )
    + ">c1\nACGT\nACGT\n",
    "augustus.gff": format_rows(
        "c1 gene 101 900 + abc1",
        "c1 transcript 101 900 + abc1.t1",
        'c1 exon 101 900 + transcript_id "abc1.t1"; gene_id "abc1";',
        "c1 transcript 151 900 + abc1.t2",
        'c1 CDS 171 800 + transcript_id "abc1.t2"; gene_id "abc1";',
        "c2 gene 2001 3000 - xyz",
    ),
    "genes.bed": "".join(f"{c}\t{start}\t{end}\t{name}\t0\t{strand}\n" for c, start, end, name, strand in EXPECTED),
}


def rewrite_rows(text, format_fields):
    lines = [format_fields(line.split("\t")) if "\t" in line else line for line in text.splitlines()]
    return "\n".join(lines).encode()


def quote_like_pandas(fields):
    stream = io.StringIO()
    csv.writer(stream, delimiter="\t").writerow(fields)
    return stream.getvalue().rstrip()


def quote_like_r(fields):
    escaped = [field.replace('"', '\\"') for field in fields]
    return "\t".join({"2000": "2e+03", "3000": "3e+03"}.get(f, f) if f.isdigit() else f'"{f}"' for f in escaped)


ENCODERS = {
    "plain": str.encode,
    "windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "Latin-1 comment": lambda text: ("# by J\xf6rg\n" + text).encode("latin-1"),
    "no-break spaces": lambda text: text.replace('id "', 'id\xa0"').encode(),
    "tenth column": lambda text: rewrite_rows(text, lambda fields: "\t".join([*fields, "note"])),
    "pandas": lambda text: rewrite_rows(text, quote_like_pandas),
    "pandas with a tenth column": lambda text: rewrite_rows(text, lambda fields: quote_like_pandas([*fields, "0"])),
    "R": lambda text: rewrite_rows(text, quote_like_r),
    "blank lines": lambda text: text.replace("\n", "\n\n").rstrip().encode(),
}


def read_transcript_rows(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_intervals(path, "genes").select(["chrom", "start", "end", "name", "strand"])
    return sorted(tuple(row.values()) for row in table.to_pylist())


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("name", DIALECTS)
def test_read_transcripts_is_equal_across_dialects(tmp_path, name, encoder):
    content = ENCODERS[encoder](DIALECTS[name])
    assert read_transcript_rows(tmp_path / name, content) == EXPECTED
    assert read_transcript_rows(tmp_path / f"{name.upper()}.gz", gzip.compress(content)) == EXPECTED


@pytest.mark.parametrize("name", DIALECTS)
def test_read_transcripts_joins_parts_across_batches(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text_lines, "BLOCK_SIZE", 150)
    assert read_transcript_rows(tmp_path / name, DIALECTS[name]) == EXPECTED


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        (b'gene_id "G"; gene_name "CYCB1;1";', "CYCB1;1"),
        (b"ID=G;Name=CYCB1%3B1%2C <b>", "CYCB1;1, <b>"),
        ("ID=G;Name=café".encode(), "café"),
        ("ID=G;Note=café;Name=abc".encode("latin-1"), "abc"),
        ("ID=G;Name=café".encode("latin-1"), "caf\ufffd"),
    ],
)
def test_read_transcripts_decodes_gene_names(tmp_path, attributes, name):
    assert read_transcript_rows(tmp_path / "a.gff", b"c\t.\tgene\t1\t9\t.\t+\t.\t" + attributes) == [
        ("c", 0, 9, name, "+")
    ]


def test_read_transcripts_matches_oxbow(tmp_path):
    oxbow = pytest.importorskip("oxbow")
    random = np.random.default_rng(0)
    lines = [
        f'c{n % 3} exon {start} {start + 50} {"+-"[n % 2]} gene_id "G{n // 2}"; note "a;b"; transcript_id "T{n}";'
        for n, start in zip(random.integers(200, size=1000), random.integers(1, 10**6, size=1000), strict=True)
    ]
    actual = read_transcript_rows(tmp_path / "a.gtf", format_rows(*lines))
    attribute_types = [("gene_id", "String"), ("transcript_id", "String")]
    exons = oxbow.from_gtf(tmp_path / "a.gtf", attribute_defs=attribute_types, coords="01").pl().unnest("attributes")
    expected = [
        (part["seqid"][0], part["start"].min(), part["end"].max(), part["gene_id"][0], part["strand"][0])
        for part in exons.partition_by("transcript_id")
    ]
    assert actual == sorted(expected)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.gtf", "", "no gene"),
        ("a.gtf", "# nothing\n", "no gene, transcript or exon rows"),
        ("a.gff3", format_rows("c1 region 1 5000 + ID=c1"), "no gene, transcript or exon rows"),
        ("a.gtf", DIALECTS["genes.bed"], "nine columns"),
        ("a.gtf", DIALECTS["ucsc.gtf"].replace("\t", " "), "nine columns"),
        ("a.gtf", format_rows("c1 gene one 5 + ID=a"), "line 1: the start must be"),
        ("a.gtf", format_rows("c1 gene 900 101 - ID=a"), "line 1: a start must not lie past"),
        ("a.gtf", "c\tx\tgene\t1\t9\t.\t+\tID=a\n", "line 1: one of the first eight columns is missing"),
        ("a.gtf", "#\nc\tgene\t1\t9\t.\t+\t.\tID=a\n", "line 2: one of the first eight columns is missing"),
        ("a.gtf", "1\t" + format_rows("c1 gene 1 9 + ID=a"), "line 1: .*extra column.*row names"),
        ("a.gtf", "c\tx\tgene\t1\t9\t9\t.\t+\t.\tID=a\n", "line 1: .*extra column"),
        ("a.gtf", format_rows("c1 gene 1.23457e+06 2000000 + ID=a"), "line 1: the start was rounded"),
        ("a.gtf", DIALECTS["ucsc.gtf"].encode("utf-16"), "UTF-16"),
        ("a.gtf.gz", gzip.compress(DIALECTS["ucsc.gtf"].encode())[:-20], "truncated"),
    ],
)
def test_read_transcripts_rejects_malformed_files(tmp_path, name, content, message):
    with pytest.raises(GenoscanError, match=message) as error:
        read_transcript_rows(tmp_path / name, content)
    assert name in str(error.value)


GENE = "c gene 101 900 + ID=g"
MRNA = "c mRNA 101 900 + ID=t;Parent=g"
ONE_TRANSCRIPT = [("c", 100, 900, "g", "+")]
HIERARCHIES = {
    "protein": (
        [GENE, MRNA, "c protein 301 800 + ID=p;Derives_from=t", "c CDS 301 800 + Parent=t,p;"],
        ONE_TRANSCRIPT,
    ),
    "protein without a row": ([GENE, MRNA, "c CDS 301 800 + Parent=t,p;"], ONE_TRANSCRIPT),
    "polypeptide": ([GENE, "c polypeptide 301 800 + ID=p", "c CDS 301 800 + Parent=p"], ONE_TRANSCRIPT),
    "mature product": (
        ["c miRNA_primary_transcript 101 900 + ID=m;Name=g", "c miRNA 201 222 + ID=n;Derives_from=m"],
        ONE_TRANSCRIPT,
    ),
    "mature product of a gene": ([GENE, MRNA, "c miRNA 201 222 + ID=n;Parent=g;Derives_from=t"], ONE_TRANSCRIPT),
    "parentless exons": (
        [GENE + ";locus_tag=L", MRNA + ";locus_tag=L", "c exon 101 200 + ID=e1", "c exon 501 900 + ID=e2;locus_tag=L"],
        ONE_TRANSCRIPT,
    ),
    "empty parents": (
        [GENE, MRNA + ",", *(f"c exon 501 900 + Parent={parents}" for parents in ("t,", ",", "", ".", '""'))],
        ONE_TRANSCRIPT,
    ),
    "reversed exon": (["c exon 200 101 + Parent=g", "c exon 900 501 + Parent=g"], ONE_TRANSCRIPT),
    "gene in an operon": (
        ["c operon 51 990 + ID=o", GENE + ";Parent=o", "c CDS 101 900 + Parent=g"],
        ONE_TRANSCRIPT,
    ),
    "pseudogene as a transcript": (
        ["c pseudogene 51 900 + ID=g", "c pseudogene 101 900 + ID=t;Parent=g", "c exon 101 900 + Parent=t"],
        ONE_TRANSCRIPT,
    ),
    "JGI": (['c exon 101 200 + name "g"; transcriptId 7', 'c CDS 501 900 + name "g"; proteinId 7'], ONE_TRANSCRIPT),
    "WormBase GFF2": (['c Transcript 101 900 + Transcript "g"', 'c exon 101 900 + Transcript "g"'], ONE_TRANSCRIPT),
    "CDS alone, in two rows": (["c CDS 101 200 + ID=g", "c CDS 200 900 + ID=g"], ONE_TRANSCRIPT),
    "keys inside a quoted value": (['c gene 101 900 + gene_id "g"; note "a; gene b; Parent=c";'], ONE_TRANSCRIPT),
    "trans-splicing in a description": (
        [GENE, MRNA, *(f"c exon {span} + Parent=t;product=trans-splicing factor" for span in ("501 900", "101 200"))],
        ONE_TRANSCRIPT,
    ),
    "locus tags": (
        ["c gene 101 900 + ID=1;locus_tag=L1", "c gene 1001 1900 - locus_tag=L2"],
        [("c", 100, 900, "L1", "+"), ("c", 1000, 1900, "L2", "-")],
    ),
    "one transcript id in two genes": (
        ['c CDS 101 900 - gene_id "a"; transcript_id "x";', 'c CDS 1001 1900 - gene_id "b"; transcript_id "x";'],
        [("c", 100, 900, "a", "-"), ("c", 1000, 1900, "b", "-")],
    ),
    "one id in three genes": (
        [
            GENE + ";Name=a",
            "c gene 1001 1900 + ID=g;Name=b",
            "c mRNA 1051 1900 + ID=t;Parent=g",
            "c gene 2001 2900 - ID=g;Name=d",
        ],
        [("c", 100, 900, "a", "+"), ("c", 1050, 1900, "b", "+"), ("c", 2000, 2900, "d", "-")],
    ),
    "copies on two contigs and strands": (
        [
            f'{chrom} exon 101 900 {strand} gene_id "g"; transcript_id "t"; exon_number 1'
            for chrom, strand in ("X+", "X-", "Y+")
        ],
        [("X", 100, 900, "g", "+"), ("X", 100, 900, "g", "-"), ("Y", 100, 900, "g", "+")],
    ),
    "trans-spliced across strands": (
        [
            'c exon 11 50 - gene_id "g"; transcript_id "t"; exon_number "2";',
            'c exon 101 900 + gene_id "g"; transcript_id "t"; exon_number "1";',
        ],
        ONE_TRANSCRIPT,
    ),
    "trans-spliced across contigs": (
        [
            'b exon 11 50 + gene_id "g"; transcript_id "t"; exon_number "2";',
            'c exon 101 900 + gene_id "g"; transcript_id "t"; exon_number "1";',
        ],
        ONE_TRANSCRIPT,
    ),
    "trans-spliced on one strand": (
        [
            "c gene 11 900 + ID=g",
            "c mRNA 11 900 + ID=t;Parent=g;exception=trans-splicing",
            "c exon 101 900 + Parent=t;exception=trans-splicing",
            "c exon 11 50 + Parent=t;exception=trans-splicing",
        ],
        ONE_TRANSCRIPT,
    ),
    "trans-spliced gene in parts": (["c gene 11 50 - ID=g;part=2/2", GENE + ";part=1/2"], ONE_TRANSCRIPT),
}


@pytest.mark.parametrize("block_size", [1, 1 << 16])
@pytest.mark.parametrize("name", HIERARCHIES)
def test_read_transcripts_follows_the_hierarchy(tmp_path, monkeypatch, name, block_size):
    monkeypatch.setattr(text_lines, "BLOCK_SIZE", block_size)
    lines, expected = HIERARCHIES[name]
    assert read_transcript_rows(tmp_path / "a.gff", format_rows(*lines)) == expected


@pytest.mark.parametrize("block_size", [1, 1 << 16])
@pytest.mark.parametrize(
    "content",
    [
        format_rows(GENE) + ">c\nACGT\n",
        format_rows("c region 1 999 + ID=c", "##FASTA") + ">c\tone\nACGT\n" + format_rows("##gff-version 3", GENE),
        format_rows(GENE) + "c\tx\tintron\t201\t300\t.\t+\t.\n",
        "seqid\tsource\ttype\tstart\tend\tscore\tstrand\tphase\tattributes\n" + format_rows(GENE),
        format_rows("c gene 1.01e+02 900.0 + ID=g"),
    ],
)
def test_read_transcripts_accepts_irregular_layouts(tmp_path, monkeypatch, content, block_size):
    monkeypatch.setattr(text_lines, "BLOCK_SIZE", block_size)
    assert read_transcript_rows(tmp_path / "a.gff", content) == ONE_TRANSCRIPT


def test_read_transcripts_marks_circular_contigs(tmp_path):
    (tmp_path / "a.gff").write_text(format_rows("c region 1 999 + Is_circular=true", GENE, "d gene 1 9 + ID=h"))
    assert read_intervals(tmp_path / "a.gff", "genes")["is_circular"].to_pylist() == [True, False]


def test_read_transcripts_returns_ids_and_exons(tmp_path):
    attributes = 'gene_id "G"; transcript_id "T"; gene_name "abc"; transcript_name "abc-201";'
    spans = ("exon 101 200", "CDS 151 200", "exon 501 900")
    (tmp_path / "a.gtf").write_text(format_rows(*(f"c {span} + {attributes}" for span in spans)))
    (row,) = next(read_interval_batches(tmp_path / "a.gtf", "genes", extra_columns=True)).to_pylist()
    assert [row[key] for key in ("name", "gene_id", "transcript_id", "transcript_name")] == ["abc", "G", "T", "abc-201"]
    assert (row["exon_starts"], row["exon_ends"]) == ([100, 500], [200, 900])


# For each source: the attributes of a gene, a transcript and its parts. {g} and {t} are their indexes.
GTF_IDS = 'gene_id "G{g}"; transcript_id "T{t}";'
SOURCE_STYLES = {
    "ensembl.gtf": ('gene_id "G{g}"; gene_name "n{g}";', GTF_IDS + ' gene_name "n{g}";', GTF_IDS),
    "ensembl.gff3": (
        "ID=gene:G{g};Name=n{g};gene_id=G{g}",
        "ID=transcript:T{t};Parent=gene:G{g};transcript_id=T{t}",
        "Parent=transcript:T{t}",
    ),
    "gencode.gtf": ('gene_id "G{g}"; level 2;', GTF_IDS + ' level 2; tag "basic"; tag "CCDS";', GTF_IDS + " level 2;"),
    "gencode.gff3": (
        "ID=G{g};gene_id=G{g};gene_name=n{g}",
        "ID=T{t};Parent=G{g};gene_id=G{g};transcript_id=T{t};gene_name=n{g}",
        "Parent=T{t};gene_id=G{g};transcript_id=T{t};gene_name=n{g}",
    ),
    "refseq.gff": (
        "ID=gene-n{g};Name=n{g};gbkey=Gene;gene=n{g}",
        "ID=rna-NM_{t}.1;Parent=gene-n{g};Name=NM_{t}.1;gene=n{g};transcript_id=NM_{t}.1",
        "Parent=rna-NM_{t}.1;gene=n{g};transcript_id=NM_{t}.1",
    ),
    "refseq.gtf": ('gene_id "G{g}"; transcript_id ""; gene "n{g}";', GTF_IDS + ' gene "n{g}";', GTF_IDS),
    "tair.gff": ("ID=AT{g};Name=AT{g}", "ID=AT{g}.{t};Parent=AT{g};Name=AT{g}.{t}", "Parent=AT{g}.{t}"),
    "exons.gtf": (None, None, GTF_IDS),
}


def generate_annotation(style):
    random = np.random.default_rng(1)
    gene_template, transcript_template, part_template = SOURCE_STYLES[style]
    lines = []
    for gene in range(100):
        chrom, strand, origin = f"c{gene // 40}", random.choice(["+", "-"]), 1 + 3000 * gene
        bounds = origin + 20 * np.sort([random.choice(200, 6, replace=False) for _ in range(random.integers(1, 4))])
        rows = [("gene", bounds.min(), bounds.max(), gene_template, 0)]
        for transcript, edges in enumerate(bounds, 10 * gene):
            feature_type = "transcript" if style.endswith("gtf") else random.choice(["mRNA", "lnc_RNA", "tRNA"])
            rows.append((feature_type, edges[0], edges[-1], transcript_template, transcript))
            exons = edges.reshape(-1, 2)[:: 1 if strand == "+" else -1]
            rows += [("exon", start, end, part_template, transcript) for start, end in exons]
            cds_template = part_template
            if style == "tair.gff":
                rows.append(("protein", *edges[2:4], "ID=AT{g}.{t}-Protein;Derives_from=AT{g}.{t}", transcript))
                cds_template += ",AT{g}.{t}-Protein;"
            rows.append(("CDS", *edges[2:4], cds_template, transcript))
        for feature_type, start, end, template, transcript in rows:
            if template:
                lines.append(f"{chrom} {feature_type} {start} {end} {strand} {template.format(g=gene, t=transcript)}")
    return format_rows(*lines)


@pytest.mark.skipif(not shutil.which("gffread"), reason="gffread is not installed")
@pytest.mark.parametrize("style", SOURCE_STYLES)
def test_read_transcripts_matches_gffread(tmp_path, monkeypatch, style):
    monkeypatch.setattr(text_lines, "BLOCK_SIZE", 1 << 14)
    transcripts = read_transcript_rows(tmp_path / style, generate_annotation(style))
    lines = (tmp_path / style).read_text().splitlines(keepends=True)
    (tmp_path / style).write_text(
        "".join(line for line in lines if 'transcript_id ""' not in line)
    )  # gffread rejects these rows
    output = subprocess.run(["gffread", "--bed", tmp_path / style], capture_output=True, text=True, check=True).stdout
    expected = [(row[0], int(row[1]), int(row[2]), row[5]) for row in map(str.split, output.splitlines())]
    assert len(expected) > 150
    assert sorted((chrom, start, end, strand) for chrom, start, end, _, strand in transcripts) == sorted(expected)
