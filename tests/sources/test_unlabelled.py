import os
import sys

import av
import numpy as np
import pytest
from labelled_frames import SEEDS, write_text
from tiny_sources import fail, pixels, read_json, snapshot, succeed, write_image

from turbgen.sources.images import read_image
from turbgen.sources.source import Source


@pytest.mark.parametrize("seed", SEEDS)
def test_a_folders_frames_are_numbered_in_natural_order(tmp_path, seed):
    numbers = sorted(np.random.default_rng(seed).choice(200, 8, replace=False).tolist())
    for number in numbers:
        write_image(tmp_path / f"frame_{number}.png", pixels(number))
    write_text(tmp_path / "._frame_1.png", "")
    write_text(tmp_path / "README.txt", "")

    frames = sorted(Source(tmp_path).read("test").frames, key=lambda frame: frame.id)
    assert [frame.number for frame in frames] == numbers


def test_a_folder_renders_and_reproduces_unless_it_may_have_labels(tmp_path):
    write_image(tmp_path / "frames/a.jpg", pixels(0))
    where = "--source", tmp_path / "frames", "--out", tmp_path / "out"

    assert "1 frame" in succeed("make-test", "--sim", "geometric", *where)
    succeed("reproduce", tmp_path / "out/test-geometric/manifest.json", *where, "--name", "again")
    assert "no labels" in fail("make-test", "--classes", "car", *where)
    write_text(tmp_path / "frames/boxes.csv", "")
    assert "boxes.csv may be labels" in fail("make-test", *where)


def write_video(path, frames, form):
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", rate=25)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "bgr0" if form == "bgr24" else form
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format=form)))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("form", "shape", "dtype"),
    [
        ("gray", (7, 32, 48), np.uint8),
        ("bgr24", (7, 32, 48, 3), np.uint8),
        ("gray16le", (7, 32, 48), np.uint16),
    ],
)
def test_a_videos_frames_come_back_and_nothing_is_written_beside_it(tmp_path, form, shape, dtype):
    frames = np.random.default_rng(0).integers(1, np.iinfo(dtype).max, shape, dtype)
    (tmp_path / "in").mkdir()
    video = write_video(tmp_path / "in/clip.mkv", frames, form)
    before, out = snapshot(video.parent), tmp_path / "out"

    for _ in range(2):
        succeed("make-test", "--sim", "clean", "--depth", 16, "--source", video, "--out", out)

    images = read_json(out / "test-clean/annotations.json")["images"]
    assert [image["frame_id"] for image in images] == list(range(1, 8))
    written = [read_image(out / "test-clean/images" / image["file_name"]) for image in images]
    assert np.array_equal(written, frames)
    assert snapshot(video.parent) == before
    renamed = video.rename(tmp_path / "other.mkv")
    succeed("reproduce", out / "test-clean/manifest.json", "--source", renamed, "--out", tmp_path)


def test_a_file_that_is_no_video_is_refused(tmp_path):
    video = write_text(tmp_path / "clip.mp4", "text")

    assert "not a video" in fail("make-test", "--source", video, "--out", tmp_path / "out")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux allows such names.")
def test_a_file_name_that_is_not_utf_8_is_named(tmp_path):
    write_image(tmp_path / "frames" / os.fsdecode(b"stra\xdfe.png"), pixels(0))

    message = fail(
        "make-test", "--source", tmp_path / "frames", "--sim", "clean", "--out", tmp_path
    )

    assert "stra" in message
    assert "Rename" in message
