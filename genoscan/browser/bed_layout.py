"""Which bigBed field holds which column of a track.

BED's strand follows its score, an integer from 0 to 1000. So that no browser shows a made-up number there, a track
without such scores has only a standard name; its strand and real score are extra fields.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genoscan.core.arrays import compute_offsets
from genoscan.formats.bigbed import BigBedSchema, Field

EXON_COLUMNS = "exon_starts", "exon_ends"
BED_SCORE_LABEL, SHADE_LABEL = "BED score (0-1000)", "shade (0-1000; a .tsv or .parquet output has the score)"

_MAX_NAME_LENGTH = 255
_NAME, _STRAND = Field("string", "name", "name"), Field("char[1]", "strand", "strand")
_BLOCK_FIELDS = (
    Field("uint", "thickStart", "Start of the thick part"),
    Field("uint", "thickEnd", "End of the thick part"),
    Field("uint", "reserved", "Color"),
    Field("int", "blockCount", "Number of exons"),
    Field("int[blockCount]", "blockSizes", "Exon lengths"),
    Field("int[blockCount]", "chromStarts", "Exon starts, from the transcript's"),
)
# igv.js stores extra fields among its own properties of a feature.
_RESERVED_NAMES = {"chr", "start", "end", "color", "row", "exons", "exonFrames", "cdStart", "cdEnd", "id", "ID", "gene"}
_RESERVED_NAMES |= {"chrom", "chromStart", "chromEnd", "popupData", "alpha", *(field.name for field in _BLOCK_FIELDS)}


class BedLayout(NamedTuple):
    schema: BigBedSchema
    extra_columns: list[str]  # the column of each extra field
    popup_fields: list[tuple[str, str]]

    def format_fields(self, table: pa.Table) -> pa.Array:
        """Return each row's fields after its coordinates, joined by tabs."""
        names = pc.utf8_slice_codeunits(_format_column(table["name"]), 0, _MAX_NAME_LENGTH)
        fields = [pc.if_else(pc.equal(names, ""), ".", names)]
        if _STRAND in self.schema.standard_fields:
            has_score = "score" in dict(self.popup_fields)
            fields += [_format_column(table["score"]) if has_score else "0", table["strand"]]
        if _BLOCK_FIELDS[0] in self.schema.standard_fields:
            fields += _format_blocks(table)
        fields += [_format_column(table[name]) for name in self.extra_columns]
        return pc.binary_join_element_wise(*fields, "\t").combine_chunks()


def choose_layout(filled_columns: list[str], score_label: str) -> BedLayout:
    """`filled_columns` are those with a value in any row. `score_label` says what kind of number the score is."""
    has_exons, has_bed_score = EXON_COLUMNS[0] in filled_columns, score_label == BED_SCORE_LABEL
    standard_fields, popup_fields = [_NAME], [("name", "name")] if "name" in filled_columns else []
    extra_columns = [name for name in filled_columns if name not in ("name", *EXON_COLUMNS)]
    if has_exons or has_bed_score:
        standard_fields += [Field("uint", "score", BED_SCORE_LABEL), _STRAND, *(_BLOCK_FIELDS if has_exons else ())]
        standard_columns = {"strand": "strand"} | ({"score": BED_SCORE_LABEL} if has_bed_score else {})
        popup_fields += [item for item in standard_columns.items() if item[0] in filled_columns]
        extra_columns = [name for name in extra_columns if name not in standard_columns]

    used_names = _RESERVED_NAMES | {field.name for field in standard_fields}
    extra_fields = []
    for column in extra_columns:
        is_shade = column == "score" and score_label == SHADE_LABEL
        name = "shade" if is_shade else re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W", "_", column, flags=re.ASCII))
        while name in used_names:
            name += "_"
        used_names.add(name)
        label = score_label if column == "score" else column
        extra_fields.append(Field("lstring", name, re.sub(r'["\\<>|\x00-\x1f]', "_", label)))
        popup_fields.append((name, label))
    return BedLayout(BigBedSchema(standard_fields, extra_fields), extra_columns, popup_fields)


def _format_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    text = column.cast(pa.string()).fill_null("")
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return text
    return pc.replace_substring_regex(text, r"[\x00-\x1f]", " ")


def _format_blocks(table: pa.Table) -> list[pa.Array | str]:
    counts = pc.list_value_length(table[EXON_COLUMNS[0]]).to_numpy()
    row_starts, row_ends = (np.repeat(table[name].to_numpy(), counts) for name in ("start", "end"))
    starts, ends = (np.clip(pc.list_flatten(table[name]).to_numpy(), row_starts, row_ends) for name in EXON_COLUMNS)
    offsets = pa.array(compute_offsets(counts), pa.int32())
    lists = [
        pc.binary_join(pa.ListArray.from_arrays(offsets, pa.array(values).cast(pa.string())), ",")
        for values in (ends - starts, starts - row_starts)
    ]
    bounds = [_format_column(table[name]) for name in ("start", "end")]
    return [*bounds, "0", pa.array(counts).cast(pa.string()), *lists]
