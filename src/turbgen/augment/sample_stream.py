"""The order in which training samples are drawn, the same for any number of workers or GPUs."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from turbgen.augment import Draw

_FRAMEWORK_STREAM = 2**32  # no training seed is this large, so turbulence never shares it


@dataclass(kw_only=True)
class RoundSampler:
    """Shuffled passes over the frames, one after another, cut into rounds of full batches.

    It yields a `Draw` where other samplers yield an index. The draw carries the pass and the
    training progress into the worker, so nothing is shared and a run can resume at any round.
    """

    frames: int
    batch: int  # over all ranks
    steps: int
    round_steps: int
    seed: int
    rank: int = 0
    ranks: int = 1
    round: int = 0

    def set_epoch(self, epoch: int) -> None:
        """The frameworks call a round an epoch."""
        self.round = epoch

    def __len__(self) -> int:
        return self.round_steps * self.batch // self.ranks

    def __iter__(self) -> Iterator[Draw]:
        first = self.round * self.round_steps
        end = min(first + self.round_steps, self.steps)
        for position in range(first * self.batch + self.rank, end * self.batch, self.ranks):
            epoch, offset = divmod(position, self.frames)
            yield Draw(
                sample=int(_shuffled(self.frames, self.seed, epoch)[offset]),
                epoch=epoch,
                seed=self.seed,
                progress=position // self.batch / max(self.steps - 1, 1),
            )


@contextmanager
def seeded_by(draw: Draw) -> Iterator[None]:
    """Tie turbulence, and the frameworks' own augmentations with their global state, to a draw."""
    seed = int(draw.rng(_FRAMEWORK_STREAM).integers(2**32))
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.default_generator.manual_seed(seed)
    with draw.active():
        yield


@lru_cache(maxsize=1)
def _shuffled(frames: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(frames)
