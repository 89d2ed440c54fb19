import json

import numpy as np
import pyarrow as pa
import pytest
from click.testing import CliRunner
from pyarrow import csv, parquet

import genoscan
from genoscan import GenoscanError, OptionError
from genoscan.cli.main import cli
from tests.analysis.nucleosomes.factories import write_bed, write_bigwig
from tests.helpers import write_fasta


def test_the_command_writes_table_figure_and_summary(study, tmp_path):
    table, figure, summary = (tmp_path / name for name in ("t.parquet", "p.PNG", "s.json"))
    arguments = ["label", study.genome, "--coverage", study.files[0], "--coverage", study.files[1], "--tile", 100]
    result = CliRunner().invoke(cli, list(map(str, [*arguments, "-o", table, "--plot", figure, "--summary", summary])))
    expected = genoscan.label(study.genome, coverage=study.files, tile=100)
    assert parquet.read_table(table).equals(expected)
    assert figure.read_bytes().startswith(b"\x89PNG")
    written = json.loads(summary.read_text())
    assert written["regions"] == len(expected)
    assert f"kappa {written['agreement'][0]['kappa']:.2f}" in result.stderr
    assert f"{written['left_out']['with_n']} with N" in result.stderr

    result = CliRunner().invoke(cli, list(map(str, [*arguments, "-o", "-", "--quiet"])))
    text = csv.read_csv(pa.py_buffer(result.stdout_bytes), parse_options=csv.ParseOptions(delimiter="\t"))
    assert text.cast(expected.schema).equals(expected)
    assert not result.stderr


@pytest.mark.parametrize(("rows", "cause"), [([], "has no row"), ([("long", 0, 1)], "contig_end: 1")])
def test_label_refuses_to_write_no_region(study, tmp_path, rows, cause):
    with pytest.raises(GenoscanError, match=f"no region is left to label.*{cause}"):
        genoscan.label(study.genome, coverage=study.files, sites=write_bed(tmp_path / "s.bed", rows))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tile": None}, "either `sites` or `tile`"),
        ({"sites": "s.bed"}, "either `sites` or `tile`"),
        ({"coverage": []}, "`coverage`"),
        ({"tile": 0}, "`tile`"),
        ({"fold": 0.8}, "`fold`"),
        ({"fold": float("nan")}, "`fold`"),
        ({"context": 499}, "`context`"),
        ({"seed": -1}, "`seed`"),
        ({"plot": "p.doc"}, ".png"),
    ],
)
def test_bad_options_are_refused(study, options, message):
    with pytest.raises(OptionError, match=message):
        genoscan.label(study.genome, **{"coverage": study.files, "tile": 100} | options)


def damage_block(data):
    return data[:5000] + bytes(500) + data[5500:]


@pytest.mark.parametrize(
    ("coverage", "message"),
    [
        (None, "cannot read"),
        (lambda _: b"", "not a bigWig"),
        (lambda _: b"long\t0\t100\t3\n" * 50, "not a bigWig"),
        (lambda data: data[: len(data) // 2], "truncated"),
        (damage_block, "damaged"),
        ({"1": np.ones(600)}, "it has '1', the genome has 'long'"),
        ({"a": np.ones(6000)}, "another assembly: its 'a' has 6,000 bases and the genome's has 6,001"),
        ({"a": np.where(np.arange(6001) == 1233, -0.5, 1)}, "holds -0.5 at a:1,234"),
        ({"a": np.where(np.arange(6001) == 1233, np.inf, 1)}, "holds inf at a:1,234"),
        ({"a": np.zeros(6001), "other": np.ones(10)}, "no coverage"),
    ],
)
def test_bad_coverage_is_named_and_leaves_the_old_table(study, tmp_path, coverage, message):
    path, output = tmp_path / "bad.bw", tmp_path / "t.tsv"
    if callable(coverage):
        path.write_bytes(coverage(study.files[0].read_bytes()))
    elif coverage:
        write_bigwig(path, coverage)
    output.write_text("older")
    with pytest.raises(GenoscanError, match=f"bad.bw.*{message}|{message}.*bad.bw"):
        genoscan.label(study.genome, output, coverage=[study.files[0], path], tile=100)
    assert output.read_text() == "older"


@pytest.mark.parametrize(("sequence", "message"), [("ACGT" * 100, "no contig has the 500"), ("N" * 900, "holds N")])
def test_a_genome_without_a_region_is_refused(tmp_path, sequence, message):
    coverage = write_bigwig(tmp_path / "c.bw", {"c": np.ones(len(sequence))})
    with pytest.raises(GenoscanError, match=message):
        genoscan.label(write_fasta(tmp_path / "g.fa", {"c": sequence}), coverage=coverage, tile=10)
