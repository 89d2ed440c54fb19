import os
import subprocess
import sys
import threading

import pytest

from genoscan.core.payloads import FileRange, Payload, SharedFile
from genoscan.engine.executor import LocalExecutor
from tests.helpers import ROOT

TIMEOUT_SECONDS = 30


def test_local_executor_consumes_in_order_when_jobs_finish_in_reverse():
    """In each group of three tasks, a job waits until the following one has finished."""
    finished_events = [threading.Event() for _ in range(30)]
    finished, consumed = [], []

    def run_job(index):
        if index % 3 < 2:
            assert finished_events[index + 1].wait(TIMEOUT_SECONDS)
        finished.append(index)
        finished_events[index].set()
        return index

    LocalExecutor(8).run(run_job, range(30), consumed.append)
    assert finished.index(2) < finished.index(1) < finished.index(0)
    assert consumed == list(range(30))


@pytest.mark.parametrize("task_count", [0, 1, 4, 5, 12, 13, 300])
def test_local_executor_requests_few_tasks_ahead_of_consume(task_count):
    consumed, backlogs = [], []

    def generate_tasks():
        for index in range(task_count):
            backlogs.append(index - len(consumed))
            yield index

    LocalExecutor(2).run(str, generate_tasks(), consumed.append)
    assert consumed == list(map(str, range(task_count)))
    assert max(backlogs, default=0) < 4


def test_local_executor_raises_the_error_of_a_task_generator():
    def generate_tasks():
        yield from range(20)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        LocalExecutor(2).run(str, generate_tasks(), len)


def test_local_executor_writes_payloads_outside_consume(tmp_path):
    (tmp_path / "out").touch()
    file = SharedFile("out", tmp_path / "out")

    def consume(payload):
        assert payload.parts is None
        file.append(payload)

    LocalExecutor(3).run(lambda index: Payload(b"%d" % index, b","), range(50), consume, lambda payload: [payload])
    assert (tmp_path / "out").read_text() == "".join(f"{index}," for index in range(50))


def test_local_executor_runs_a_job_while_another_thread_writes(tmp_path, monkeypatch):
    """The first write waits for a later task, whose own write is blocked until then."""
    (tmp_path / "out").touch()
    file, write_range = SharedFile("out", tmp_path / "out"), FileRange.write
    is_writing, has_run = threading.Event(), threading.Event()

    def write_after_job(file_range, parts):
        is_writing.set()
        assert has_run.wait(TIMEOUT_SECONDS)
        write_range(file_range, parts)

    def run_job(index):
        if index > 3:  # the first tasks have nothing to write
            assert is_writing.wait(TIMEOUT_SECONDS)
            has_run.set()
        return Payload(b"%d" % index)

    monkeypatch.setattr(FileRange, "write", write_after_job)
    LocalExecutor(2).run(run_job, range(10), file.append, lambda payload: [payload])
    assert (tmp_path / "out").read_text() == "0123456789"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="requires Linux")
def test_local_executor_default_thread_count_respects_affinity():
    script = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from genoscan.engine.executor import LocalExecutor; print(LocalExecutor(None).thread_count)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=ROOT).stdout == b"1\n"
