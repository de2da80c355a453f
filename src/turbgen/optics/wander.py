"""White noise that changes with time, and can be drawn at any time without its past."""

import math

import numpy as np
from numpy.typing import NDArray

# Draws this many correlation times apart are taken as independent: they would correlate at 3e-4.
_ANCHOR_SPACING = 8
_HALVINGS = 11


def wandering_noise(seed: int, time: float, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Unit normal samples that correlate with their own past as ``exp(-lag)``.

    ``time`` is in correlation times, and is rounded to 1/256 of one. The interval around it is
    halved again and again, and each midpoint is drawn given the two ends (Lévy's construction).
    """

    def fresh(tick: int) -> NDArray[np.float32]:
        return np.random.default_rng([seed, tick % 2**64]).standard_normal(shape, np.float32)

    span = 1 << _HALVINGS
    tick = round(time / _ANCHOR_SPACING * span)
    start = tick - tick % span
    before, after = fresh(start), fresh(start + span)
    while tick != start:
        span //= 2
        kept = math.exp(-span * _ANCHOR_SPACING / (1 << _HALVINGS))
        middle = fresh(start + span) * math.sqrt((1 - kept**2) / (1 + kept**2))
        middle += (before + after) * (kept / (1 + kept**2))
        if tick < start + span:
            after = middle
        else:
            before, start = middle, start + span
    return before
