"""Model files are read correctly, or rejected with the key and the value."""

import gzip
import json
import math
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genoscan
from genoscan.core.alphabet import decode_sequence

# Never rewrite these files: they stand for what users have stored.
FORMAT_1 = Path(__file__).with_name("format-1.json")
FORMAT_2 = Path(__file__).with_name("format-2.json")


def write_modified_model(directory, changes, source=FORMAT_1):
    path = directory / "m.json"
    path.write_text(json.dumps(json.loads(source.read_text()) | changes))
    return path


def test_format_1_loads_as_window_scored_forest():
    model = genoscan.load_model(FORMAT_1)
    margins = [-0.5 + 1 + 0.25, -0.5 - 1 + 0.25, -0.5 + 2 + 0.25]
    expected = [1 / (1 + math.exp(-margin)) for margin in margins]
    assert model.predict(["ACACAC", "AAAACC", "GGGCCC"]) == pytest.approx(expected)
    assert model.scorer().spec.checksum == sha256(FORMAT_1.read_bytes()).hexdigest()
    assert json.loads(model.to_json()) == json.loads(FORMAT_1.read_text()) | {
        "genoscan_model": 2,
        "kind": "forest",
        "scored_span": "window",
        "opposite_segment_threshold": None,
        "opposite_segment_min_length": 0,
    }


def test_format_2_loads_every_entry():
    model = genoscan.load_model(FORMAT_2)
    # The occupancy of 4 bases is 0.5 * (G+C count) - 1, plus 1 if the count is above 3: 2, 0 and -1 here.
    assert model.margins("GGGGAAAA") == pytest.approx([2])
    assert model.predict("GGGGAAAA") == pytest.approx([0.75])
    spec = model.scorer().spec
    assert (spec.scored_span, spec.opposite_segment_threshold, spec.opposite_segment_min_length) == ("center", 0.1, 4)
    assert json.loads(model.to_json()) == json.loads(FORMAT_2.read_text())


def test_save_compresses_gz_name(tmp_path):
    model = genoscan.load_model(FORMAT_2)
    model.save(tmp_path / "m.json.gz")
    assert gzip.decompress((tmp_path / "m.json.gz").read_bytes()) == model.to_json()
    assert genoscan.load_model(tmp_path / "m.json.gz").to_json() == model.to_json()


def create_tree(feature):
    return {"feature": feature, "value": [0] * len(feature), "cover": [1] * len(feature)}


@pytest.mark.parametrize(
    ("source", "changes", "cause"),
    [
        (FORMAT_1, {"genoscan_model": 3}, "format 3.*upgrade"),
        (FORMAT_1, {"genoscan_model": 2}, "'kind' is missing"),
        (FORMAT_1, {"genoscan_model": None}, "version"),
        (FORMAT_1, {"scored_span": "center"}, "'scored_span' requires format 2"),
        (FORMAT_1, {"surprise": 1}, "unknown field 'surprise'"),
        (FORMAT_1, {"window": 10**9}, "window = 1000000000: expected 'int' <= 50000"),
        (FORMAT_1, {"window": 7}, "window = 7 must lie in window_range"),
        (FORMAT_1, {"features": [{"k": 30}]}, r"features\[0\].k = 30"),
        (FORMAT_1, {"link": "os.system"}, "link = 'os.system'"),
        (FORMAT_1, {"grid": 0.1}, "grid = 0.1: expected a power of two"),
        (FORMAT_1, {"training": {"organism": 5}}, "training.organism = 5"),
        (FORMAT_1, {"trees": [create_tree([11, -1, -1])]}, "not among the 11"),
        (FORMAT_1, {"trees": [create_tree([0, "x", -1])]}, r"trees\[0\].feature\[1\] = 'x'"),
        (FORMAT_1, {"trees": [create_tree([0, -1])]}, "binary tree"),
        (FORMAT_1, {"trees": [create_tree([-1, -1, 0])]}, "binary tree"),
        (FORMAT_1, {"trees": [create_tree([-1])] * 20_001}, "20,000 trees"),
        (FORMAT_1, {"base": math.nan}, "base = nan"),
        (FORMAT_2, {"kind": "network"}, "kind = 'network'"),
        (FORMAT_2, {"scored_span": "end"}, "scored_span = 'end'"),
        (FORMAT_2, {"linear_term": {"weights": [1, 2], "intercept": 0, "means": [0, 0]}}, "2 weights, but there are 1"),
        (FORMAT_2, {"rule": {"occupancy_window": 4, "flank": 3, "spacing": 2}}, "spacing must divide flank"),
        (FORMAT_2, {"window_range": [8, 9]}, "the rule's window is 8"),
        (FORMAT_2, {"calibration": {"minimum": 0, "maximum": 1, "quantiles": [1, 0]}}, "must not decrease"),
    ],
)
def test_load_rejects_invalid_file(tmp_path, source, changes, cause):
    with pytest.raises(genoscan.GenoscanError, match=f"m.json.*{cause}") as raised:
        genoscan.load_model(write_modified_model(tmp_path, changes, source))
    assert not isinstance(raised.value, genoscan.OptionError)


def test_load_rejects_truncated_file(tmp_path):
    text = FORMAT_1.read_bytes().strip()
    for size in range(0, len(text), 7):
        (tmp_path / "m.json").write_bytes(text[:size])
        with pytest.raises(genoscan.GenoscanError, match="invalid JSON"):
            genoscan.load_model(tmp_path / "m.json")


def iter_key_paths(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from iter_key_paths(item, (*path, key))


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 12) | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["k", "zone", "gc", "kmers"]), inner),
    max_leaves=4,
)


@pytest.mark.parametrize("source", [FORMAT_1, FORMAT_2], ids=["format-1", "format-2"])
@settings(max_examples=300)
@given(data=st.data(), value=JSON_VALUES)
def test_load_gives_consistent_model_or_message_for_any_change(tmp_path, source, data, value):
    document = container = json.loads(source.read_text())
    *parent_keys, last_key = data.draw(st.sampled_from(list(iter_key_paths(document))))
    for key in parent_keys:
        container = container[key]
    container[last_key] = value
    try:
        model = genoscan.load_model(write_modified_model(tmp_path, document, source))
        scorer = model.scorer()
    except genoscan.GenoscanError:
        return
    codes = np.random.default_rng(0).integers(4, size=model.window, dtype=np.uint8)
    assert scorer.score(codes).values == pytest.approx(model.predict(decode_sequence(codes)))
