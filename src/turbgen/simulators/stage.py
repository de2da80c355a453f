"""What every stage, be it a simulator or another degradation, takes, gives and says of itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from turbgen.errors import TurbgenError
from turbgen.simulators.parameters import build, parameters_of
from turbgen.simulators.pixels import as_floats, rounded
from turbgen.simulators.registry import register

FPS_RANGE = (1e-3, 1e6)
FIRST_RENDERING, LATEST_RENDERING = 1, 2
"""Revisions of the rules for range and the sensor. A set is reproduced by those that made it."""


class Motion(NamedTuple):
    """One stage's ``shift_px`` and ``by_source``, as in :class:`Frame`."""

    shift_px: NDArray[np.float32]
    by_source: bool


@dataclass(frozen=True)
class Frame:
    """One rendered image.

    Attributes
    ----------
    image
        Shape and dtype of the input.
    shift_px
        (2, H, W): how far content moved, down then right. None if nothing moved.
    strength
        The γ or D/r0 that this frame got.
    by_source
        Whether ``shift_px`` is indexed by the pixel that content left, as in the optical
        simulators, or by the one where it arrived, as in the geometric one.
    earlier_motions
        If several stages moved the content, those before the last.
    scale
        How much a `Range` shrank the scene about the frame's middle, before anything moved.
    """

    image: NDArray
    shift_px: NDArray[np.float32] | None = None
    strength: float | None = None
    by_source: bool = False
    earlier_motions: tuple[Motion, ...] = field(default=(), repr=False)
    scale: float = 1.0

    @property
    def motions(self) -> tuple[Motion, ...]:
        """What labels must follow, in order."""
        last = () if self.shift_px is None else (Motion(self.shift_px, self.by_source),)
        return self.earlier_motions + last


@dataclass(frozen=True, kw_only=True)
class Shot:
    """What a stage knows of the frame in hand. A still is a clip of one frame.

    Attributes
    ----------
    source
        The frame before any stage, in its own dtype.
    rng
        This stage's random stream for this frame.
    clip_rng
        Its stream for the clip, which starts alike for each of the clip's frames.
    number
        The frame's number in its clip, or 0 if the source gives none.
    scale
        How much the scene has shrunk since ``source``, as in :class:`Frame`.
    exact
        Whether the pixels must be the same on every machine, as in a set. If not, a stage may
        work in single precision.
    rendering
        The rules to follow. Only a stored manifest asks for earlier ones.
    """

    source: NDArray
    rng: np.random.Generator
    clip_rng: np.random.Generator
    number: int = 0
    scale: float = 1.0
    exact: bool = True
    rendering: int = LATEST_RENDERING


@dataclass(frozen=True)
class Severity:
    """Rendered motion as RMS per axis, and blur as the σ of a Gaussian that is as soft."""

    tilt_px: float = 0.0
    blur_px: float = 0.0


class Stage(ABC):
    """A frozen dataclass of parameters that degrades frames. docs/stages.md shows how to add one.

    A subclass that sets ``name`` can be named in options, recipes and manifests.
    """

    if TYPE_CHECKING:

        @property
        def name(self) -> str: ...

        @property
        def revision(self) -> int: ...

        @property
        def strength(self) -> float: ...

        @property
        def fps(self) -> float | None: ...

    else:
        revision = 1
        """Raised whenever the same recipe and seed would give other pixels."""
        strength = 1.0
        """What ladders and curricula vary: γ if geometric, D/r0 if optical."""
        fps = None
        """Frames a second, if the stage changes smoothly through a clip. None for stills."""

    strength_name: ClassVar[str] = "strength"
    is_atmosphere: ClassVar[bool] = True
    """False for what stands before or after the air in a chain, and has no strength."""

    def __init_subclass__(cls) -> None:
        if isinstance(name := vars(cls).get("name"), str):
            register(name, cls)

    @abstractmethod
    def apply(self, pixels: NDArray, shot: Shot) -> Frame:
        """Degrade float ``pixels``, (H, W) or (H, W, C), without rounding or changing them."""

    def __call__(self, image: NDArray, rng: np.random.Generator, *, exact: bool = True) -> Frame:
        """Render a still, of any dtype that frames come in. ``exact`` is as in :class:`Shot`."""
        spawned = [rng, *rng.spawn(count)] if (count := len(self.stages) - 1) else [rng]
        streams = (spawned[place] for place in self._places)

        def shot_for(_: Stage) -> Shot:
            return Shot(source=image, rng=(stream := next(streams)), clip_rng=stream, exact=exact)

        frame = self.run(as_floats(image), shot_for)
        return replace(frame, image=rounded(frame.image, image.dtype))

    def film(
        self,
        images: Iterable[NDArray],
        rng: np.random.Generator,
        first: int = 0,
        *,
        exact: bool = True,
    ) -> Iterator[Frame]:
        """Render the consecutive frames of one clip, from frame number ``first``."""
        seed = int(rng.integers(2**63))

        def render(number: int, image: NDArray) -> Frame:
            places = (place + 1 for place in self._places)

            def shot_for(_: Stage) -> Shot:
                clip = [seed, next(places)]
                own, shared = map(np.random.default_rng, ([*clip, number + 1], clip))
                return Shot(source=image, rng=own, clip_rng=shared, number=number, exact=exact)

            frame = self.run(as_floats(image), shot_for)
            return replace(frame, image=rounded(frame.image, image.dtype))

        return (render(number, image) for number, image in enumerate(images, first))

    def filmed_at(self, fps: float | None) -> Self:
        """The same stage for video at ``fps`` frames a second, or with None for stills."""
        return self

    @property
    def stages(self) -> tuple["Stage", ...]:
        """Itself, unless it is a chain."""
        return (self,)

    @property
    def main(self) -> "Stage":
        """The stage that gives a chain its strength and its sets their name: the air's."""
        return next((stage for stage in self.stages if stage.is_atmosphere), self.stages[0])

    def with_main(self, main: "Stage") -> "Stage":
        return main

    @property
    def _places(self) -> list[int]:
        """Counted from the main stage, so that a stage put before it changes no one's draws."""
        first, count = self.stages.index(self.main), len(self.stages)
        return [(index - first) % count for index in range(count)]

    def run(self, pixels: NDArray, shot_for: Callable[["Stage"], Shot]) -> Frame:
        """Pass float ``pixels`` through each of ``stages``. ``main`` gives the strength."""
        motions: list[Motion] = []
        strengths, scale = [], 1.0
        for stage in self.stages:
            shot = shot_for(stage)
            shot = shot if scale == 1 else replace(shot, scale=shot.scale * scale)
            frame = stage.apply(pixels, shot)
            _check_result(stage, frame, pixels.shape)
            if frame.scale != 1 and motions:
                raise TurbgenError("The range stage must come before the atmosphere in a chain.")
            scale *= frame.scale
            # A user's stage may hand on whole numbers.
            is_float = frame.image.dtype in (np.float32, np.float64)
            pixels = frame.image if is_float else frame.image.astype(np.float32)
            motions += frame.motions
            strengths.append(stage.strength if frame.strength is None else frame.strength)
        shift_px, by_source = motions.pop() if motions else (None, False)
        strength = strengths[self._places.index(0)]
        return Frame(pixels, shift_px, strength, by_source, tuple(motions), scale)

    def with_strength(self, strength: float) -> "Stage":
        if "strength" not in (values := parameters_of(self)):
            raise TurbgenError(f"The stage {self.name} has no parameter called strength to vary.")
        return self.from_parameters(values | {"strength": strength})

    def recipe(self) -> dict[str, Any]:
        """Its name and every parameter, as JSON values."""
        return {"name": self.name, **parameters_of(self)}

    @classmethod
    def from_parameters(cls, values: dict[str, Any]) -> Self:
        """The inverse of ``recipe``, less the name."""
        return build(cls, values)

    def severity(self) -> Severity:
        return Severity()

    def notes(self) -> list[str]:
        """What a user should know before trusting the frames."""
        return []


def _check_result(stage: Stage, frame: Frame, shape: tuple[int, ...]) -> None:
    if not isinstance(frame, Frame) or np.shape(frame.image) != shape:
        raise TurbgenError(f"The stage {stage.name} must return a Frame of shape {shape}.")
    if frame.shift_px is not None and frame.shift_px.shape != (2, *shape[:2]):
        raise TurbgenError(f"The stage {stage.name} must give shifts of shape {(2, *shape[:2])}.")
