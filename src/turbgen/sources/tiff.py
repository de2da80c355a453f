"""TIFF files, read by tifffile. It is slow to import, so that waits until a TIFF is met."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from turbgen.errors import TurbgenError

SUFFIXES = (".tif", ".tiff")
_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# The values of the tags PhotometricInterpretation, Compression and ExtraSamples.
_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE, _YCBCR = 0, 1, 2, 3, 6
_JPEG = 7
_UNSPECIFIED, _MULTIPLIED_ALPHA = 0, 1


def is_tiff(data: bytes) -> bool:
    return data.startswith(_SIGNATURES)


@contextmanager
def main_page(data: bytes) -> Iterator[Any]:
    """The first that is no thumbnail. Only its tags have been read."""
    import tifffile

    try:
        with tifffile.TiffFile(io.BytesIO(data)) as file:
            yield next((page for page in file.pages if _is_frame(page)), file.pages.first)
    except (TurbgenError, MemoryError):
        raise
    except Exception as error:  # A bad tag may raise anything, and each codec has its own.
        reason = f" ({error})" if isinstance(error, ValueError) else ""
        raise TurbgenError(f"truncated, damaged or an unknown kind of TIFF{reason}") from error


def frame_count(data: bytes) -> int:
    """Smaller pages are thumbnails, whether or not they say so."""
    with main_page(data) as main:
        area = main.imagewidth * main.imagelength
        pages = [p for p in main.parent.pages if p.imagewidth * p.imagelength >= area]
        # ImageJ may give a whole stack one page.
        stated = (main.parent.imagej_metadata or {}).get("images", 1)
        return int(max(sum(map(_is_frame, pages)), main.imagedepth, stated))


def holds_light(page: Any) -> bool:
    """Not inks or another colour space, which tifffile leaves unconverted."""
    is_jpeg = (page.photometric, page.compression) == (_YCBCR, _JPEG)
    return is_jpeg or page.photometric in (_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE)


def pixels(page: Any) -> np.ndarray:
    """As stored, not turned: (H, W), or (H, W, C) in BGR or BGRA order."""
    has_alpha = _has_alpha(page)
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
    if not page.is_contiguous and max(ends) > page.parent.filehandle.size:
        raise TurbgenError("truncated")  # Some codecs would make up the rest.
    if page.imagedepth > 1 or page.dtype is None or page.dtype.kind == "c":
        raise TurbgenError("holds a volume, or samples that are no brightness. Save it as images")
    # By planes, depth, rows, columns and samples. A file has several planes or several samples.
    stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    bands = np.moveaxis(stored, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    if (bits := np.max(page.bitspersample)) < 8 and page.photometric != _PALETTE:
        bands = (bands * (255 / (2 ** np.array(page.bitspersample) - 1))).round().astype(np.uint8)
    colours, alpha = (bands[..., :-1], bands[..., -1:]) if has_alpha else (bands, None)
    if page.photometric == _PALETTE:
        colours = _palette(page)[colours[..., 0].astype(np.intp)]
    elif page.photometric == _WHITE_IS_ZERO and bits <= 8:  # Deeper values are a camera's counts.
        colours = ~colours
    if alpha is None:
        return np.ascontiguousarray(
            colours[..., 0] if colours.shape[2] == 1 else colours[..., ::-1]
        )
    if _MULTIPLIED_ALPHA in page.extrasamples:
        colours = _divided(colours, alpha)
    return np.dstack([np.broadcast_to(colours[..., ::-1], (*bands.shape[:2], 3)), alpha])


def encode_tiff(image: np.ndarray) -> bytes:
    """Of grey, BGR or BGRA pixels. OpenCV would not say that a fourth band is alpha."""
    import tifffile

    is_grey = image.ndim == 2
    tifffile.imwrite(
        file := io.BytesIO(),
        image if is_grey else image[..., [2, 1, 0, 3][: image.shape[2]]],
        photometric="minisblack" if is_grey else "rgb",
        compression="lzw" if image.dtype.kind == "u" else None,
        predictor=image.dtype.kind == "u",
        metadata=None,
        maxworkers=1,
    )
    return file.getvalue()


def _is_frame(page: Any) -> bool:
    return not (page.is_reduced or page.is_mask)


def _has_alpha(page: Any) -> bool:
    """Three bands are colours, whatever they are called: GDAL calls deep ones grey."""
    count = page.samplesperpixel
    if count > 4 or (count % 2 == 0 and _UNSPECIFIED in page.extrasamples):
        raise TurbgenError(
            f"holds {count} bands, and a frame has one or three, and perhaps alpha. "
            "Save the bands that you want as images"
        )
    return bool(count % 2 == 0)


def _palette(page: Any) -> np.ndarray:
    """Some writers store 8 bits, where 16 are due."""
    colours = page.colormap.T
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _divided(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    opaque = 1 if alpha.dtype.kind == "f" else np.iinfo(alpha.dtype).max
    whole = colours * (opaque / np.where(alpha > 0, alpha, opaque))
    return (whole if opaque == 1 else whole.round().clip(max=opaque)).astype(colours.dtype)
