"""When a player shows each frame, from the times that a file states."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
from statistics import fmean, median_low

JUMP_S = 10
"""In a live stream, FFmpeg takes a longer step for a new clock, not for a pause."""
_USUAL_FPS = 25

Stamp = tuple[float | None, float]
"""A frame's time in seconds if it has one, and its duration, or 0."""


@dataclass(frozen=True)
class Timeline:
    """``times_s`` start at 0. ``fps`` is the usual rate: a pause does not lower it."""

    times_s: list[float]
    end_s: float
    fps: Fraction | None
    numbers: Sequence[int]
    """Each frame's time in whole frames, from 0. They rise, and skip where the video pauses."""
    shifts_s: list[float]
    """What is added to the file's own times: one for each of its clocks."""

    @classmethod
    def of(cls, stamps: list[Stamp], stated_fps: Fraction | None, *, is_live: bool) -> "Timeline":
        """Where recordings were joined, the clock jumps, and the frames follow straight on."""
        times_s: list[float] = []
        shifts_s, end_s = [-(stamps[0][0] or 0)], 0.0
        for stated_s, duration_s in stamps:
            time_s = end_s if stated_s is None else stated_s + shifts_s[-1]
            if times_s and stated_s is not None:
                if is_live and not 0 < time_s - times_s[-1] <= JUMP_S:
                    shifts_s.append(end_s - stated_s)
                    time_s = end_s
                time_s = max(time_s, times_s[-1])
            times_s.append(time_s)
            end_s = time_s + (duration_s or 1 / float(stated_fps or _USUAL_FPS))
        fps, rate = stated_fps, float(stated_fps or 0)
        numbers: Sequence[int] = range(len(times_s))
        steps_s = [after - before for before, after in pairwise(times_s) if after > before]
        if steps_s and any(round(time_s * rate) != n for n, time_s in enumerate(times_s)):
            rate = float(fps := _usual_rate(steps_s))
            nearest = (round(time_s * rate) for time_s in times_s)
            numbers = list(accumulate(nearest, lambda last, number: max(last + 1, number)))
        return cls(times_s, end_s, fps, numbers, shifts_s)


def _usual_rate(steps_s: list[float]) -> Fraction:
    """The median alone would keep the rounding of the file's clock."""
    median_s = median_low(steps_s)
    rate = 1 / fmean(step_s for step_s in steps_s if abs(step_s - median_s) < 0.4 * median_s)
    return Fraction(rate).limit_denominator(1001) or Fraction(rate)
