"""A real scheduler and two worker processes on the loopback."""

import gzip
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import dask
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

import genoscan
from genoscan.core.payloads import FileRange
from genoscan.engine.cluster import ClusterExecutor
from genoscan.engine.cluster_tasks import repeat_and_write_batch
from genoscan.engine.run import Run
from tests.helpers import EXAMPLE_GENOME, run_cli, write_fasta

CLUSTER_OPTIONS = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
OUTPUT_NAMES = ["t.bw", "t.parquet", "d.parquet/", "t.bedgraph.gz"]


@pytest.fixture(scope="module")
def module_client():
    with LocalCluster(n_workers=2, **CLUSTER_OPTIONS) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(module_client, monkeypatch):
    """Even the smallest payload is left to the workers."""
    monkeypatch.setattr("genoscan.engine.pipeline.MIN_DETACHED_SIZE", 1)
    monkeypatch.setattr("genoscan.engine.pipeline.MIN_DISTRIBUTED_COPY_SIZE", 1)
    module_client.wait_for_workers(2)
    return module_client


def scan_to_bytes(directory, **options):
    """Return the content of every file that a scan leaves in `directory`."""
    directory.mkdir()
    genoscan.scan(EXAMPLE_GENOME, [f"{directory}/{name}" for name in OUTPUT_NAMES], chunk_size=9000, **options)
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def expected_files(tmp_path_factory):
    return scan_to_bytes(tmp_path_factory.mktemp("threads") / "out", threads=1)


@pytest.fixture
def driver_write_sizes(monkeypatch):
    sizes, write_range = [], FileRange.write

    def record_write(file_range, parts):
        sizes.append(file_range.size)
        write_range(file_range, parts)

    monkeypatch.setattr(FileRange, "write", record_write)
    return sizes


@contextmanager
def patch_workers(client, target, value):
    def start_patch():
        patch(target, value).start()

    client.run(start_patch)
    try:
        yield
    finally:
        client.run(lambda: patch.stopall())


def test_cluster_workers_write_the_same_bytes_as_threads(client, expected_files, tmp_path, driver_write_sizes):
    assert scan_to_bytes(tmp_path / "cluster", scheduler=client) == expected_files
    assert sum(driver_write_sizes) < 0.02 * sum(map(len, expected_files.values()))
    assert scan_to_bytes(tmp_path / "threads", threads=3) == expected_files


def test_cluster_writes_through_the_driver_if_workers_cannot_see_the_output(
    client, expected_files, tmp_path, driver_write_sizes
):
    with patch_workers(client, "os.access", lambda path, *_, **__: ".genoscan-" not in str(path)):
        assert scan_to_bytes(tmp_path / "out", scheduler=client) == expected_files
    assert sum(driver_write_sizes) > 0.95 * sum(map(len, expected_files.values()))


def test_cluster_worker_killed_in_mid_write_changes_nothing(client, expected_files, tmp_path):
    marker = tmp_path / "killed"

    def install_fatal_write():
        write_range = FileRange.write

        def write_garbage_and_die(file_range, parts):
            if file_range.offset > 50_000 and not marker.exists():
                marker.touch()
                write_range(file_range._replace(size=file_range.size // 2), [b"\xff" * (file_range.size // 2)])
                os.kill(os.getpid(), signal.SIGKILL)
            write_range(file_range, parts)

        FileRange.write = write_garbage_and_die

    client.run(install_fatal_write)
    assert scan_to_bytes(tmp_path / "out", scheduler=client) == expected_files
    assert marker.exists()


def test_cluster_repeats_a_batch_that_was_spilled_before_its_write(expected_files, tmp_path, monkeypatch):
    monkeypatch.setattr("genoscan.engine.pipeline.MIN_DETACHED_SIZE", 1)
    spill_everything = {"distributed.worker.memory.target": 1e-9}
    with (
        dask.config.set(spill_everything),
        LocalCluster(n_workers=1, local_directory=tmp_path, **CLUSTER_OPTIONS) as cluster,
        Client(cluster, set_as_default=False) as client,
        patch.object(client, "submit", wraps=client.submit) as submit,
    ):
        assert scan_to_bytes(tmp_path / "out", scheduler=client) == expected_files
    assert repeat_and_write_batch in {call.args[0] for call in submit.call_args_list}


def test_cluster_scan_by_address_shares_the_decompressed_genome(client, tmp_path):
    genome = tmp_path / "g.fa.gz"
    genome.write_bytes(gzip.compress(EXAMPLE_GENOME.read_bytes(), 1))
    genoscan.scan(genome, [tmp_path / "a.parquet", tmp_path / "a.bed"])
    options = ["-o", "b.parquet/", "-o", "b.bed", "--scheduler", client.scheduler.address, "--chunk-size", 9000]
    process = run_cli("scan", genome, *options, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert pq.read_table(tmp_path / "a.parquet").equals(pq.read_table(tmp_path / "b.parquet"))
    assert (tmp_path / "a.bed").read_text() == (tmp_path / "b.bed").read_text() != ""
    assert not list(tmp_path.glob(".*"))


def test_cluster_find_equals_that_on_threads(client):
    expected = genoscan.find(EXAMPLE_GENOME, structure=["g4", "h-dna"])
    assert len(expected)
    assert genoscan.find(EXAMPLE_GENOME, structure=["g4", "h-dna"], scheduler=client, chunk_size=9000).equals(expected)


def test_cluster_executor_pickles_the_job_once_and_streams_a_generator(client):
    class CountedJob:
        pickle_count = 0

        def __reduce__(self):
            CountedJob.pickle_count += 1
            return partial, (str,)

    consumed, backlogs = [], []

    def generate_tasks():
        for index in range(1000):
            backlogs.append(index - len(consumed))
            yield index

    ClusterExecutor(client).run(CountedJob(), generate_tasks(), consumed.append)
    assert consumed == list(map(str, range(1000)))
    assert max(backlogs) < 200
    assert CountedJob.pickle_count == 1
    assert not any("genoscan" in name for name in client.cluster.scheduler.worker_plugins)


def test_cluster_reports_a_worker_that_cannot_see_the_genome(client, tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {"a": "ACGT" * 10})
    with Run(genome, scheduler=client) as run:
        regions = run.regions
        genome.unlink()
        with pytest.raises(genoscan.GenoscanError, match=r"worker tcp://127\.0\.0\.1:\d+ cannot see .*g\.fa"):
            run.map_intervals("Reading", regions, len)


@pytest.mark.parametrize(
    "module", ["genoscan.core.version", "genoscan.engine.cluster_tasks"], ids=["at start", "in a task"]
)
def test_cluster_refuses_a_worker_of_another_version(client, module):
    message = r"the worker tcp://\S+ runs genoscan 0\.0\.0; install genoscan "
    with patch_workers(client, f"{module}.__version__", "0.0.0"), pytest.raises(genoscan.GenoscanError, match=message):
        genoscan.scan(EXAMPLE_GENOME, scheduler=client)


def test_cluster_refuses_a_scheduler_without_genoscan(tmp_path, monkeypatch):
    monkeypatch.setattr("genoscan.engine.cluster._FIRST_WORKER_TIMEOUT_SECONDS", 1)
    script = "import sys; sys.modules['genoscan'] = None; from distributed.cli.dask_scheduler import main; main()"
    options = ["--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-c", script, *options, "--scheduler-file", tmp_path / "scheduler.json"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as scheduler:
        try:
            with (
                Client(scheduler_file=tmp_path / "scheduler.json", set_as_default=False) as client,
                pytest.raises(genoscan.GenoscanError, match="the scheduler cannot import genoscan"),
            ):
                genoscan.scan(EXAMPLE_GENOME, scheduler=client)
        finally:
            scheduler.kill()


def test_cluster_reports_the_loss_of_all_workers(monkeypatch):
    monkeypatch.setattr("genoscan.engine.cluster._POLL_INTERVAL_SECONDS", 0.2)
    monkeypatch.setattr("genoscan.engine.cluster._WORKER_LOSS_TIMEOUT_SECONDS", 0.5)
    with (
        LocalCluster(n_workers=1, **CLUSTER_OPTIONS) as cluster,
        Client(cluster, set_as_default=False) as client,
        pytest.raises(genoscan.GenoscanError, match="lost all its workers"),
    ):
        ClusterExecutor(client).run(str, range(1000), lambda _: cluster.scale(0))


def test_cluster_reports_an_unreachable_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr("genoscan.engine.cluster._CONNECT_TIMEOUT_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(genoscan.GenoscanError, match="cannot reach"):
        genoscan.scan(EXAMPLE_GENOME, tmp_path / "t.bw", scheduler=f"tcp://127.0.0.1:{server.getsockname()[1]}")
    assert not list(tmp_path.iterdir())
