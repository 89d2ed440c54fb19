import pickle
from dataclasses import replace

import numpy as np
import pytest

import genoscan
from genoscan import Model
from genoscan.cli.main import run_command
from genoscan.core.alphabet import encode_sequence
from genoscan.model.catalog import list_shipped_models
from tests.helpers import generate_dna, reverse_complement, write_fasta
from tests.model.fitted import scan_sequence, split_windows


@pytest.mark.parametrize("name", list_shipped_models())
def test_shipped_model_scores_both_strands_alike(tmp_path, name):
    sequence = generate_dna(genoscan.load_model(name).window + 2000)
    forward, reverse = (scan_sequence(tmp_path, name, strand) for strand in (sequence, reverse_complement(sequence)))
    assert len(set(forward)) > 100
    np.testing.assert_allclose(forward, reverse[::-1], atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", list_shipped_models())
def test_shipped_model_scores_alike_when_saved_or_pickled(tmp_path, name):
    model = genoscan.load_model(name)
    model.save(tmp_path / "m.json")
    saved = genoscan.load_model(tmp_path / "m.json")
    assert (saved.name, saved.get_settings()) == (name, model.get_settings())
    sequence = generate_dna(1500)
    scores = pickle.loads(pickle.dumps(saved.scorer())).score(encode_sequence(sequence)).values
    np.testing.assert_allclose(scores, model.predict(split_windows(sequence, model.window, model.step)), atol=1e-5)


def test_a_form_energy_segments_have_low_energy(tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {"a": "CG" * 10 + "AG" * 10 + "CG" * 10})
    genoscan.scan(genome, tmp_path / "s.bed", model="a-form-energy", threshold=0.8, min_length=0)
    assert (tmp_path / "s.bed").read_text().split("\t")[:4] == ["a", "19", "40", "a-form-energy"]
    assert genoscan.load_model("a-form-energy").predict("AGCG")[0] == pytest.approx((0.67 + 1.33 + 3.06) / 3)


def test_scan_rejects_sites_only_model(tmp_path, capsys):
    replace(genoscan.load_model("a-form"), sites_only=True).save(tmp_path / "m.json")
    genome = write_fasta(tmp_path / "g.fa", {"a": "ACGT" * 9})
    assert run_command(["scan", str(genome), "--model", str(tmp_path / "m.json"), "-o", "-"]) == 2
    assert "genoscan predict --genome" in capsys.readouterr().err


def test_model_gives_nan_for_invalid_lengths():
    model, sequences = genoscan.load_model("a-form"), ["GG", "GGGGCCCC", "", "G" * 13, "ACGTACGTAC"]
    assert np.isnan(model.predict(sequences)).tolist() == [True, False, True, True, False]
    np.testing.assert_allclose(model.explain(sequences).sum(axis=1), model.margins(sequences), atol=1e-5)
    assert np.isnan(model.predict("GG")).all()
    assert model.predict([]).shape == (0,)


@pytest.mark.parametrize(
    ("call", "parameter"),
    [
        (lambda model, table: model.predict(5), "sequences"),
        (lambda model, table: model.margins(["ACGTAC", 5]), "sequences"),
        (lambda model, table: model.explain(None), "sequences"),
        (lambda model, table: model.predict("ACGTAC", strand="+"), "strand"),
        (lambda model, table: model.scorer(step=2.5), "step"),
        (lambda model, table: model.scorer(window="10"), "window"),
        (lambda model, table: model.save(5), "path"),
        (lambda model, table: Model.load(None), "path"),
        (lambda model, table: Model.from_table(5), "path"),
        (lambda model, table: Model.from_table(table, window=0), "window"),
        (lambda model, table: Model.from_table(table, treshold=1), "treshold"),
        (lambda model, table: Model.from_table(table, threshold="high"), "threshold"),
        (lambda model, table: Model.from_table(table, both_strands=True), "both_strands"),
        (lambda model, table: Model.from_estimator("booster"), "estimator"),
        (lambda model, table: Model.from_estimator("booster", features=5), "features"),
        (lambda model, table: Model.from_occupancy(table, "ACGT"), "occupancy"),
        (lambda model, table: Model.from_occupancy(model, "ACGT"), "sequences"),
        (lambda model, table: genoscan.load_model(5), "name_or_path"),
        (lambda model, table: genoscan.models(5), "name"),
        (lambda model, table: genoscan.count_features("steps", b"ACGT"), "sequences"),
    ],
)
def test_public_function_names_invalid_parameter(tmp_path, call, parameter):
    (tmp_path / "t.csv").write_text("kmer,value\nA,1\nC,2\n")
    with pytest.raises(genoscan.OptionError) as raised:
        call(genoscan.load_model("a-form"), tmp_path / "t.csv")
    assert raised.value.parameter == parameter


def test_models_command_lists_and_describes(capsys):
    assert run_command(["models"]) == 0
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]]
    assert names == [*list_shipped_models(), "z-hunt", "g4hunter"]
    assert {"a-form", "a-form-energy", "nucleosome-occupancy-yeast", "nucleosome-pattern-yeast"} <= set(names)
    assert run_command(["models", "a-form"]) == 0
    assert {"window_range: [6, 12]", "kind: forest"} <= set(capsys.readouterr().out.splitlines())
    assert run_command(["models", "b-form"]) == 1
    assert "one of a-form, " in capsys.readouterr().err
