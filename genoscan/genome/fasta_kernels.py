"""The kernel that finds the records of FASTA text, their line layout and their letters."""

import numpy as np

from genoscan.core.arrays import Bytes, Index, Integers
from genoscan.core.jit import inlined, nonallocating_kernel, subroutine

# The columns of a record. The first four are those of a .fai file.
LENGTH, OFFSET, LINE_BASES, LINE_BYTES, LAST_LETTER_OFFSET, IS_RAGGED = range(6)
COLUMN_COUNT = 6
UNSET = -1

# As 8-bit constants, which keep the vector lanes 8 bits wide.
_HEADER_MARK, _TAB, _LINE_FEED, _CARRIAGE_RETURN, _SPACE = np.frombuffer(b">\t\n\r ", np.uint8)
_LOWER_A, _HYPHEN, _PERIOD, _ASTERISK, _QUESTION_MARK = np.frombuffer(b"a-.*?", np.uint8)
_LOWER_CASE_BIT = np.uint8(0x20)
_GROUP_BYTES = 224  # seven vectors, whose counts fit in 8 bits


@inlined
def _is_alphabetic(byte: int) -> bool:
    return np.uint8((byte | _LOWER_CASE_BIT) - _LOWER_A) < np.uint8(26)  # type: ignore[return-value]


@subroutine
def _measure_body(text: Bytes, start: int) -> tuple[int, int, int]:
    """Return the end of the run of letters and whitespace at `start`, its letter count and its line feed count.

    A letter is any byte that takes a position in the sequence. fasta_reader has the same definition.
    """
    end, letter_count, line_feed_count = start, 0, 0
    while end < len(text):
        group_end = min(end + _GROUP_BYTES, len(text))
        if group_end - end == _GROUP_BYTES:
            alphabetic_count = group_line_feed_count = carriage_return_count = np.uint8(0)
            for index in range(_GROUP_BYTES):
                byte = text[Index(end + index)]
                alphabetic_count = np.uint8(alphabetic_count + _is_alphabetic(byte))
                group_line_feed_count = np.uint8(group_line_feed_count + (byte == _LINE_FEED))
                carriage_return_count = np.uint8(carriage_return_count + (byte == _CARRIAGE_RETURN))
            if alphabetic_count + group_line_feed_count + carriage_return_count == _GROUP_BYTES:
                end = group_end
                letter_count += np.int64(alphabetic_count)  # type: ignore[assignment]
                line_feed_count += np.int64(group_line_feed_count)  # type: ignore[assignment]
        while end < group_end:
            byte = text[Index(end)]
            is_placeholder = (byte == _HYPHEN) | (byte == _PERIOD) | (byte == _ASTERISK) | (byte == _QUESTION_MARK)
            if _is_alphabetic(byte) or is_placeholder:
                letter_count += 1
            elif byte == _SPACE or _TAB <= byte <= _CARRIAGE_RETURN:
                line_feed_count += byte == _LINE_FEED
            else:
                return end, letter_count, line_feed_count
            end += 1
    return end, letter_count, line_feed_count


@subroutine
def _update_layout(body: Bytes, body_offset: int, record: Integers) -> None:
    """Infer the line layout from a record's first line, and check the later lines against it.

    `body` consists of whitespace and at least one letter, and starts at `body_offset` in the file.
    """
    index = 0
    if record[LAST_LETTER_OFFSET] == UNSET:
        while body[index] <= _SPACE:
            index += 1
        record[OFFSET] = body_offset + index
    elif record[LINE_BASES] == UNSET and record[LAST_LETTER_OFFSET] < body_offset - 1:
        record[LINE_BASES] = record[LAST_LETTER_OFFSET] + 1 - record[OFFSET]  # the line ended in an earlier block
    if record[LINE_BASES] == UNSET:
        while index < len(body) and body[Index(index)] > _SPACE:
            index += 1
        if index < len(body):
            record[LINE_BASES] = body_offset + index - record[OFFSET]
    if record[LINE_BYTES] == UNSET:
        while index < len(body) and body[index] <= _SPACE:
            index += 1
        if index < len(body):
            record[LINE_BYTES] = body_offset + index - record[OFFSET]
    line_bytes = record[LINE_BYTES]
    if line_bytes != UNSET:
        for column in range(record[LINE_BASES], line_bytes):
            index = (record[OFFSET] + column - body_offset) % line_bytes
            while index < len(body):
                if body[Index(index)] > _SPACE:
                    record[IS_RAGGED] = 1
                index += line_bytes
    index = len(body) - 1
    while body[index] <= _SPACE:
        index -= 1
    record[LAST_LETTER_OFFSET] = body_offset + index


@nonallocating_kernel
def parse_text(
    text: Bytes, text_offset: int, records: Integers, names: Bytes, letters: Bytes
) -> tuple[int, int, int, int]:
    """Parse a block that starts at `text_offset` in the file.

    `records` (rows, COLUMN_COUNT) has the record that is still open in row 0, and receives a row for each header.
    `names` receives their names, a line each, and `letters`, unless it is empty, all the letters. Return the sizes
    used of these three and the line feed count, or zeros if a byte outside the headers is neither a letter nor
    whitespace.
    """
    index = row = names_size = letters_size = line_feed_count = 0
    while True:
        body_end, letter_count, body_line_feed_count = _measure_body(text, np.int64(index))  # type: ignore[arg-type]
        line_feed_count += body_line_feed_count
        if letter_count:
            records[row, LENGTH] += letter_count
            _update_layout(text[index:body_end], text_offset + index, records[row])
        if len(letters):
            for byte in text[index:body_end]:
                letters[Index(letters_size)] = byte
                letters_size += byte > _SPACE
        if body_end == len(text):
            return row + 1, names_size, letters_size, line_feed_count
        if text[body_end] != _HEADER_MARK:
            return 0, 0, 0, 0

        index = body_end + 1
        while index < len(text) and (text[index] == _SPACE or text[index] == _TAB):
            index += 1
        while index < len(text) and text[index] > _SPACE:
            names[names_size] = text[index]
            names_size += 1
            index += 1
        names[names_size] = _LINE_FEED
        names_size += 1
        while index < len(text) and text[index] != _LINE_FEED and text[index] != _CARRIAGE_RETURN:
            index += 1

        row += 1
        for column in range(COLUMN_COUNT):
            records[row, column] = UNSET
        records[row, LENGTH] = 0
        records[row, OFFSET] = text_offset + index + 1
