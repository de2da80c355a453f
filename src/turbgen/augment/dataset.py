"""A dataset wrapper that tells the transforms inside it which sample and epoch they serve."""

import multiprocessing
import operator
import os
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.context import get_spawning_popen
from typing import Any

import numpy as np

from turbgen.augment.draw import Draw, check_seed_part
from turbgen.errors import TurbgenError

_GLOBAL_STREAM = (1 << 64) - 1
_UNSET = -1


class SeededDataset:
    """Makes each item of a map-style dataset a function of its index, the epoch and ``seed``.

    While an item loads, its `Draw` is active and the global generators of Python, NumPy and torch
    are seeded from it, so flips and mosaic partners do not depend on the worker either. Other
    attributes are read from ``dataset``.

    Until `set_epoch` is first called, an item's epoch is the number of times it has been read, so
    a loop that never calls it still gets fresh turbulence. ``epochs`` is the length of training,
    which a curriculum needs.
    """

    def __init__(self, dataset: Any, *, seed: int = 0, epochs: int | None = None) -> None:
        check_seed_part("seed", seed)
        if epochs is not None and epochs < 1:
            raise TurbgenError(f"epochs is the length of training, 1 or more, not {epochs}.")
        self.dataset, self.seed, self.epochs = dataset, seed, epochs
        self._epoch = _SharedIntegers([_UNSET])
        self._reads = _SharedIntegers([0] * len(dataset))

    def set_epoch(self, epoch: int) -> None:
        """Call before iterating over the loader. It reaches workers that are already running."""
        check_seed_part("epoch", epoch)
        self._epoch.values[0] = epoch

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Any:
        sample = range(len(self))[operator.index(index)]
        epoch = self._epoch.values[0]
        if epoch == _UNSET:
            epoch = self._count_read(sample)
        draw = Draw(sample=sample, epoch=epoch, seed=self.seed, progress=self._progress(epoch))
        with draw.active(), _seeded_globals(int(draw.rng(_GLOBAL_STREAM).integers(1 << 32))):
            return self.dataset[sample]

    def __getattr__(self, name: str) -> Any:
        # Special names stay ours: a loader that found the dataset's __getitems__ would bypass us.
        if name == "dataset" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.dataset, name)

    def _count_read(self, sample: int) -> int:
        reads = self._reads.values[sample]
        self._reads.values[sample] = reads + 1
        # Each GPU's process counts only its own share of the reads, and must not repeat another's.
        return reads * int(os.environ.get("WORLD_SIZE", 1)) + int(os.environ.get("RANK", 0))

    def _progress(self, epoch: int) -> float | None:
        if self.epochs is None:
            return None
        return 1.0 if epoch >= self.epochs - 1 else epoch / (self.epochs - 1)


class _SharedIntegers:
    """Shared with workers, forked or spawned. Any other pickle or copy gets its own values."""

    def __init__(self, values: Sequence[int]) -> None:
        self.values: Any = multiprocessing.RawArray("q", values)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if get_spawning_popen() is None:
            return _SharedIntegers, (self.values[:],)
        return super().__reduce_ex__(protocol)


@contextmanager
def _seeded_globals(seed: int) -> Iterator[None]:
    """Restores the generators afterwards: with no workers, the model's dropout uses them too."""
    generators: list[tuple[Any, Any, Any]] = [
        (random.getstate(), random.seed, random.setstate),
        (np.random.get_state(), np.random.seed, np.random.set_state),  # noqa: NPY002
    ]
    if torch := sys.modules.get("torch"):
        cpu = torch.default_generator
        generators.append((cpu.get_state(), cpu.manual_seed, cpu.set_state))
    for _, reseed, _ in generators:
        reseed(seed)
    try:
        yield
    finally:
        for state, _, restore in generators:
            restore(state)
