"""`promoters`."""

import shlex
import shutil
from pathlib import Path

import numpy as np

import genoscan
from benchmarks.genomes import EXAMPLE
from benchmarks.harness import GENOSCAN, Bench

LARGE = "mm9-sized"
GENES, TRANSCRIPTS_PER_GENE, EXONS = 50_000, 3, 6  # a mammal's annotation: two million rows


def write_annotation(genome: Path, gtf: Path, bed: Path) -> None:
    """Genes at random positions, in GENCODE's layout; and their transcripts as BED."""
    index = [line.split("\t") for line in genome.with_suffix(".fa.fai").read_text().splitlines()]
    start_counts = np.array([max(0, int(row[1]) - 20_000) for row in index])
    random = np.random.default_rng(0)
    with gtf.open("w") as rows, bed.open("w") as spans:
        for gene, contig in enumerate(np.sort(random.choice(len(index), GENES, p=start_counts / start_counts.sum()))):
            chrom, left, strand = index[contig][0], int(random.integers(start_counts[contig])) + 1, "+-"[gene % 2]
            row = f"{chrom}\tHAVANA\t{{}}\t{{}}\t{{}}\t.\t{strand}\t.\t{{}}\n".format
            gene_id, gene_attributes = (
                f'gene_id "ENSMUSG{gene:011}.5";',
                f'gene_type "protein_coding"; gene_name "Gm{gene}";',
            )
            rows.write(row("gene", left, left + 12_000, f"{gene_id} {gene_attributes} level 2;"))
            for isoform in range(TRANSCRIPTS_PER_GENE):
                start, end = left + 300 * isoform**2, left + 12_000 - 300 * isoform**2
                attributes = (
                    f'{gene_id} transcript_id "ENSMUST{gene:010}{isoform}.2"; {gene_attributes} '
                    'transcript_type "protein_coding"; '
                    f'transcript_name "Gm{gene}-20{isoform}"; level 2; protein_id "ENSMUSP{gene:010}{isoform}.2"; '
                    f'transcript_support_level "1"; mgi_id "MGI:{gene}"; tag "basic"; '
                    f'havana_gene "OTTMUSG{gene:011}.2"; havana_transcript "OTTMUST{gene:010}{isoform}.1";'
                )
                spans.write(f"{chrom}\t{start - 1}\t{end}\tGm{gene}\t0\t{strand}\n")
                rows.write(row("transcript", start, end, attributes))
                for exon in range(EXONS):
                    exon_start = start + (end - 200 - start) * exon // (EXONS - 1)
                    exon_attributes = f'{attributes} exon_number {exon + 1}; exon_id "ENSMUSE{gene:010}{exon}.1";'
                    rows.write(
                        row("exon", exon_start, exon_start + 200, exon_attributes)
                        + row("CDS", exon_start, exon_start + 200, exon_attributes)
                    )


def run(bench: Bench) -> None:
    _record_tested_fractions(bench)
    segments = bench.scratch / "segments.bed"
    table, genome = bench.scratch / "candidates.tsv", bench.get_genome(LARGE)
    yeast = bench.get_genome("yeast"), bench.data / "yeast" / "transcripts.bed"
    yeast_timing = bench.time_call(lambda: genoscan.promoters(*yeast, motif="CCAAT"))
    bench.record_row("`genoscan.promoters`, motif and enrichment test", "yeast", yeast_timing.wall, "s")
    example_timing = bench.time_command(
        "promoters", bench.get_genome("example"), "--genes", EXAMPLE.with_suffix(".gtf"), "-o", table, repeats=2
    )
    bench.record_row("`promoters` with the enrichment test", "example", example_timing.wall, "s")

    gtf, bed = bench.scratch / "genes.gtf", bench.scratch / "genes.bed"
    write_annotation(genome, gtf, bed)
    transcripts = f"{LARGE}, {GENES * TRANSCRIPTS_PER_GENE:,} transcripts"
    list_timing = bench.time_command("promoters", genome, "--genes", bed, "--background", 0, "-o", table)
    thousands = GENES * TRANSCRIPTS_PER_GENE / 1000
    peer: tuple = ()
    if shutil.which("bedtools"):
        scan = shlex.join([*GENOSCAN, "scan", str(genome), "-o", str(segments)])
        flank = shlex.join(["bedtools", "flank", "-s", "-l", "500", "-r", "0", "-i", str(bed), "-g", f"{genome}.fai"])
        intersect = shlex.join(["bedtools", "intersect", "-wa", "-wb", "-a", str(segments), "-b", "stdin"])
        peer = (
            "`scan`, then bedtools",
            thousands / bench.time_process("sh", "-c", f"{scan} && {flank} | {intersect}").wall,
        )
    bench.record_row(
        "`promoters`, no enrichment test, BED", transcripts, thousands / list_timing.wall, "k transcripts/s", *peer
    )
    full_timing = bench.time_command("promoters", genome, "--genes", gtf, "--motif", "CCAAT", "-o", table)
    bench.record_row(
        "`promoters`, motif and enrichment test, GTF", transcripts, full_timing.wall, "s", peak_mb=full_timing.peak_mb
    )


def _record_tested_fractions(bench: Bench) -> None:
    annotations = {"chr8": "mouse/mm9_chr8_genes.bed", "chr20": "peaks/tss_hg19_chr20.bed"}
    for name, genes in annotations.items():
        for motif in None, "CCAAT":
            table = genoscan.promoters(bench.get_genome(name), bench.data / genes, motif=motif)
            fraction = genoscan.summary_of(table)["enrichment"]["compared_promoter_fraction"]
            bench.record_row(
                f"`promoters{f' --motif {motif}' if motif else ''}`, promoters tested", name, 100 * fraction, "%"
            )
