"""The training-time transform: fresh turbulence for every sample."""

import random
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict, dataclass
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from turbgen.augment.curriculum import Curriculum
from turbgen.augment.draw import Draw, check_seed_part, next_draw
from turbgen.errors import TurbgenError
from turbgen.labels.follow import follow_boxes, follow_mask, follow_points
from turbgen.labels.shrink import shrink_mask, shrink_points
from turbgen.simulators import Frame, Stage, StrengthRange, simulator_from_recipe
from turbgen.simulators.stage import Motion


@dataclass(frozen=True)
class Distorted:
    """A transformed image, and the means to bring its labels along."""

    image: NDArray[Any]
    strength: float = 0.0
    """The γ or D/r0 that it got; 0 if it was left clean."""
    followed: Frame | None = None
    """The frame whose shifts labels follow, or None if they stay put."""

    def boxes(self, xyxy_px: ArrayLike) -> NDArray[Any]:
        """Boxes, (N, 4) as left, top, right, bottom, for the transformed image."""
        boxes = self._shrunken(xyxy_px)
        for motion in self._motions:
            boxes = follow_boxes(boxes, motion.shift_px)
        return boxes

    def points(self, xy_px: ArrayLike) -> NDArray[Any]:
        """Keypoints or vertices, (..., 2) as column then row, for the transformed image."""
        points = self._shrunken(xy_px)
        for motion in self._motions:
            points = follow_points(points, *motion).reshape(points.shape)
        return points

    def mask(self, mask: NDArray[Any]) -> NDArray[Any]:
        """A mask or label map, (H, W, ...), for the transformed image."""
        if self.followed is not None and self.followed.scale != 1:
            mask = shrink_mask(mask, self.followed.scale)
        for motion in self._motions:
            mask = follow_mask(mask, *motion)
        return mask

    def _shrunken(self, xy_px: ArrayLike) -> NDArray[Any]:
        if self.followed is None or self.followed.scale == 1:
            return np.asarray(xy_px)
        return shrink_points(np.asarray(xy_px), self.followed.scale, self.image.shape)

    @property
    def _motions(self) -> tuple[Motion, ...]:
        return () if self.followed is None else self.followed.motions


@dataclass(frozen=True)
class Turbulence:
    """Passes an image through ``simulator`` with probability ``p``.

    Parameters
    ----------
    strength
        γ or D/r0: a number, a (low, high) range to draw from uniformly, or None for the
        simulator's own. A strength of 0 leaves the image clean.
    curriculum
        Scales that strength as training goes on.
    boxes
        Whether labels ``"follow"`` the content, or ``"keep"`` their places as in the study.
        They shrink with a `Range` either way.
    """

    simulator: Stage
    _: KW_ONLY
    p: float = 1.0
    strength: float | tuple[float, float] | None = None
    curriculum: Curriculum | None = None
    boxes: Literal["keep", "follow"] = "follow"
    seed: int = 0

    def __post_init__(self) -> None:
        check_seed_part("seed", self.seed)
        if not isinstance(self.simulator, Stage):
            raise TurbgenError(
                f"Turbulence needs a simulator, such as Geometric(), not {self.simulator!r}."
            )
        if not 0 <= self.p <= 1:
            raise TurbgenError(f"p is a probability, from 0 to 1, not {self.p}.")
        if self.boxes not in ("keep", "follow"):
            raise TurbgenError(f'boxes must be "keep" or "follow", not {self.boxes!r}.')
        simulator, low, high = self._range()
        if not 0 <= low <= high:
            raise TurbgenError(
                f"strength must be 0 or more, and a range must be (low, high), not {self.strength}."
            )
        # A strength that the simulator refuses must stop the run now, not hours into it.
        peak = high * (max(self.curriculum.start, self.curriculum.end) if self.curriculum else 1)
        if peak:
            for note in _at(simulator, peak).notes():
                warnings.warn(note, stacklevel=3)

    def __call__(self, image: NDArray[Any], draw: Draw | None = None) -> Distorted:
        """Transform ``image``, (H, W) or (H, W, C), at the resolution that it was taken at.

        Without ``draw``, it takes the active one (see `SeededDataset`), or failing that a random
        one from Python's `random`, which a DataLoader seeds differently in each worker.
        """
        draw = draw or next_draw() or Draw(sample=random.getrandbits(64))
        simulator, low, high = self._range()
        scale = self._scale(draw)
        rng = draw.rng(self.seed)
        chance, share = rng.random(2).tolist()
        strength = scale * min(low + (high - low) * share, high)
        if chance >= self.p or strength == 0:
            return Distorted(image)
        frame = _at(simulator, strength)(image, rng, exact=False)
        followed: Frame | None = frame
        if self.boxes == "keep":
            followed = None if frame.scale == 1 else Frame(frame.image, scale=frame.scale)
        return Distorted(frame.image, frame.strength or 0.0, followed)

    def recipe(self) -> dict[str, Any]:
        """Everything but the seed, fit for JSON. `from_recipe` inverts it."""
        return {
            "simulator": self.simulator.recipe(),
            "p": self.p,
            "strength": np.asarray(self.strength).tolist(),
            "curriculum": asdict(self.curriculum) if self.curriculum else None,
            "boxes": self.boxes,
        }

    @classmethod
    def from_recipe(
        cls, recipe: Mapping[str, Any], *, seed: int = 0, p2s_model: bytes | None = None
    ) -> "Turbulence":
        """``p2s_model`` is the bytes of the file from ``fit-p2s``, if the recipe names one."""
        try:
            fields = msgspec.convert(recipe, _Recipe)
        except msgspec.ValidationError as error:
            raise TurbgenError(f"This is not a recipe for Turbulence: {error}.") from error
        curriculum = fields.curriculum
        return cls(
            simulator_from_recipe(fields.simulator, p2s_model),
            p=fields.p,
            strength=fields.strength,
            curriculum=None if curriculum is None else Curriculum(**curriculum),
            boxes=fields.boxes,
            seed=seed,
        )

    def _range(self) -> tuple[Stage, float, float]:
        simulator = self.simulator
        if isinstance(main := simulator.main, StrengthRange):
            low, high = main.low, main.high
            simulator = simulator.with_strength(high)
        else:
            low = high = simulator.strength
        match self.strength:
            case None:
                return simulator, low, high
            case (low, high):
                return simulator, float(low), float(high)
            case int() | float() | np.number():
                return simulator, float(self.strength), float(self.strength)
        raise TurbgenError(f"strength must be a number or (low, high), not {self.strength!r}.")

    def _scale(self, draw: Draw) -> float:
        if self.curriculum is None:
            return 1.0
        if draw.progress is None:
            raise TurbgenError(
                "A curriculum must know how far training has come. Wrap the dataset in "
                "SeededDataset(dataset, seed=..., epochs=...), or pass Draw(..., progress=...)."
            )
        return self.curriculum.scale(draw.progress)


def _at(simulator: Stage, strength: float) -> Stage:
    return simulator if strength == simulator.strength else simulator.with_strength(strength)


class _Recipe(msgspec.Struct, forbid_unknown_fields=True):
    simulator: dict[str, Any]
    p: float = 1.0
    strength: float | tuple[float, float] | None = None
    curriculum: dict[Literal["start", "end", "ramp"], float] | None = None
    boxes: Literal["keep", "follow"] = "follow"
