"""The same scene from farther away: smaller, and paler."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from turbgen.errors import TurbgenError
from turbgen.optics.checks import check_fields, checked
from turbgen.optics.shrink import shrunken
from turbgen.optics.system import Optics
from turbgen.simulators.chain import Chain
from turbgen.simulators.one_of import OneOf
from turbgen.simulators.optical import OpticalSimulator
from turbgen.simulators.pixels import map_planes
from turbgen.simulators.stage import FIRST_RENDERING, Frame, Shot, Stage
from turbgen.simulators.strength_range import StrengthRange

MOST_TIMES_FARTHER = 1000


@dataclass(frozen=True, kw_only=True)
class Range(Stage):
    """Shrinks the scene about the frame's middle, and lowers its contrast. It comes first.

    Parameters
    ----------
    source_range_m
        The range at which this camera would see targets at the size that they have in the source.
    range_m
        The range to show them at, which cannot be shorter.
    extinction_per_km
        Contrast falls by e to the power of this, for each kilometre of haze.
    source_haze_m
        The length of such haze that the source was taken through. By default ``source_range_m``.
        If another camera took the source from close by, it is 0.
    path_grey
        The brightness of the air itself, which the scene fades to. By default, the frame's mean.
    """

    name: ClassVar[str] = "range"
    is_atmosphere: ClassVar[bool] = False

    source_range_m: float
    range_m: float
    extinction_per_km: float = 0.0
    source_haze_m: float | None = None
    path_grey: float | None = None

    def __post_init__(self) -> None:
        check_fields(
            self, source_range_m=(1e-3, 1e6), range_m=(1e-3, 1e6), extinction_per_km=(0, 1e3)
        )
        if self.path_grey is not None:
            check_fields(self, path_grey=(-1e9, 1e9))
        if self.range_m < self.source_range_m:
            raise TurbgenError(
                f"The range, {self.range_m:g} m, is shorter than the source's, "
                f"{self.source_range_m:g} m, and the source holds no detail to enlarge. "
                f"Choose a range of {self.source_range_m:g} m or more."
            )
        if self.source_haze_m is not None:
            check_fields(self, source_haze_m=(0, self.range_m))
        if self.range_m > MOST_TIMES_FARTHER * self.source_range_m:
            raise TurbgenError(
                f"The range, {self.range_m:g} m, is over {MOST_TIMES_FARTHER} times the source's, "
                f"{self.source_range_m:g} m. Check that both are in metres."
            )

    @property
    def scale(self) -> float:
        return self.source_range_m / self.range_m

    @property
    def transmission(self) -> float:
        """The share of the source's contrast that is left, by the Beer-Lambert law."""
        held_m = self.source_range_m if self.source_haze_m is None else self.source_haze_m
        return math.exp(-self.extinction_per_km * (self.range_m - held_m) / 1000)

    def apply(self, pixels: NDArray, shot: Shot) -> Frame:
        rendered = map_planes(pixels, lambda planes: [self._render(each, shot) for each in planes])
        return Frame(rendered, scale=self.scale)

    def recipe(self) -> dict[str, Any]:
        return {key: value for key, value in super().recipe().items() if value is not None}

    def _render(self, plane: NDArray, shot: Shot) -> NDArray:
        if self.transmission < 1:
            air = _mean(plane) if self.path_grey is None else self.path_grey
            plane = plane * self.transmission + air * (1 - self.transmission)
        if self.scale == 1:
            return plane
        return shrunken(plane, self.scale, ends_objects=shot.rendering > FIRST_RENDERING)


def at_range(
    simulator: Stage,
    range_m: float,
    *,
    source_range_m: float | None = None,
    extinction_per_km: float | None = None,
    source_haze_m: float | None = None,
    cn2: float | None = None,
) -> Stage:
    """``simulator``, which may be a chain, with its optics and its `Range` moved to ``range_m``.

    Unless ``cn2`` is given the air stays the same, so D/r0 grows with range. A chain gains a
    `Range` if ``source_range_m`` is given. With neither, targets keep their size.
    """
    given = {"source_range_m": source_range_m, "extinction_per_km": extinction_per_km}
    given["source_haze_m"] = source_haze_m
    changes = {key: value for key, value in given.items() if value is not None}
    stages = [_moved(stage, range_m, cn2) for stage in simulator.stages]
    if cn2 is not None and optics_of(simulator) is None:
        raise TurbgenError(f"{simulator.name} has no optics, so Cn² means nothing to it.")
    if isinstance(first := stages[0], Range):
        stages[0] = replace(first, range_m=range_m, **changes)
    elif source_range_m is not None:
        stages.insert(0, Range(range_m=range_m, **changes))
    elif changes:
        raise TurbgenError("Extinction needs the range at which the source was taken.")
    return Chain(stages) if len(stages) > 1 else stages[0]


def source_range_from_m_per_px(m_per_px: float, simulator: Stage) -> float:
    """The range at which one of the camera's pixels spans ``m_per_px`` on the target."""
    if (optics := optics_of(simulator)) is None:
        raise TurbgenError(
            f"Metres per pixel need one camera's pixel angle, and {simulator.name} has none. "
            "Give the source's range instead."
        )
    return float(f"{checked('m_per_px', m_per_px, 1e-9, 1e6) / optics.pixel_angle_rad:.9g}")


def optics_of(simulator: Stage) -> Optics | None:
    """The camera of the main stage, if it has one."""
    main = simulator.main
    main = main.simulator if isinstance(main, StrengthRange) else main
    return main.optics if isinstance(main, OpticalSimulator) else None


def _moved(stage: Stage, range_m: float, cn2: float | None) -> Stage:
    if isinstance(stage, OneOf):
        options = [option and at_range(option, range_m) for option in stage.options]
        return replace(stage, options=options)
    if isinstance(stage, StrengthRange) and optics_of(stage):
        top = _moved(stage.simulator, range_m, cn2)
        if cn2 is not None or not stage.high:
            return top
        low = top.strength * (stage.low / stage.high)
        return StrengthRange(simulator=top, low=low, high=top.strength)
    if not isinstance(stage, OpticalSimulator):
        return stage
    optics = stage.optics
    if cn2 is not None:
        optics = replace(optics, cn2=cn2, r0_m=None, d_over_r0=None, profile=None)
    elif optics.cn2 is None:
        # In the same air, r0 goes as the range to the power of -3/5.
        growth = (checked("range_m", range_m, 1e-3, 1e6) / optics.range_m) ** (3 / 5)
        optics = optics.with_strength(float(f"{optics.strength * growth:.9g}"))
    return replace(stage, optics=replace(optics, range_m=range_m))


def _mean(plane: NDArray) -> float:
    """Row by row, in an order that no vector width can change."""
    return math.fsum(np.ascontiguousarray(plane).sum(axis=0, dtype=np.float64)) / plane.size
