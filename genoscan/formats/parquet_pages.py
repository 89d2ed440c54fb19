"""Parquet pages and column chunks of required columns, with their headers. Field ids are from parquet.thrift."""

from functools import lru_cache
from typing import NamedTuple

from zlib_ng import zlib_ng

from genoscan.core.payloads import Buffer
from genoscan.formats.thrift import (
    BINARY,
    I32,
    I64,
    LIST,
    STRUCT,
    FileOffset,
    Struct,
    Template,
    encode_struct,
    encode_template,
)

INT64, FLOAT, BYTE_ARRAY = 2, 4, 6  # physical types
PLAIN, RLE, DELTA_BINARY_PACKED, RLE_DICTIONARY = 0, 3, 5, 8  # encodings

_DATA_PAGE, _DICTIONARY_PAGE = 0, 2
_UNCOMPRESSED, _ZSTD = 0, 6
_SAMPLE_SIZE = 1 << 14
_MAX_COMPRESSED_FRACTION = 0.8


class Page(NamedTuple):
    value_count: int
    body: Buffer


class ColumnChunk(NamedTuple):
    encoding: int
    pages: list[Page]
    dictionary: Page | None = None
    extremes: tuple[bytes, bytes] | None = None  # the minimum and maximum, PLAIN-encoded without a length
    is_compressed: bool = False


def is_compressible(body: Buffer) -> bool:
    """Estimate from a sample whether compressing `body` saves enough to be worth its time."""
    sample_start = max(0, len(body) - _SAMPLE_SIZE) // 2
    sample = body[sample_start : sample_start + _SAMPLE_SIZE]
    return len(zlib_ng.compress(sample, 2)) < _MAX_COMPRESSED_FRACTION * len(sample)


@lru_cache(maxsize=256)
def _encode_page_header(is_dictionary: bool, encoding: int, value_count: int, size: int, stored_size: int) -> bytes:
    header: Struct = {
        1: (I32, _DICTIONARY_PAGE if is_dictionary else _DATA_PAGE),
        2: (I32, size),
        3: (I32, stored_size),
    }
    if is_dictionary:
        header[7] = (STRUCT, {1: (I32, value_count), 2: (I32, PLAIN)})
    else:
        header[5] = (STRUCT, {1: (I32, value_count), 2: (I32, encoding), 3: (I32, RLE), 4: (I32, RLE)})
    return encode_struct(header)


def _compress_page(body: Buffer) -> bytes:
    import pyarrow as pa  # slow to import, and most tracks do not need it

    return pa.compress(body, "zstd", asbytes=True)


def encode_row_group(
    types: dict[str, int], columns: list[ColumnChunk], row_count: int
) -> tuple[list[Buffer], Template]:
    """Return the pages, in parts, and the RowGroup struct. `types` has each column's name and physical type."""
    parts: list[Buffer] = []
    chunks: list[Struct] = []
    offset = total_size = 0
    for (name, physical_type), column in zip(types.items(), columns, strict=True):
        page_offsets, size = [], 0
        for page in filter(None, [column.dictionary, *column.pages]):
            stored = _compress_page(page.body) if column.is_compressed else page.body
            sizes = page.value_count, len(page.body), len(stored)
            header = _encode_page_header(page is column.dictionary, column.encoding, *sizes)
            parts += [header, stored]
            page_offsets.append(offset)
            offset += len(header) + len(stored)
            size += len(header) + len(page.body)
        metadata: Struct = {
            1: (I32, physical_type),
            2: (LIST, (I32, sorted({RLE, column.encoding, PLAIN if column.dictionary else RLE}))),
            3: (LIST, (BINARY, [name.encode()])),
            4: (I32, _ZSTD if column.is_compressed else _UNCOMPRESSED),
            5: (I64, row_count),
            6: (I64, size),
            7: (I64, offset - page_offsets[0]),
            9: (I64, FileOffset(page_offsets[1 if column.dictionary else 0])),
        }
        if column.dictionary:
            metadata[11] = (I64, FileOffset(page_offsets[0]))
        if column.extremes:
            minimum, maximum = column.extremes
            metadata[12] = (STRUCT, {3: (I64, 0), 5: (BINARY, maximum), 6: (BINARY, minimum)})  # 3: null count
        chunks.append({2: (I64, 0), 3: (STRUCT, metadata)})
        total_size += size
    row_group: Struct = {1: (LIST, (STRUCT, chunks)), 2: (I64, total_size), 3: (I64, row_count)}
    return parts, encode_template(row_group | {5: (I64, FileOffset(0)), 6: (I64, offset)})


def build_file_metadata(types: dict[str, int], key_values: dict[bytes, bytes], created_by: str) -> Struct:
    """Return a FileMetaData struct for required columns. BYTE_ARRAY columns are strings."""
    schema: list[Struct] = [{3: (I32, 0), 4: (BINARY, b"schema"), 5: (I32, len(types))}]
    for name, physical_type in types.items():
        element: Struct = {1: (I32, physical_type), 3: (I32, 0), 4: (BINARY, name.encode())}  # 3: required
        if physical_type == BYTE_ARRAY:
            element |= {6: (I32, 0), 10: (STRUCT, {1: (STRUCT, {})})}  # the converted and the logical type of a string
        schema.append(element)
    return {
        1: (I32, 2),
        2: (LIST, (STRUCT, schema)),
        5: (LIST, (STRUCT, [{1: (BINARY, key), 2: (BINARY, value)} for key, value in key_values.items()])),
        6: (BINARY, created_by.encode()),
        7: (LIST, (STRUCT, [{1: (STRUCT, {})}] * len(types))),  # readers ignore statistics without a column order
    }
