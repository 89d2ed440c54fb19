"""The shipped recipes and models, on the reference data."""

import tomllib

import numpy as np
import pyarrow.compute as pc
import pytest
from sklearn.metrics import roc_auc_score

import genoscan
from genoscan.model.catalog import SHIPPED_DIRECTORY
from genoscan.training.dataset import load_dataset
from genoscan.training.recipe import load_recipe
from tests.helpers import generate_dna, reverse_complement
from tests.training.factories import evaluate_means

HELD_OUT = ["chrII", "chrVII", "chrXI", "chrXVI"]


def load_lightgbm_recipe(name):
    recipe = tomllib.loads((SHIPPED_DIRECTORY / f"{name}.toml").read_text())
    return recipe | {"baselines": [], "algorithms": {"lightgbm": recipe["algorithms"]["lightgbm"]}}


@pytest.mark.parametrize(("file", "folds"), [("curated_data.csv", None), ("oligos.tsv", "fold")])
def test_published_parameters_reproduce_the_authors_metrics(reference_data, file, folds):
    actual = evaluate_means(
        reference_data / "a_b_dna" / file, load_lightgbm_recipe("gupta2021-published"), folds_column=folds
    )["lightgbm"]
    assert (actual["roc_auc"], actual["average_precision"]) == pytest.approx((0.980, 0.963), abs=0.005)


def test_a_form_model_matches_its_recipe_and_table(reference_data):
    model, recipe = genoscan.load_model("a-form"), load_recipe("a-form")
    assert model.training["checksum"] == load_dataset(reference_data / "a_b_dna" / "curated_data.csv", recipe).checksum
    assert model.training["parameters"].items() >= recipe.algorithms["lightgbm"].fixed.items()
    assert (model.segment_threshold, model.segment_min_length) == (
        recipe.model.segment_threshold,
        recipe.model.segment_min_length,
    )


def test_in_vivo_models_reproduce_their_held_out_metrics(reference_data):
    yeast = reference_data / "yeast"
    coverage = [yeast / "mnase_1.bw", yeast / "mnase_2.bw"]
    tiles = genoscan.label(yeast / "sacCer3.fa.gz", coverage=coverage, tile=150, context=1000)
    tiles = tiles.filter(pc.field("chrom").isin(HELD_OUT))
    pattern, occupancy = map(genoscan.load_model, ("nucleosome-pattern-yeast", "nucleosome-occupancy-yeast"))
    assert pattern.metrics["splits"] == occupancy.metrics["splits"] == f"{', '.join(HELD_OUT)} held out"
    area = roc_auc_score(tiles["label"], pattern.predict(tiles["sequence"]))
    r = np.corrcoef(tiles["occupancy"], occupancy.predict(tiles["sequence"]))[0, 1]
    assert (area, r) == pytest.approx((pattern.metrics["roc_auc"], occupancy.metrics["pearson"]), abs=0.015)
    assert r >= 0.62


def test_scan_reports_windows_outside_the_training_gc_range(tmp_path):
    (tmp_path / "g.fa").write_text(f">usual\n{'ACGTA' * 218}\n>rich\n{'GCGCA' * 258}\n")
    summary = genoscan.scan(tmp_path / "g.fa", tmp_path / "t.bw", model="nucleosome-pattern-yeast")
    assert (summary["windows_scored"], summary["share_outside_gc_range"]) == (40, 0.75)
    assert "yeast" in summary["model"]["organism"]


def test_occupancy_model_is_reproduced_by_its_recipe(reference_data):
    yeast, shipped = reference_data / "yeast", genoscan.load_model("nucleosome-occupancy")
    table, genome = yeast / "in_vitro_occupancy.tsv.gz", yeast / "sacCer3.fa.gz"
    trained = genoscan.train(table, genome=genome, recipe="nucleosome-occupancy", threads=1)
    assert trained.training["checksum"] == shipped.training["checksum"]
    assert trained.metrics["splits"] == f"{', '.join(HELD_OUT)} held out"
    assert 0.875 <= trained.metrics["pearson"] == pytest.approx(shipped.metrics["pearson"], abs=0.001)
    assert trained.opposite_segment_threshold == shipped.opposite_segment_threshold
    sequences = [generate_dna(shipped.window, seed, "AACGTT") for seed in range(50)]
    scores = shipped.predict(sequences)
    np.testing.assert_allclose(trained.predict(sequences), scores, atol=0.05)
    np.testing.assert_allclose(shipped.predict(list(map(reverse_complement, sequences))), scores, atol=1e-5)
