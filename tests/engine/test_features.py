"""The selection of features, and the assignment of parameters to them."""

import numpy as np
import pytest

import genoscan
from genoscan.engine.features import select_features, split_options
from genoscan.structures.registry import FINDERS, SCORERS
from tests.toy import Toy


@pytest.mark.parametrize(
    ("structure", "expected"),
    [
        ("g4", ["g4"]),
        (["g4", "z-dna", "g4"], ["g4", "z-dna"]),
        (("h-dna, g4", "z-dna"), ["h-dna", "g4", "z-dna"]),
        ("all", list(FINDERS)),
    ],
)
def test_select_features_expands_structure_names(structure, expected):
    assert [feature.name for feature in select_features(None, structure, {})] == expected


def test_select_features_assigns_parameters_by_name_or_path(tmp_path):
    path = tmp_path / "my table.tsv"
    path.write_text("kmer\tvalue\nA\t0\nC\t0\nG\t1\nT\t0\n")
    parameters = {"threshold": {str(path): 0.5, "toy": -0.25}, "min_arm": np.uint8(12), "purity": None}
    parameters |= {"max_gap": {"my_table": 7}, "direction": {"toy": "lower"}}
    table, toy, hdna = select_features([path, Toy()], "h-dna", parameters)
    assert (table.finder.name, table.path, table.rule.threshold, table.rule.max_gap) == ("my_table", path, 0.5, 7)
    assert (toy.rule.threshold, toy.rule.max_gap, toy.rule.direction) == (-0.25, 0, "lower")
    assert hdna.scorer is None
    assert hdna.parameters == {"min_arm": 12, "max_arm": 100, "max_spacer": 8, "purity": 0.9, "max_mismatch": 0}
    assert type(hdna.finder.min_arm) is int


def test_model_without_threshold_has_scorer_but_no_finder():
    (feature,) = select_features(Toy(), None, {})
    assert feature.scorer == Toy()
    with pytest.raises(genoscan.OptionError, match="give `threshold`"):
        _ = feature.finder


@pytest.mark.parametrize(
    ("model", "structure", "parameters", "parameter"),
    [
        (None, "g4,", {}, "structure"),
        ("g4hunter", "all", {}, "model"),
        (None, "all", {"min_arm": 8}, "min_arm"),
        (None, "h-dna", {"min_arms": 8}, "min_arms"),
        (None, "h-dna", {"min_arm": 8.5}, "min_arm"),
        (None, "h-dna", {"max_mismatch": float("nan")}, "max_mismatch"),
        (None, "g4", {"max_gap": 3}, "max_gap"),
        ("z-hunt", "z-dna", {"threshold": 500}, "threshold"),
        ("z-hunt", None, {"direction": "up"}, "direction"),
    ],
)
def test_select_features_names_invalid_parameter(model, structure, parameters, parameter):
    with pytest.raises(genoscan.OptionError) as caught:
        select_features(model, structure, parameters)
    assert caught.value.parameter == parameter


def test_split_options_validates_engine_options():
    assert split_options({"threads": 2.0, "min_arm": 8}) == ({"threads": 2}, {"min_arm": 8})
    with pytest.raises(genoscan.OptionError, match="did you mean `threads`"):
        split_options({"thread": 2})
    with pytest.raises(genoscan.OptionError, match="`threads` must be"):
        split_options({"threads": 0})


def test_rule_scorers_keep_released_checksums():
    assert {name: source.scorer().spec.checksum[:16] for name, source in SCORERS.items()} == {
        "z-hunt": "c1497e3827781b5f",
        "g4hunter": "0cbb04b55ae37ec8",
    }
