"""How long training is: in steps before it starts, and in time once a few have been taken."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from turbgen.benchmark.plan import BenchmarkJob
from turbgen.detectors import SHIPPED, default_batch

TIMED_FOR_S = 8


def planned_steps(job: BenchmarkJob, frames: int, gpus: int = 1) -> int | None:
    """With ``frames`` in each training set. None if only the user's own adapter can tell."""
    detector = job.detector
    if job.as_long_as:
        return planned_steps(job.as_long_as, frames, gpus)
    if not detector.epochs:
        return job.steps or 0
    if detector.adapter not in SHIPPED:
        return None
    words = [word for option in job.train_options for word in option.split("=")]
    given = [n for flag, n in pairwise(words) if flag == "--batch"]
    is_given = given and given[-1].isdecimal() and int(given[-1])
    batch = int(given[-1]) if is_given else default_batch(detector.adapter, detector.model)
    return detector.epochs * math.ceil(frames * len(job.train_sets) / (batch * gpus))


@dataclass
class Forecast:
    """Says once for each job how long it will take, and how long all will at its pace.

    ``steps_left`` holds every job that has yet to be trained, and ``at_once`` of them run together.
    """

    steps_left: dict[BenchmarkJob, int | None]
    at_once: int
    say: Callable[[str], None]
    clock: Callable[[], float] = time.monotonic
    _first_seen: dict[BenchmarkJob, tuple[int, float]] = field(default_factory=dict)
    _told: set[BenchmarkJob] = field(default_factory=set)

    def reached(self, job: BenchmarkJob, step: int, last: int) -> None:
        self.steps_left[job] = last - step
        first, then = self._first_seen.setdefault(job, (step, self.clock()))
        if job in self._told or step <= first or self.clock() - then < TIMED_FOR_S:
            return
        self._told.add(job)
        step_s = (self.clock() - then) / (step - first)
        text = f"{job}: {step_s:.2g} s a step, about {_duration(step_s * (last - step))} to go."
        if None not in self.steps_left.values() and sum(map(bool, self.steps_left.values())) > 1:
            text += f" At this pace all training takes {_duration(step_s * self._in_a_row())}."
        self.say(text)

    def finished(self, job: BenchmarkJob) -> None:
        self.steps_left[job] = 0

    def _in_a_row(self) -> float:
        """Starting models, then arms, then those whose length another arm decides."""
        rounds: dict[tuple[bool, bool], list[int]] = {}
        for job, steps in self.steps_left.items():
            rounds.setdefault((job.seed is None, bool(job.as_long_as)), []).append(steps or 0)
        return sum(max(max(steps), sum(steps) / self.at_once) for steps in rounds.values())


def _duration(seconds: float) -> str:
    for unit, length_s in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds / length_s:,.0f} {unit}"
    return f"{seconds:.0f} s"
