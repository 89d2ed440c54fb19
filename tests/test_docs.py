"""The manual's examples run, and its generated page and its links are current."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.browser.helpers import request_data
from tests.command_reference import PAGE, build_reference
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / "docs" / page).read_text())


@pytest.fixture
def directory(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_tutorial_commands_run(directory):
    *steps, view = extract_blocks("tutorial.md", "sh")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = "".join(steps) + f"exec {view.strip()} --no-open"
    with subprocess.Popen(["bash", "-ec", script], stderr=subprocess.PIPE, text=True, env=env) as shell:
        try:
            url = next(match[1] for line in shell.stderr if (match := re.match(r"Serving on (\S+)", line)))
            assert request_data(url, "/tracks/0") == (200, (directory / "a-form.bw").read_bytes())
        finally:
            shell.terminate()
    for name in ("elements.tsv", "candidates.tsv", "profile.tsv", "effects.tsv"):
        assert (directory / name).read_text().count("\n") > 1
    assert (directory / "profile.png").read_bytes().startswith(b"\x89PNG")
    assert (directory / "hub" / "hub.txt").exists()


def test_python_examples_run(directory):
    for block in extract_blocks("python.md", "python"):
        exec(block, {})
    assert {"a-form.bw", "mine.bw"} <= {path.name for path in directory.iterdir()}


def test_command_reference_is_current():
    assert PAGE.read_text() == build_reference(), "run: python -m tests.command_reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
