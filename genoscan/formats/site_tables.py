"""Sites as table rows, BED6 and GFF3."""

import string
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genoscan.core.finder import ColumnTypes, Finder
from genoscan.formats.arrow import (
    DICTIONARY_TYPE,
    format_tab_lines,
    to_arrow_array,
    to_dictionary_array,
    to_string_array,
)
from genoscan.tracks.site_batch import SiteBatch

GFF3_HEADER = b"##gff-version 3\n"

_STRAND_SYMBOLS = "-.+"
_GFF3_SEQID_PUNCTUATION = ".:^*$@!+_?-|"  # GFF3 requires any other to be percent-encoded
_GFF3_VALUE_PUNCTUATION = "".join(sorted(set(string.punctuation) - set(";=&,%")))
_GFF3_DEFAULT_TYPE = "sequence_feature"
# Sequence Ontology terms.
_GFF3_TYPES = {
    "z-dna": "sequence_secondary_structure",
    "h-dna": "sequence_secondary_structure",
    "g4": "G_quartet",
    "g4hunter": "G_quartet",
    "inverted-repeat": "inverted_repeat",
    "mirror-repeat": "repeat_region",
    "direct-repeat": "direct_repeat",
    "tandem-repeat": "tandem_repeat",
    "a-phased-repeat": "repeat_region",
}


class SiteFormats(NamedTuple):
    """The encoders of a `SiteBatch`."""

    names: Sequence[str]  # of the finders
    column_types: ColumnTypes  # the union of the finders' columns

    @classmethod
    def from_finders(cls, finders: Sequence[Finder]) -> "SiteFormats":
        column_types = {name: column_type for finder in finders for name, column_type in finder.columns.items()}
        return cls([finder.name for finder in finders], column_types)

    @property
    def schema(self) -> pa.Schema:
        types = {"chrom": DICTIONARY_TYPE, "start": pa.int64(), "end": pa.int64()}
        types |= {"strand": DICTIONARY_TYPE, "score": pa.float64()}
        for name, column_type in self.column_types.items():
            types[name] = pa.string() if column_type is str else pa.from_numpy_dtype(column_type)
        if len(self.names) > 1:
            types["structure"] = DICTIONARY_TYPE
        return pa.schema(types)

    def build_table(self, batch: SiteBatch) -> pa.Table:
        columns = [*_build_position_columns(batch), _build_strand_column(batch)]
        columns += [to_arrow_array(batch.sites.columns["score"]), *self._build_finder_columns(batch).values()]
        if len(self.names) > 1:
            columns.append(to_dictionary_array(self.names, batch.finder_index))
        return pa.Table.from_arrays(columns, schema=self.schema)

    def format_bed_lines(self, batch: SiteBatch) -> bytes:
        name = to_dictionary_array(self.names, batch.finder_index)
        score = to_arrow_array(np.rint(1000 * np.clip(batch.normalized_score, 0, 1)).astype(np.int64))
        return format_tab_lines([*_build_position_columns(batch), name, score, _build_strand_column(batch)])

    def format_gff3_lines(self, batch: SiteBatch) -> bytes:
        """Coordinates are 1-based and inclusive. The attributes are `Name` and the finder's columns."""
        sites, zeros = batch.sites, np.zeros(len(batch.sites), np.int32)
        seqids = [quote(name, _GFF3_SEQID_PUNCTUATION).replace("~", "%7E") for name in batch.metadata.names]
        types = [_GFF3_TYPES.get(name, _GFF3_DEFAULT_TYPE) for name in self.names]
        columns = [
            to_dictionary_array(seqids, sites.contig - batch.metadata.first_contig),
            to_dictionary_array(["genoscan"], zeros),
            to_dictionary_array(types, batch.finder_index),
            to_arrow_array(sites.start + 1),
            to_arrow_array(sites.end),
            to_arrow_array(sites.columns["score"]),
            _build_strand_column(batch),
            to_dictionary_array(["."], zeros),
            self._format_gff3_attributes(batch),
        ]
        return format_tab_lines(columns)

    def _format_gff3_attributes(self, batch: SiteBatch) -> pa.Array:
        """Only the name needs escaping: a finder's text columns hold bases."""
        names = [f"Name={quote(name, _GFF3_VALUE_PUNCTUATION)}" for name in self.names]
        attributes = [to_dictionary_array(names, batch.finder_index).cast(pa.string())]
        for name, column in self._build_finder_columns(batch).items():
            key, equals_sign = to_string_array([name, "="])
            attributes.append(pc.binary_join_element_wise(key, column.cast(pa.string()), equals_sign))
        return pc.binary_join_element_wise(*attributes, to_string_array([";"])[0], null_handling="skip")

    def _build_finder_columns(self, batch: SiteBatch) -> dict[str, pa.Array]:
        columns = {}
        for name, column_type in self.column_types.items():
            values, is_missing = batch.gather_column(name, column_type)
            if column_type is str:
                present_rows = to_arrow_array(np.cumsum(~is_missing) - 1, is_missing)
                columns[name] = to_string_array(values[~is_missing].tolist()).take(present_rows)
            else:
                columns[name] = to_arrow_array(values, is_missing)
        return columns


def _build_position_columns(batch: SiteBatch) -> list[pa.Array]:
    chrom = to_dictionary_array(batch.metadata.names, batch.sites.contig - batch.metadata.first_contig)
    return [chrom, to_arrow_array(batch.sites.start), to_arrow_array(batch.sites.end)]


def _build_strand_column(batch: SiteBatch) -> pa.Array:
    assert batch.sites.strand is not None
    return to_dictionary_array(_STRAND_SYMBOLS, batch.sites.strand + 1)
