import pytest

import genoscan
from genoscan import GenoscanError
from genoscan.model.catalog import SHIPPED_DIRECTORY
from genoscan.training.recipe import load_recipe
from tests.training.factories import QUICK, QUICK_TOML, generate_table


def make_lightgbm_section(**parameters):
    return {"algorithms": {"lightgbm": parameters}}


@pytest.mark.parametrize("name", [path.stem for path in sorted(SHIPPED_DIRECTORY.glob("*.toml"))])
def test_built_in_recipes_load_by_name(name):
    assert load_recipe(name).name == name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sed": 1}, "sed is not a known key; did you mean seed"),
        ({"splits": {"fold": 3}}, r"splits\.fold is not a known key; did you mean folds"),
        ({"splits": {"folds": 1}}, r"splits\.folds = 1: expected 'int' >= 2"),
        ({"splits": {"folds": "5"}}, r"splits\.folds = '5': expected 'int'"),
        ({"splits": {"folds": 5, "test_share": 0.3}}, r"splits\.folds and test_share"),
        ({"splits": {"held_out": "chr1"}}, r"splits\.held_out = 'chr1': expected 'array'"),
        ({"splits": {"held_out": ["chr1"], "validation": ["chr1"]}}, r"splits\.validation names chr1"),
        ({"splits": {"held_out": ["chrX"]}}, r"splits\.held_out names chrX.*has chr0, chr1"),
        ({"splits": 5}, "splits = 5:"),
        ({"features": "step"}, "features is invalid"),
        ({"features": [{"k": 30}]}, "features is invalid.*30"),
        ({"features": [{"k": 2, "zone": [0, 90]}]}, "has 40 bases, and the recipe requires 90"),
        ({"threshold": 2}, "threshold = 2:"),
        ({"balance": "smote"}, "balance = 'smote':.*class_weight, none, smote_tomek"),
        ({"task": "regression", "balance": "none"}, "balance does not apply to a regression"),
        (
            {"task": "regression", "algorithms": {"naive_bayes": {}}},
            r"algorithms\.naive_bayes does not support regression",
        ),
        ({"baselines": ["cg"]}, "baselines.0. = 'cg'.*energy, gc"),
        ({"search": {"trials": 10**9}}, r"search\.trials = 1000000000:"),
        ({"algorithms": {}}, "algorithms is missing"),
        ({"algorithms": {"lightgmb": {}}}, "did you mean lightgbm"),
        ({"algorithms": {"svm_rbf": {}}}, "no algorithm that can be saved"),
        (make_lightgbm_section(num_leafs=3), r"algorithms\.lightgbm\.num_leafs is not a known key"),
        (make_lightgbm_section(n_estimators=10**9), r"lightgbm\.n_estimators must be an integer from 1 to"),
        (make_lightgbm_section(num_leaves={"low": 9, "high": 3}), r"lightgbm\.num_leaves = .* low exceeds high"),
        (make_lightgbm_section(num_leaves={"low": 2, "hi": 3}), r"lightgbm\.num_leaves\.hi is not a known key"),
        (make_lightgbm_section(lambda_l1={"low": 0, "high": 3, "log": True}), r"lambda_l1 = .* log = true requires"),
        (make_lightgbm_section(num_leaves=[]), r"lightgbm\.num_leaves must be a value"),
        (make_lightgbm_section(num_leaves={"by_fold": [2, 3, 4]}), r"num_leaves is given by fold"),
        (make_lightgbm_section(num_leaves=1), r"algorithms\.lightgbm cannot be fitted.*num_leaves"),
        ({"model": {"window": 99}}, r"window = 99 must lie in window_range = \[40, 40\]"),
        ({"model": {"grid": 0.1}}, "grid = 0.1: expected a power of two"),
        ({"model": {"score_range": [2, 1]}}, r"model\.score_range must be \[minimum, maximum\], not \[2"),
        ({"classes": ["a", "A"]}, "the two names must differ"),
        ({"classes": ["a"]}, r"classes = \['a'\]:"),
        ({"centre": 1}, "centre = 1 is invalid: the features require 2 bases"),
        ({"search": {"objective": "pearson"}}, r"search\.objective must be one of roc_auc.*not 'pearson'"),
        ({"linear_term": {}}, "linear_term does not apply to a classification"),
        ({"task": "regression", "linear_term": {"alfa": 1}}, r"linear_term\.alfa is not a known key"),
        ({"curation": {"exclude": ["chrX"]}}, r"curation\.exclude names 'chrX'"),
    ],
)
def test_recipe_error_names_the_key_and_value(change, message, tmp_path):
    with pytest.raises(GenoscanError, match=message):
        genoscan.train(generate_table(chromosomes=4), recipe=QUICK | change, output=tmp_path / "m.json")
    assert not list(tmp_path.iterdir())


def test_recipe_accepts_lightgbm_aliases_silently(capfd):
    parameters = {"eta": 0.2, "min_data": 3, "num_trees": 5, "l2_regularization": 1.0, "extra_trees": True}
    assert load_recipe(QUICK | make_lightgbm_section(**parameters)).algorithms["lightgbm"].fixed == parameters
    assert capfd.readouterr() == ("", "")


def test_values_by_fold_must_match_the_folds():
    with pytest.raises(GenoscanError, match="num_leaves has 2 values in by_fold, but there are 3 folds"):
        genoscan.evaluate(generate_table(), recipe=QUICK | make_lightgbm_section(num_leaves={"by_fold": [2, 3]}))


def test_recipe_accepts_bom_and_crlf(tmp_path):
    (tmp_path / "mine.toml").write_text(QUICK_TOML, "utf-8-sig", newline="\r\n")
    recipe = load_recipe(tmp_path / "mine.toml")
    assert (recipe.name, recipe.algorithms) == ("mine", load_recipe(QUICK).algorithms)


@pytest.mark.parametrize(("content", "message"), [(b"a = ", "line 1|end of document"), (b"\xff\xfea\0", "UTF-8")])
def test_recipe_rejects_invalid_toml(tmp_path, content, message):
    (tmp_path / "r.toml").write_bytes(content)
    with pytest.raises(GenoscanError, match=rf"r\.toml is not valid TOML.*({message})"):
        load_recipe(tmp_path / "r.toml")


def test_recipe_name_error_lists_the_shipped_recipes():
    with pytest.raises(GenoscanError, match=r"no recipe gupta;.*gupta2021"):
        load_recipe("gupta")
