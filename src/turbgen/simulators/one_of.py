"""A mixture: one of several stages for each frame."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar, Self

from numpy.typing import NDArray

from turbgen.errors import TurbgenError
from turbgen.optics.checks import check_fields, checked
from turbgen.simulators.stage import FPS_RANGE, Frame, Severity, Shot, Stage
from turbgen.simulators.strength_range import StrengthRange

CLEAN_RECIPE = {"name": "clean"}
MOST_OPTIONS = 256


@dataclass(frozen=True)
class OneOf(Stage):
    """Draws one of ``options`` for each still, or for each clip.

    Parameters
    ----------
    options
        Stages or chains. None leaves the frame clean.
    weights
        How often each is drawn, in any unit. Equal by default.
    strength
        Multiplies the strength of every option. A frame reports that of the one it drew.
    fps
        Frames a second of video, where a whole clip gets one option. By default the options' own.
        With None each frame draws anew, even if the source cut it from a video.
    """

    name: ClassVar[str] = "one-of"

    options: Sequence[Stage | None]
    weights: Sequence[float] = ()
    _: KW_ONLY
    strength: float = 1.0
    fps: float | None = None

    def __post_init__(self) -> None:
        options = self.options
        if not isinstance(options, Sequence) or not all(
            option is None or isinstance(option, Stage) for option in options
        ):
            raise TurbgenError(f"options must be a list of stages, not {options!r}.")
        if not 1 <= len(options) <= MOST_OPTIONS:
            raise TurbgenError(f"OneOf takes 1 to {MOST_OPTIONS} options, not {len(options)}.")
        if not isinstance(self.weights, Sequence) or len(self.weights) not in (0, len(options)):
            raise TurbgenError(
                f"Give a weight for each of the {len(options)} options, not {self.weights!r}."
            )
        weights = [checked("A weight", each, 0, 1e9) for each in self.weights or [1] * len(options)]
        if not any(weights):
            raise TurbgenError("At least one weight must be above zero.")
        object.__setattr__(self, "options", tuple(options))
        object.__setattr__(self, "weights", tuple(weights))
        check_fields(self, strength=(0, 1e3))
        if self.fps is None:
            rates = (stage.fps for option in options if option for stage in option.stages)
            object.__setattr__(self, "fps", next(filter(None, rates), None))
        else:
            check_fields(self, fps=FPS_RANGE)
        _ = self._scaled  # An option that refuses its strength must do so now, not when drawn.

    @cached_property
    def _scaled(self) -> list[Stage | None]:
        return [
            scaled(option, self.strength) if option and self.strength else None
            for option in self.options
        ]

    @property
    def revision(self) -> int:
        """Rises whenever that of any option does."""
        return 1 + sum(option.revision - 1 for option in self.options if option)

    def apply(self, pixels: NDArray, shot: Shot) -> Frame:
        *bounds, total = accumulate(self.weights)
        rng = shot.clip_rng if self.fps else shot.rng
        option = self._scaled[bisect_right(bounds, total * rng.random())]
        return option.run(pixels, lambda _: shot) if option else Frame(pixels, strength=0.0)

    def with_strength(self, strength: float) -> "OneOf":
        return replace(self, strength=strength)

    def filmed_at(self, fps: float | None) -> Self:
        options = [each and each.filmed_at(fps) for each in self.options]
        return replace(self, options=options, fps=fps)

    def recipe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "options": [each.recipe() if each else dict(CLEAN_RECIPE) for each in self.options],
            "weights": list(self.weights),
            "strength": self.strength,
        } | ({"fps": self.fps} if self.fps else {})

    def severity(self) -> Severity:
        """The RMS over frames."""
        tilt = blur = 0.0
        for option, weight in zip(self._scaled, self.weights, strict=True):
            severity = option.severity() if option else Severity()
            tilt += weight * severity.tilt_px**2
            blur += weight * severity.blur_px**2
        return Severity(*(math.sqrt(each / sum(self.weights)) for each in (tilt, blur)))

    def notes(self) -> list[str]:
        notes = [note for option in self._scaled if option for note in option.notes()]
        return list(dict.fromkeys(notes))


def scaled(stage: Stage, factor: float) -> Stage:
    """``stage`` at ``factor`` times its strength. A range stays a range."""
    if factor == 1:
        return stage
    if isinstance(main := stage.main, StrengthRange):
        return stage.with_main(replace(main, low=factor * main.low, high=factor * main.high))
    return stage.with_strength(factor * main.strength)
