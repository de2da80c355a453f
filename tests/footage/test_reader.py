import sys

import av
import cv2
import numpy as np
import pytest

from turbgen.errors import TurbgenError
from turbgen.footage.reader import open_footage


def write(path, images, codec="ffv1", stored="gray", given="gray", turn=None, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=25)
        (stream.height, stream.width), stream.pix_fmt = images[0].shape[:2], stored
        if turn:
            stream.set_display_rotation(*turn)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, given)))
        container.mux(stream.encode())
    return path


def noise(count, *shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(count, *shape), dtype=dtype)


@pytest.mark.parametrize(
    ("images", "stored", "given"),
    [
        (noise(7, 32, 48), "gray", "gray"),
        (noise(7, 32, 48, dtype=np.uint16), "gray16le", "gray16le"),
        (noise(7, 32, 48, 3), "bgr0", "bgr24"),
    ],
)
def test_a_lossless_video_gives_its_frames_rate_and_count(tmp_path, images, stored, given):
    video = open_footage(write(tmp_path / "a.mkv", images, "ffv1", stored, given))

    assert (video.count, video.fps) == (7, 25)
    np.testing.assert_array_equal(list(video.frames()), images, strict=True)


def test_greys_stored_as_colour_keep_their_range_and_take_no_tint(tmp_path):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (16, 1))
    path = write(tmp_path / "a.mkv", [ramp], "ffv1", "yuv420p")

    (image,) = open_footage(path).frames()

    assert np.ptp(image, axis=2).max() == 0
    assert np.abs(image[..., 0].astype(int) - ramp).max() <= 1


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_video_is_read_upright(tmp_path, degrees):
    images = noise(2, 32, 48)
    path = write(tmp_path / "a.mov", images, "png", turn=(degrees,))

    assert np.array_equal(next(open_footage(path).frames()), np.rot90(images[0], degrees // 90))


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})],
)
def test_a_truncated_video_is_refused(tmp_path, name, options):
    path = write(tmp_path / name, noise(50, 32, 48), "mpeg4", "yuv420p", **options)
    assert open_footage(path).count == 50
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])

    with pytest.raises(TurbgenError, match=r"truncated|cut short"):
        open_footage(path)


def test_a_playlist_is_not_followed(tmp_path):
    write(tmp_path / "other.mkv", noise(2, 32, 48))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mkv\n")

    with pytest.raises(TurbgenError, match="not a video"):
        open_footage(tmp_path / "list.mp4")


def test_without_pyav_the_error_names_the_extra(tmp_path, monkeypatch):
    (tmp_path / "a.mp4").touch()
    monkeypatch.setitem(sys.modules, "av", None)

    with pytest.raises(TurbgenError, match=r"turbgen\[video\]"):
        open_footage(tmp_path / "a.mp4")


def test_a_folder_is_read_in_natural_order_without_clutter(tmp_path):
    (tmp_path / "more").mkdir()
    for value, name in enumerate(["2.png", "10.PNG", "more/1.png", "._2.png"]):
        cv2.imwrite(str(tmp_path / name), np.full((4, 4), value, np.uint8))

    assert [image[0, 0] for image in open_footage(tmp_path).frames()] == [0, 1]
    assert open_footage(tmp_path, subfolders=True).count == 3
