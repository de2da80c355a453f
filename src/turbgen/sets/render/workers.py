"""Runs batches of frames in this process, in local workers, or on a Dask cluster."""

import math
import os
import signal
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager

from turbgen.errors import TurbgenError
from turbgen.sets.render.frames import BatchResult, Target, Task, render_batch

MAX_BATCH_FRAMES = 64
SMALL_BATCH_FRAMES = 16
"""Few enough to keep a progress bar moving, and too few to be worth starting a worker for."""


def render_tasks(
    targets: list[Target], tasks: list[Task], jobs: int | None, scheduler: str | None
) -> Generator[BatchResult, None, None]:
    """Results in any order. ``jobs`` counts local workers: by default, one for each core."""
    from joblib import Parallel, cpu_count, delayed

    jobs = min(jobs or min(cpu_count(), math.ceil(len(tasks) / SMALL_BATCH_FRAMES)), len(tasks))
    if scheduler is None and jobs == 1:
        for start in range(0, len(tasks), SMALL_BATCH_FRAMES):
            yield render_batch(targets, tasks[start : start + SMALL_BATCH_FRAMES])
        return
    with local_workers(jobs) if scheduler is None else _cluster(scheduler) as workers:
        run = Parallel(batch_size=1, return_as="generator_unordered")
        yield from run(delayed(render_batch)(targets, batch) for batch in _batches(tasks, workers))


def _batches(tasks: list[Task], workers: int) -> Iterator[list[Task]]:
    """Large while there is much to do, then smaller, so that all workers end together."""
    start = 0
    while start < len(tasks):
        size = min(max((len(tasks) - start) // (4 * workers), 1), MAX_BATCH_FRAMES)
        yield tasks[start : start + size]
        start += size


@contextmanager
def local_workers(workers: int) -> Iterator[int]:
    from joblib import parallel_config
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    try:
        with parallel_config(
            "loky",
            n_jobs=workers,
            inner_max_num_threads=1,
            initializer=_serve,
            initargs=(os.getpid(),),
        ):
            yield workers
    except TerminatedWorkerError as error:
        raise TurbgenError(
            "A worker was killed, perhaps for want of memory. Finished frames are kept: run the "
            "command again, with fewer --jobs if memory is short."
        ) from error


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    # On Windows a parent's id outlives it, and a launcher may stand between the two.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _cluster(address: str) -> AbstractContextManager[int]:
    try:
        from turbgen.sets.render.cluster import dask_workers
    except ImportError as error:
        raise TurbgenError("--scheduler needs Dask: pip install 'dask[distributed]'.") from error
    return dask_workers(address)
