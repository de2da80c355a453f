"""What a camera adds after the atmosphere: noise, sharpening and compression."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from turbgen.errors import TurbgenError
from turbgen.optics import noise, noise_bounds
from turbgen.optics.checks import check_fields
from turbgen.optics.separable import gaussian_blur
from turbgen.optics.shrink import scene_window
from turbgen.simulators.pixels import as_floats, map_planes, planes_of, rounded
from turbgen.simulators.stage import FIRST_RENDERING, Frame, Shot, Stage

SHARPEN_SIGMA_PX = 1.0


@dataclass(frozen=True, kw_only=True)
class Sensor(Stage):
    """Puts back the noise that earlier stages blurred away, or brings it up to a stated level.

    A grey level is one unit of the image's own values, whatever its dtype.

    Parameters
    ----------
    noise_grey
        RMS of the noise that is new in each frame. It is the total: what is left of the source's
        noise counts towards it. By default, the source's own noise is measured and matched.
    netd_k, grey_per_k
        The same as a temperature difference, and the grey levels that one kelvin spans.
    noise_bits
        The bit depth of the frames on which ``noise_grey`` was measured, if it holds only for
        those. Any others keep their own noise.
    fixed_pattern_grey, column_grey
        RMS of an offset for each pixel, and for each column. They come on top, and stay the same
        through a clip.
    sharpen
        Adds this many times the detail finer than a pixel or two, noise included.
    jpeg_quality
        Compresses the result, from 1 (worst) to 100.
    """

    name: ClassVar[str] = "sensor"
    is_atmosphere: ClassVar[bool] = False

    noise_grey: float | None = None
    netd_k: float | None = None
    grey_per_k: float | None = None
    noise_bits: int | None = None
    fixed_pattern_grey: float = 0.0
    column_grey: float = 0.0
    sharpen: float = 0.0
    jpeg_quality: int | None = None

    def __post_init__(self) -> None:
        check_fields(self, fixed_pattern_grey=(0, 1e6), column_grey=(0, 1e6), sharpen=(0, 10))
        optional = {"noise_grey": (0, 1e6), "netd_k": (0, 10), "grey_per_k": (0, 1e6)}
        check_fields(self, **{k: v for k, v in optional.items() if getattr(self, k) is not None})
        if (self.netd_k is None) != (self.grey_per_k is None):
            raise TurbgenError(
                "Give netd_k together with grey_per_k, the grey levels that one kelvin spans."
            )
        if self.netd_k is not None and self.noise_grey is not None:
            raise TurbgenError("Give the noise as noise_grey or as netd_k, not both.")
        if self.noise_bits not in (None, 8, 16):
            raise TurbgenError(f"noise_bits must be 8 or 16, not {self.noise_bits!r}.")
        quality = self.jpeg_quality
        if quality is not None and (type(quality) is not int or not 1 <= quality <= 100):
            raise TurbgenError(
                f"jpeg_quality must be a whole number from 1 to 100, not {quality!r}."
            )

    def stated_grey(self, dtype: np.dtype) -> float | None:
        """The total temporal noise of such frames, or None if it is measured."""
        if self.noise_bits and (dtype.kind, 8 * dtype.itemsize) != ("u", self.noise_bits):
            return None
        if self.netd_k is None or self.grey_per_k is None:
            return self.noise_grey
        return self.netd_k * self.grey_per_k

    def apply(self, pixels: NDArray, shot: Shot) -> Frame:
        return Frame(map_planes(pixels, lambda planes: self._render(planes, shot)))

    def recipe(self) -> dict[str, Any]:
        return {key: value for key, value in super().recipe().items() if value is not None}

    def _render(self, planes: NDArray, shot: Shot) -> NDArray:
        shape = planes.shape[1], planes.shape[2]
        # Drawn first: a still has one stream for both.
        offsets = [
            np.float32(rms) * noise.white_noise(size, shot.clip_rng)
            for rms, size in ((self.fixed_pattern_grey, shape), (self.column_grey, (1, shape[1])))
            if rms
        ]
        planes = sum(offsets, self._with_temporal_noise(planes, shot))
        if self.sharpen:
            soft = np.array([gaussian_blur(plane, SHARPEN_SIGMA_PX) for plane in planes])
            planes = planes + self.sharpen * (planes - soft)
        if self.jpeg_quality:
            planes = _compressed(planes, self.jpeg_quality, shot.source.dtype == np.uint8)
        return planes

    def _with_temporal_noise(self, planes: NDArray, shot: Shot) -> NDArray:
        shape = planes.shape[1], planes.shape[2]
        sources = planes_of(as_floats(shot.source))
        if len(sources) != len(planes):  # A user's stage has split or merged the channels.
            sources = np.broadcast_to(sources[: len(planes)], planes.shape)
        # A camera's noise is mostly shared by the channels, so match brightness and hues apart.
        mixing = noise.cosines(len(planes))
        before, after = _mixed(mixing, sources), _mixed(mixing, planes)
        survey = noise.NoiseSurvey.of(before[0])
        blocks = noise.flat_blocks(survey)
        is_bounded = shot.rendering > FIRST_RENDERING
        had = np.array([noise.spectrum(source, blocks) for source in before])
        share = noise_bounds.share_of_noise(survey, had[0], before[0]) if is_bounded else 1.0
        had *= share
        lacking = partial(
            self._lacking_noise,
            had=had,
            span=float(np.ptp(survey.level)) if len(blocks) else 0.0,
            shot=shot,
        )
        if shot.scale == 1:
            left = share * np.array([noise.spectrum(plane, blocks) for plane in after])
            added = lacking(shape, left)
        else:
            # The margin has no noise at all, and the scene has what shrinking and blur left.
            added = lacking(shape, np.zeros_like(had))
            window = (slice(None), *scene_window(shape, shot.scale))
            scene = np.ascontiguousarray(after[window])
            left = _left_in_shrunken(scene, had, shot.scale)
            added[window] = lacking(scene.shape[1:], left)
        if self.stated_grey(shot.source.dtype) is None and had.any():
            gains = noise.level_gains(survey, blocks)
            if is_bounded:
                local = noise_bounds.local_gains(survey, blocks)
                for each in added:
                    each[:] = noise_bounds.shaped(each, after[0], gains, local, shot.scale)
            else:
                roughness = survey.roughness if shot.scale == 1 else np.ones_like(survey.roughness)
                for each in added:
                    noise.apply_gains(each, after[0], gains, roughness)
        return planes + _mixed(mixing.T, added)

    def _lacking_noise(
        self, shape: tuple[int, int], left: NDArray, had: NDArray, span: float, shot: Shot
    ) -> NDArray:
        """For each plane, from the spectra of the noise that it had, and that is left."""
        # The last rounding brings some noise of its own.
        rounding = noise.ROUNDING_VARIANCE if shot.source.dtype.kind == "u" else 0.0
        if (total := self.stated_grey(shot.source.dtype)) is not None:
            lacking = [max(total**2 - noise.variance(each) - rounding, 0) for each in left]
            levels = noise.coarsened(np.sqrt(lacking))
            added = [rms * noise.white_noise(shape, shot.rng) for rms in levels]
        elif (lost := np.maximum(had - left - rounding, 0)).any():
            corrections = 0
            if shot.rendering > FIRST_RENDERING:
                corrections = noise.CORRECTIONS
                pairs = zip(lost, had, strict=True)
                lost = np.array([noise_bounds.without_texture(*p, rounding, span) for p in pairs])
            filters = [noise.filter_for(each, corrections) for each in lost]
            added = [noise.filtered_noise(shape, taps, shot.rng) for taps in filters]
        else:
            return np.zeros((len(had), *shape), np.float32)
        return added[0][None] if len(added) == 1 else np.array(added)


def _left_in_shrunken(scene: NDArray, had: NDArray, scale: float) -> NDArray:
    """The spectra of the noise in a shrunken scene, whose flat blocks are few and hold texture.

    It is no more than shrinking alone leaves: the source's low frequencies, spread over all.
    """
    lower = np.maximum(np.rint(np.arange(noise.BLOCK) * scale), 1).astype(np.intp)
    most = had[:, lower[:, None], lower] * (scale * scale)
    blocks = noise.flat_blocks(noise.NoiseSurvey.of(scene[0]))
    return np.minimum([noise.spectrum(plane, blocks) for plane in scene], most)


def _mixed(matrix: NDArray, planes: NDArray) -> NDArray:
    """A matrix product over the channels, in an order that no BLAS can change."""
    if len(planes) == 1:
        return np.ascontiguousarray(planes)
    return np.array([sum(map(np.multiply, row, planes)) for row in matrix])


def _compressed(planes: NDArray, quality: int, is_8_bit: bool) -> NDArray:
    """JPEG holds 8 bits, so other frames are stretched over those and back."""
    low, span = (0.0, 255.0) if is_8_bit else (float(planes.min()), float(np.ptp(planes)) or 1.0)
    greys = rounded(((planes - low) * (255 / span)).transpose(1, 2, 0), np.uint8)
    images = [greys] if len(planes) == 3 else np.split(greys, len(planes), axis=2)
    files = [cv2.imencode(".jpg", each, [cv2.IMWRITE_JPEG_QUALITY, quality])[1] for each in images]
    decoded = np.dstack([np.asarray(cv2.imdecode(file, cv2.IMREAD_UNCHANGED)) for file in files])
    return decoded.transpose(2, 0, 1).astype(planes.dtype, order="C") * (span / 255) + low
