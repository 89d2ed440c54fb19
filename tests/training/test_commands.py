import gzip
import os
import re
import signal
import subprocess
import threading
import time
import tomllib
from base64 import b64decode
from contextlib import suppress
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import genoscan
from genoscan.cli.main import run_command
from genoscan.formats.table_reader import parse_float_column, read_table
from genoscan.model.catalog import SHIPPED_DIRECTORY
from genoscan.training.fitting import Fitter
from tests.helpers import COMMAND
from tests.training.factories import QUICK, QUICK_TOML, generate_table, save_table, set_column


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    save_table(tmp_path / "t.tsv", generate_table())
    (tmp_path / "r.toml").write_text(QUICK_TOML)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def parse_table_rows(page):
    return [list(map(unescape, re.findall(r"<t[dh][^>]*>(.*?)</t", row))) for row in re.findall("<tr.*?</tr>", page)]


def test_train_command_equals_the_function(working_directory, capsys):
    assert run_command(["train", "t.tsv", "--recipe", "r.toml", "-o", "m.json"]) == 0
    model = genoscan.load_model("m.json")
    assert model.checksum == genoscan.train("t.tsv", recipe="r.toml").checksum
    assert f"ROC AUC {model.metrics['roc_auc']:.3f}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train t.tsv --recipe r.toml -o t.tsv", 2, "both an input and an output"),
        ("train t.tsv --recipe r.toml -o r.toml", 2, "both an input and an output"),
        ("train t.tsv --recipe r.toml -o m.json --algorithm svm_rbf", 2, "--algorithm must be one of lightgbm"),
        ("train t.tsv --recipe r.toml -o m.json --aliases t.tsv", 2, "--aliases requires --genome"),
        ("train t.tsv --recipe r.toml -o no/m.json", 1, "cannot write no/m.json"),
        ("evaluate none.tsv --recipe r.toml -o out", 1, "cannot read none.tsv"),
        ("evaluate t.tsv --recipe r.toml -o out --folds-column part", 1, "'part'"),
        ("evaluate t.tsv --recipe r.toml -o out --folds-column value", 1, "gives 240 folds"),
        ("evaluate t.tsv --recipe r.toml -o t.tsv", 1, "cannot write t.tsv"),
    ],
)
def test_command_error_is_one_line_and_leaves_no_output(working_directory, capsys, arguments, status, message):
    assert run_command(arguments.split()) == status
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and sorted(path.name for path in working_directory.iterdir()) == ["r.toml", "t.tsv"]


def test_report_is_self_contained_and_escapes_user_text(working_directory):
    names = ["<script>x</script>", "=1+1", r"$\nope{$"]
    save_table(working_directory / "<i>&.tsv", set_column(generate_table(), "part", names * 80))
    (working_directory / "<b>.toml").write_text('classes = ["<u>", "{{ 7 * 7 }} $_$"]\n' + QUICK_TOML)
    assert (
        run_command(["evaluate", "<i>&.tsv", "--recipe", "<b>.toml", "--folds-column", "part", "-o", "out", "-q"]) == 0
    )
    page = Path("out/report.html").read_text()
    assert not re.search('<(script|i|b|u)>|href=|src="(?!data:)', page)
    assert {*names, "<u>", "{{ 7 * 7 }} $_$"} <= {row[0] for row in parse_table_rows(page)}
    assert [b64decode(png)[:4] for png in re.findall('base64,(.*?)"', page)] == [b"\x89PNG"] * 3

    metrics = read_table("out/metrics.tsv", ["algorithm"])
    assert metrics.column_names[:8] == [
        "algorithm",
        "fold",
        "roc_auc",
        "average_precision",
        "auc_pr",
        "accuracy",
        "f1",
        "mcc",
    ]
    assert "'=1+1" in metrics["fold"].to_pylist()
    mean_row = next(row for row in parse_table_rows(page) if row[0] == "Mean")
    assert mean_row[3] == f"{parse_float_column(metrics, 'roc_auc', '').mean():.3f}"


def test_report_of_a_regression_survives_unconvertible_trees(tmp_path):
    space = {"lightgbm": {"n_estimators": 20, "linear_tree": True}, "linear_regression": {}}
    recipe = QUICK | {"task": "regression", "target": "value", "algorithms": space, "baselines": ["gc"]}
    metrics = genoscan.evaluate(generate_table(), recipe=recipe, output=tmp_path)
    assert metrics.column_names == ["algorithm", "fold", "pearson", "spearman"]
    assert np.all(metrics["pearson"].to_numpy()[:6] > 0.8)
    assert "There are no SHAP values" in (tmp_path / "report.html").read_text()


def test_tevanyan2019_reports_either_class_as_positive(tmp_path):
    recipe = tomllib.loads((SHIPPED_DIRECTORY / "tevanyan2019.toml").read_text())
    recipe["search"]["trials"] = 1
    recipe["algorithms"]["random_forest"]["n_estimators"] = 10
    rows = generate_table(200, 510, chromosomes=10)
    metrics = genoscan.evaluate(rows, recipe=recipe, output=tmp_path).to_pylist()
    assert [row["algorithm"] for row in metrics] == ["xgboost", "random_forest", "baseline_gc"]
    cells = parse_table_rows((tmp_path / "report.html").read_text())
    assert ["Nucleosome-free region", "0", "130 (65%)"] in cells
    first = cells.index(["Algorithm", "Metric", *(f"Positive: {name}" for name in recipe["classes"][::-1])]) + 1
    names = [
        "roc_auc",
        "balanced_accuracy",
        "accuracy",
        "accuracy",
        "recall_1",
        "recall_0",
        "precision_1",
        "precision_0",
    ]
    assert [cell for row in cells[first : first + 4] for cell in row[2:]] == [f"{metrics[0][n]:.3f}" for n in names]
    model = genoscan.train(rows, recipe=recipe)
    assert (model.sites_only, model.window, model.training["rows"]) == (True, 500, 140)


def test_train_writes_a_gzipped_model_that_loads(working_directory):
    model = genoscan.train("t.tsv", recipe="r.toml", output="m.json.gz")
    assert gzip.decompress(Path("m.json.gz").read_bytes()) == model.to_json()
    assert genoscan.load_model("m.json.gz").checksum == model.checksum


def test_train_validates_argument_types():
    with pytest.raises(genoscan.OptionError, match="`threads` must be an integer"):
        genoscan.train(generate_table(), recipe=QUICK, threads="2")


def test_report_compares_lengths_only_within_a_fold(tmp_path):
    table = generate_table()
    sequences = [sequence[: 36 + 2 * (row % 3)] for row, sequence in enumerate(table["sequence"].to_pylist())]
    recipe = QUICK | {"baselines": ["length"]}
    genoscan.evaluate(set_column(table, "sequence", sequences), recipe=recipe, output=tmp_path)
    page = (tmp_path / "report.html").read_text()
    length_rows = [row for row in parse_table_rows(page) if re.fullmatch(r"\d+ bases", row[0])]
    assert [row[3] for row in length_rows] == ["0.500"] * 3
    assert all(float(row[2]) > 0.75 for row in length_rows)
    assert "either class" not in page and "free energy" not in page


def test_report_names_the_class_that_each_step_favors(tmp_path, monkeypatch):
    axis_labels, save_figure = [], Figure.savefig

    def record_labels(figure, *arguments, **options):
        axis_labels.extend(axes.get_xlabel() for axes in figure.axes)
        save_figure(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", record_labels)
    table = generate_table()
    table = set_column(table, "label", np.where(table["label"], "B", "A"))
    genoscan.evaluate(table, recipe=QUICK | {"classes": ["B-DNA", "A-DNA"]}, output=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "More of these favors B-DNA: AA/TT" in page
    assert next(row[:2] for row in parse_table_rows(page) if row[-1] == "2.34") == ["AA/TT", "B-DNA"]
    assert {"Recall of A-DNA", "Probability of A-DNA", "False positive rate (of B-DNA)"} <= set(axis_labels)


def list_group_members(leader):
    members = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, group = stat.read_text().rpartition(")")[2].split()[:3]
            members += [stat] * (int(group) == leader and state != "Z")
    return members


ENDLESS_TOML = QUICK_TOML + "lambda_l2 = {low = 0.0, high = 9.0}\n[search]\ntrials = 10000\n"


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="needs Linux")
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_signal_ends_worker_processes_and_leaves_no_output(working_directory, sent, status):
    (working_directory / "r.toml").write_text(ENDLESS_TOML)
    arguments = ["evaluate", "t.tsv", "--recipe", "r.toml", "-o", "out", "--threads", "2"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            while process.poll() is None and len(list_group_members(process.pid)) < 5:  # with two resource trackers
                time.sleep(0.05)
            os.killpg(process.pid, sent)  # as a terminal does
            assert (process.communicate(timeout=60)[1], process.returncode) == (b"", status)  # all closed the pipe
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert sorted(path.name for path in working_directory.iterdir()) == ["r.toml", "t.tsv"]


def test_interrupt_during_a_fit_keeps_the_existing_model(working_directory, monkeypatch):
    (working_directory / "r.toml").write_text(ENDLESS_TOML)
    (working_directory / "m.json").write_text("older")
    fit, fitters, interrupt_handled = Fitter.fit_rows, [], threading.Event()

    def fit_slowly(*arguments):
        fitters.append(threading.current_thread())
        if len(fitters) == 20:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            interrupt_handled.wait(60)
        return fit(*arguments)

    monkeypatch.setattr(Fitter, "fit_rows", fit_slowly)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            genoscan.train("t.tsv", recipe="r.toml", output="m.json", threads=1)
    finally:
        signal.signal(signal.SIGINT, before)
    interrupt_handled.set()
    fitters[0].join(60)
    assert len(fitters) == 20 and (working_directory / "m.json").read_text() == "older"
    assert sorted(path.name for path in working_directory.iterdir()) == ["m.json", "r.toml", "t.tsv"]
