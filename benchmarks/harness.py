"""Shared by every benchmark: genomes, timers and result rows."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from time import perf_counter, process_time
from typing import Any, NamedTuple

import numpy as np
import psutil

from benchmarks import genomes

GENOSCAN = [sys.executable, "-m", "genoscan"]

_RESET_BYTES = 7 << 30  # the largest output, and the processes that write it

# On Linux a child inherits its parent's peak RSS, so a small launcher process spawns the measured one.
_LAUNCHER = """
import json, os, sys, time
discard_stdout = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start_time = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=discard_stdout), 0)
print(json.dumps([time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6]))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Timing(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float | None = None  # measured only for a process


class Row(NamedTuple):
    topic: str
    job: str
    input: str
    value: float
    unit: str
    peer: str | None
    peer_value: float | None
    peak_mb: float | None

    @property
    def ratio(self) -> float | None:
        return self.value / self.peer_value if self.peer_value else None

    def format_cells(self) -> list[str]:
        result = f"{format_number(self.value)} {self.unit}" + (f", {self.peak_mb:,.0f} MB" if self.peak_mb else "")
        peer = "" if self.peer_value is None else f"{self.peer}: {format_number(self.peer_value)}"
        ratio = f"{format_number(self.ratio)}x" if self.ratio else ""
        return [self.job, self.input, result, peer, ratio]


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass
class Bench:
    work: Path  # keeps the genomes between runs
    scratch: Path  # emptied after each module
    topic: str = ""
    rows: list[Row] = field(default_factory=list)

    @property
    def data(self) -> Path:
        return genomes.get_data_directory()

    def get_genome(self, name: str) -> Path:
        """See `genomes.get_genome` for the names."""
        return genomes.get_genome(name, self.work)

    def get_lengths(self, name: str) -> dict[str, int]:
        index = self.get_genome(name).with_suffix(".fa.fai").read_text().splitlines()
        return {contig: int(length) for contig, length, *_ in map(str.split, index)}

    def get_megabases(self, name: str) -> float:
        return sum(self.get_lengths(name).values()) / 1e6

    def remove_outputs(self, outputs: Iterable[str | Path]) -> None:
        """Not timed: replacing a file of gigabytes takes seconds that a first run does not spend."""
        for path in map(Path, outputs):
            if path.parent != self.scratch:
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def reset_output(self, path: Path) -> None:
        """Give each run that writes gigabytes the same start: no pending disk writes, and free memory that is mapped.

        A virtual machine's host reclaims memory that stays free. Mapping it again triples the cost of writing a file.
        """
        self.remove_outputs([path])
        os.sync()
        np.ones(min(_RESET_BYTES, psutil.virtual_memory().available // 2), np.uint8)

    def time_call(self, function: Callable[[], Any], repeats: int = 3, outputs: Iterable[str | Path] = ()) -> Timing:
        """Return the minimum of several calls in this process, which excludes a first call that compiles."""
        wall_seconds, cpu_seconds = [], []
        for _ in range(repeats):
            self.remove_outputs(outputs)
            wall_start, cpu_start = perf_counter(), process_time()
            function()
            wall_seconds.append(perf_counter() - wall_start)
            cpu_seconds.append(process_time() - cpu_start)
        return Timing(min(wall_seconds), min(cpu_seconds))

    def time_process(self, *arguments: Any, repeats: int = 1, env: dict[str, str] | None = None) -> Timing:
        """Return the fastest of several runs of a program. Its standard output is discarded."""
        command = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, arguments)]
        timings = []
        for _ in range(repeats):
            self.remove_outputs(output for flag, output in pairwise(arguments) if flag == "-o")
            process = subprocess.run(command, capture_output=True, text=True, env=env)
            if process.returncode:
                raise RuntimeError(f"{arguments} failed:\n{process.stderr}")
            timings.append(Timing(*json.loads(process.stdout)))
        return min(timings)

    def time_command(self, *arguments: Any, repeats: int = 1, env: dict[str, str] | None = None) -> Timing:
        """Time `genoscan ARGUMENTS` as a process."""
        return self.time_process(*GENOSCAN, *arguments, repeats=repeats, env=env)

    def record_row(
        self,
        job: str,
        input: str,
        value: float,
        unit: str,
        peer: str | None = None,
        peer_value: float | None = None,
        *,
        peak_mb: float | None = None,
    ) -> None:
        """Add one row to the table. `peer_value` has the same unit as `value`."""
        self.rows.append(Row(self.topic, job, input, value, unit, peer, peer_value, peak_mb))
        print(" | ".join(self.rows[-1].format_cells()), flush=True)
