"""The previous release, as a baseline that runs beside the current code."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, Timing

COMMIT = "eee0c23"
NAME = f"genoscan at commit {COMMIT}"


def get_checkout(bench: Bench) -> Path:
    directory = bench.work / f"genoscan-{COMMIT}"
    if not directory.exists():
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=Path(__file__).parent.parent)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(directory.with_suffix(".tmp"), filter="data")
        directory.with_suffix(".tmp").rename(directory)
    return directory.resolve()


def time_command(bench: Bench, *arguments: Any, repeats: int = 1, env: dict[str, str] | None = None) -> Timing:
    """As `Bench.time_command`. -P keeps the working directory, with the current code, out of the import path."""
    environment = dict(env or os.environ) | {"PYTHONPATH": str(get_checkout(bench))}
    return bench.time_process(sys.executable, "-P", "-m", "genoscan", *arguments, repeats=repeats, env=environment)
