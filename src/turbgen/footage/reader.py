"""An image, a folder of images or a video file, as one stream of frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from turbgen.errors import TurbgenError
from turbgen.footage.video import Video, is_video_file
from turbgen.sources.formats.folders import not_drawn
from turbgen.sources.images import read_still
from turbgen.sources.names import natural_order

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm"}
)


@dataclass(frozen=True)
class Images:
    """Image files in natural order, so that 2.png comes before 10.png."""

    path: Path
    files: tuple[Path, ...]
    fps: Fraction | None = None
    stated_fps: Fraction | None = None

    @property
    def count(self) -> int:
        return len(self.files)

    def count_up_to(self, most: int) -> int:
        return min(self.count, most)

    @property
    def names(self) -> list[str]:
        """Within the folder, with forward slashes."""
        folder = self.path if self.path.is_dir() else self.path.parent
        return [file.relative_to(folder).as_posix() for file in self.files]

    def frames(self) -> Iterator[np.ndarray]:
        """At full depth: (H, W), or (H, W, C) in BGR order."""
        return map(read_still, self.files)


Footage = Images | Video
"""Each has ``path``, ``count``, ``fps`` and ``frames()``, which holds one frame at a time.

A video is decoded for ``count`` and ``fps``, but not for ``count_up_to`` and ``stated_fps``.
"""


def open_footage(path: Path, *, subfolders: bool = False) -> Footage:
    if path.is_dir():
        if not (files := tuple(_images_in(path, subfolders))):
            raise TurbgenError(f"{path} holds no images. If it holds videos, name one of them.")
        return Images(path, files)
    if not path.exists():
        raise TurbgenError(f"{path}: missing.")
    is_video = path.suffix.lower() not in IMAGE_SUFFIXES and is_video_file(path)
    return Video.open(path) if is_video else Images(path, (path,))


def _images_in(folder: Path, subfolders: bool, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # A link back to a folder that holds it.
        return
    paths = sorted(folder.iterdir(), key=lambda path: (natural_order(path.name), path.name))
    images = [p.name for p in paths if p.suffix.lower() in IMAGE_SUFFIXES and p.is_file()]
    drawn = set(images).difference(not_drawn(folder, images, [path.name for path in paths]))
    for path in paths:
        if path.name.startswith((".", "__MACOSX")):
            continue
        if not path.is_dir():
            if path.suffix.lower() in IMAGE_SUFFIXES and path.name not in drawn:
                yield path
        elif subfolders:
            yield from _images_in(path, subfolders, (*above, real))
