"""The learning algorithms by name, as scikit-learn estimators. Each library is imported on first use."""

from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from io import StringIO
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.optional import require_extra

Estimator = Any
Parameters = dict[str, Any]
Factories = dict[str, Callable[[], Estimator]]  # by task

PLATT_FOLDS = 3


class EarlyStopping(NamedTuple):
    """How a booster takes its validation set, and how it reports the best number of trees."""

    get_fit_options: Callable[[NDArray, NDArray], dict[str, Any]]
    get_tree_count: Callable[[Estimator], int]


@dataclass(frozen=True)
class Algorithm:
    title: str
    factories: Factories
    is_exportable: bool = False  # tree ensembles: they can be saved as a model, and need no scaling
    early_stopping: EarlyStopping | None = None
    averages_log_odds: bool = True  # over the two strands; otherwise probabilities are averaged
    needs_calibration: bool = False  # the classifier gives no probabilities
    max_rows: int | None = None
    has_extra_parameter: Callable[[str], bool] = lambda _: False  # besides those of `get_params`


def require_training_extra() -> None:
    require_extra("train", "sklearn", "optuna", "imblearn", "xgboost", "matplotlib", "jinja2", "joblib")


def _create_factories(module: str, classifier: str | None, regressor: str | None, **defaults: Any) -> Factories:
    def create_factory(class_name: str) -> Callable[[], Estimator]:
        return lambda: getattr(import_module(module), class_name)(**defaults)

    class_names = {"classification": classifier, "regression": regressor}
    return {task: create_factory(class_name) for task, class_name in class_names.items() if class_name}


def _is_lightgbm_parameter(name: str) -> bool:
    """LightGBM publishes no list of its parameters and their aliases, but it logs a warning for an unknown one."""
    import lightgbm

    if not str(name).isidentifier():
        return False
    with redirect_stdout(StringIO()) as log:
        lightgbm.Dataset(np.zeros((2, 1)), params={name: "", "verbosity": 0, "num_threads": 1}).construct()
    return "Unknown parameter" not in log.getvalue()


def _declare_svm(title: str, kernel: str) -> Algorithm:
    factories = _create_factories("sklearn.svm", "SVC", "SVR", kernel=kernel)
    return Algorithm(title, factories, needs_calibration=True, max_rows=50_000)  # a fit takes quadratic time


ALGORITHMS = {
    "lightgbm": Algorithm(
        "LightGBM",
        # Otherwise a timing trial chooses the histogram layout, and the rounding differs from run to run.
        _create_factories(
            "lightgbm", "LGBMClassifier", "LGBMRegressor", verbosity=-1, deterministic=True, force_col_wise=True
        ),
        is_exportable=True,
        early_stopping=EarlyStopping(
            get_fit_options=lambda values, target: {"eval_X": values, "eval_y": target},
            get_tree_count=lambda estimator: estimator.best_iteration_,
        ),
        has_extra_parameter=_is_lightgbm_parameter,
    ),
    "xgboost": Algorithm(
        "XGBoost",
        _create_factories("xgboost", "XGBClassifier", "XGBRegressor"),
        is_exportable=True,
        early_stopping=EarlyStopping(
            get_fit_options=lambda values, target: {"eval_set": [(values, target)], "verbose": False},
            get_tree_count=lambda estimator: estimator.best_iteration + 1,
        ),
    ),
    "random_forest": Algorithm(
        "Random forest",
        _create_factories("sklearn.ensemble", "RandomForestClassifier", "RandomForestRegressor"),
        is_exportable=True,
        averages_log_odds=False,
    ),
    "svm_rbf": _declare_svm("SVM, RBF", "rbf"),
    "svm_linear": _declare_svm("SVM, linear", "linear"),
    "logistic_regression": Algorithm(
        "Logistic regression", _create_factories("sklearn.linear_model", "LogisticRegression", None, max_iter=1000)
    ),
    "linear_regression": Algorithm("Linear regression", _create_factories("sklearn.linear_model", None, "Ridge")),
    "naive_bayes": Algorithm("Naive Bayes", _create_factories("sklearn.naive_bayes", "GaussianNB", None)),
}


def create_estimator(algorithm: Algorithm, task: str, parameters: Parameters, seed: int, threads: int) -> Estimator:
    estimator = algorithm.factories[task]()
    defaults = {"random_state": seed} if hasattr(estimator, "random_state") else {}
    if algorithm.is_exportable:
        defaults["n_jobs"] = threads
    estimator.set_params(**defaults | parameters)
    if algorithm.needs_calibration and task == "classification":
        from sklearn.calibration import CalibratedClassifierCV

        return CalibratedClassifierCV(estimator, ensemble=False, cv=PLATT_FOLDS)
    return estimator
