"""Films a clip's own scene through a simulator, and measures that as the clip was measured."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat

import cv2
import numpy as np
from numpy.typing import NDArray

from turbgen.calibration.flow import windowed
from turbgen.calibration.statistics import LocalMotion
from turbgen.calibration.steadying import sample_of
from turbgen.calibration.tracks import Tracks, at_points, track
from turbgen.simulators import Frame, Stage
from turbgen.simulators.pixels import rounded

_MOST_SHARPENING = 4.0
_BANDS = 24


@dataclass(frozen=True)
class Replay:
    """``rendered`` is the motion that the simulator made, as a perfect tracker would give it."""

    frames: list[NDArray]
    measured: LocalMotion
    rendered: LocalMotion


def replay(air: Stage, frames: list[NDArray], like: Tracks, count: int, seed: int) -> Replay:
    """``count`` frames like ``frames``, whose tracks are ``like``."""
    rng = np.random.default_rng(seed)

    def film(scene: NDArray, count: int) -> Iterator[Frame]:
        # Not by the sensor stage, which would count the scene's fixed grain towards the noise.
        for frame in air.film(repeat(scene, count), rng):
            noise = like.noise.grey * rng.standard_normal(scene.shape, np.float32)
            yield replace(frame, image=rounded(frame.image + noise, frames[0].dtype))

    real = [frames[number] for number in sample_of(len(frames))[2::4]]
    scene = _sharpened(like.scene, real, [frame.image for frame in film(like.scene, 2)])
    images, shift_px = [], np.zeros((count, *like.points.shape), np.float32)
    for number, frame in enumerate(film(scene, count)):
        images.append(frame.image)
        if frame.shift_px is not None:
            shift_px[number] = [at_points(windowed(axis)) for axis in frame.shift_px]
    tracks = track(images, like)
    measured = LocalMotion.of(tracks.shift_px, tracks.valid)
    rendered = LocalMotion.of(shift_px, np.broadcast_to(like.points, shift_px.shape))
    return Replay(images, measured, rendered)


def _sharpened(scene: NDArray, real: list[NDArray], trial: list[NDArray]) -> NDArray:
    """The scene is blurred already. This gives back the detail that ``trial`` lacks."""
    rows, columns = (np.arange(size) / size for size in scene.shape)
    band = np.hypot(rows[:, None], columns) * _BANDS
    nearest = band.round().astype(int).ravel()

    def power(images: list[NDArray]) -> NDArray:
        squares = (np.square(cv2.dct(image.astype(np.float32))).ravel() for image in images)
        return np.median([np.bincount(nearest, each) for each in squares], axis=0) + 1e-20

    gains = np.sqrt(power(real) / power(trial)).clip(1, _MOST_SHARPENING)
    gains[0] = 1
    gain = np.interp(band, np.arange(len(gains)), gains).astype(np.float32)
    return cv2.idct(cv2.dct(scene) * gain)
