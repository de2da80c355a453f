"""Decoding frames, and mapping radiometric ones to greys."""

from pathlib import Path

import cv2
import numpy as np

from turbgen.errors import TurbgenError

MAX_FRAME_PIXELS = 2**26
MAX_FILE_BYTES = 2**30

Window = tuple[float, float]

_PNG = b"\x89PNG"
_AS_DISPLAYED = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR


def read_image(path: Path | str, size: tuple[int, int] | None = None) -> np.ndarray:
    """``decode_image`` of a file, with errors that name it."""
    try:
        return decode_image(read_image_bytes(path), size)
    except TurbgenError as error:
        raise TurbgenError(f"{path}: {error}.") from error


def read_image_bytes(path: Path | str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path a frame is slow)
            if file.seek(0, 2) > MAX_FILE_BYTES:
                raise TurbgenError(f"larger than the limit of {MAX_FILE_BYTES // 2**30} GiB")
            file.seek(0)
            return file.readall()
    except FileNotFoundError as error:
        raise TurbgenError("missing") from error
    except OSError as error:
        raise TurbgenError(f"cannot be read ({error.strerror})") from error


def decode_image(data: bytes, size: tuple[int, int] | None = None) -> np.ndarray:
    """Pixels at full depth, shaped (H, W) or (H, W, C) in OpenCV's BGR order.

    EXIF orientation is applied, unless only the stored pixels have ``size``, the (width, height)
    that the labels were drawn on.
    """
    if not data:
        raise TurbgenError("empty")
    if _is_cut_jpeg(data) or (data.startswith(_PNG) and data.rfind(b"IEND") < 0):
        raise TurbgenError("truncated")
    image = _decode(data, cv2.IMREAD_UNCHANGED if _is_png_with_alpha(data) else _AS_DISPLAYED)
    height, width = image.shape[:2]
    check_size(width, height)
    if size is not None and size != (width, height):
        image = _decode(data, _AS_DISPLAYED | cv2.IMREAD_IGNORE_ORIENTATION)
        if size != (image.shape[1], image.shape[0]):
            raise TurbgenError(
                f"its size is {width}x{height}, but its labels are for {size[0]}x{size[1]}"
            )
    if image.dtype not in (np.uint8, np.uint16):
        image = image.astype(np.float64)
        if not np.isfinite(image).all():
            raise TurbgenError("holds NaN or infinite pixels")
    return image


def check_size(width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise TurbgenError(
            f"its size is {width}x{height}, above the limit of {MAX_FRAME_PIXELS:,} pixels"
        )


def grey_window(clean: np.ndarray) -> Window:
    """The values to show as black and white: the 0.5th and 99.5th percentiles, not interpolated."""
    values = clean[..., :3].ravel() if clean.ndim == 3 else clean.ravel()
    tail = values.size // 200
    low, high = np.partition(values, (tail, values.size - 1 - tail))[[tail, -1 - tail]]
    if low == high:  # A small target on an even background.
        low, high = values.min(), values.max()
    return float(low), float(high)


def to_greys(image: np.ndarray, window: Window, depth: int = 8) -> np.ndarray:
    """Map ``window`` linearly onto the whole range of ``depth`` bits."""
    low, high = window
    white = 2**depth - 1
    greys = (image - np.float64(low)) * (white / (high - low or 1.0))
    if image.ndim == 3 and image.shape[2] == 4:  # Alpha is not a temperature.
        greys[..., 3] = image[..., 3] * (white / 65535)
    return np.rint(greys).clip(0, white).astype(np.uint8 if depth == 8 else np.uint16)


def _decode(data: bytes, flags: int) -> np.ndarray:
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error as error:
        raise TurbgenError("damaged, or too large to decode") from error
    if image is None:
        raise TurbgenError("truncated, damaged or not an image")
    return image


def _is_png_with_alpha(data: bytes) -> bool:
    return data.startswith(_PNG) and data[25:26] in (b"\x04", b"\x06")


def _is_cut_jpeg(data: bytes) -> bool:
    """OpenCV fills the rest of a cut JPEG with grey, so look for the end marker first."""
    if not data.startswith(b"\xff\xd8"):
        return False
    # Skip the header's segments: an EXIF thumbnail in them has an end marker of its own.
    at = 2
    while data[at : at + 1] == b"\xff" and data[at + 1 : at + 2] not in (b"\xda", b"\xff"):
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return data.rfind(b"\xff\xd9", at) < 0
