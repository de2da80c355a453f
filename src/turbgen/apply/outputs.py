"""Where each frame goes, what that file can hold, and what must not be replaced."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np

from turbgen.errors import TurbgenError, counted
from turbgen.files import locked
from turbgen.footage.reader import IMAGE_SUFFIXES, Footage, Images
from turbgen.footage.sound import CONTAINERS
from turbgen.footage.video import VIDEO_SUFFIXES
from turbgen.footage.video_writer import LOSSLESS
from turbgen.sets.render.png import encode_png
from turbgen.sources import tiff

HOLD_FLOATS = {*tiff.SUFFIXES}
HOLD_16_BITS = {*HOLD_FLOATS, ".png", ".pgm", ".ppm", LOSSLESS}
HOLD_ALPHA = {*HOLD_FLOATS, ".png", ".webp", ".bmp", LOSSLESS}
_BEST = [cv2.IMWRITE_JPEG_QUALITY, 100]


def is_video(out: Path) -> bool:
    return out.suffix.lower() in VIDEO_SUFFIXES and not out.is_dir()


def output_files(footage: Footage, out: Path, *, overwrite: bool) -> list[Path]:
    """One video, or a file for each frame. Refuses any that would replace what it must not."""
    files = _files(footage, out)
    if footage.path.is_dir() and out.resolve().is_relative_to(footage.path.resolve()):
        raise TurbgenError(
            f"{out} is inside the input, {footage.path}. Name a place outside it with --out."
        )
    if taken := [file for file in files if os.path.lexists(file)]:
        inputs = footage.files if isinstance(footage, Images) else [footage.path]
        identities = {_identity(file) for file in inputs if file.exists()}
        for file in taken:
            if file.exists() and _identity(file) in identities:
                raise TurbgenError(f"{file} is the input. Name another place with --out.")
        if not overwrite:
            more = f", with {counted(len(taken) - 1, 'other file')}" if taken[1:] else ""
            raise TurbgenError(
                f"{taken[0]} exists{more}. Name another place with --out, or give --overwrite."
            )
    if not isinstance(footage, Images) and out not in files:
        _refuse_old_tail(out, footage.count)
    return files


@contextmanager
def claimed(footage: Footage, out: Path, files: list[Path], *, overwrite: bool) -> Iterator[None]:
    """Keeps other runs from ``files``, and looks again at what they have written meanwhile."""
    with ExitStack() as stack:
        if len(files) == 1:  # It is only held while a finished file gets its name.
            stack.enter_context(locked(files[0], wait=True))
        else:
            try:  # Inside the folder, as the one above it may be read-only.
                stack.enter_context(locked(out / "apply"))
            except TurbgenError as error:
                raise TurbgenError(
                    f"Another run is writing {out}. Wait for it to end, or choose another --out."
                ) from error
        output_files(footage, out, overwrite=overwrite)
        yield


def _refuse_old_tail(out: Path, count: int) -> None:
    if os.path.lexists(later := out / f"{count + 1:06d}.png"):
        raise TurbgenError(
            f"{later} would pass for the next frame of this video. Move it and those after it "
            "away, or name another folder with --out."
        )


def encode_image(image: np.ndarray, suffix: str) -> bytes:
    """Without loss or, in JPEG, with the least."""
    if suffix == ".png":
        return encode_png(image)
    if suffix in tiff.SUFFIXES:
        return tiff.encode_tiff(image)
    if (suffix, image.ndim) in ((".pgm", 3), (".ppm", 2)):
        raise TurbgenError("A .pgm file holds greys, and a .ppm file colours. Write a .png.")
    is_written, data = cv2.imencode(suffix, image, _BEST if suffix in (".jpg", ".jpeg") else [])
    if not is_written:
        raise TurbgenError(f"A {suffix} file cannot hold this frame. Write a .png.")
    return data.tobytes()


def _files(footage: Footage, out: Path) -> list[Path]:
    suffix = out.suffix.lower()
    if is_video(out):
        if suffix not in CONTAINERS:
            raise TurbgenError(f"{out}: a video can be {', '.join(CONTAINERS)}.")
        return [out]
    if suffix in IMAGE_SUFFIXES and not out.is_dir():
        if footage.count > 1:
            raise TurbgenError(
                f"{out} can hold one frame, and {footage.path} has {footage.count:,}. "
                "Name a folder or a video with --out."
            )
        return [out]
    if out.exists() and not out.is_dir():
        raise TurbgenError(f"{out} is a file, but its name is no image's or video's.")
    if suffix[1:2].isalpha() and footage.path.is_file() and not out.is_dir():
        raise TurbgenError(f"A {suffix} file cannot be written. Name a .png, a video or a folder.")
    if not isinstance(footage, Images):
        return [out / f"{number:06d}.png" for number in range(1, footage.count + 1)]
    if unknown := [file for file in footage.files if file.suffix.lower() not in IMAGE_SUFFIXES]:
        raise TurbgenError(f"The format of {unknown[0]} cannot be written. Name a .png with --out.")
    return [out / name for name in footage.names]


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
