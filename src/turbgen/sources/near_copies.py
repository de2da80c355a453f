"""Finds frames that show nearly the same picture, from their pixels alone."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from turbgen.errors import TurbgenError
from turbgen.sources.images import read_image
from turbgen.sources.video_frames import is_video_frame

NEAR = 0.8, 0.999
"""The correlations, of outlines or of plain thumbnails, above which frames are near copies."""
_SIDE = 24
_LENGTH = 1024
"""Of an outline. Its entries are whole numbers, so that their products are exact on any machine."""
# Frames are compared in blocks of similar ones, so the work grows in proportion to their number.
_BLOCK, _SORTINGS = 512, (16, 4)


class NearCopies:
    def __init__(self, paths: Sequence[str]) -> None:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            self._outlines = np.array(list(pool.map(_outline_of, paths)))

    @cached_property
    def clips(self) -> NDArray:
        """A number for each frame, which it shares with its near copies, and with theirs."""
        count = len(self._outlines)
        ends = [np.array([range(count)] * 2)]
        for block, near in self._blocks():
            clip = connected_components(near, directed=False)[1]
            ends.append(np.array([block, block[np.unique(clip, return_index=True)[1][clip]]]))
        rows, columns = np.hstack(ends)
        links = coo_array((np.ones(len(rows)), (rows, columns)), (count, count))
        return connected_components(links, directed=False)[1]

    def beside_higher(self, ranks: NDArray) -> NDArray:
        """Whether each frame has a near copy of a higher rank."""
        found = np.zeros(len(ranks), bool)
        for block, near in self._blocks():
            found[block] |= (near & (ranks[block] > ranks[block, None])).any(axis=1)
        return found

    def _blocks(self) -> Iterator[tuple[NDArray, NDArray]]:
        """Frames, and which of them are near which: in their order, and then by their looks."""
        count = len(self._outlines)
        for order in self._orders():
            # They overlap, so that a frame always meets the next.
            for start in range(0, count, _BLOCK - 8):
                outlines = self._outlines[block := order[start : start + _BLOCK]].astype(np.float32)
                yield block, _are_near(outlines[:, 0], NEAR[0]) | _are_near(outlines[:, 1], NEAR[1])

    def _orders(self) -> Iterator[NDArray]:
        yield np.arange(len(self._outlines))
        rng = np.random.default_rng(0)
        for kind in np.repeat((0, 1), _SORTINGS) if len(self._outlines) > _BLOCK else ():
            planes = rng.integers(-8, 9, (_SIDE**2, 16)).astype(np.float32)
            yield np.lexsort((self._outlines[:, kind].astype(np.float32) @ planes > 0).T)


def _are_near(outlines: NDArray, least: float) -> NDArray:
    products = outlines @ outlines.T
    lengths = np.sqrt(products.diagonal())
    return products > np.outer(least * lengths, lengths)


def _outline_of(path: str) -> NDArray:
    try:
        status = (Path(path).parent if is_video_frame(path) else Path(path)).stat()
        return _outline(path, status.st_mtime_ns, status.st_size)
    except (OSError, TurbgenError):  # Rendering lists such files together.
        return np.zeros((2, _SIDE**2), np.int16)


@lru_cache(maxsize=2**17)
def _outline(path: str, *_version: int) -> NDArray:
    """A thumbnail's local contrast, evened out so that no one bright object decides.

    The thumbnail itself follows, as the local contrast of a plain sky is only noise.
    """
    image = read_image(path)
    grey = np.nan_to_num((image if image.ndim == 2 else image[..., 1]).astype(np.float32))
    small = cv2.resize(grey.clip(-1e15, 1e15), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    detail = cv2.GaussianBlur(small, (0, 0), 0.6) - cv2.GaussianBlur(small, (0, 0), 1.5)
    # What changes only down the frame, such as a horizon, is shared by unrelated views.
    detail -= np.median(detail, axis=1, keepdims=True)
    usual = np.median(np.abs(detail)) + 1e-6 * np.abs(small).max() + 1e-30
    plain = small - small.mean(dtype=float)
    both = np.array([detail / (np.abs(detail) + usual), plain]).reshape(2, -1)
    return np.rint([each * _LENGTH / (np.linalg.norm(each) or 1) for each in both]).astype(np.int16)
