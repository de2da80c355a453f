"""Named chains: the benchmark's camera, and the recommended training mixture with its control."""

from dataclasses import dataclass, fields

from turbgen.errors import TurbgenError
from turbgen.optics.cameras import CAMERAS
from turbgen.optics.limits import MOST_D_OVER_R0
from turbgen.simulators.blur import Blur
from turbgen.simulators.chain import Chain
from turbgen.simulators.geometric import Geometric
from turbgen.simulators.one_of import OneOf, scaled
from turbgen.simulators.optical import OpticalSimulator
from turbgen.simulators.p2s import P2S
from turbgen.simulators.sensor import Sensor
from turbgen.simulators.stage import Stage
from turbgen.simulators.strength_range import StrengthRange
from turbgen.simulators.zernike import Zernike

# Stated as D/r0: from the preset's Cn², every command would wait for SciPy to load.
_MWIR = P2S(CAMERAS["long-range-mwir"].with_strength(3))
CAMERA_TEST = Chain([_MWIR, Sensor()])


@dataclass(frozen=True, kw_only=True)
class TrainingMix:
    """Every number of the recommended recipe. The five shares are relative.

    They were chosen on validation frames: see docs/results.md.
    """

    clean_share: float = 0.2
    geometric_share: float = 0.25
    long_lens_share: float = 0.2
    """The long-range MWIR camera, whose pixels move together and blur widely."""
    short_lens_share: float = 0.25
    """The study's Table 3, whose pixels each move on their own."""
    blur_share: float = 0.1
    gamma: tuple[float, float] = (25, 150)
    d_over_r0: tuple[float, ...] = (0.75, 1.5, 2.25, 3)
    """Steps, not a range: each strength's set-up is then made once."""
    short_lens_d_over_r0: tuple[float, ...] = (0.75, 1.5, 2.25)
    camera_multiples: tuple[float, ...] = (0.4, 0.7, 1, 1.3, 1.6)
    """Of a given camera's strength."""
    blur_px: tuple[float, float] = (0.3, 2.6)
    sensor_share: float = 0.3
    """Of the frames. The rest stay smooth, as from a camera that denoises."""
    average_with_start: float = 0.2
    """The starting weights' share of the final model."""

    def stage(self, camera: Stage | None = None) -> Chain:
        """The mixture, then the sensor. A ``camera`` replaces both lenses, and all but the air."""
        geometric: Stage = _ranged(Geometric(), self.gamma)
        blur: Stage = _ranged(Blur(), self.blur_px)
        long_lens: list[Stage] = [_MWIR.with_strength(each) for each in self.d_over_r0]
        short_lens: list[Stage] = [P2S().with_strength(each) for each in self.short_lens_d_over_r0]
        lenses = [(long_lens, self.long_lens_share), (short_lens, self.short_lens_share)]
        if camera is not None:
            if not isinstance(camera, Stage) or not camera.main.is_atmosphere:
                raise TurbgenError(f"A camera needs a simulator, such as P2S: {camera!r}.")
            main = camera.main
            middle = sum(self.d_over_r0) / len(self.d_over_r0)
            theirs, ours = main.severity(), _MWIR.with_strength(middle).severity()
            geometric = scaled(geometric, theirs.tilt_px / ours.tilt_px)
            blur = scaled(blur, theirs.blur_px / ours.blur_px)
            own_lens = [_renderable(main, each) for each in self.camera_multiples]
            lenses = [(own_lens, self._optical_share)]
        options = [None, geometric, blur]
        shares = [self.clean_share, self.geometric_share, self.blur_share]
        for steps, share in lenses:
            options += steps
            shares += [share / len(steps)] * len(steps)
        mixture = OneOf(options, shares)
        return Chain([camera.with_main(mixture)] if camera else [mixture, self._sensor])

    def blur_control(self) -> Chain:
        """Blur alone, with the same share of clean frames and the same sensor."""
        degraded = self.geometric_share + self._optical_share + self.blur_share
        blur = _ranged(Blur(), self.blur_px)
        return Chain([OneOf([None, blur], [self.clean_share, degraded]), self._sensor])

    @property
    def _optical_share(self) -> float:
        return self.long_lens_share + self.short_lens_share

    @property
    def _sensor(self) -> Stage:
        return OneOf([None, Sensor()], [1 - self.sensor_share, self.sensor_share])


def _renderable(air: Stage, factor: float) -> Stage:
    """At ``factor`` times its strength: by Zernike beyond P2S's fit, and at most what that can."""
    if isinstance(air, StrengthRange) and isinstance(air.simulator, OpticalSimulator):
        top = _renderable(air.simulator, factor)
        return StrengthRange(
            simulator=top, low=min(factor * air.low, top.strength), high=top.strength
        )
    if not isinstance(air, OpticalSimulator):
        return scaled(air, factor)
    strength = min(float(f"{factor * air.strength:.9g}"), MOST_D_OVER_R0)
    if isinstance(air, P2S) and strength > air.fitted.d_over_r0:
        air = Zernike(**{each.name: getattr(air, each.name) for each in fields(Zernike)})
    return air.with_strength(strength)


def _ranged(simulator: Stage, span: tuple[float, float]) -> StrengthRange:
    return StrengthRange(simulator=simulator, low=span[0], high=span[1])


RECOMMENDED_MIX = TrainingMix()
RECOMMENDED = RECOMMENDED_MIX.stage()
BLUR_CONTROL = RECOMMENDED_MIX.blur_control()
