"""tifffile is the reference for what a TIFF holds."""

import io
import subprocess
import sys

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from tiny_sources import fail, pixels, read_json, succeed

from turbgen.errors import TurbgenError
from turbgen.sources.images import decode_image, image_size, refuse_stack


def tiff(*pages, **options):
    with tifffile.TiffWriter(file := io.BytesIO(), **options.pop("file", {})) as writer:
        for page in pages:
            writer.write(page, **options)
    return file.getvalue()


def by_pillow(image, **options):
    image.save(file := io.BytesIO(), "TIFF", **options)
    return file.getvalue()


def clean_frame(folder, data):
    (folder / "in").mkdir()
    (folder / "in/a.tif").write_bytes(data)
    succeed(
        "make-test", "--sim", "clean", "--depth", 16, "--source", folder / "in", "--out", folder
    )
    assert read_json(folder / "test-clean/manifest.json")["recipe"]["reading"] == 3
    return cv2.imread(str(folder / "test-clean/images/a.png"), -1)


@pytest.mark.parametrize("seed", range(60))
def test_any_layout_gives_tifffile_s_values(seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(rng.choice(["u1", "u2", "u2", "i2", "u4", "i4", "f2", "f4", "f8"]))
    bands, is_planar = rng.choice([1, 3, 4]), rng.random() < 0.5
    stored = (
        rng.random((*rng.integers(5, 50, 2), bands)) * 250 ** min(dtype.itemsize, 1.8)
    ).astype(dtype)
    compression = rng.choice([None, "lzw", "zlib", "packbits", "zstd", "lzma"])
    data = tiff(
        stored[..., 0] if bands == 1 else np.moveaxis(stored, 2, 0) if is_planar else stored,
        photometric="minisblack" if bands == 1 else "rgb",
        planarconfig=None if bands == 1 else "separate" if is_planar else "contig",
        compression=compression,
        predictor=bool(compression in ("lzw", "zlib") and rng.random() < 0.5),
        file={"byteorder": rng.choice(["<", ">"]), "bigtiff": bool(rng.random() < 0.3)},
        **({"tile": (16, 32)} if rng.random() < 0.4 else {"rowsperstrip": rng.integers(1, 20)}),
    )
    expected = np.atleast_3d(tifffile.imread(io.BytesIO(data)))
    expected = np.moveaxis(expected, 0, 2) if is_planar and bands > 1 else expected

    refuse_stack(data)
    image = decode_image(data, alpha=True)
    assert np.array_equal(
        np.atleast_3d(image), expected[..., [2, 1, 0, 3][:bands] if bands > 1 else [0]]
    )
    assert image.dtype == (dtype if dtype in ("u1", "u2") else np.float64)
    with pytest.raises(TurbgenError, match="truncated"):
        decode_image(data[: rng.integers(8, len(data))])


def test_a_set_holds_the_counts_of_planes(tmp_path):
    planes = 9000 + pixels(0, (3, 20, 30)).astype(np.uint16)
    data = tiff(planes, photometric="rgb", planarconfig="separate")

    assert np.array_equal(clean_frame(tmp_path, data), np.dstack(planes[::-1]))


def test_a_set_s_colours_are_not_multiplied_by_alpha(tmp_path):
    image = pixels(0, (20, 30, 4))

    assert np.array_equal(clean_frame(tmp_path, tiff(image, photometric="rgb")), image[..., 2::-1])


def test_multiplied_colours_are_divided_again():
    data = tiff(np.full((4, 4, 4), (10, 20, 40, 51), "u1"), photometric="rgb", extrasamples=[1])

    assert decode_image(data, alpha=True)[0, 0].tolist() == [200, 100, 50, 51]


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("P", None), ("LA", "tiff_lzw"), ("CMYK", None), ("YCbCr", "jpeg")],
)
def test_other_kinds_look_as_in_pillow(mode, compression):
    smooth = Image.fromarray(pixels(0, (2, 3, 3))).resize((48, 32))
    data = by_pillow(smooth.convert(mode), compression=compression)
    shown = np.array(Image.open(io.BytesIO(data)).convert("RGB"), int)

    assert np.abs(np.atleast_3d(decode_image(data))[..., ::-1] - shown).max() <= 2


def test_white_may_be_zero_but_counts_stay_counts():
    counts = 9 * pixels(0).astype(np.uint16)

    assert np.array_equal(decode_image(tiff(pixels(0), photometric="miniswhite")), ~pixels(0))
    assert np.array_equal(decode_image(tiff(counts, photometric="miniswhite")), counts)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_unless_the_labels_are_for_the_stored_size(tmp_path, orientation):
    data = tiff(pixels(0), extratags=[(0x112, "H", 1, orientation)])
    (image := Image.fromarray(pixels(0))).getexif()[0x112] = orientation

    assert np.array_equal(decode_image(data), ImageOps.exif_transpose(image))
    (tmp_path / "a.tif").write_bytes(data)
    assert image_size(tmp_path / "a.tif") == ImageOps.exif_transpose(image).size
    assert image_size(tmp_path / "a.tif", reading=2) == image_size(tmp_path / "a.tif")
    assert orientation < 5 or np.array_equal(decode_image(data, (48, 32)), pixels(0))


def test_a_thumbnail_may_come_first_and_a_mask_is_no_frame():
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(pixels(1, (8, 12)), subfiletype=1)
        writer.write(pixels(0))
        writer.write(pixels(0) > 9, subfiletype=4, photometric="mask")

    refuse_stack(file.getvalue())
    assert np.array_equal(decode_image(file.getvalue()), pixels(0))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((2, 16, 16), {}, "2 frames"),
        ((2, 16, 16), {"volumetric": True, "tile": (16, 16)}, "2 frames"),
        ((2, 16, 16), {"file": {"imagej": True}, "truncate": True}, "2 frames"),
        ((16, 16, 2), {"planarconfig": "contig"}, "2 bands"),
        ((6, 16, 16), {"planarconfig": "separate"}, "6 bands"),
        ((16, 16, 4), {"photometric": "rgb", "extrasamples": [0]}, "4 bands"),
    ],
)
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_frames_and_bands_that_would_be_lost_are_refused(tmp_path, shape, options, message, dtype):
    data = tiff(pixels(0, shape).astype(dtype), **{"photometric": "minisblack"} | options)
    (tmp_path / "a.tif").write_bytes(data)

    assert message in fail("apply", tmp_path / "a.tif", "-o", tmp_path / "out.tif")


def test_tifffile_is_not_imported_at_the_start():
    code = "import sys, turbgen.cli.apply, turbgen.cli.make; sys.exit('tifffile' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
