"""Several stages, one after another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray

from turbgen.errors import TurbgenError
from turbgen.simulators.stage import Frame, Severity, Shot, Stage

MOST_STAGES = 32


@dataclass(frozen=True)
class Chain(Stage):
    """Stages in the order that light meets them. It goes wherever one simulator does.

    Each has a random stream of its own, so adding a stage does not change the others' draws. The
    chain's strength is that of its main stage.
    """

    links: Sequence[Stage]

    def __post_init__(self) -> None:
        if not isinstance(self.links, Sequence) or not all(
            isinstance(s, Stage) for s in self.links
        ):
            raise TurbgenError(f"A chain takes a list of stages, not {self.links!r}.")
        object.__setattr__(self, "links", tuple(s for link in self.links for s in link.stages))
        if not 1 <= len(self.links) <= MOST_STAGES:
            raise TurbgenError(f"A chain has 1 to {MOST_STAGES} stages, not {len(self.links)}.")

    @property
    def name(self) -> str:
        return "+".join(stage.name for stage in self.links)

    @property
    def revision(self) -> int:
        """Rises whenever that of any stage does."""
        return 1 + sum(stage.revision - 1 for stage in self.links)

    @property
    def strength(self) -> float:
        return self.main.strength

    @property
    def fps(self) -> float | None:
        return next((stage.fps for stage in self.links if stage.fps), None)

    @property
    def stages(self) -> tuple[Stage, ...]:
        return tuple(self.links)

    def apply(self, pixels: NDArray, shot: Shot) -> Frame:
        return self.run(pixels, lambda _: shot)

    def with_strength(self, strength: float) -> "Chain":
        return self.with_main(self.main.with_strength(strength))

    def with_main(self, main: Stage) -> "Chain":
        index = self.links.index(self.main)
        return Chain([*self.links[:index], main, *self.links[index + 1 :]])

    def filmed_at(self, fps: float | None) -> Self:
        return replace(self, links=[stage.filmed_at(fps) for stage in self.links])

    def recipe(self) -> dict[str, Any]:
        recipes = [stage.recipe() for stage in self.links]
        return recipes[0] if len(recipes) == 1 else {"stages": recipes}

    def severity(self) -> Severity:
        """Independent shifts, and blurs, add in quadrature."""
        each = [stage.severity() for stage in self.links]
        return Severity(
            math.hypot(*(one.tilt_px for one in each)), math.hypot(*(one.blur_px for one in each))
        )

    def notes(self) -> list[str]:
        return [note for stage in self.links for note in stage.notes()]
