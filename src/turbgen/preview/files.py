"""Previews as files. Each is signed, so that the next can replace it, and nothing else."""

from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from turbgen.errors import TurbgenError
from turbgen.files import atomic_file
from turbgen.footage.ffmpeg import opened
from turbgen.footage.video_writer import write_video

ANIMATIONS = (".gif", ".webp", ".mp4")
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".gif": "GIF", ".webp": "WEBP"}
_SIGNATURE = "turbgen preview"
_SHORTEST_FRAME_MS = 20
"""Browsers slow an animation down whose frames are shorter."""


def check_replaceable(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() not in (*_FORMATS, *ANIMATIONS):
        raise TurbgenError(
            f"{path}: name a .png or .jpg file, or for an animation a .gif, .webp or .mp4."
        )
    if path.exists() and not overwrite and not _is_signed(path):
        raise TurbgenError(
            f"{path} exists, and is not an earlier preview. Name another file with --out, or "
            "replace it with --overwrite."
        )


def write_pictures(pictures: Iterable[np.ndarray], path: Path, fps: float = 25) -> None:
    """One picture, or the frames of an animation that loops."""
    if (suffix := path.suffix.lower()) == ".mp4":
        frames = ((None, _even_sided(picture)) for picture in pictures)
        write_video(path, frames, Fraction(fps), comment=_SIGNATURE)
        return
    first, *later = (Image.fromarray(p if p.ndim == 2 else p[..., ::-1]) for p in pictures)
    text = PngInfo()
    text.add_text("comment", _SIGNATURE)
    options: dict[str, Any] = {"pnginfo": text, "quality": 95, "compress_level": 9}
    if suffix in ANIMATIONS:
        options = {"save_all": True, "append_images": later, "loop": 0, "xmp": _SIGNATURE.encode()}
        options |= {"duration": max(round(1000 / fps), _SHORTEST_FRAME_MS), "quality": 95}
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as file:
        first.save(file, _FORMATS[suffix], comment=_SIGNATURE, **options)


def _even_sided(picture: np.ndarray) -> np.ndarray:
    """Browsers play no H.264 that has an odd side."""
    return picture[: len(picture) // 2 * 2, : picture.shape[1] // 2 * 2]


def _is_signed(path: Path) -> bool:
    with suppress(OSError, Image.DecompressionBombError, TurbgenError):
        if path.suffix.lower() == ".mp4":
            with opened(path) as (container, _):
                return bool(container.metadata.get("comment") == _SIGNATURE)
        with Image.open(path) as image:
            signature = image.info.get("comment") or image.info.get("xmp")
            return signature in (_SIGNATURE, _SIGNATURE.encode())
    return False
