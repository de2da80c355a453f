"""A split keeps neighbouring frames on one side, whatever their files are called."""

import json
from collections import Counter
from hashlib import md5
from itertools import pairwise

import cv2
import numpy as np
import pytest
from tiny_sources import write_image

from turbgen.errors import TurbgenError
from turbgen.sources.source import Source
from turbgen.sources.splits import SplitRule, split_dataset

NAMINGS = {
    "counted on": lambda clip, frame: f"{100 * clip + frame:05}",
    "clip, then frame": lambda clip, frame: f"cam{clip}_{frame}",
    "frame, then clip": lambda clip, frame: f"{frame}_cam{clip}",
    "folders": lambda clip, frame: f"{'abcdefghij'[clip]}/{frame:04}",
    "timestamps": lambda clip, frame: f"{1_700_000_000_000 + 10**7 * clip + 33 * frame}",
    "hashes": lambda clip, frame: md5(f"{clip}/{frame}".encode()).hexdigest(),
    "shuffled folders": lambda clip, frame: f"part{(clip + frame) % 4}/{clip}-{frame}",
}


def filmed(rng, count, pan_px):
    """A noisy camera that stands or pans, with a warm object that crosses its view."""
    scene = cv2.GaussianBlur(rng.normal(120, 400, (64, 64 + pan_px * count)), (0, 0), 4)
    for number in range(count):
        image = scene[:, pan_px * number :][:, :64] + rng.normal(0, 3, (64, 64))
        image[30:38, number % 56 :][:, :5] = 250
        yield image.clip(0, 255).astype(np.uint8)


def sides_of(folder, clips, naming=NAMINGS["counted on"], seed=0):
    """Each clip's frames' splits, with None for one that is left out."""
    for clip, frames in enumerate(clips):
        for number, frame in enumerate(frames):
            write_image(folder / f"{naming(clip, number)}.png", frame)
    parts = split_dataset(Source(folder).read_all(), SplitRule(test_share=0.2, seed=seed))
    side = {frame.file_name[:-4]: name for name, part in parts.items() for frame in part.frames}
    return [[side.get(naming(c, n)) for n in range(len(frames))] for c, frames in enumerate(clips)]


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize("seed", range(3))
def test_each_clip_stays_on_one_side(naming, seed, tmp_path):
    rng = np.random.default_rng(seed)
    clips = [list(filmed(rng, rng.integers(8, 30), rng.integers(2))) for _ in range(4 + 3 * seed)]

    sides = sides_of(tmp_path, clips, NAMINGS[naming], seed)

    assert [len(set(each) - {None}) for each in sides] == [1] * len(clips)
    assert {side for each in sides for side in each} >= {"train", "val", "test"}


def test_clips_are_found_among_more_frames_than_are_compared_at_once(tmp_path):
    rng = np.random.default_rng(0)
    clips = [list(filmed(rng, 5, 1)) for _ in range(300)]
    sides = sides_of(tmp_path, clips, NAMINGS["hashes"])
    assert all(len(set(each)) == 1 for each in sides)


def test_one_long_pan_is_cut_with_gaps(tmp_path):
    (sides,) = sides_of(tmp_path, [list(filmed(np.random.default_rng(0), 45, 1))])
    assert set(sides) == {"train", "val", "test", None}
    assert all(a == b or None in (a, b) for a, b in pairwise(sides))


def test_one_fixed_view_is_refused(tmp_path):
    with pytest.raises(TurbgenError, match="one view throughout"):
        sides_of(tmp_path, [list(filmed(np.random.default_rng(0), 60, 0))])


@pytest.mark.parametrize("has_texture", [False, True])
def test_a_thousand_unrelated_stills_split_to_the_share(has_texture, tmp_path):
    rng, stills = np.random.default_rng(0), []
    for _ in range(1000):
        image = next(filmed(rng, 1, 0)) if has_texture else rng.normal(60, 3, (64, 64)).astype("u1")
        x, y = rng.integers(4, 44, 2)
        image[y : y + 16, x : x + 16] = 200
        stills.append(image)
    assert Counter(*sides_of(tmp_path, [stills])) == {"train": 720, "val": 80, "test": 200}


def named_sides(folder, clips):
    """As ``sides_of``, in a COCO file that names each clip's video. The notes follow."""
    images = []
    for clip, frames in enumerate(clips):
        for number, frame in enumerate(frames):
            write_image(folder / (name := f"{clip}_{number}.png"), frame)
            images.append({"id": len(images), "file_name": name, "video_id": clip})
    coco = {"images": images, "annotations": [], "categories": [{"id": 1, "name": "person"}]}
    (folder / "_annotations.coco.json").write_text(json.dumps(coco))
    parts = split_dataset(Source(folder).read_all(), SplitRule(test_share=0.2))
    side = {frame.file_name: name for name, part in parts.items() for frame in part.frames}
    return [side[f"{clip}_0.png"] for clip in range(len(clips))], parts["test"].notes


def test_named_videos_of_one_view_stay_on_one_side(tmp_path):
    rng = np.random.default_rng(0)
    views = [list(filmed(rng, 12, 0)) for _ in range(10)]
    sides, notes = named_sides(tmp_path, [view[at : at + 4] for view in views for at in (0, 4, 8)])
    assert sides[::3] == sides[1::3] == sides[2::3]
    assert not any("too few views" in note for note in notes)


def test_named_videos_that_all_show_one_view_are_split_whole_with_a_note(tmp_path):
    view = list(filmed(np.random.default_rng(0), 40, 0))
    sides, notes = named_sides(tmp_path, [view[at : at + 4] for at in range(0, 40, 4)])
    assert set(sides) == {"train", "val", "test"}
    assert any("too few views" in note for note in notes)


def test_clips_of_a_plain_sky_stay_on_one_side(tmp_path):
    rng, clips = np.random.default_rng(0), []
    for horizon in range(30, 90, 6):
        scene = np.where(np.arange(96)[:, None] < horizon, 60, 190)
        clips.append([(scene + rng.normal(0, 2, (96, 128))).astype("u1") for _ in range(6)])
    sides = sides_of(tmp_path, clips, NAMINGS["hashes"])
    assert [len(set(each)) for each in sides] == [1] * len(clips)
