"""Takes the camera's shake and drift out of a clip, to the nearest pixel or two."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from turbgen.calibration.flow import blurred, shrunk
from turbgen.errors import TurbgenError

MOST_DRIFT = 0.1
"""From end to end, as a share of the frame's shorter side."""
_MOST_LOST = 0.1
_LEAST_LIKENESS = 0.25
_SAMPLE_FRAMES = 24


def sample_of(count: int) -> list[int]:
    """The numbers of some frames from all through a clip."""
    return np.linspace(0, count - 1, min(count, _SAMPLE_FRAMES)).round().astype(int).tolist()


def offsets_from(key: NDArray, frames: Sequence[NDArray]) -> tuple[NDArray, NDArray]:
    """Each frame's shift from ``key``, (frames, 2), and its correlation with it there."""
    target, offsets, likeness = _spectrum(key), [], []
    for frame in frames:
        product = cv2.mulSpectrums(_spectrum(frame), target, 0, conjB=True)
        match = np.fft.fftshift(cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT))
        peak = np.unravel_index(match.argmax(), match.shape)
        offsets.append(2 * (peak - np.array(match.shape) // 2))
        likeness.append(match[peak])
    return np.array(offsets), np.array(likeness)


def camera_path(frames: Sequence[NDArray]) -> tuple[NDArray, NDArray]:
    """Offsets from the camera's usual aim, and which frames show the scene at all."""
    sample = sample_of(len(frames))
    small = np.array([shrunk(frames[number].astype(np.float32), 8) for number in sample])
    key = sample[np.abs(small - np.median(small, axis=0)).mean(axis=(1, 2)).argmin()]
    offsets, likeness = offsets_from(frames[key], frames)
    offsets -= np.median(offsets, axis=0).astype(int)
    most_px = MOST_DRIFT * min(frames[0].shape)
    alike = likeness > _LEAST_LIKENESS
    found = alike & (np.abs(offsets).max(axis=1) <= most_px / 2)
    if found.mean() >= 1 - _MOST_LOST:
        return offsets * found[:, None], found
    steps, with_next = zip(
        *(offsets_from(frames[n], [frames[n + 1]]) for n in sample[:-1]), strict=True
    )
    if np.median(with_next) <= _LEAST_LIKENESS:
        raise TurbgenError(
            "The clip has too little detail to measure motion by: one frame hardly resembles the "
            "next. Film a still scene with edges or texture."
        )
    if np.any(alike & ~found) or np.any(np.median(steps, axis=0)):
        raise TurbgenError(
            f"The camera pans or sways: the view moves by over {most_px:.0f} px, a tenth of the "
            "frame. Fix the camera, or choose a steady part with --start and --frames."
        )
    raise TurbgenError(
        f"The view changes in {np.sum(~found)} of {len(frames)} frames, as at a cut or a zoom. "
        "Choose a steady part with --start and --frames."
    )


def moved_back(frame: NDArray, offset: NDArray) -> NDArray:
    """By whole pixels, which leaves the noise as it was."""
    margin = int(np.abs(offset).max())
    top, left = margin + offset
    return np.pad(frame, margin, "symmetric")[top : top + len(frame), left : left + frame.shape[1]]


def _spectrum(frame: NDArray) -> NDArray:
    """Of the detail at an even contrast, so that a bright caption counts only for its area."""
    half = blurred(shrunk(frame.astype(np.float32) - np.float32(frame.mean()), 2), 0.8)
    detail = half - blurred(half, 3)
    energy = blurred(detail * detail, 3)
    detail /= np.sqrt(energy + np.quantile(energy[::4, ::4], 0.75) + 1e-20)
    for axis, side in enumerate(detail.shape):
        to_edge = np.minimum(np.arange(side), np.arange(side)[::-1]).astype(np.float32)
        detail *= np.expand_dims(np.minimum(to_edge / 8, 1), 1 - axis)
    return cv2.dft(detail / np.float32(np.linalg.norm(detail) + 1e-20))
