"""Arranges the tables and figures into the report. The template escapes all text."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from genoscan.core.errors import GenoscanError
from genoscan.core.version import __version__
from genoscan.training.cross_validation import CrossValidationResult
from genoscan.training.report import figures, tables
from genoscan.training.report.explanation import describe_trends, explain_test_rows

Element = figures.ReportFigure | tables.ReportTable | str


def render_report(result: CrossValidationResult) -> str:
    recipe, dataset = result.recipe, result.dataset
    introduction = (
        f"{len(dataset):,} sequences, {len(recipe.model_features):,} features. Splits: {result.plan.description}. "
        "Every result is from test rows that had no part in the fit, the search or the choice of threshold."
    )
    if not recipe.is_regression:
        introduction += f" The score is the probability of {dataset.class_titles[1]}."
    environment = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True)
    page = environment.get_template("page.html").render(
        title=f"Recipe {recipe.name} on {Path(dataset.source).name}",
        introduction=introduction,
        sections=_build_sections(result),
        provenance=f"genoscan {__version__}, seed {recipe.seed}, checksum of the rows {dataset.checksum[:16]}.",
    )
    return page.lstrip()


def _build_sections(result: CrossValidationResult) -> dict[str, list[Element]]:
    recipe = result.recipe
    first_learner, *other_learners = (learner for learner in result.learners if not learner.is_baseline)
    data: list[Element] = [tables.build_curation_table(result)]
    comparison: list[Element] = [tables.build_comparison_table(result)]
    details: list[Element] = [tables.build_fold_table(result, first_learner)]
    appendix = [tables.build_fold_table(result, learner) for learner in other_learners]
    if recipe.is_regression:
        details.append(figures.plot_predictions(result, first_learner))
    else:
        data.append(tables.build_class_distribution_table(result))
        if recipe.report.either_class_positive:
            comparison.append(tables.build_positive_class_table(result))
        comparison += tables.build_sequence_kind_tables(result)
        details.append(tables.build_class_metrics_table(result, first_learner))
        details += [figures.plot_curves(result, first_learner), figures.plot_calibration(result)]
        appendix += [tables.build_class_metrics_table(result, learner) for learner in other_learners]
    appendix += [tables.build_parameter_table(result, learner) for learner in (first_learner, *other_learners)]
    return {
        "Data": data,
        "Algorithms and baselines": comparison,
        f"{first_learner.title} in detail": details,
        "Feature effects": _build_explanation_section(result) if recipe.exportable_algorithms else [],
        "Further tables": [table._replace(is_collapsed=True) for table in appendix if len(table.header) > 1],
    }


def _build_explanation_section(result: CrossValidationResult) -> list[Element]:
    try:
        explanation = explain_test_rows(result)
    except GenoscanError as error:  # the metrics of trees that cannot be converted are still valid
        return [f"There are no SHAP values: {error}."]
    shap_figure = figures.plot_shap_values(explanation)
    return [describe_trends(explanation), shap_figure, tables.build_importance_table(explanation)]
