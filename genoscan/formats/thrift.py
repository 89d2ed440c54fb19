"""Thrift's compact protocol, in which Parquet stores its page headers and its footer.

A struct is a dictionary from field id to `(type, value)`, in ascending order. A list is `(element type, values)`.
"""

import io
from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST = range(1, 10)
STRUCT = 12

Struct = dict[int, tuple[int, Any]]

_FIXED_SIZES = {BYTE: 1, DOUBLE: 8}
_LONG_LIST = 15  # in a list header: the length follows as a varint
_MAX_FIELD_DELTA = 15


class FileOffset(int):
    """An I64 that is relative to a base offset, which is not yet known when the struct is encoded."""


# Encoded bytes, with the offsets that are still to be resolved between them.
Template = list[bytearray | FileOffset]


def encode_varint(value: int) -> bytes:
    """Encode a nonnegative integer in groups of 7 bits, the lowest first."""
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def encode_zigzag(value: int) -> bytes:
    return encode_varint(value << 1 ^ value >> 63)


def encode_struct(struct: Struct) -> bytes:
    return resolve_template(encode_template(struct), 0)


def encode_template(struct: Struct) -> Template:
    template: Template = [bytearray()]
    _encode_value(template, STRUCT, struct)
    return template


def resolve_template(template: Template, base_offset: int) -> bytes:
    return b"".join([encode_zigzag(part + base_offset) if isinstance(part, FileOffset) else part for part in template])


def _encode_value(template: list[Any], value_type: int, value: Any) -> None:
    if isinstance(value, FileOffset):
        template += [value, bytearray()]
    elif value_type in (I16, I32, I64):
        template[-1] += encode_zigzag(int(value))
    elif value_type == BINARY:
        template[-1] += encode_varint(len(value)) + value
    elif isinstance(value, bytes):  # a value of fixed size, or a struct that is already encoded
        template[-1] += value
    elif value_type == LIST:
        element_type, elements = value
        template[-1].append(min(len(elements), _LONG_LIST) << 4 | element_type)
        if len(elements) >= _LONG_LIST:
            template[-1] += encode_varint(len(elements))
        for element in elements:
            _encode_value(template, element_type, element)
    elif value_type == STRUCT:
        previous_id = 0
        for field_id, (field_type, field_value) in value.items():
            if 0 < field_id - previous_id <= _MAX_FIELD_DELTA:
                template[-1].append(field_id - previous_id << 4 | field_type)
            else:
                template[-1] += bytes([field_type]) + encode_zigzag(field_id)
            _encode_value(template, field_type, field_value)
            previous_id = field_id
        template[-1].append(0)


def decode_struct(data: bytes) -> Struct:
    return _decode_value(io.BytesIO(data), STRUCT)


def _decode_varint(stream: io.BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte & 127 | _decode_varint(stream) << 7


def _decode_value(stream: io.BytesIO, value_type: int) -> Any:
    if value_type in (I16, I32, I64):
        zigzag = _decode_varint(stream)
        return zigzag >> 1 ^ -(zigzag & 1)
    if value_type == BINARY:
        return stream.read(_decode_varint(stream))
    if value_type in _FIXED_SIZES:
        return stream.read(_FIXED_SIZES[value_type])
    if value_type == LIST:
        length, element_type = divmod(stream.read(1)[0], 16)
        length = _decode_varint(stream) if length == _LONG_LIST else length
        return element_type, [_decode_value(stream, element_type) for _ in range(length)]
    if value_type == STRUCT:
        struct, field_id = {}, 0
        while header := stream.read(1)[0]:
            field_delta, field_type = divmod(header, 16)
            field_id = field_id + field_delta if field_delta else _decode_value(stream, I16)
            is_boolean = field_type in (TRUE, FALSE)  # its header holds its value
            struct[field_id] = (field_type, None if is_boolean else _decode_value(stream, field_type))
        return struct
    raise NotImplementedError(f"Thrift type {value_type} does not occur in the Parquet footers that genoscan writes")
