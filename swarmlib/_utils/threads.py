"""Run kernels on threads, with a progress bar, so that Ctrl-C stops them.

Python handles Ctrl-C only between bytecode instructions. So a long job runs on worker threads
while the caller waits, and each kernel polls a flag that the caller sets when it stops waiting.
"""

import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from .validation import check_int

#: Shared by a kernel and its caller. The kernel polls [STOP_FLAG] and increments [DONE_COUNT].
JobState = NDArray[np.int64]
STOP_FLAG = 0
DONE_COUNT = 1

_JOB_STATE_LENGTH = 16  # 128 bytes, so that the counters of two threads share no cache line
_POLL_INTERVAL_SECONDS = 0.1  # between updates of the progress bar


def create_job_state() -> JobState:
    """Return a job state whose stop flag is not set, for a direct call of a kernel."""
    return np.zeros(_JOB_STATE_LENGTH, np.int64)


@cache
def _count_cores() -> int:
    import joblib  # unlike os.cpu_count, it respects a container's quota

    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)


def resolve_worker_count(n_jobs: int | None) -> int:
    """Return `n_jobs`, or for None or -1 the number of cores, up to NUMBA_NUM_THREADS."""
    return _count_cores() if n_jobs in (None, -1) else check_int("n_jobs", n_jobs, minimum=1)


def _is_jupyter_kernel() -> bool:
    ipython = sys.modules.get("IPython")  # slow to import, and a Jupyter kernel has imported it
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def show_progress(total: int, unit: str) -> Iterator[Any]:
    """Yield a tqdm bar that appears after 1 s and is erased on exit. TQDM_DISABLE=1 hides it."""
    from tqdm import tqdm

    create_bar: Callable[..., Any] = tqdm
    if multiprocessing.parent_process() is not None:
        create_bar = partial(tqdm, disable=True)  # a worker shares its parent's stderr
    elif _is_jupyter_kernel():
        from .notebook_progress import NotebookProgressBar

        create_bar = NotebookProgressBar
    elif not (sys.stderr and sys.stderr.isatty()):
        create_bar = partial(tqdm, disable=True)  # a log file would keep every update
    with create_bar(total=total, unit=unit, delay=1, leave=False) as bar:
        yield bar


def run_in_threads[Result](
    jobs: Sequence[Callable[[JobState], Result]],
    *,
    total: int,
    unit: str,
    synchronous: bool = False,
) -> list[Result]:
    """Run each job on its own thread, or all on the calling thread if `synchronous`.

    The progress bar shows the sum of the jobs' DONE_COUNT, out of `total`.
    """
    job_states = np.zeros((len(jobs), _JOB_STATE_LENGTH), np.int64)
    if synchronous:
        return [job(job_state) for job, job_state in zip(jobs, job_states)]

    # joblib's thread backend polls for results every 10 ms, as long as a typical crocker takes.
    pool = ThreadPoolExecutor(len(jobs))
    try:
        futures = [pool.submit(job, job_state) for job, job_state in zip(jobs, job_states)]
        finished, running = wait(futures, _POLL_INTERVAL_SECONDS, FIRST_EXCEPTION)
        if running:
            with show_progress(total, unit) as bar:
                while running and not any(future.exception() for future in finished):
                    finished, running = wait(futures, _POLL_INTERVAL_SECONDS, FIRST_EXCEPTION)
                    bar.update(job_states[:, DONE_COUNT].sum() - bar.n)
        for future in finished:
            future.result()  # raises a job's exception without waiting for the other jobs
        return [future.result() for future in futures]
    finally:
        job_states[:, STOP_FLAG] = 1
        pool.shutdown(wait=False)
