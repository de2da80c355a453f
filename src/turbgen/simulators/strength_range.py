"""A simulator whose strength is drawn anew for each still, or for each clip."""

from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray

from turbgen.errors import TurbgenError
from turbgen.optics.checks import check_fields
from turbgen.simulators.stage import Frame, Severity, Shot, Stage


@dataclass(frozen=True, kw_only=True)
class StrengthRange(Stage):
    """Render each still, or each clip, at a strength drawn uniformly from ``low`` to ``high``."""

    simulator: Stage
    low: float
    high: float

    def __post_init__(self) -> None:
        check_fields(self, low=(0, 1e6), high=(0, 1e6))
        if len(self.simulator.stages) > 1:
            raise TurbgenError("A strength range takes one stage. Put it inside the chain.")
        if self.low > self.high:
            raise TurbgenError(f"The strength range {self.low:g} to {self.high:g} runs backwards.")
        # Checks the top of the range, and keeps the unused strength out of the recipe.
        object.__setattr__(self, "simulator", self.simulator.with_strength(self.high))

    @property
    def name(self) -> str:
        return self.simulator.name

    @property
    def revision(self) -> int:
        return self.simulator.revision

    @property
    def strength(self) -> float:
        return (self.low + self.high) / 2

    @property
    def fps(self) -> float | None:
        return self.simulator.fps

    def filmed_at(self, fps: float | None) -> Self:
        return replace(self, simulator=self.simulator.filmed_at(fps))

    def apply(self, pixels: NDArray, shot: Shot) -> Frame:
        rng = shot.clip_rng if self.fps else shot.rng
        drawn = self.with_strength(self.low + (self.high - self.low) * rng.random())
        return drawn.run(pixels, lambda _: shot)

    def with_strength(self, strength: float) -> Stage:
        return self.simulator.with_strength(strength)

    def recipe(self) -> dict[str, Any]:
        return {**self.simulator.recipe(), "strength_range": [self.low, self.high]}

    def severity(self) -> Severity:
        """At the middle of the range."""
        return self.with_strength(self.strength).severity()

    def notes(self) -> list[str]:
        return self.simulator.notes()
