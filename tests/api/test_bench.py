import pyarrow.parquet as pq
import pytest

import genoscan
from tests.helpers import EXAMPLE_GENOME, run_cli


def test_bench_reports_stages_limits_and_thread_counts(tmp_path):
    table = genoscan.bench(EXAMPLE_GENOME, tmp_path / "t.parquet", format="parquet", threads=5)
    rows, summary = table.to_pylist(), genoscan.summary_of(table)
    assert table["stage"].to_pylist() == ["read", "score", "encode", "write", "scan", *["scaling"] * 3]
    assert table["threads"].to_pylist()[4:] == [5, 1, 2, 4]
    assert all(row["limit"] and row["limit_mb_per_second"] > 0 for row in rows[:5])
    assert rows[4]["mb_per_second"] == round(summary["bases"] / 1e6 / summary["seconds"], 1)
    # Both limits come from one measured copy rate.
    limit_ratio = rows[0]["limit_mb_per_second"] / rows[2]["limit_mb_per_second"]
    assert limit_ratio == pytest.approx(summary["output_bytes"] / summary["bases"], rel=0.01)
    assert pq.read_table(tmp_path / "t.parquet").equals(table)


def test_bench_command_prints_a_table():
    rows = [line.split("\t") for line in run_cli("bench", EXAMPLE_GENOME, "--threads", 1).stdout.splitlines()]
    assert [row[0] for row in rows] == ["stage", "read", "score", "encode", "write", "scan"]


def test_bench_generates_a_genome(monkeypatch):
    monkeypatch.setattr("genoscan.api.bench._GENERATED_LINE_COUNT", 100)
    assert genoscan.summary_of(genoscan.bench(format="parquet"))["windows_scored"] == 4991
