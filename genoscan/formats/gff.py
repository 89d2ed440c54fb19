"""The transcripts of a GTF, GFF2 or GFF3 file, by one rule.

A transcript is a row that has a transcript's type or owns an exon, CDS or UTR, unless it is a protein or is derived
from another transcript. Parts that name an owner without a row imply one, and a gene without transcripts stands for
one. A transcript in several segments starts at its first.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import pyarrow as pa

from genoscan.core.errors import GenoscanError
from genoscan.core.paths import PathLike
from genoscan.formats.gff_columns import decode_values
from genoscan.formats.gff_rows import Feature, PartGroup, read_gff_rows

Segment = TypeVar("Segment", Feature, PartGroup)

_PRODUCT_TYPES = re.compile(r"(?i)protein$|peptide|_region$")


class Transcript(NamedTuple):
    chrom: str
    start: int
    end: int
    strand: str
    name: str  # of its gene
    gene_id: str | None
    id: str | None
    transcript_name: str | None
    parts: Sequence[PartGroup]


def read_transcripts(path: PathLike, extra_columns: bool = False) -> pa.Table:
    """Return `chrom, start, end, name, strand, is_circular` of each transcript. `name` is the gene's.

    With `extra_columns`, also `gene_id, transcript_id, transcript_name, exon_starts, exon_ends`.
    """
    features: list[Feature] = []
    parts: list[PartGroup] = []
    for batch_features, batch_parts in read_gff_rows(path, extra_columns):
        features += (
            row for row in batch_features if row.id or row.is_gene or row.has_transcript_type or row.is_circular
        )
        parts += batch_parts
    transcripts = list(_Hierarchy(features, parts).list_transcripts())
    if not transcripts:
        raise GenoscanError(f"{path} has no gene, transcript or exon rows; give a gene annotation in GTF or GFF")
    circular_contigs = {feature.chrom for feature in features if feature.is_circular}
    chroms, starts, ends, strands, names, gene_ids, ids, transcript_names, _ = zip(*transcripts, strict=True)
    columns = {"chrom": _decode_column(chroms), "start": starts, "end": ends, "name": _decode_column(names)}
    columns |= {"strand": strands, "is_circular": [chrom in circular_contigs for chrom in chroms]}
    if extra_columns:
        exons = list(map(_merge_exons, transcripts))
        columns |= {"gene_id": _decode_column(gene_ids)}
        columns |= {"transcript_id": _decode_column(ids), "transcript_name": _decode_column(transcript_names)}
        columns |= {"exon_starts": [[start for start, _ in pairs] for pairs in exons]}
        columns |= {"exon_ends": [[end for _, end in pairs] for pairs in exons]}
    return pa.table(columns)


def _decode_column(values: Sequence[str | None]) -> pa.Array:
    return decode_values(pa.array(values, pa.string()))


def _split_ids(ids: str | None) -> list[str]:
    if not ids:
        return []
    return [item.strip() for item in ids.split(",") if item.strip()] if "," in ids else [ids]


def _merge_exons(transcript: Transcript) -> list[tuple[int, int]]:
    """Return the union of the transcript's parts within its span; the whole span if it has none."""
    exons: list[tuple[int, int]] = []
    bounds = (pair for part in transcript.parts for pair in zip(part.exon_starts, part.exon_ends, strict=True))
    for start, end in sorted(bounds):
        if not transcript.start <= start < end <= transcript.end:
            continue
        if exons and start <= exons[-1][1]:
            previous_start, previous_end = exons.pop()
            start, end = previous_start, max(end, previous_end)
        exons.append((start, end))
    return exons or [(transcript.start, transcript.end)]


def _is_trans_spliced(segments: Sequence[Segment]) -> bool:
    """Segments on both strands are copies of one transcript, not parts of it, if each has a first exon."""
    if len(segments) < 2:
        return False
    if any(segment.is_trans_spliced for segment in segments):
        return True
    strands = {segment.strand for segment in segments}
    return {"+", "-"} <= strands and len({segment.strand for segment in segments if segment.rank == 1}) < 2


def _get_first_segment(segments: Sequence[Segment]) -> Segment:
    """The lowest rank; without ranks, the first in the file."""
    return min(segments, key=lambda segment: (segment.rank is None, segment.rank or 0))


def _select_first_segment_parts(parts: list[PartGroup]) -> list[PartGroup]:
    """Of a trans-spliced transcript: its first exon if it is marked, or else the parts on that exon's strand."""
    first = _get_first_segment(parts)
    return [first] if first.is_trans_spliced else [part for part in parts if part.strand == first.strand]


def _is_overlapping(first: Feature | PartGroup, second: Feature | PartGroup) -> bool:
    return first.start < second.end and second.start < first.end


class _Hierarchy:
    """Ids are scoped by contig, since those on chrX repeat on chrY, and in GTF also by gene."""

    def __init__(self, features: list[Feature], parts: list[PartGroup]) -> None:
        self._features = features
        self._gene_rows = [row for row in features if row.is_gene]
        self._genes: dict[tuple[str, str | None], list[Feature]] = defaultdict(list)
        for row in self._gene_rows:
            if row.id:
                self._genes[row.chrom, row.id].append(row)
        self._transcribed_genes: set[Feature] = set()
        self._parentless_cds = [part for part in parts if part.owner is None]
        self._parts: dict[tuple[str, str | None], dict[str | None, list[PartGroup]]] = defaultdict(dict)
        for part in parts:
            for owner in _split_ids(part.owner):
                self._parts[part.chrom, owner].setdefault(part.gene_id, []).append(part)

    def list_transcripts(self) -> Iterator[Transcript]:
        transcript_rows = self._select_transcript_rows()
        for row in transcript_rows:
            parts, parents = self._get_parts(row), _split_ids(row.parents)
            own_gene_id = row.gene_id or (parts[0].gene_id if parts else None)
            for gene_id in list[str | None](parents) or [own_gene_id]:
                fallback = gene_id if parents else row.locus_tag or gene_id or row.name or row.id
                name = _get_gene_name(row, self._mark_gene_transcribed(row, gene_id), fallback, bool(parents))
                yield _locate_transcript(row, name, row.gene_id or gene_id, parts)
        for owner, parts in self._select_implied_transcripts():
            part = parts[0]
            name = _get_gene_name(
                part, self._mark_gene_transcribed(part, part.gene_id), part.locus_tag or part.gene_id or owner
            )
            yield from _build_implied_transcripts(owner, name, parts)
        for row in _drop_later_segments(self._gene_rows):
            if row not in self._transcribed_genes and not self._has_parent_gene(row):
                name = row.symbol or row.name or row.locus_tag or row.gene_id or row.id or "."
                yield _locate_transcript(row, name, row.gene_id or row.id, self._get_parts(row))
        if not self._gene_rows and not any(row.type == "mRNA" for row in transcript_rows):
            yield from self._list_cds_transcripts()

    def _list_cds_transcripts(self) -> Iterator[Transcript]:
        """Prokaryotic gene callers write CDS rows alone. Rows with the same id are one CDS."""
        groups = defaultdict(list)
        for index, cds in enumerate(self._parentless_cds):
            groups[cds.chrom, cds.id or index, cds.locus_tag].append(cds)
        for parts in groups.values():
            cds = parts[0]
            yield from _build_implied_transcripts(cds.id, cds.symbol or cds.locus_tag or cds.id or ".", parts)

    def _mark_gene_transcribed(self, child: Feature | PartGroup, gene_id: str | None) -> Feature | None:
        """Return the child's gene row, and record that it has a transcript. Position decides among equal ids."""
        genes = self._genes.get((child.chrom, gene_id))
        if not genes:
            return None
        if len(genes) > 1 and not _has_segments(genes):
            genes = [gene for gene in genes if _is_overlapping(gene, child)] or genes
            genes = [gene for gene in genes if gene.strand == child.strand] or genes
        self._transcribed_genes.update(genes)
        return genes[0]

    def _has_parent_gene(self, row: Feature) -> bool:
        return any((row.chrom, parent) in self._genes for parent in _split_ids(row.parents) if parent != row.id)

    def _select_transcript_rows(self) -> list[Feature]:
        candidates = [
            row
            for row in self._features
            if row.has_transcript_type
            or (
                (row.chrom, row.id) in self._parts
                # Older Ensembl releases give a pseudogene's transcript the type `pseudogene`.
                and (self._has_parent_gene(row) if row.is_gene else not _PRODUCT_TYPES.search(row.type))
            )
        ]
        candidate_ids = {(row.chrom, row.id) for row in candidates}

        def is_derived(row: Feature) -> bool:
            if not row.parents:
                return bool(row.derives_from)
            sources = _split_ids(row.parents) + _split_ids(row.derives_from)
            return any(source != row.id and (row.chrom, source) in candidate_ids for source in sources)

        return _drop_later_segments([row for row in candidates if not is_derived(row)])

    def _select_implied_transcripts(self) -> Iterator[tuple[str | None, list[PartGroup]]]:
        row_ids = {(row.chrom, row.id) for row in self._features}
        scoped_ids = {(row.chrom, row.id, None if row.is_gene else row.gene_id) for row in self._features}
        first_exon_owners = {
            (part.owner, part.gene_id)
            for parts_by_gene in self._parts.values()
            for parts in parts_by_gene.values()
            for part in parts
            if part.rank == 1
        }
        for (chrom, owner), parts_by_gene in self._parts.items():
            for gene_id, parts in parts_by_gene.items():
                if gene_id is None:
                    # With its protein rows removed, TAIR still names the protein as a CDS's second parent.
                    owners = ((chrom, other) for part in parts for other in _split_ids(part.owner))
                    has_row = (chrom, owner) in row_ids or not row_ids.isdisjoint(owners)
                else:
                    has_row = (chrom, owner, gene_id) in scoped_ids or (chrom, owner, None) in scoped_ids
                if has_row:
                    continue
                has_later_exons_only = all((part.rank or 0) > 1 for part in parts)
                if not (has_later_exons_only and (owner, gene_id) in first_exon_owners):  # spliced across contigs
                    yield owner, parts

    def _get_parts(self, row: Feature) -> list[PartGroup]:
        parts_by_gene = self._parts.get((row.chrom, row.id), {})
        return parts_by_gene.get(row.gene_id) or parts_by_gene.get(None) or next(iter(parts_by_gene.values()), [])


def _get_gene_name(
    child: Feature | PartGroup, gene: Feature | None, fallback: str | None, is_parent: bool = False
) -> str:
    """A gene that its transcripts name as their Parent goes by that id rather than by its locus tag."""
    gene_name = gene and (gene.symbol or gene.name or (None if is_parent else gene.locus_tag) or gene.gene_id)
    return child.symbol or gene_name or fallback or "."


def _has_segments(rows: list[Feature]) -> bool:
    """Return whether any row is marked as a segment of a feature in several rows."""
    return len(rows) > 1 and any(row.is_trans_spliced or (row.rank or 0) > 1 for row in rows)


def _drop_later_segments(rows: list[Feature]) -> list[Feature]:
    """Keep the first row of each trans-spliced feature. Other rows with the same id are separate features."""
    if not _has_segments(rows):
        return rows
    segments = defaultdict(list)
    for index, row in enumerate(rows):
        segments[row.chrom, row.id or index, row.parents, row.gene_id].append(row)
    kept_rows = []
    for group in segments.values():
        kept_rows += [_get_first_segment(group)] if _has_segments(group) else group
    return kept_rows


def _locate_transcript(row: Feature, gene_name: str, gene_id: str | None, parts: list[PartGroup]) -> Transcript:
    parts = [part for part in parts if _is_overlapping(part, row)]
    start, end, strand = row.start, row.end, row.strand
    if _is_trans_spliced(parts):
        parts = _select_first_segment_parts(parts)
        start, end, strand = min(part.start for part in parts), max(part.end for part in parts), parts[0].strand
    transcript_name = None if row.is_gene else row.name
    return Transcript(row.chrom, start, end, strand, gene_name, gene_id, row.id, transcript_name, parts)


def _build_implied_transcripts(owner: str | None, gene_name: str, parts: list[PartGroup]) -> Iterator[Transcript]:
    if _is_trans_spliced(parts):
        parts = _select_first_segment_parts(parts)
    for strand in dict.fromkeys(part.strand for part in parts):
        on_strand = [part for part in parts if part.strand == strand]
        start, end = min(part.start for part in on_strand), max(part.end for part in on_strand)
        part = on_strand[0]
        yield Transcript(
            part.chrom, start, end, strand, gene_name, part.gene_id, owner, part.transcript_name, on_strand
        )
