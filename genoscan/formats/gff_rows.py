"""The rows of an annotation, with the few attributes that define the feature hierarchy."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genoscan.core.paths import PathLike
from genoscan.formats.arrow import to_arrow_array
from genoscan.formats.gff_attributes import Attributes, locate_attributes
from genoscan.formats.gff_columns import read_gff_columns
from genoscan.formats.text_lines import match_distinct_values, to_numpy_mask

_PART_TYPES = r"(?i)^(exon|CDS|.*UTR|st(art|op)_codon)$"
_GENE_TYPES = r"(?i)gene$"
_TRANSCRIPT_TYPES = r"(?i)(RNA|transcript|gene_segment)$"
_BARE_ID = r'^(?P<value>[^ =;",\t.][^ =;",\t]*)(?:\t|$)'  # AUGUSTUS, BRAKER and GFF2 write nothing else


def _list_keys(*names: str) -> tuple[str, ...]:
    """Return each name as a GTF key and as a GFF3 key."""
    return tuple(name + separator for name in names for separator in " =")


_SYMBOL_KEYS = _list_keys("gene_name", "gene_symbol", "gene")
_GENE_ID_KEYS = _list_keys("gene_id")
_TRANSCRIPT_ID_KEYS = _list_keys("transcript_id")
_TRANSCRIPT_NAME_KEYS = _list_keys("transcript_name")
_LOCUS_TAG_KEYS = _list_keys("locus_tag")
_RANK_KEYS = _list_keys("exon_number", "part")
_EXCEPTION_KEYS = _list_keys("exception")
_TRANS_SPLICING_KEYS = _list_keys("trans_splicing")
_CIRCULAR_KEYS = _list_keys("Is_circular", "is_circular")
_GFF2_GROUP_KEYS = ("name ", "Transcript ", "mRNA ", "Sequence ", "CDS ")  # JGI's, then WormBase's
_KEYS = (
    *("ID=", "Parent=", "Name=", "Derives_from=", *_GFF2_GROUP_KEYS),
    *(_SYMBOL_KEYS + _GENE_ID_KEYS + _TRANSCRIPT_ID_KEYS + _TRANSCRIPT_NAME_KEYS + _LOCUS_TAG_KEYS),
    *(_RANK_KEYS + _EXCEPTION_KEYS + _TRANS_SPLICING_KEYS + _CIRCULAR_KEYS),
)


class Feature(NamedTuple):
    """A row that is no part of a transcript: a gene, a transcript, or anything else."""

    chrom: str
    start: int
    end: int
    strand: str
    type: str
    is_gene: bool
    has_transcript_type: bool
    id: str | None
    parents: str | None  # separated by commas
    gene_id: str | None
    derives_from: str | None
    symbol: str | None
    name: str | None
    locus_tag: str | None
    rank: int | None  # GFF3's `part`, in a feature of several rows
    is_trans_spliced: bool
    is_circular: bool


class PartGroup(NamedTuple):
    """Exons, CDSs and UTRs on one strand that name the same owner and gene."""

    chrom: str
    strand: str
    owner: str | None  # None for a CDS without a parent
    gene_id: str | None
    start: int
    end: int
    symbol: str | None
    locus_tag: str | None
    id: str | None
    transcript_name: str | None
    rank: int | None  # the lowest exon number
    is_trans_spliced: bool
    exon_starts: Sequence[int]
    exon_ends: Sequence[int]


def read_gff_rows(path: PathLike, with_exons: bool) -> Iterator[tuple[list[Feature], list[PartGroup]]]:
    """Yield each batch's features and groups of parts, 0-based and half-open, in the file's order."""
    for batch in read_gff_columns(path):
        is_gene = match_distinct_values(batch.type, _GENE_TYPES)
        is_transcript = match_distinct_values(batch.type, _TRANSCRIPT_TYPES)
        has_valid_order = ~(batch.is_reversed & (is_gene | is_transcript))
        batch.lines.check_rows(has_valid_order, "a start must not lie past its end, on either strand")
        attributes = locate_attributes(batch.attributes, _KEYS)
        has_exception = match_distinct_values(attributes.get_values(*_EXCEPTION_KEYS), "trans[-_ ]splic")
        rows = pa.table(
            {
                "chrom": batch.chrom,
                "start": to_arrow_array(batch.start),
                "end": to_arrow_array(batch.end),
                "strand": batch.strand,
                "type": batch.type,
                "is_gene": to_arrow_array(is_gene),
                "is_transcript": to_arrow_array(is_transcript),
                "bare_id": pc.struct_field(pc.extract_regex(batch.attributes, _BARE_ID), "value"),
                "rank": _parse_ranks(attributes.get_values(*_RANK_KEYS)),
                "is_trans_spliced": to_arrow_array(has_exception | attributes.has_key(*_TRANS_SPLICING_KEYS)),
            }
        )
        is_part = match_distinct_values(batch.type, _PART_TYPES)
        feature_rows, part_rows = np.flatnonzero(~is_part), np.flatnonzero(is_part)
        features = _parse_features(rows.take(to_arrow_array(feature_rows)), attributes.select_rows(feature_rows))
        parts = _group_parts(rows.take(to_arrow_array(part_rows)), attributes.select_rows(part_rows), with_exons)
        yield features, parts


def _parse_ranks(texts: pa.Array) -> pa.Array:
    """Return the leading integer of each text, as in `2` and `2/3`, or null."""
    encoded = texts.dictionary_encode()
    matches = (re.match("[0-9]{1,9}", text) for text in encoded.dictionary.to_pylist())
    return pa.array([match and int(match[0]) for match in matches], pa.int64()).take(encoded.indices)


def _parse_features(rows: pa.Table, attributes: Attributes) -> list[Feature]:
    gene_id = attributes.get_values(*_GENE_ID_KEYS)
    # In GTF, introns and the like have their transcript's id too.
    transcript_id = pc.if_else(rows["is_transcript"], attributes.get_values(*_TRANSCRIPT_ID_KEYS), None)
    gtf_id = pc.if_else(rows["is_gene"], gene_id, transcript_id)
    columns = (
        *rows.select(["chrom", "start", "end", "strand", "type", "is_gene", "is_transcript"]).columns,
        pc.coalesce(attributes.get_values("ID="), gtf_id, attributes.get_values(*_GFF2_GROUP_KEYS), rows["bare_id"]),
        attributes.get_values("Parent="),
        gene_id,
        attributes.get_values("Derives_from="),
        attributes.get_values(*_SYMBOL_KEYS),
        pc.if_else(
            rows["is_gene"], attributes.get_values("Name="), attributes.get_values("Name=", *_TRANSCRIPT_NAME_KEYS)
        ),
        attributes.get_values(*_LOCUS_TAG_KEYS),
        rows["rank"],
        rows["is_trans_spliced"],
        to_arrow_array(match_distinct_values(attributes.get_values(*_CIRCULAR_KEYS), "(?i)^true")),
    )
    return list(map(Feature._make, zip(*map(_to_list, columns), strict=True)))


def _group_parts(rows: pa.Table, attributes: Attributes, with_exons: bool) -> list[PartGroup]:
    owner = attributes.get_values("Parent=", *_TRANSCRIPT_ID_KEYS, "gene_id ", *_GFF2_GROUP_KEYS)
    owner = pc.coalesce(pc.if_else(pc.match_substring_regex(owner, "^[, ]*$"), None, owner), rows["bare_id"])
    row = np.arange(len(rows))
    # A part of a trans-spliced transcript, or one without an owner, is a group by itself.
    is_separate = to_numpy_mask(pc.or_(rows["is_trans_spliced"], pc.is_null(owner)))
    keys = {
        "chrom": rows["chrom"],
        "strand": rows["strand"],
        "owner": owner,
        "gene_id": attributes.get_values("gene_id "),
        "separate_row": to_arrow_array(np.where(is_separate, row, -1)),
    }
    parts = pa.table(keys | {name: rows[name] for name in ("start", "end", "rank")} | {"row": to_arrow_array(row)})
    aggregations = [("start", "min"), ("end", "max"), ("rank", "min"), ("row", "min")]
    if with_exons:
        is_exon = pc.match_substring_regex(rows["type"], "(?i)exon|CDS|UTR")
        parts = parts.append_column("exon_start", pc.if_else(is_exon, rows["start"], rows["end"]))
        aggregations += [("exon_start", "list"), ("end", "list")]
    if owner.null_count:
        parts = parts.filter(pc.or_(pc.is_valid(owner), pc.equal(rows["type"], "CDS")))
    groups = parts.group_by(list(keys), use_threads=False).aggregate(aggregations).sort_by("row_min")

    first_attributes = attributes.select_rows(groups["row_min"].to_numpy())
    columns = (
        *groups.select(["chrom", "strand", "owner", "gene_id", "start_min", "end_max"]).columns,
        first_attributes.get_values(*_SYMBOL_KEYS),
        first_attributes.get_values(*_LOCUS_TAG_KEYS),
        first_attributes.get_values("ID="),
        first_attributes.get_values(*_TRANSCRIPT_NAME_KEYS),
        groups["rank_min"],
        rows["is_trans_spliced"].take(groups["row_min"]),
    )
    exons = [groups[name].to_pylist() if with_exons else [()] * len(groups) for name in ("exon_start_list", "end_list")]
    return list(map(PartGroup._make, zip(*map(_to_list, columns), *exons, strict=True)))


def _to_list(column: pa.Array | pa.ChunkedArray) -> list:
    """As `to_pylist`, which is slower. NumPy would turn null integers into NaN."""
    if column.null_count == len(column):
        return [None] * len(column)
    if pa.types.is_integer(column.type) and column.null_count:
        return column.to_pylist()
    return column.to_numpy(zero_copy_only=False).tolist()
