"""The part of some footage that is measured, held in memory as grey frames."""

from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from turbgen.calibration.flow import SIZE_STEP_PX
from turbgen.errors import TurbgenError, counted
from turbgen.footage.reader import open_footage

FEWEST_FRAMES, USUAL_FRAMES, MOST_FRAMES = 30, 120, 600
SHORTEST_SIDE_PX, LONGEST_SIDE_PX = 128, 640

Region = tuple[int, int, int, int]
"""Left, top, width and height, in pixels."""


@dataclass(frozen=True)
class Clip:
    """``repeats`` frames, each a copy of the one before, are gone. ``fps`` allows for that."""

    frames: list[NDArray]
    fps: float
    region: Region
    repeats: int = 0


def read_clip(
    path: Path,
    *,
    fps: float | None = None,
    start: int = 0,
    count: int = USUAL_FRAMES,
    region: Region | None = None,
) -> Clip:
    """``count`` frames from ``start``, cut to ``region`` or else to the middle of a large frame."""
    footage = open_footage(path)
    if (left := max(footage.count_up_to(start + FEWEST_FRAMES) - start, 0)) < FEWEST_FRAMES:
        raise TurbgenError(
            f"{path} is too short: it has {counted(left, 'frame')}"
            f"{f' from --start {start}' * bool(start)}, and at least {FEWEST_FRAMES} are needed "
            "to tell the air's motion from the scene."
        )
    if not (rate := fps or footage.stated_fps):
        raise TurbgenError(f"{path} does not state its frame rate. Give it with --fps.")
    frames, first = [], None
    for number, image in enumerate(islice(footage.frames(), start, start + count), start):
        if (image.shape[:2], image.dtype) != (first := first or (image.shape[:2], image.dtype)):
            raise TurbgenError(
                f"Frame {number} of {path} has another size or depth than those before it. "
                "Give the frames of one clip only."
            )
        x, y, width, height = used = _fitted(region, image.shape[1], image.shape[0])
        frames.append(_grey(image[y : y + height, x : x + width]))
        if not np.isfinite(frames[-1]).all():
            raise TurbgenError(f"Frame {number} of {path} holds NaN. Choose a --region without it.")
    new = _without_repeats(frames)
    return Clip(new, float(rate) * len(new) / len(frames), used, len(frames) - len(new))


def _fitted(region: Region | None, width: int, height: int) -> Region:
    x, y, across, down = region or (0, 0, width, height)
    if min(x, y) < 0 or x + across > width or y + down > height:
        raise TurbgenError(f"The --region reaches outside the {width}×{height} frame.")
    if min(across, down) < SHORTEST_SIDE_PX:
        raise TurbgenError(
            f"{across}×{down} px is too small to measure: each side needs {SHORTEST_SIDE_PX} px."
        )
    wide, high = (min(s, LONGEST_SIDE_PX) // SIZE_STEP_PX * SIZE_STEP_PX for s in (across, down))
    return x + (across - wide) // 2, y + (down - high) // 2, wide, high


def _grey(image: NDArray) -> NDArray:
    if image.dtype.name not in ("uint8", "uint16"):
        image = image.astype(np.float32)
    return image.copy() if image.ndim == 2 else cv2.cvtColor(image[..., :3], cv2.COLOR_BGR2GRAY)


def _without_repeats(frames: list[NDArray]) -> list[NDArray]:
    """A file whose rate is above the camera's shows some frames twice."""
    changes = np.array([cv2.norm(*pair, cv2.NORM_L1) for pair in pairwise(frames)])
    is_new = [True, *(changes >= 0.15 * np.quantile(changes, 0.8))]
    new = [frame for frame, wanted in zip(frames, is_new, strict=True) if wanted]
    # In still air, a codec leaves most frames as they were.
    return new if len(new) >= FEWEST_FRAMES * 2 // 3 else frames
