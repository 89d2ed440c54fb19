"""`predict` on typed sequences, files and sites."""

import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import genoscan
from genoscan.cli.main import run_command
from tests.helpers import generate_dna, write_fasta

SEQUENCES = ["GGGGCCCC", "CGCGAATTCGCG", "ACGTNACGT"]
FILES = {
    "list.txt": b"GGGGCCCC\nCGCGAATTCGCG\nACGTNACGT\n",
    "windows.txt": b"\xef\xbb\xbfggggcccc \r\n\r\nCGC GAA TTC GCG\r\nACGTNACGT",
    "s.fa": b">1 first\nGGGG\nCCCC\n\n>2\r\ncgcgaattcgcg\r\n>3\nACGTNACGT",
    "s.fa.gz": gzip.compress(b">1\nGGGGCCCC\n>2\nCGCGAATTCGCG\n>3\nACGTNACGT\n"),
    "s.tsv": b"sequence\tnote\nGGGGCCCC\ta\nCGCGAATTCGCG\tb\nACGTNACGT\tc\n",
    "sheet.csv": b'\xef\xbb\xbfMy oligos;\r\nName;Sequence\r\n1;ggggcccc\r\n;\r\n2;"CGCGAATTCGCG"\r\n3;ACGTNACGT\r\n',
}


def test_the_command_prints_a_table(capfd):
    assert run_command(["predict", *SEQUENCES]) == 0
    out, err = capfd.readouterr()
    header, a_form, b_form, unknown = (line.split("\t") for line in out.splitlines())
    assert header == ["name", "sequence", "score", "class"]
    assert (a_form[3], b_form[3], unknown[2:]) == ("A", "B", ["", ""])
    assert float(a_form[2]) == pytest.approx(genoscan.load_model("a-form").predict("GGGGCCCC")[0])
    assert "Scored 2 of 3" in err


@pytest.mark.parametrize("name", FILES)
def test_files_read_like_typed_sequences(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert genoscan.predict(input=tmp_path / name).equals(genoscan.predict(SEQUENCES))


@pytest.mark.parametrize("name", ["a-form", "nucleosome-pattern-yeast", "g4hunter"])
def test_a_long_sequence_is_summarized_by_its_windows(tmp_path, name):
    sequences = {f"s{seed}": generate_dna(1200 + seed, seed) + "N" * (seed % 2) + generate_dna(50) for seed in range(5)}
    genome = write_fasta(tmp_path / "g.fa", sequences)
    genoscan.predict(input=genome, output=tmp_path / "p.parquet", model=name, chunk_size=3000)
    rows = pq.read_table(tmp_path / "p.parquet").to_pylist()
    assert [row["name"] for row in rows] == list(sequences)
    for row in rows:
        windows = genoscan.scan(genome, model=name, region=row["name"])
        scores = windows["score"].to_numpy()
        assert (row["score"], row["class"]) == (pytest.approx(scores.mean(), abs=1e-6), None)
        threshold, best = np.float32(genoscan.load_model(name).scorer().spec.threshold), np.abs(scores).argmax()
        assert row["share_above_threshold"] == pytest.approx((np.abs(scores) >= threshold).mean())
        assert (row["best_start"], row["best_score"]) == (windows["start"][best].as_py(), scores[best])


def test_explanations_sum_to_the_margin():
    for row in genoscan.predict(SEQUENCES[:2], explain=True).to_pylist():
        shap = [value for column, value in row.items() if column.startswith("shap_")]
        assert len(shap) == 10
        assert sum(shap) + row["base_value"] == pytest.approx(row["margin"], abs=1e-5)
        assert 1 / (1 + np.exp(-row["margin"])) == pytest.approx(row["score"], abs=1e-6)


@pytest.mark.parametrize(("sites_only", "first"), [(False, slice(20, 28)), (True, slice(19, 29))])
def test_sites_keep_names_and_strands(tmp_path, sites_only, first):
    sequence = generate_dna(100)
    genome = write_fasta(tmp_path / "g.fa", {"a": sequence})
    (tmp_path / "s.bed").write_text("a\t20\t28\t=x\t0\t-\na\t50\t51\na\t0\t1\nb\t20\t30\n")
    model = replace(genoscan.load_model("a-form"), sites_only=sites_only)
    table = genoscan.predict(genome=genome, sites=tmp_path / "s.bed", model=model)
    assert table.column_names == ["chrom", "start", "end", "name", "sequence", "score", "class", "strand"]
    assert table["strand"].to_pylist() == ["-", ".", ".", "."]
    assert table["score"].to_pylist() == [*model.predict([sequence[first], sequence[45:55]]), None, None]
    genoscan.predict(genome=genome, sites=tmp_path / "s.bed", output=tmp_path / "p.tsv", model=model)
    assert "\t'=x\t" in (tmp_path / "p.tsv").read_text()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("", 2, "give one of"),
        ("ACGTACGT --input s.txt", 2, "give one of"),
        ("s.txt", 2, "--input"),
        ("ACG", 1, "6 to 12"),
        ("--input s.txt", 1, "line 2"),
        ("--input empty.txt", 1, "nothing to score"),
        ("--input missing.txt", 1, "cannot read"),
        ("ACGTACGT --model z-hunt", 1, "at least 12"),
        ("ACGTACGT --model a-form --structure g4", 2, "--structure cannot be combined with --model"),
        ("ACGTACGT --min-run 2", 2, "--min-run applies only with --structure"),
        ("ACGTACGT --model a-form-energy --explain", 2, "no features"),
    ],
)
def test_invalid_input_is_refused(tmp_path, monkeypatch, capfd, arguments, status, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.txt").write_text("ACGTACGT\nMEEPQSDPSV\n")
    (tmp_path / "empty.txt").touch()
    assert run_command(["predict", *arguments.split(), "-o", "p.tsv"]) == status
    assert cause in capfd.readouterr().err
    assert len(list(tmp_path.iterdir())) == 2


def test_dictionary_is_scored_under_its_keys():
    table = genoscan.predict({"GATA": "GGGGCCCC"})
    assert table.select(["name", "sequence", "class"]).to_pylist() == [
        {"name": "GATA", "sequence": "GGGGCCCC", "class": "A"}
    ]


@pytest.mark.parametrize("library", [pd, pl])
def test_data_frames_and_columns_read_like_lists(library):
    expected = genoscan.predict(SEQUENCES)
    assert genoscan.predict(library.Series(SEQUENCES)).equals(expected)
    assert genoscan.predict(input=library.DataFrame({"Sequence": SEQUENCES})).equals(expected)


@pytest.mark.parametrize("sequences", [5, [5], [b"ACGT"], pd.Series([1, 2])])
def test_sequences_of_another_type_are_refused(sequences):
    with pytest.raises(genoscan.OptionError, match="`sequences`"):
        genoscan.predict(sequences)


def test_columns_do_not_depend_on_the_batch_of_a_long_sequence(tmp_path):
    (tmp_path / "s.txt").write_text("GGGGCCCC\n" * 150_000 + generate_dna(40))
    table = genoscan.predict(input=tmp_path / "s.txt")
    assert (table["name"][-1].as_py(), table["best_score"].null_count) == ("150001", 150_000)


def test_center_scored_site_gets_the_mean_of_its_bases(tmp_path):
    genome, model = write_fasta(tmp_path / "g.fa", {"a": generate_dna(3000)}), "nucleosome-occupancy-yeast"
    values = np.full(3000, np.nan)
    for row in genoscan.scan(genome, model=model).to_pylist():
        values[row["start"] : row["end"]] = row["score"]
    sites = pd.DataFrame({"chrom": "a", "start": [1203, 1500, 0, 0], "end": [2003, 1501, 800, 100]})
    scores = genoscan.predict(genome=genome, sites=sites, model=model)["score"].to_pylist()
    assert scores[:3] == pytest.approx([np.mean(values[1203:2003]), values[1500], np.nanmean(values[:800])], abs=1e-6)
    assert scores[3] is None


def test_structure_gives_each_sequence_its_best_site():
    sequences = {
        "wild": "TTCCCACCCACCCACCCTT",
        "mutant": "TTCCCACACACCCACCCTT",
        "two": "GGGAGGGAGGGAGGG" + "T" * 9 + "GGGA" * 5,
    }
    table = genoscan.predict(sequences, structure=["g4", "z-dna"]).drop_columns("sequence")
    assert [tuple(row.values()) for row in table.to_pylist()][::2] == [
        ("wild", "g4", 1, 4, 2, 17, "-"),
        ("mutant", "g4", 0, None, None, None, None),
        ("two", "g4", 2, 5, 24, 43, "+"),
    ]
    assert genoscan.summary_of(table)["sequences_with_site"] == {"g4": 2, "z-dna": 0}


def test_g4hunter_gives_no_answer_for_sequence_shorter_than_its_window():
    telomere = "GGGTTAGGGTTAGGGTTAGGG"
    table = genoscan.predict([telomere, "A" * 25], structure="g4hunter")
    assert table["site_count"].to_pylist() == [None, 0]
    assert genoscan.summary_of(table)["unscored_for_length"] == 1
    assert genoscan.predict(telomere, structure="g4hunter", window=21)["site_count"].to_pylist() == [1]


def test_data_frame_is_accepted_as_sequences():
    frame = pd.DataFrame({"name": ["x"], "sequence": ["GGGGCCCC"]})
    assert genoscan.predict(frame).to_pylist() == genoscan.predict({"x": "GGGGCCCC"}).to_pylist()


def test_command_takes_one_model_or_structures(capfd):
    assert run_command(["predict", "GGGGCCCC", "--model", "a-form", "--model", "g4hunter"]) == 2
    assert "takes one model" in capfd.readouterr().err
    assert run_command(["predict", "GGGGCCCC", "--structure", "g4hunter"]) == 0
    assert "1 not searched" in capfd.readouterr().err
