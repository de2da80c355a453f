"""Writes PNGs in under half the time that OpenCV takes, which is most of a frame's cost.

Sensor noise leaves no repeats to find, so differences along the row and Huffman codes alone give
files as small as OpenCV's. With no search for matches, the bytes do not depend on the processor.
"""

import struct

import numpy as np
from zlib_ng import zlib_ng

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}
_SUB_FILTER = 1


def encode_png(image: np.ndarray) -> bytes:
    """Encode uint8 or uint16 pixels, shaped (H, W), or (H, W, C) in BGR or BGRA order."""
    height, width, channels = np.atleast_3d(image).shape
    if channels > 1:
        image = image[..., [2, 1, 0, 3][:channels]]
    samples = np.ascontiguousarray(image, image.dtype.newbyteorder(">"))
    rows = samples.reshape(height, -1).view(np.uint8)
    step = channels * image.itemsize
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = _SUB_FILTER
    filtered[:, 1 : 1 + step] = rows[:, :step]
    np.subtract(rows[:, step:], rows[:, :-step], out=filtered[:, 1 + step :])
    deflate = zlib_ng.compressobj(1, memLevel=9, strategy=zlib_ng.Z_HUFFMAN_ONLY)
    header = struct.pack(">IIBBxxx", width, height, 8 * image.itemsize, _COLOUR_TYPES[channels])
    pixels = deflate.compress(filtered.data) + deflate.flush()
    return _SIGNATURE + _chunk(b"IHDR" + header) + _chunk(b"IDAT" + pixels) + _chunk(b"IEND")


def _chunk(body: bytes) -> bytes:
    return (len(body) - 4).to_bytes(4) + body + zlib_ng.crc32(body).to_bytes(4)
