"""The identity of one use of a training sample, from which its turbulence is seeded."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

import numpy as np

from turbgen.errors import TurbgenError

_slots: ContextVar[Iterator["Draw"] | None] = ContextVar("turbgen_slots", default=None)


@dataclass(frozen=True, kw_only=True)
class Draw:
    """Which sample, in which epoch, and which of the frames that a mosaic joins for it."""

    sample: int
    epoch: int = 0
    slot: int = 0
    seed: int = 0
    progress: float | None = None
    """How much of training is done, from 0 to 1. Only a curriculum reads it."""

    def __post_init__(self) -> None:
        for name in ("sample", "epoch", "slot", "seed"):
            check_seed_part(name, getattr(self, name))
        if self.progress is not None and not 0 <= self.progress <= 1:
            raise TurbgenError(f"progress runs from 0 to 1 over training, not {self.progress}.")

    def rng(self, stream: int) -> np.random.Generator:
        """A generator that no other draw or ``stream`` shares."""
        # Fixed-width words: from a list of ints, (2**32, 0) and (0, 1, 0) would seed alike.
        words = np.array([stream, self.seed, self.sample, self.epoch, self.slot], "<u8")
        return np.random.default_rng(words.view("<u4").astype(np.uint32))

    @contextmanager
    def active(self) -> Iterator[None]:
        """Give the transforms called inside the block this draw, each with the next slot."""
        token = _slots.set(replace(self, slot=slot) for slot in itertools.count(self.slot))
        try:
            yield
        finally:
            _slots.reset(token)


def next_draw() -> Draw | None:
    """The active draw's next slot, or None outside `Draw.active`."""
    slots = _slots.get()
    return None if slots is None else next(slots)


def check_seed_part(name: str, value: int) -> None:
    if not isinstance(value, int | np.integer) or not 0 <= value < 1 << 64:
        raise TurbgenError(f"{name} must be a whole number from 0 to 2**64 - 1, not {value!r}.")
