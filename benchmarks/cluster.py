"""A scheduler and two one-thread workers, each its own process on the loopback, beside two threads."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import process_time, thread_time
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil
from distributed import Client

import genoscan
from benchmarks.harness import Bench
from genoscan.engine import executor

GENOME = "mm9-sized"
FORMATS = {"per-base bigWig": "t.bw", "per-base Parquet": "t.parquet"}
REPEATS = 5


class _Scan(NamedTuple):
    seconds: float
    cpu_seconds: dict[str, float]  # by role


def run(bench: Bench) -> None:
    with _start_cluster(bench.scratch / "scheduler.json") as client:
        for title, name in FORMATS.items():
            _measure_format(bench, client, title, bench.scratch / name)


def _measure_format(bench: Bench, client: Client, title: str, path: Path) -> None:
    """The runs alternate, so that a slow minute affects both executors."""
    genoscan.scan(bench.get_genome("chr20"), path)  # loads the kernels
    genoscan.scan(bench.get_genome("chr20"), path, scheduler=client)
    thread_scans, cluster_scans = [], []
    for _ in range(REPEATS):
        with _suspend_cluster():
            thread_scans.append(_scan_on_threads(bench, path))
        cluster_scans.append(_scan_on_cluster(bench, client, path))
    path.unlink()

    def record_share(role: str, setting: str, scans: list[_Scan]) -> None:
        share = sum(scan.cpu_seconds[role] for scan in scans) / sum(sum(scan.cpu_seconds.values()) for scan in scans)
        bench.record_row(f"{role}'s share of CPU time, {title}, {setting}", GENOME, 100 * share, "%")

    rate, thread_rate = (
        bench.get_megabases(GENOME) / min(scan.seconds for scan in scans) for scans in (cluster_scans, thread_scans)
    )
    bench.record_row(f"`scan` to {title} on 2 cluster workers", GENOME, rate, "Mb/s", "2 threads", thread_rate)
    record_share("driver", "2 threads", thread_scans)
    record_share("driver", "2 cluster workers", cluster_scans)
    record_share("scheduler", "2 cluster workers", cluster_scans)


def _scan_on_threads(bench: Bench, path: Path) -> _Scan:
    """The driver's work is the main thread's, and the ordered step that runs on the pool's threads."""
    consume_result, consume_times = executor._consume_result, []

    def time_consume_result(*arguments: Any) -> Any:
        start_time = thread_time()
        assignment = consume_result(*arguments)
        consume_times.append(thread_time() - start_time)
        return assignment

    bench.reset_output(path)
    with patch.object(executor, "_consume_result", time_consume_result):
        main_start = thread_time()
        timing = bench.time_call(lambda: genoscan.scan(bench.get_genome(GENOME), path, threads=2), repeats=1)
        driver_seconds = thread_time() - main_start + sum(consume_times)
    return _Scan(timing.wall, {"driver": driver_seconds, "workers": timing.cpu - driver_seconds})


def _scan_on_cluster(bench: Bench, client: Client, path: Path) -> _Scan:
    def read_cpu_clocks() -> dict[str, float]:
        return {"scheduler": client.run_on_scheduler(process_time), "workers": sum(client.run(process_time).values())}

    bench.reset_output(path)
    start_times = read_cpu_clocks()
    timing = bench.time_call(lambda: genoscan.scan(bench.get_genome(GENOME), path, scheduler=client), repeats=1)
    cpu_seconds = {role: seconds - start_times[role] for role, seconds in read_cpu_clocks().items()}
    return _Scan(timing.wall, cpu_seconds | {"driver": timing.cpu})


@contextmanager
def _suspend_cluster() -> Iterator[None]:
    """An idle cluster takes a few percent of the CPUs."""
    with ExitStack() as stack:
        for process in psutil.Process().children():
            process.suspend()
            stack.callback(process.resume)
        yield


@contextmanager
def _start_cluster(scheduler_file: Path) -> Iterator[Client]:
    options = ["--scheduler-file", scheduler_file, "--host", "127.0.0.1"]
    options += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    with ExitStack() as stack:
        for role in ["scheduler", "--port", "0"], worker, worker:
            process = subprocess.Popen([sys.executable, "-m", "dask", *role, *options], stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
        with Client(scheduler_file=scheduler_file, direct_to_workers=True, set_as_default=False) as client:
            client.wait_for_workers(2)
            yield client
