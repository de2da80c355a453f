"""joblib's Dask backend, for clusters whose workers come and go. Needs the ``dask`` extra."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any

from distributed import Client, KilledWorker
from joblib import parallel_config
from joblib._dask import DaskDistributedBackend

from turbgen.errors import TurbgenError

CONNECT_TIMEOUT_S = 10

_LEAST_WORKERS = 64
_KEPT = "Finished frames are kept"


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        # A batch queue starts workers late. joblib would time out on none, render on this machine
        # if it saw one, and never give work to those that join.
        return max(sum(self.client.nthreads().values()), _LEAST_WORKERS)

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        # joblib waits for ever on a task that Dask has given up, as it never calls back.
        def report_failure(done: Future[Any]) -> None:
            if error := done.exception():
                callback(error)

        future = super().submit(func, callback)
        future.add_done_callback(report_failure)
        return future


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


@contextmanager
def dask_workers(address: str) -> Iterator[int]:
    """Send joblib's work to the scheduler at ``address``. Yields how many workers to plan for."""
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TurbgenError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from error
    # The client logs a traceback when it loses the scheduler, which has its own message below.
    with (
        _silenced("distributed.client"),
        _silenced("tornado.application"),
        client,
        parallel_config(backend := _Backend(client=client)),
    ):
        if not client.nthreads():
            logging.getLogger(__name__).warning("Waiting for a worker to join %s.", address)
        try:
            yield backend.effective_n_jobs(-1)
        except KilledWorker as error:
            raise TurbgenError(
                f"Dask workers keep dying, perhaps for want of memory. {_KEPT}: give the workers "
                "more and run the command again."
            ) from error
        except CancelledError as error:
            raise TurbgenError(
                f"The Dask scheduler at {address} was lost. {_KEPT}: run the command again."
            ) from error
