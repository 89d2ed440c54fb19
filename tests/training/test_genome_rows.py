import numpy as np
import pyarrow as pa
import pytest

import genoscan
from genoscan import GenoscanError
from genoscan.cli.main import run_command
from genoscan.core.alphabet import decode_sequence
from genoscan.engine.run import Run
from genoscan.training.dataset import load_dataset
from genoscan.training.recipe import load_recipe
from tests.helpers import generate_dna, reverse_complement, write_fasta
from tests.training.factories import QUICK, QUICK_TOML, count_aa_steps, generate_table, save_table

CONTIGS = {f"chr{index}": generate_dna(4000, index) for index in range(1, 4)}


@pytest.fixture
def genome(tmp_path):
    return write_fasta(tmp_path / "g.fa", CONTIGS)


def load_rows(genome, columns, **recipe):
    with Run(genome, chunk_size=50) as run:
        dataset = load_dataset(pa.table(columns), load_recipe(QUICK | recipe), run)
    sequences = np.split(dataset.sequences.codes, dataset.sequences.offsets[1:-1])
    return dataset, list(map(decode_sequence, sequences))


def generate_positions():
    rows = [(name, position) for name in CONTIGS for position in range(20, 3960, 41)]
    sequences = [CONTIGS[name][position - 20 : position + 21] for name, position in rows]
    labels = [int(count_aa_steps(sequence) > 5) for sequence in sequences]
    names, positions = zip(*rows, strict=True)
    return pa.table({"chrom": names, "pos": positions, "label": labels, "sequence": sequences})


def test_intervals_give_their_own_sequence_on_their_strand(genome):
    columns = {"contig": ["chr1", "2"], "start": [10, 100], "end": [30, 112], "strand": ["+", "-"], "label": [0, 1]}
    dataset, sequences = load_rows(genome, columns)
    assert sequences == [CONTIGS["chr1"][10:30], reverse_complement(CONTIGS["chr2"][100:112])]
    assert not dataset.is_centered


@pytest.mark.parametrize(("window", "upstream_length"), [(9, 4), (10, 4)])
def test_positions_give_a_centered_window(genome, window, upstream_length):
    columns = {"chrom": ["chr1", "chr2"], "pos": [50, 70], "strand": [".", "-"], "label": [0, 1]}
    dataset, sequences = load_rows(genome, columns, centre=window)
    assert sequences[0] == CONTIGS["chr1"][50 - upstream_length :][:window]
    assert sequences[1] == reverse_complement(CONTIGS["chr2"][: 71 + upstream_length])[:window]
    assert dataset.is_centered


def test_rows_off_the_genome_are_counted(genome):
    names, positions = ["chr1", "chrUn", "chr1", "chr1", "chr2", "chr2"], [4, 50, 3, 4000, 3996, 3995]
    dataset, sequences = load_rows(genome, {"chrom": names, "pos": positions, "label": [0, 0, 0, 1, 1, 1]}, centre=9)
    assert (sequences, dataset.target.tolist()) == ([CONTIGS["chr1"][:9], CONTIGS["chr2"][-9:]], [0, 1])
    dropped = {reason: count for reason, count in dataset.dropped.items() if count}
    assert dropped == {"not on the genome": 2, "extending past a contig's end": 2}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"chrom": ["chr1"], "pos": [50]}, "single positions.*centre = 147"),
        ({"chrom": ["chr1"], "sequence": ["ACGTA"]}, "no coordinates"),
        ({"pos": [50]}, "no column 'chrom'"),
        ({"chrom": ["chr1"], "start": [50], "end": [40]}, "row 1 below the header: start is 50 and end is 40"),
        ({"chrom": ["chr1"], "start": [0.5], "end": [40]}, "start must be a non-negative integer"),
        ({"chrom": ["scaffold7"], "start": [0], "end": [40]}, "shares no contig name"),
    ],
)
def test_coordinate_error_names_the_cause(genome, columns, message):
    with pytest.raises(GenoscanError, match=message):
        load_rows(genome, columns | {"label": [1]})


def test_positions_train_like_their_sequences_and_scan_at_the_center(genome):
    table, recipe = generate_positions(), QUICK | {"centre": 41}
    from_sequences = genoscan.train(table, recipe=recipe)
    from_positions = genoscan.train(table.drop_columns("sequence"), genome=genome, recipe=recipe)
    assert from_positions.metrics == from_sequences.metrics
    assert (from_positions.scored_span, from_sequences.scored_span) == ("center", "window")
    np.testing.assert_array_equal(from_positions.predict(table["sequence"]), from_sequences.predict(table["sequence"]))


@pytest.mark.parametrize(("sites_only", "expected"), [(False, "center"), (True, "window")])
def test_tables_from_label_give_center_scored_models(sites_only, expected):
    label_columns = {name: [0] * 240 for name in ("start", "end", "pattern", "occupancy")}
    table = pa.table(generate_table().to_pydict() | label_columns)
    assert genoscan.train(table, recipe=QUICK | {"model": {"sites_only": sites_only}}).scored_span == expected


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_commands_resolve_aliases_and_report_unknown_contigs(genome, tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    table = generate_positions().drop_columns("sequence")
    names = [name.replace("chr1", "NC_1") for name in table["chrom"].to_pylist()[:-1]]
    save_table(tmp_path / "t.tsv", table.set_column(0, "chrom", [[*names, "chrUn"]]))
    (tmp_path / "aliases.txt").write_text("# ucsc\trefseq\nchr1\tNC_1\n")
    (tmp_path / "r.toml").write_text("centre = 41\n" + QUICK_TOML)
    arguments = ["t.tsv", "--genome", "g.fa", "--aliases", "aliases.txt", "--recipe", "r.toml", "-o", "out.json"]
    assert run_command([command, *arguments]) == 0
    messages = capsys.readouterr().err
    assert f"Used {len(table) - 1} rows; dropped 1 not on the genome." in messages
    assert "NC_1 is read as chr1" in messages and "chrUn" in messages
