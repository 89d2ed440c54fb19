import os

import pytest

from genoscan.core.errors import GenoscanError
from genoscan.core.payloads import FileRange, merge_writes


def test_file_range_write_is_repeatable_and_never_creates_a_file(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"0123456789")
    file_range = FileRange(str(path), "out", 2, 3)
    for _ in range(2):
        file_range.write([b"a", b"bc"])
    with pytest.raises(GenoscanError, match="encoded 4 bytes, not 3"):
        file_range.write([b"abcd"])
    assert path.read_bytes() == b"01abc56789"
    path.unlink()
    with pytest.raises(GenoscanError, match="cannot write out"):
        file_range.write([b"abc"])
    assert not path.exists()


def test_file_range_write_continues_after_partial_writes(tmp_path, monkeypatch):
    (path := tmp_path / "out").touch()
    monkeypatch.setattr(os, "writev", lambda descriptor, buffers: os.write(descriptor, b"".join(buffers)[:3]))
    FileRange(str(path), "out", 1, 9, b"0").write([b"", b"12", b"", memoryview(b"3456789"), b""])
    assert path.read_bytes() == b"0123456789"


def test_file_range_write_takes_more_buffers_than_one_system_call(tmp_path):
    (path := tmp_path / "out").touch()
    FileRange(str(path), "out", 0, 5000).write([b"a", b"b"] * 2500)
    assert path.read_bytes() == b"ab" * 2500


def test_merge_writes_joins_only_adjacent_ranges_of_one_file():
    writes = [
        (FileRange("a", "out", 1, 2, b"0"), [b"12"]),
        (FileRange("b", "out", 8, 1), [b"x"]),
        (FileRange("a", "out", 4, 2, b"3"), [b"4", b"5"]),
        (FileRange("a", "out", 7, 1), [b"7"]),
    ]
    actual = [(file_range, b"".join(parts)) for file_range, parts in merge_writes(writes)]
    assert actual == [(FileRange("a", "out", 1, 5, b"0"), b"12345"), (writes[3][0], b"7"), (writes[1][0], b"x")]


def test_merge_writes_refuses_size_errors_that_cancel_out():
    with pytest.raises(GenoscanError, match="encoded 3 bytes, not 2"):
        merge_writes([(FileRange("a", "out", 0, 2), [b"012"]), (FileRange("a", "out", 2, 2), [b"3"])])
