"""Spreads the scoring of predictions over the cores."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed

from turbgen.sets.render.workers import local_workers

WORTH_WORKERS_BYTES = 2**21

T = TypeVar("T")


def for_each_file(
    function: Callable[..., T],
    pairs: Sequence[tuple[Path, Path, *tuple[Any, ...]]],
    workers: int | None = None,
) -> Iterator[T]:
    """``function(set, predictions, ...)`` for each pair, in order. Threads share the one pool."""
    workers = workers or cpu_count()
    if workers == 1 or sum(pair[1].stat().st_size for pair in pairs) < WORTH_WORKERS_BYTES:
        yield from (function(*pair) for pair in pairs)
        return
    with local_workers(workers):
        run = Parallel(batch_size=1, return_as="generator")
        yield from run(delayed(function)(*pair) for pair in pairs)
