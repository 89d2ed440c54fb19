"""Every command from end to end, with no test dependency, so that it also runs at the lowest dependency versions."""

import shutil

import pyarrow.parquet as pq
import pytest

import genoscan
from genoscan.cli.main import run_command
from tests.helpers import EXAMPLE_GENOME

RECIPE = """
features = "steps"
task = "regression"
target = "occupancy"
splits = { test_share = 0.3, groups = "" }
algorithms.lightgbm = { n_estimators = 5 }
"""


@pytest.fixture(autouse=True)
def enter_example_directory(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE_GENOME.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def run_successfully(arguments):
    assert run_command([*arguments.split(), "-q"]) == 0


@pytest.mark.parametrize("model", genoscan.models()["name"].to_pylist())
def test_every_shipped_model_scans(model):
    run_successfully(f"scan mouse.fa --model {model} -o t.bw -o t.parquet")
    assert pq.read_table("t.parquet").equals(genoscan.scan("mouse.fa", model=model))


def test_label_train_evaluate_and_predict_form_a_pipeline(tmp_path):
    (tmp_path / "r.toml").write_text(RECIPE)
    run_successfully("scan mouse.fa --bin 50 -o coverage.bw")
    run_successfully("label mouse.fa --coverage coverage.bw --tile 200 -o tiles.parquet")
    run_successfully("evaluate tiles.parquet --recipe r.toml -o results")
    run_successfully("train tiles.parquet --recipe r.toml -o m.json.gz")
    run_successfully("predict --input tiles.parquet --model m.json.gz -o p.parquet")
    assert (tmp_path / "results" / "report.html").stat().st_size
    scores = pq.read_table("p.parquet")["score"]
    assert (len(scores), scores.null_count) == (len(pq.read_table("tiles.parquet")), 0)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("scan", {"genome": 5}),
        ("scan", {"step": 2.5}),
        ("scan", {"thresold": 1}),
        ("find", {"structure": "g4", "min_run": "3"}),
        ("predict", {"explain": "yes"}),
        ("label", {"coverage": "a.bw", "tile": 1.5}),
        ("enrich", {"structure": "g4", "sites": 5}),
        ("profile", {"sites": "mouse.gtf", "structure": "g4", "flank": "wide"}),
        ("promoters", {"genes": "mouse.gtf", "upstream": None}),
        ("variants", {"vcf": "v.vcf", "model": "a-form", "min_delta": -1}),
        ("scores", {"chrom": 1.5}),
        ("view", {"tracks": "a.bw", "port": "80"}),
        ("hub", {"tracks": "a.bw", "output": "hub", "assembly": 9}),
    ],
)
def test_invalid_argument_raises_option_error_with_its_name(function, arguments):
    with pytest.raises(genoscan.OptionError) as raised:
        getattr(genoscan, function)(**{"genome": "mouse.fa"} | arguments)
    assert raised.value.parameter == list(arguments)[-1]
