import struct

import cv2
import numpy as np
import pytest
from tiny_sources import HEIGHT, WIDTH, pixels

from turbgen.errors import TurbgenError
from turbgen.sources.images import decode_image, image_size
from turbgen.sources.tones import displayed


def encoded(suffix, image, *parameters):
    return cv2.imencode(suffix, image, parameters)[1].tobytes()


def with_exif(jpeg, orientation, thumbnail=b""):
    tiff = b"II*\0" + struct.pack("<IHHHIHHI", 8, 1, 0x112, 3, 1, orientation, 0, 0) + thumbnail
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(tiff) + 8) + b"Exif\0\0" + tiff + jpeg[2:]


@pytest.mark.parametrize(
    ("suffix", "shape", "dtype"),
    [
        (".png", (5, 7), np.uint8),
        (".png", (5, 7, 3), np.uint8),
        (".png", (5, 7, 4), np.uint8),
        (".png", (5, 7), np.uint16),
        (".tiff", (5, 7), np.uint16),
        (".tiff", (5, 7), np.float32),
    ],
)
def test_channels_and_depth_are_kept(suffix, shape, dtype):
    image = (pixels(0, shape) * (1 if dtype is np.uint8 else 250.5)).astype(dtype)

    assert np.array_equal(decode_image(encoded(suffix, image)), image)


def test_exif_rotation_follows_the_size_that_the_labels_state():
    jpeg = encoded(".jpg", pixels(0))
    stored, turned = decode_image(jpeg), with_exif(jpeg, 6)

    assert np.array_equal(decode_image(turned, (HEIGHT, WIDTH)), np.rot90(stored, -1))
    assert np.array_equal(decode_image(turned, (WIDTH, HEIGHT)), stored)
    with pytest.raises(TurbgenError, match="32x48, but its labels are for 64x64"):
        decode_image(turned, (64, 64))


@pytest.mark.parametrize("share", [0, 0.1, 0.6, 0.95])
@pytest.mark.parametrize("kind", [".jpg", ".png", ".tiff", "progressive", "thumbnail"])
def test_a_cut_file_is_refused(kind, share):
    image = pixels(0)
    if kind == "progressive":
        data = encoded(".jpg", image, cv2.IMWRITE_JPEG_PROGRESSIVE, 1)
    elif kind == "thumbnail":
        data = with_exif(encoded(".jpg", image), 1, encoded(".jpg", image[:4, :4]))
    else:
        data = encoded(kind, image)

    with pytest.raises(TurbgenError, match="truncated" if share else "empty"):
        decode_image(data[: int(share * len(data))])


def test_a_jpeg_may_carry_data_after_its_end():
    jpeg = encoded(".jpg", pixels(0))

    assert np.array_equal(decode_image(jpeg + b"\xff\xdamaker's trailer"), decode_image(jpeg))


def test_a_hot_pixel_does_not_flatten_the_greys():
    image = np.linspace(6000, 9300, 4000).astype(np.uint16).reshape(50, 80)
    image[0, 0] = 65535

    greys = displayed(image)

    assert len(np.unique(greys)) == 256
    assert greys[25, 0] == pytest.approx(127.5, abs=1)


def test_a_small_target_on_an_even_background_stays_visible():
    image = np.full((50, 80), 7000, np.uint16)
    image[3, 4] = 7050

    assert np.argwhere(displayed(image) == 255).tolist() == [[3, 4]]


@pytest.mark.parametrize("tiff", [b"not a TIFF header", b"II*\0\xff\xff\0\0", b"II*\0"])
def test_damaged_exif_does_not_hide_a_jpegs_size(tmp_path, tiff):
    # With a resolution of its own, Pillow leaves the EXIF unread until it is asked.
    jpeg = encoded(".jpg", pixels(0)).replace(b"JFIF\0\1\1\0", b"JFIF\0\1\1\1")
    exif = b"\xff\xe1" + struct.pack(">H", len(tiff) + 8) + b"Exif\0\0" + tiff
    (tmp_path / "a.jpg").write_bytes(jpeg[:2] + exif + jpeg[2:])

    assert image_size(tmp_path / "a.jpg") == (WIDTH, HEIGHT)
