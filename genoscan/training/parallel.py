"""Runs the jobs of a cross-validation on threads or processes. The results do not depend on which."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Any, NamedTuple

from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

# A fit to a small matrix mostly holds the GIL, so it needs processes; but a process takes seconds to start.
MAX_SMALL_MATRIX_CELLS = 100_000
MIN_FITS_PER_PROCESS = 250


class Job(NamedTuple):
    run: Callable[[int, Callable[[], None]], Any]  # takes its thread count, and a callback for the end of each fit
    fit_count: int
    cell_count: int


def run_jobs(jobs: Sequence[Job], threads: int, advance: Callable[[float], None]) -> list[Any]:
    worker_count = min(threads, len(jobs))
    if max(job.cell_count for job in jobs) > MAX_SMALL_MATRIX_CELLS:
        return _run_in_threads(jobs, worker_count, threads // worker_count, advance)
    process_count = min(worker_count, sum(job.fit_count for job in jobs) // MIN_FITS_PER_PROCESS)
    if process_count > 1:
        return _run_in_processes(jobs, process_count, advance)
    return _run_in_threads(jobs, 1, 1, advance)


def _run_in_threads(
    jobs: Sequence[Job], worker_count: int, threads_per_job: int, advance: Callable[[float], None]
) -> list[Any]:
    is_cancelled = threading.Event()

    def report_fit() -> None:
        if is_cancelled.is_set():
            raise CancelledError
        advance(1)

    def run_job(job: Job) -> Any:
        threading.current_thread().name = "genoscan-fit"  # the command line exits without waiting for such threads
        return job.run(threads_per_job, report_fit)

    # With n_jobs=1, joblib would fit in the calling thread, where native code delays Ctrl-C.
    parallel = Parallel(max(worker_count, 2), backend="threading", pre_dispatch=worker_count, batch_size=1)
    try:
        with threadpool_limits(threads_per_job, "blas"):
            return parallel(map(delayed(run_job), jobs))
    finally:
        is_cancelled.set()


def _run_in_processes(jobs: Sequence[Job], process_count: int, advance: Callable[[float], None]) -> list[Any]:
    results = []
    with parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(process_count, return_as="generator", batch_size=1, max_nbytes=None)
        with _block_interrupts():
            pending = parallel(delayed(job.run)(1, lambda: None) for job in jobs)
        for result, job in zip(pending, jobs, strict=True):
            results.append(result)
            advance(job.fit_count)
    return results


@contextmanager
def _block_interrupts() -> Iterator[None]:
    """Workers inherit the signal mask. Ctrl-C reaches the whole process group, and each would print a traceback."""
    resource_tracker.ensure_running()  # starting it would unblock the signal
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
