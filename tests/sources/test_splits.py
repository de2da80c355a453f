from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from turbgen.errors import TurbgenError
from turbgen.sources.dataset_rules import read_dataset
from turbgen.sources.listing import Annotation, Category, ListedImage, Listing, Location
from turbgen.sources.splits import SplitRule, split_dataset


def dataset_of(images, boxes=()):
    """``images`` are (name, video), and ``boxes`` (index of the image, class). No file exists."""

    class InMemory(Location):
        def read(self, labels=True):
            return Listing(
                images=[
                    ListedImage(i, name, 9, 9, video) for i, (name, video) in enumerate(images)
                ],
                categories=[Category(1, "person"), Category(2, "car")],
                annotations=[Annotation(image, kind, (1, 1, 4, 4)) for image, kind in boxes],
            )

    return read_dataset(InMemory(annotations=Path("labels.json"), images=Path("absent")))


def videos_of(lengths):
    return [(f"{v:03d}-{i:04d}.jpg", f"v{v}") for v, n in enumerate(lengths) for i in range(n)]


def split(images, boxes=(), **rule):
    parts = split_dataset(dataset_of(images, boxes), SplitRule(**rule))
    return {name: part.frames for name, part in parts.items()}


def names(frames):
    return {frame.file_name for frame in frames}


def videos(frames):
    return {frame.video_id for frame in frames}


@pytest.mark.parametrize("seed", range(3))
def test_a_tenth_is_held_out_in_whole_videos(seed):
    images = videos_of(np.random.default_rng(seed).integers(5, 60, 133))

    train, val = split(images, seed=seed).values()

    assert len(train) + len(val) == len(images)
    assert videos(train).isdisjoint(videos(val))
    assert 0.099 <= len(val) / len(images) <= 0.12


def test_a_test_share_is_held_out_first_and_a_tenth_of_the_rest_validates():
    parts = split(videos_of([5] * 100), test_share=0.2)

    assert {name: len(frames) for name, frames in parts.items()} == {
        "train": 360,
        "val": 40,
        "test": 100,
    }
    assert sum(len(videos(frames)) for frames in parts.values()) == 100


def test_by_frame_is_a_plain_tenth_across_videos():
    train, val = split(videos_of([100] * 4), by="frame").values()

    assert (len(train), len(val), len(videos(val))) == (360, 40, 4)


@pytest.mark.parametrize("by", ["video", "frame"])
def test_the_seed_decides_the_split_and_order_does_not(by):
    images = videos_of([10] * 40)
    val = names(split(images, by=by)["val"])

    assert names(split(images[::-1], by=by)["val"]) == val
    assert names(split(images, by=by, seed=1)["val"]) != val


def test_of_few_long_videos_the_shortest_is_held_out():
    assert len(split(videos_of([50, 30, 40]))["val"]) == 30


def test_three_videos_give_three_splits():
    parts = split(videos_of([5, 3, 4]), test_share=0.9)

    assert [len(videos(frames)) for frames in parts.values()] == [1, 1, 1]


def test_a_single_video_cannot_be_split_by_video():
    with pytest.raises(TurbgenError, match="--split-by frame"):
        split(videos_of([20]))


@pytest.mark.parametrize("by", ["video", "frame"])
def test_augmented_copies_stay_together(by):
    images = [(f"{index:04d}_jpg.rf.{copy}.jpg", None) for index in range(200) for copy in "abc"]

    train, val = split(images, by=by).values()

    assert len(val) == 60
    assert {f.file_name[:4] for f in train}.isdisjoint(f.file_name[:4] for f in val)


def test_without_videos_each_folder_stays_together():
    images = [(f"take{take}/{index}.jpg", None) for take in range(20) for index in range(7)]

    train, val = split(images).values()

    assert sorted(Counter(frame.clip for frame in val).values()) == [7, 7]
    assert len(train) == 126


@pytest.mark.parametrize("seed", range(8))
def test_a_class_that_few_videos_hold_gets_a_fair_share(seed):
    images = videos_of([10] * 40)
    people = [(index, 1) for index in range(100)]

    parts = split_dataset(
        dataset_of(images, people + [(index, 2) for index in range(400)]), SplitRule(seed=seed)
    )

    assert sum(frame.id < 100 for frame in parts["val"].frames) in (10, 20)
    assert 30 <= len(parts["val"].frames) <= 50
    assert parts["val"].notes == []


def test_a_class_that_cannot_be_shared_is_named():
    dataset = dataset_of(videos_of([90, 10]), [(0, 1), (1, 1), (0, 2), (95, 2)])

    [note] = split_dataset(dataset, SplitRule())["val"].notes
    assert "val has only 0 of 2 person boxes" in note


def test_new_frames_join_their_video_where_earlier_sets_put_it():
    images = videos_of([10] * 20)
    free = videos(split(images)["val"])
    placed = dict.fromkeys(free, "train") | {min(videos(split(images)["train"])): "val"}

    parts = split(images, placed_videos=placed)

    assert all(video in videos(parts[side]) for video, side in placed.items())
    assert len(parts["val"]) == 20
