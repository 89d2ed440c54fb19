import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from genoscan.browser import row_sorter

SCHEMA = pa.schema(dict.fromkeys(("contig", "start", "id"), pa.int64()))


@given(st.lists(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30), st.integers(0, 999)), min_size=1)))
def test_sorter_equals_sorted(make_directory, monkeypatch, runs):
    monkeypatch.setattr(row_sorter, "_ROWS_PER_BLOCK", 2)
    monkeypatch.setattr(row_sorter, "_RUN_BYTES", 100)
    monkeypatch.setattr(row_sorter, "_ROWS_PER_BATCH", 3)
    sorter = row_sorter.RowSorter(make_directory() / "rows.arrow", SCHEMA)
    for run in runs:
        sorter.append(pa.table(list(map(list, zip(*run, strict=True))), schema=SCHEMA))
    sorter.close()
    rows = [tuple(row.values()) for table in sorter.iterate_sorted() for row in table.to_pylist()]
    expected = sorted(row for run in runs for row in run)
    assert [row[:2] for row in rows] == [row[:2] for row in expected]
    assert sorted(rows) == expected
