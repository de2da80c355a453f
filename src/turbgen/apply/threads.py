"""Work on several cores, in order and in constant memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Generator[Result, None, None]:
    """Threads, since the pixel loops release Python's lock: they start at once and copy nothing."""
    items = iter(items)
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(jobs)
    try:
        # The first runs alone, and makes the tables that the others share.
        for item in items:
            yield work(item)
            break
        with threadpool_limits(1):
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > jobs + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
