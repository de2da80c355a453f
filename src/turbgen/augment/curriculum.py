"""How strength changes as training goes on."""

import math
from dataclasses import dataclass

from turbgen.errors import TurbgenError


@dataclass(frozen=True, kw_only=True)
class Curriculum:
    """Scales strength from ``start`` to ``end``, linearly, over the first ``ramp`` of training."""

    start: float = 0.0
    end: float = 1.0
    ramp: float = 0.75

    def __post_init__(self) -> None:
        if not (0 <= self.start < math.inf and 0 <= self.end < math.inf):
            raise TurbgenError(
                f"A curriculum's start and end multiply the strength, so they must be finite and "
                f"0 or more, not {self.start} and {self.end}."
            )
        if not 0 < self.ramp <= 1:
            raise TurbgenError(
                f"A curriculum's ramp is a share of training, above 0 and at most 1, "
                f"not {self.ramp}."
            )

    def scale(self, progress: float) -> float:
        """The factor on strength at ``progress``, which runs from 0 to 1."""
        share = min(progress / self.ramp, 1.0)
        return min(self.start + (self.end - self.start) * share, max(self.start, self.end))
