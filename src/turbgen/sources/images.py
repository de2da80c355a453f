"""Decoding frames."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from turbgen.errors import TurbgenError
from turbgen.sources import tiff
from turbgen.sources.dataset import FIRST_READING, LATEST_READING, SECOND_READING
from turbgen.sources.video_frames import is_video_frame, video_frame_bytes

MAX_FRAME_PIXELS = 2**26
MAX_FILE_BYTES = 2**30

_PNG = b"\x89PNG"
_TIFF_READING = 3
"""Until then, OpenCV read TIFFs."""
_ORIENTATION = 0x112
_AS_DISPLAYED = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR


def read_image(
    path: Path | str, size: tuple[int, int] | None = None, reading: int = LATEST_READING
) -> np.ndarray:
    """``decode_image`` of a file, with errors that name it."""
    with _naming(path):
        return decode_image(read_image_bytes(path, reading), size, reading)


def read_image_bytes(path: Path | str, reading: int = LATEST_READING) -> bytes:
    if is_video_frame(path):
        return video_frame_bytes(path, reading)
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


def decode_image(
    data: bytes,
    size: tuple[int, int] | None = None,
    reading: int = LATEST_READING,
    *,
    alpha: bool = False,
) -> np.ndarray:
    """Pixels at full depth, shaped (H, W) or (H, W, C) in OpenCV's BGR order.

    EXIF orientation is applied, unless only the stored pixels have ``size``, the (width, height)
    that the labels were drawn on. A PNG's alpha channel is kept, and with ``alpha`` any
    transparency.
    """
    if not data:
        raise TurbgenError("empty")
    if _is_cut_jpeg(data) or (data.startswith(_PNG) and data.rfind(b"IEND") < 0):
        raise TurbgenError("truncated")
    decode = _decode_tiff if tiff.is_tiff(data) and reading >= _TIFF_READING else _decode_by_opencv
    image = decode(data, reading, alpha=alpha, upright=True)
    height, width = image.shape[:2]
    check_size(width, height)
    if size is not None and size != (width, height):
        image = decode(data, reading, alpha=alpha, upright=False)
        if size != (image.shape[1], image.shape[0]):
            raise TurbgenError(
                f"its size is {width}x{height}, but its labels are for {size[0]}x{size[1]}"
            )
    return image if image.dtype in (np.uint8, np.uint16) else image.astype(np.float64)


def image_size(path: Path, reading: int = LATEST_READING) -> tuple[int, int]:
    """The (width, height) that ``decode_image`` gives, from the header wherever that tells."""
    with _naming(path):
        data = read_image_bytes(path)
        if tiff.is_tiff(data) and reading >= _TIFF_READING:
            with tiff.main_page(data) as page:
                is_on_its_side = page.tags.valueof(_ORIENTATION) in (5, 6, 7, 8)
                width, height = page.imagewidth, page.imagelength
            return (height, width) if is_on_its_side else (width, height)
        try:
            header = _header(data)
        except TurbgenError:  # It is refused if it is rendered, which a limit may prevent.
            return MAX_FRAME_PIXELS, MAX_FRAME_PIXELS
        if header:
            width, height = header.size
            if header.format == "JPEG":
                is_on_its_side = _orientation(header) in (5, 6, 7, 8)
                return (height, width) if is_on_its_side else (width, height)
            is_upright = header.format == "PNG" and b"eXIf" not in data
            if is_upright or width * height > MAX_FRAME_PIXELS:
                return width, height
        height, width = decode_image(data, reading=reading).shape[:2]
        return width, height


def refuse_stack(data: bytes) -> None:
    """All but the first frame of a stack or an animation would be lost."""
    count = 1
    if tiff.is_tiff(data):
        count = tiff.frame_count(data)
    else:
        with suppress(OSError, ValueError), _header(data) or nullcontext() as image:
            if image and image.format in ("PNG", "WEBP"):
                count = getattr(image, "n_frames", 1)
    if count > 1:
        raise TurbgenError(f"holds {count:,} frames or bands. Save them as a folder of images")


def read_still(path: Path, *, alpha: bool = False) -> np.ndarray:
    """``read_image`` of a file that must hold one frame."""
    with _naming(path):
        refuse_stack(data := read_image_bytes(path))
        return decode_image(data, alpha=alpha)


def reading_for(path: str) -> int:
    """The earliest that gives this file today's pixels. All agree on 8 bits with no alpha."""
    if path.lower().endswith((".jpg", ".jpeg", ".bmp")):
        return FIRST_READING
    if path.lower().endswith(tiff.SUFFIXES):
        return _TIFF_READING
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            start = file.read(26)
    except OSError:
        start = b""
    if len(start) < 26:  # The file may be restored, and the set must then resume.
        is_plain = path.lower().endswith(".png")
    else:
        is_plain = start.startswith(_PNG) and start[24] <= 8 and not _is_png_with_alpha(start)
    return FIRST_READING if is_plain else SECOND_READING


def check_size(width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise _too_large()


def _too_large() -> TurbgenError:
    return TurbgenError(f"its size is above the limit of {MAX_FRAME_PIXELS:,} pixels: tile it")


@contextmanager
def _naming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except TurbgenError as error:
        raise TurbgenError(f"{path}: {error}.") from error


def _header(data: bytes) -> Image.Image | None:
    """OpenCV cannot tell a size without decoding. None for a format that only it knows."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "TIFF", "BMP", "WEBP"))
    except Image.DecompressionBombError as error:
        raise _too_large() from error
    except (OSError, ValueError):
        return None


def _orientation(header: Image.Image) -> int:
    """Upright if the EXIF is damaged, as OpenCV takes it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return header.getexif().get(_ORIENTATION, 1)
    except (SyntaxError, struct.error):
        return 1


def _oriented(image: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    rows, columns = (-1 if orientation in flips else 1 for flips in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(image[::rows, ::columns])


def _decode_tiff(data: bytes, reading: int, *, alpha: bool, upright: bool) -> np.ndarray:
    with tiff.main_page(data) as page:
        check_size(page.imagewidth, page.imagelength)
        if not tiff.holds_light(page):
            return _decode_by_opencv(data, reading, alpha=False, upright=upright)
        image, orientation = tiff.pixels(page), page.tags.valueof(_ORIENTATION, 1)
    if image.ndim == 3 and not alpha:
        image = image[..., :3]
    return _oriented(image, orientation if upright else 1)


def _decode_by_opencv(data: bytes, reading: int, *, alpha: bool, upright: bool) -> np.ndarray:
    if header := _header(data):
        check_size(*header.size)
    if not (_is_png_with_alpha(data) or (alpha and header and header.has_transparency_data)):
        return _decode(data, _AS_DISPLAYED | (0 if upright else cv2.IMREAD_IGNORE_ORIENTATION))
    # OpenCV keeps alpha only in the one mode that ignores EXIF.
    image = _decode(data, cv2.IMREAD_UNCHANGED)
    if header and header.mode == "L":  # Nor does it know of a grey that stands for none.
        image = np.array(header.convert("RGBA"))
    # To find that a PNG has no EXIF, Pillow would decode it.
    if (
        header
        and upright
        and reading > FIRST_READING
        and (header.format != "PNG" or b"eXIf" in data)
    ):
        image = _oriented(image, _orientation(header))
    return image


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
