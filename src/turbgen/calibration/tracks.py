"""The motion of a grid of points through a clip, and which of it can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter, minimum_filter, uniform_filter

from turbgen.calibration.flow import CELL_PX, Matcher, typical, windowed
from turbgen.calibration.noise_level import NoiseLevel, noise_level
from turbgen.calibration.steadying import camera_path, moved_back, offsets_from, sample_of
from turbgen.errors import TurbgenError

SPACING_PX = 2 * CELL_PX
_FEWEST_POINTS = 60
_BORDER_PX = 10
# A codec smooths the noise away, and with it the motion of detail that is as faint as this.
_CODEC_ERROR_GREY = 2.0
# A window whose mismatch is this many times the usual shows something other than the scene.
_INTRUDER = 8


@dataclass(frozen=True)
class Tracks:
    """Points stand ``SPACING_PX`` apart.

    Attributes
    ----------
    shift_px, valid
        (frames, 2, rows, columns): down, then right, with the camera's own motion.
    points
        (2, rows, columns): where the scene has the detail to show motion down, and right.
    scene
        The picture with the motion taken out.
    """

    shift_px: NDArray[np.float32]
    valid: NDArray[np.bool_]
    points: NDArray[np.bool_]
    scene: NDArray[np.float32]
    noise: NoiseLevel


def at_points(cells: NDArray) -> NDArray:
    return cells[..., ::2, ::2]


def track(frames: Sequence[NDArray], like: Tracks | None = None) -> Tracks:
    """Follow grey frames; those of a simulation at the points of the clip that it is ``like``."""
    if like is None:
        offsets, found = camera_path(frames)
    else:
        offsets, found = offsets_from(like.scene, frames)[0], np.ones(len(frames), bool)
    numbers = np.flatnonzero(found)[sample_of(found.sum())]
    sample = [moved_back(frames[number], offsets[number]) for number in numbers]
    noise = noise_level(sample)
    scene = typical(list(map(Matcher(typical(sample)).straightened, sample)))
    matcher = Matcher(scene)
    contrast = at_points(matcher.contrast)
    shift_px = np.empty((len(frames), 2, *contrast.shape), np.float32)
    mismatch = np.empty((len(frames), *contrast.shape), np.float32)
    for number, (frame, offset) in enumerate(zip(frames, offsets, strict=True)):
        shift_px[number], mismatch[number] = map(at_points, matcher(moved_back(frame, offset)))
    shift_px += offsets[..., None, None]

    if like is None:
        free = _inside(scene.shape, offsets) & ~_near_overlays(
            [frames[n] for n in numbers], offsets
        )
        hidden_grey = _CODEC_ERROR_GREY if frames[0].dtype == np.uint8 else 0
        points = _detailed(matcher, max(noise.grey, hidden_grey), free)
    else:
        points = like.points
    _check_enough(points)
    clear = found[:, None, None] & ~_intruded(mismatch, contrast, points[0] | points[1])
    points = points & (clear.mean(axis=0) > 0.7)
    _check_enough(points)
    valid = clear[:, None] & points
    # Such a frame is out of focus, or badly compressed.
    valid[valid.sum(axis=(1, 2, 3)) < points.sum() / 2] = False
    return Tracks(shift_px, valid, points, scene, noise)


def _check_enough(points: NDArray) -> None:
    if (count := points.any(axis=0).sum()) < _FEWEST_POINTS:
        raise TurbgenError(
            f"The clip has too little still detail to measure motion by: {count} usable points, "
            f"where {_FEWEST_POINTS} are needed. Film a scene with more edges or texture, or "
            "choose another --region."
        )


def _inside(shape: tuple[int, ...], offsets: NDArray) -> NDArray:
    margins = np.abs(offsets).max(axis=0) + _BORDER_PX
    places = [np.arange(CELL_PX // 2, side, SPACING_PX) for side in shape]
    rows, columns = (
        np.minimum(place, side - place) >= margin
        for place, side, margin in zip(places, shape, margins, strict=True)
    )
    return rows[:, None] & columns


def _detailed(matcher: Matcher, noise_grey: float, free: NDArray) -> NDArray:
    information, contrast = at_points(matcher.information), at_points(matcher.contrast)
    if not free.any():
        return np.zeros(information.shape, bool)
    # Noise then errs by under 0.15 px. Of what is left, the strongest is the surest.
    least = max(0.3 * noise_grey**2, np.quantile(information[:, free], 0.6), 1e-12)
    return free & (information > least) & (information > 0.2 * contrast)


def _near_overlays(frames: Sequence[NDArray], offsets: NDArray) -> NDArray:
    """Captions, cross-hairs and borders have sharp edges that flicker far less than the scene's."""
    middle = typical(frames)
    flicker = typical([np.abs(frame - middle) for frame in frames])
    step = np.maximum(maximum_filter(middle, 3) - middle, middle - minimum_filter(middle, 3))
    edges = step > np.quantile(step, 0.7)
    usual = np.median(flicker[edges] / step[edges]) if edges.any() else 0.0
    # Where the air hardly moves, a still edge is no sign of an overlay.
    still = (step > np.quantile(step, 0.9)) & (flicker < 0.15 * usual * step) & (usual > 0.04)
    # A stray pixel is chance; a stroke fills some of its surroundings.
    strokes = uniform_filter(still.astype(np.float32), 5) > 0.18
    reach = 2 * np.abs(offsets).max(axis=0) + 1
    return at_points(windowed(maximum_filter(strokes, reach).astype(np.float32))) > 0.01


def _intruded(mismatch: NDArray, contrast: NDArray, used: NDArray) -> NDArray:
    """Where objects pass, (frames, rows, columns), or never rest."""
    usual = np.median(mismatch, axis=0)
    # Below a shift of 0.1 px, a mismatch is no harm.
    expected = max(np.median(usual[used] / contrast[used]), 0.01) * contrast
    expected += np.median(usual[used])
    return maximum_filter(
        mismatch > _INTRUDER * np.minimum(usual + 0.01 * contrast, expected), (1, 3, 3)
    )
