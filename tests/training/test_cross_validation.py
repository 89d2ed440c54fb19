from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import genoscan
from genoscan import GenoscanError
from genoscan.training import parallel
from genoscan.training.algorithms import ALGORITHMS
from genoscan.training.dataset import load_dataset
from genoscan.training.fitting import Fitter
from genoscan.training.metrics import compute_metrics, find_best_f1_threshold
from genoscan.training.recipe import load_recipe
from genoscan.training.splits import plan_inner_splits, plan_outer_splits
from tests.helpers import reverse_complement
from tests.training.factories import QUICK, evaluate_means, generate_table, set_column

FEW_TREES = {"n_estimators": 10, "max_depth": 3}
TREES = {"lightgbm": FEW_TREES, "xgboost": FEW_TREES, "random_forest": FEW_TREES}
SEARCHED = QUICK | {
    "threshold": "f1",
    "search": {"trials": 3},
    "algorithms": {"lightgbm": {"n_estimators": 15, "num_leaves": {"low": 2, "high": 9}, "lambda_l2": [0.1, 5.0]}},
}


def test_metrics_match_a_worked_example():
    target, scores = np.array([1, 1, 0, 1, 0, 0, 0.0]), np.array([0.9, 0.8, 0.7, 0.5, 0.5, 0.2, 0.1])
    expected = {"roc_auc": 10.5 / 12, "average_precision": (1 + 1 + 3 / 5) / 3, "accuracy": 5 / 7, "f1": 6 / 8}
    expected |= {
        "mcc": 6 / np.sqrt(5 * 3 * 4 * 2),
        "balanced_accuracy": 3 / 4,
        "brier": np.mean((target - scores) ** 2),
    }
    expected |= {"precision_0": 1, "recall_0": 1 / 2, "precision_1": 3 / 5, "recall_1": 1}
    measured = compute_metrics(target, scores, 0.5)
    assert {name: measured[name] for name in expected} == pytest.approx(expected)
    assert find_best_f1_threshold(target, scores) == pytest.approx(0.75)  # the best two give F1 0.8


@pytest.mark.parametrize("splits", [{"folds": 3, "repeats": 2}, {"test_share": 0.3}, {"held_out": ["chr1", "chr7"]}])
def test_splits_keep_chromosomes_whole(splits):
    recipe = load_recipe(QUICK | {"splits": splits})
    dataset = load_dataset(generate_table(chromosomes=10), recipe)
    for outer in plan_outer_splits(dataset, recipe).splits:
        assert sorted([*outer.train, *outer.test]) == list(range(240))
        assert len(outer.test) == 72 or "test_share" not in splits
        for _, train, test in (outer, *plan_inner_splits(dataset, outer.train, recipe)):
            assert not set(dataset.groups[train]) & set(dataset.groups[test])
            assert set(train) <= set(outer.train) and (test is outer.test or set(test) <= set(outer.train))


def test_repeats_are_stratified_and_differ():
    recipe = load_recipe(QUICK | {"splits": {"folds": 4, "repeats": 2}})
    dataset = load_dataset(generate_table(), recipe)
    tests = [split.test for split in plan_outer_splits(dataset, recipe).splits]
    assert [dataset.strata[test].sum() for test in tests] == [21] * 8
    assert len(set(map(tuple, tests))) == 8


@pytest.mark.parametrize(
    ("rows", "message"),
    [(generate_table(6), "too few rows"), (generate_table(chromosomes=1), "1 chromosomes or groups")],
    ids=["6", "1"],
)
def test_splits_reject_too_few_rows_or_groups(rows, message):
    with pytest.raises(GenoscanError, match=message):
        genoscan.evaluate(rows, recipe=QUICK)


def test_svm_rejects_a_large_table(monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "svm_rbf", replace(ALGORITHMS["svm_rbf"], max_rows=100))
    with pytest.raises(GenoscanError, match="svm_rbf takes at most 100"):
        genoscan.evaluate(generate_table(), recipe=QUICK | {"algorithms": {"svm_rbf": {}}})


@pytest.mark.parametrize("balance", ["class_weight", "smote_tomek"])
def test_every_algorithm_learns_and_balancing_raises_recall(balance):
    algorithms = TREES | {name: {} for name in ("svm_rbf", "svm_linear", "logistic_regression", "naive_bayes")}
    recipe = QUICK | {"algorithms": algorithms, "splits": {"test_share": 0.4}}
    rows = generate_table(600)
    rows = set_column(rows, "label", rows["value"].to_numpy() > 8)  # one row in eight
    plain, balanced = evaluate_means(rows, recipe), evaluate_means(rows, recipe | {"balance": balance})
    assert list(balanced) == list(algorithms)
    assert all(metrics["roc_auc"] > 0.8 for metrics in balanced.values())
    # Interpolated rows narrow a class's variances, which costs naive Bayes what its new prior gains.
    unmoved = [name for name in algorithms if balanced[name]["recall_1"] <= plain[name]["recall_1"]]
    assert unmoved in ([], ["naive_bayes"] * (balance == "smote_tomek"))


def test_baselines_use_only_their_own_features():
    actual = evaluate_means(generate_table(), QUICK | {"baselines": ["gc", "length", "energy", "kmers81"]})
    assert actual["baseline_length"]["roc_auc"] == 0.5
    assert 0.65 < actual["baseline_gc"]["roc_auc"] < actual["lightgbm"]["roc_auc"] - 0.05
    assert actual["baseline_kmers81"] != actual["lightgbm"]


@pytest.mark.parametrize("inner", [{"inner_folds": 2}, {"validation": ["chr2"]}])
def test_held_out_labels_change_nothing_but_the_metrics(inner):
    recipe = SEARCHED | {"splits": {"held_out": ["chr1"]} | inner, "balance": "smote_tomek"}
    recipe["search"] = {"trials": 3, "early_stopping": 3}
    rows = generate_table(400, chromosomes=4)
    flipped = set_column(rows, "label", [row["label"] ^ (row["chrom"] == "chr1") for row in rows.to_pylist()])
    model, other = genoscan.train(rows, recipe=recipe), genoscan.train(flipped, recipe=recipe)
    np.testing.assert_array_equal(model.predict(rows["sequence"]), other.predict(rows["sequence"]))
    assert model.threshold == other.threshold != 0.5
    assert model.metrics["roc_auc"] == pytest.approx(1 - other.metrics["roc_auc"], abs=2e-4)
    assert model.training["rows"] == 300


def test_fits_exclude_the_rows_of_their_test_fold(monkeypatch):
    fitted, fit = [], Fitter.fit_rows
    monkeypatch.setattr(Fitter, "fit_rows", lambda self, rows, *more: fitted.append(rows) or fit(self, rows, *more))
    folds = np.arange(240) % 3
    metrics = genoscan.evaluate(
        set_column(generate_table(), "part", folds), recipe=SEARCHED, folds_column="Part", threads=1
    )
    assert metrics["fold"].to_pylist() == ["0", "1", "2"]
    assert [{0, 1, 2} - set(folds[rows]) for rows in fitted] == [{0}] * 10 + [{1}] * 10 + [{2}] * 10


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_search_finds_the_better_value(sampler):
    space = {"lightgbm": {"n_estimators": 10, "min_child_samples": [500, 5, 400]}}
    recipe = {"search": {"sampler": sampler, "trials": 8}, "splits": {"test_share": 0.3}, "algorithms": space}
    assert genoscan.train(generate_table(), recipe=QUICK | recipe).training["parameters"]["min_child_samples"] == 5


@pytest.mark.parametrize("algorithm", ["lightgbm", "xgboost"])
def test_early_stopping_reduces_the_tree_count(algorithm):
    space = {algorithm: {"n_estimators": 2000, "learning_rate": 0.3}}
    recipe = QUICK | {"search": {"early_stopping": 5}, "splits": {"test_share": 0.3}, "algorithms": space}
    model = genoscan.train(generate_table(), recipe=recipe)
    assert 1 < model.predictor.describe()["trees"] == model.training["parameters"]["n_estimators"] < 50


@pytest.mark.parametrize("algorithm", TREES)
@pytest.mark.parametrize(("task", "target"), [("classification", "label"), ("regression", "value")])
def test_stored_metrics_match_the_saved_model(algorithm, task, target, tmp_path):
    recipe = {"features": [{"k": 2}, {"gc": True, "zone": [0, 20]}], "both_strands": True, "algorithms": TREES}
    recipe |= {"task": task, "target": target, "splits": {"held_out": ["chr0"]}}
    rows = generate_table(chromosomes=3)
    genoscan.train(rows, recipe=recipe, algorithm=algorithm, output=tmp_path / "m.json")
    model = genoscan.load_model(tmp_path / "m.json")
    sequences, target = rows["sequence"].to_pylist()[::3], rows[target].to_numpy()[::3]
    scores = model.predict(sequences)
    np.testing.assert_allclose(model.predict(list(map(reverse_complement, sequences))), scores, atol=1e-6)
    if task == "regression":
        assert 0.5 < model.metrics["pearson"] == pytest.approx(stats.pearsonr(target, scores)[0], abs=1e-4)
    else:
        assert 0.22 > model.metrics["brier"] == pytest.approx(np.mean((target - scores) ** 2), abs=1e-4)


def test_model_has_the_recipe_settings():
    settings = {
        "step": 10,
        "sites_only": True,
        "segment_threshold": 0.9,
        "segment_min_length": 50,
        "description": "Mine",
    }
    model = genoscan.train(
        generate_table(), recipe=QUICK | {"model": settings | {"organism": "yeast"}, "classes": ["no", "yes"]}
    )
    assert {name: getattr(model, name) for name in settings} == settings
    assert (model.window, model.window_range, model.classes) == (40, (40, 40), ("no", "yes"))
    assert (model.training["organism"], model.training["rows"]) == ("yeast", 240)
    assert 0.2 < model.training["gc_range"][0] < 0.4 < 0.6 < model.training["gc_range"][1] < 0.8


def test_results_depend_on_the_seed_and_not_on_threads_or_processes(monkeypatch):
    single_threaded = genoscan.evaluate(generate_table(), recipe=SEARCHED, threads=1)
    assert not genoscan.evaluate(generate_table(), recipe=SEARCHED | {"seed": 1}, threads=1).equals(single_threaded)
    monkeypatch.setattr(parallel, "MIN_FITS_PER_PROCESS", 1)
    assert genoscan.evaluate(generate_table(), recipe=SEARCHED, threads=2).equals(single_threaded)
    monkeypatch.setattr(parallel, "MAX_SMALL_MATRIX_CELLS", 1)
    assert genoscan.evaluate(generate_table(), recipe=SEARCHED, threads=2).equals(single_threaded)


def test_shuffled_labels_give_chance_metrics():
    table = generate_table()
    assert evaluate_means(table, SEARCHED)["lightgbm"]["roc_auc"] > 0.85
    shuffles = [np.random.default_rng(seed).permutation(table["label"].to_pylist()) for seed in range(4)]
    results = [evaluate_means(set_column(table, "label", labels), SEARCHED)["lightgbm"] for labels in shuffles]
    assert np.mean([metrics["roc_auc"] for metrics in results]) == pytest.approx(0.5, abs=0.06)
    assert np.mean([metrics["mcc"] for metrics in results]) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("algorithm", TREES)
def test_linear_term_is_saved_with_the_trees(algorithm, tmp_path):
    """The trees see only G+C, so the AA steps must come from the linear term."""
    recipe = {"task": "regression", "target": "value", "features": [{"gc": True}], "both_strands": True}
    recipe |= {"algorithms": TREES, "splits": {"held_out": ["chr0"]}, "search": {"early_stopping": 3}}
    table = generate_table(chromosomes=4)
    assert genoscan.train(table, recipe=recipe, algorithm=algorithm).metrics["pearson"] < 0.75
    recipe["linear_term"] = {"features": [{"k": 2}, {"gc": True}], "alpha": 2}
    genoscan.train(table, recipe=recipe, algorithm=algorithm, output=tmp_path / "m.json")
    model, test_rows = genoscan.load_model(tmp_path / "m.json"), table.take(np.arange(0, 240, 4))
    scores, target = model.predict(test_rows["sequence"]), test_rows["value"].to_numpy()
    assert 0.85 < model.metrics["pearson"] == pytest.approx(stats.pearsonr(target, scores)[0], abs=1e-4)
    assert np.mean(scores - target) == pytest.approx(0, abs=0.4)


def test_linear_term_excludes_the_held_out_rows():
    recipe = QUICK | {"task": "regression", "target": "value", "linear_term": {}, "splits": {"held_out": ["chr0"]}}
    table = generate_table(chromosomes=4)
    changed = set_column(table, "value", table["value"].to_numpy() * np.tile([-1, 1, 1, 1], 60))
    scores, changed_scores = (
        genoscan.train(rows, recipe=recipe).predict(table["sequence"]) for rows in (table, changed)
    )
    np.testing.assert_array_equal(scores, changed_scores)


@pytest.mark.parametrize("column", ["chr", "Chromosome", "contig", "seqid", "seqname", "seqnames", "scaffold"])
def test_chromosome_column_synonyms_give_the_folds_of_chrom(column):
    table = generate_table(chromosomes=5)
    expected = genoscan.evaluate(table, recipe=QUICK)
    assert genoscan.evaluate(table.rename_columns({"chrom": column}), recipe=QUICK).equals(expected)
    assert not genoscan.evaluate(table.drop_columns("chrom"), recipe=QUICK).equals(expected)
