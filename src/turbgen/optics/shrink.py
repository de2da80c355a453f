"""Shrinks a scene about the middle of its frame, and fills the margin that this leaves."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from turbgen.optics.compiled import compiled
from turbgen.optics.separable import gaussian_blur
from turbgen.optics.tilt import mirrored

_LOBES = 3
_TRAIL_PX = 6
_EDGE_SAMPLES = 64
_FADE_PX = 2
"""From this many of its own pixels out to twice as many, a copy gives way to a coarser one."""


def scene_window(shape: tuple[int, ...], scale: float) -> tuple[slice, slice]:
    """The rows and columns that hold any of the shrunken scene."""
    return _span(shape[0], scale), _span(shape[1], scale)


def shrunken(plane: NDArray, scale: float, *, ends_objects: bool = True) -> NDArray:
    """A float (H, W) plane at ``scale`` times its size, in a frame of the same shape.

    A Lanczos filter takes out the detail that the smaller scene has too few pixels for. With
    ``ends_objects``, one that the border cuts fades into the background, within a few pixels.
    """
    scene = plane
    for size in plane.shape:
        sources, weights = _lanczos(size, scale)
        scene = _mixed_rows(np.ascontiguousarray(scene), sources, weights.astype(plane.dtype)).T
    window = scene_window(plane.shape, scale)
    margins = [(span.start, span.start) for span in window]
    drawn_out = np.pad(
        _hollow(_with_plain_edges(scene) if ends_objects else scene), margins, "edge"
    )
    if ends_objects:
        share = np.outer(*map(_trail, plane.shape, window)).astype(plane.dtype)
        drawn_out += share * (np.pad(_hollow(scene), margins, "edge") - drawn_out)
    frame = _softened(np.ascontiguousarray(drawn_out), [(s.start, s.stop) for s in window])
    frame[window] = scene
    return frame


def _span(size: int, scale: float) -> slice:
    margin = math.floor(size * (1 - scale) / 2 + 1e-9)
    return slice(margin, size - margin)


@lru_cache(maxsize=16)
def _lanczos(size: int, scale: float) -> tuple[NDArray, NDArray]:
    """For each pixel of the scene along one axis, its source pixels and their weights."""
    centres = (np.arange(size)[_span(size, scale)] + 0.5 - size / 2) / scale + size / 2 - 0.5
    reach = math.ceil(_LOBES / scale)
    places = np.floor(centres).astype(np.int64)[:, None] + np.arange(-reach, reach + 1)
    apart = (places - centres[:, None]) * scale
    weights = np.sinc(apart) * np.sinc(apart / _LOBES) * (np.abs(apart) < _LOBES)
    weights = np.round(weights / weights.sum(axis=1, keepdims=True), 10)
    return mirrored(size, 2 * reach)[places + 2 * reach], weights


@compiled
def _mixed_rows(plane: NDArray, sources: NDArray, weights: NDArray) -> NDArray:
    out = np.zeros((len(sources), plane.shape[1]), plane.dtype)
    for y in range(len(out)):
        line = out[y]
        for tap in range(sources.shape[1]):
            weight, source = weights[y, tap], plane[sources[y, tap]]
            for x in range(len(line)):
                line[x] += weight * source[x]
    return out


def _trail(size: int, scene: slice) -> NDArray:
    """1 within the scene, and falling to 0 outside it."""
    outside_px = np.maximum(scene.start - np.arange(size), np.arange(size) + 1 - scene.stop)
    return (1 - outside_px / _TRAIL_PX).clip(0, 1)


def _with_plain_edges(scene: NDArray) -> NDArray:
    """A running median as long as the edge keeps a horizon, and drops what is under half of it."""
    plain = scene.copy()
    for edge in np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]:
        size = len(scene[edge])
        step = math.ceil(size / _EDGE_SAMPLES)
        samples = scene[edge][::step]
        reach, middle = len(samples) // 2, np.median(samples)
        # A corner may hold an object too. It is trusted as far as the edge's slope leads there.
        ends = [
            np.median([half[0], np.median(half), 2 * np.median(half) - middle])
            for half in (samples[: reach + 1], samples[::-1][: reach + 1])
        ]
        windows = sliding_window_view(np.pad(samples, reach, constant_values=ends), 2 * reach + 1)
        plain[edge] = np.interp(range(size), range(0, size, step), np.median(windows, axis=1))
    return plain


def _hollow(scene: NDArray) -> NDArray:
    """The scene's edges with a smooth sheet between them, so that no object reaches the margin."""

    def between(plane: NDArray) -> NDArray:
        share = (np.arange(len(plane)) / max(len(plane) - 1, 1)).astype(plane.dtype)
        return plane[0] + share[:, None] * (plane[-1] - plane[0])

    sheet = between(scene)
    return sheet + between((scene - sheet).T).T


def _softened(plane: NDArray, scene: Sequence[tuple[float, float]]) -> NDArray:
    """Blurs what lies outside the rows and columns of ``scene``, more the farther out it is."""
    if max(plane.shape) == 1:
        return plane
    coarse = _softened(_halved(plane), [(start / 2, stop / 2) for start, stop in scene])
    soft = coarse.repeat(2, axis=0).repeat(2, axis=1)[: len(plane), : plane.shape[1]]
    soft = gaussian_blur(np.ascontiguousarray(soft), 1.0)
    near = []
    for size, (start, stop) in zip(plane.shape, scene, strict=True):
        outside_px = np.maximum(start - np.arange(size), np.arange(size) + 1 - stop)
        near.append((2 - outside_px / _FADE_PX).clip(0, 1).astype(plane.dtype))
    return soft + np.outer(*near) * (plane - soft)


def _halved(plane: NDArray) -> NDArray:
    if any(odd := [size % 2 for size in plane.shape]):
        plane = np.pad(plane, [(0, each) for each in odd], "edge")
    rows = plane[::2] + plane[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) / 4
