"""Finds where one video ends and the next begins, in frames that do not name their videos."""

from collections.abc import Iterator, Sequence
from functools import cache

import cv2
import numpy as np

from turbgen.errors import TurbgenError
from turbgen.sources.images import read_image
from turbgen.sources.tones import displayed

_MOST_SAMPLES, _NEIGHBOUR_SAMPLES = 1200, 200
_REACH = 8
"""Frames on each side of a cut that must all differ. One odd frame is not a new scene."""
_ALIKE, _UNRELATED = 0.5, 0.8
"""Of the usual distance between frames that are far apart."""
_PART_SIZES = 64, 8, 7


class Scenes:
    """Compares the frames at ``paths``, which are in the order that they were taken."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._count = len(paths)
        self._look = cache(lambda index: _look_of(paths[index]))
        self._stride = -(-self._count // _MOST_SAMPLES)
        self._samples = range(0, self._count, self._stride)
        looks = np.array([self._look(index) for index in self._samples])
        # Each part of a look counts by how much it usually changes from one frame to the next.
        parts = np.split(np.diff(looks, axis=0), np.cumsum(_PART_SIZES)[:-1], axis=1)
        usual = [np.median(np.linalg.norm(part, axis=1)) + 1e-3 for part in parts]
        self._weights = 1 / np.repeat(usual, _PART_SIZES)
        far = (looks - np.roll(looks, len(looks) // 2, axis=0)) * self._weights
        self._far_apart = float(np.median(np.linalg.norm(far, axis=1)))

    def cuts(self) -> Iterator[int]:
        """The first frames of new scenes, starting with the surest."""
        for place in np.argsort(-self._novelty(self._samples), kind="stable"):
            nearby = range(self._samples[place], self._samples[place + 1] + 1)
            yield nearby[1 + int(self._novelty(nearby).argmax())]

    def are_stills(self) -> bool:
        """Whether a frame is no more like the next than like any other."""
        firsts = range(0, self._count - 1, -(-self._count // _NEIGHBOUR_SAMPLES))
        usual = np.median([self._distance(index, index + 1) for index in firsts])
        return bool(usual >= _UNRELATED * self._far_apart)

    def are_alike(self, first: int, second: int) -> bool:
        return self._distance(first, second) < _ALIKE * self._far_apart

    def _distance(self, first: int, second: int) -> float:
        return float(np.linalg.norm((self._look(first) - self._look(second)) * self._weights))

    def _novelty(self, indices: range) -> np.ndarray:
        """For each gap: the least distance between a frame before it and one after."""
        looks = np.array([self._look(index) for index in indices]) * self._weights
        return np.array(
            [
                np.linalg.norm(
                    looks[max(gap - _REACH, 0) : gap, None] - looks[gap : gap + _REACH], axis=2
                ).min()
                for gap in range(1, len(looks))
            ]
        )


def _look_of(path: str) -> np.ndarray:
    """A thumbnail, the roughness of eight regions, and the spread of greys."""
    try:
        image = displayed(read_image(path))
    except TurbgenError:  # Rendering lists such files together.
        return np.zeros(sum(_PART_SIZES))
    grey = np.ascontiguousarray(image if image.ndim == 2 else image[..., 1])
    steps = cv2.absdiff(grey, np.roll(grey, 1, axis=1)).astype(np.float32)
    thumbnail = cv2.resize(grey, (8, 8), interpolation=cv2.INTER_AREA)
    roughness = np.log(cv2.resize(steps, (2, 4), interpolation=cv2.INTER_AREA) + 0.5)
    greys = np.percentile(grey[::4, ::4], [1, 10, 30, 50, 70, 90, 99])
    return np.concatenate([thumbnail.ravel(), roughness.ravel(), greys])
