"""The lines `Step N of M`, from which a caller can tell how long a run will take."""

import sys
import time
from collections.abc import Mapping
from typing import Any

FIRST_STEPS = 10
INTERVAL_S = 10
FRAMES_INTERVAL_S = 2


class StepLog:
    def __init__(self, steps: int) -> None:
        self.steps = steps
        self._lines = 0
        self._due_s = 0.0

    def write(self, step: int, losses: Mapping[str, Any]) -> None:
        if self._lines < FIRST_STEPS or step == self.steps or time.monotonic() > self._due_s:
            shown = ", ".join(f"{name} {loss.item():.3f}" for name, loss in losses.items())
            print(f"Step {step} of {self.steps}: {shown}", file=sys.stderr, flush=True)
            self._lines += 1
            self._due_s = time.monotonic() + INTERVAL_S


class FrameLog:
    """For prediction, where a step is a frame. A terminal has a progress bar instead."""

    def __init__(self, frames: int) -> None:
        self.frames = frames
        self._done = 0
        self._due_s = 0.0

    def count_one(self) -> None:
        self._done += 1
        if time.monotonic() > self._due_s and not sys.stderr.isatty():
            print(f"Step {self._done} of {self.frames}", file=sys.stderr, flush=True)
            self._due_s = time.monotonic() + FRAMES_INTERVAL_S
